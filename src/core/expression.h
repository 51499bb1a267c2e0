// Lazy matrices. A node's value never changes, so any number of users may share it; evaluating it
// only swaps the recipe for the result.
#ifndef GPUGP_CORE_EXPRESSION_H
#define GPUGP_CORE_EXPRESSION_H

#include <memory>
#include <vector>

#include "core/backend.h"

namespace gpugp {

struct Node;
using Expr = std::shared_ptr<Node>;

// The source index for cell (i, j): offset + per_row i + per_col j, then looked up in the vector
// `table` if there is one.
struct IndexMap {
  Index offset = 0, per_row = 0, per_col = 0;
  Expr table = nullptr;

  static IndexMap rows(Index offset = 0) { return {offset, 1, 0}; }
  static IndexMap cols(Index offset = 0) { return {offset, 0, 1}; }
};

struct Node {
  enum class Kind {
    Stored,    // block; for a diagonal view, that is a vector
    Constant,  // scalar
    Apply,     // function of the inputs
    Restrict,  // the input, seen through this node's view
    Remap,     // the input at (row_map, col_map)
    Recycle,   // the input's cells, repeated in column order
    Overlay    // the second input at (row_map, col_map) where it has such a cell, else the first
  };

  Node(Kind kind, Backend& backend, Index rows, Index cols, std::vector<Expr> inputs = {})
      : kind(kind), backend(&backend), rows(rows), cols(cols), inputs(std::move(inputs)) {}

  bool is_empty() const { return rows == 0 || cols == 0; }
  bool is_transposition() const;

  Kind kind;
  Backend* backend;
  Index rows, cols;
  std::vector<Expr> inputs;
  View view = View::Full;
  bool known_finite = false;

  Block block;
  double scalar = 0;
  Function function = Function::cell_add;
  IndexMap row_map, col_map;
};

using Kind = Node::Kind;

Expr read(const Block& block);
Expr constant(Backend& backend, Index rows, Index cols, double value);
Expr constant_like(const Expr& like, double value);

// The inputs have one shape.
Expr apply(Function function, std::vector<Expr> inputs);

Expr with_view(const Expr& x, View view);
Expr remap(const Expr& x, Index rows, Index cols, const IndexMap& row_map, const IndexMap& col_map);
Expr recycle(const Expr& x, Index rows, Index cols);
Expr overlay(const Expr& base, const Expr& top, const IndexMap& row_map, const IndexMap& col_map);

Expr transpose(const Expr& x);
Expr slice(const Expr& x, Index row, Index col, Index rows, Index cols);
Expr diagonal_of(const Expr& x);

// Repeat a column vector as every column, or as every row.
Expr as_columns(const Expr& vector, Index cols);
Expr as_rows(const Expr& vector, Index rows);

// Throws unless the two live on one device at one precision.
void require_same_backend(const Backend& a, const Backend& b);

inline Expr operator+(const Expr& a, const Expr& b) { return apply(Function::cell_add, {a, b}); }
inline Expr operator-(const Expr& a, const Expr& b) {
  return apply(Function::cell_subtract, {a, b});
}
inline Expr operator*(const Expr& a, const Expr& b) {
  return apply(Function::cell_multiply, {a, b});
}
inline Expr operator*(double a, const Expr& b) { return constant_like(b, a) * b; }

}  // namespace gpugp

#endif
