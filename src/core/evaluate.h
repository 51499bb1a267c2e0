// Turning expressions into values, and moving values between the host and a device.
#ifndef GPUGP_CORE_EVALUATE_H
#define GPUGP_CORE_EVALUATE_H

#include <optional>
#include <vector>

#include "core/expression.h"

namespace gpugp {

// Evaluates inputs of x until it fits one kernel with room to spare, so that long chains and
// shared subexpressions stay cheap.
Expr keep_small(Expr x);

void assign(const Block& target, const Expr& x);
void fill(const Block& target, double value);

// A new matrix that the caller may overwrite.
Block copy_of(const Expr& x, Packing packing);

// Computes x if it is pending, for all its users.
void materialise(const Expr& x);

// x in memory, which others may share.
Block as_block(const Expr& x);

Block reduce(const Expr& x, Fold fold);
double reduce_to_number(const Expr& x, Reduction reduction);

// Remembers a positive answer.
bool is_finite(const Expr& x);

struct Cell {
  Index row, col;
};

// The first cell, in column order, that is zero or missing in `ok`.
std::optional<Cell> first_failure(const Expr& ok);

// The same, found by the kernel that computes x.
std::optional<Cell> materialise_and_check(const Expr& x, const Expr& ok);

// `from` is column-major. Only what the view needs is copied.
Expr upload(Backend& backend, const double* from, Index rows, Index cols, View view = View::Full);
Block upload_vector(Backend& backend, const std::vector<double>& from);

void download(const Expr& x, double* to);
std::vector<double> download(const Expr& x);

}  // namespace gpugp

#endif
