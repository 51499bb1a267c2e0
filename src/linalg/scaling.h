// What the decompositions share for scaling and arranging their matrices.
#ifndef GPUGP_LINALG_SCALING_H
#define GPUGP_LINALG_SCALING_H

#include <vector>

#include "core/expression.h"

namespace gpugp {

double epsilon_of(const Backend& backend);

// For each column, a power of two near its largest cell. Dividing by that is exact, and keeps
// squares in range.
std::vector<double> column_units(const Expr& x);

// The same for the whole matrix.
double unit_of(const Expr& x);

// A matrix shaped like x, with `numbers` as each row.
Expr across(const Expr& x, const std::vector<double>& numbers);

Expr pick_columns(const Expr& x, const std::vector<Index>& columns);

// For each column, the 1 or -1 that makes a fixed, positive mix of its cells positive. The signs of
// vectors are then the same on every device, and do not flip when the matrix changes slightly.
std::vector<double> standard_signs(const Expr& vectors);

}  // namespace gpugp

#endif
