#include "core/expression.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/error.h"

namespace gpugp {
namespace {

bool is_zero_in(const Node& x, View other_half) {
  return x.view == other_half || x.view == View::Diagonal;
}

// Whether the result is provably zero outside `kept`, given that an input's view says it is.
bool stays_inside(Function function, const std::vector<Expr>& inputs, View kept) {
  std::array<double, 3> values{};
  bool any_zero = false, all_known = true, all_finite = true;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Node& input = *inputs[i];
    if (is_zero_in(input, kept)) {
      any_zero = true;
      continue;
    }
    values[i] = input.scalar;
    all_known = all_known && input.kind == Kind::Constant;
    all_finite = all_finite && input.known_finite;
  }
  if (!any_zero) return false;
  if (function == Function::cell_both || function == Function::cell_chain) return true;
  if (function == Function::cell_multiply) return all_finite;
  if (!all_known) return false;
  double result = 0;
  info(function).apply(1, values.data(), &values[1], &values[2], &result);
  return result == 0;
}

View view_of(Function function, const std::vector<Expr>& inputs) {
  const bool lower = stays_inside(function, inputs, View::Lower);
  const bool upper = stays_inside(function, inputs, View::Upper);
  if (lower && upper) return View::Diagonal;
  if (lower || upper) return lower ? View::Lower : View::Upper;
  bool any_symmetric = false;
  for (const Expr& input : inputs) {
    if (input->view == View::Symmetric || input->view == View::Diagonal) {
      any_symmetric = true;
    } else if (input->kind != Kind::Constant) {
      return View::Full;
    }
  }
  return any_symmetric ? View::Symmetric : View::Full;
}

View mirrored_view(View view) {
  if (view == View::Lower) return View::Upper;
  return view == View::Upper ? View::Lower : view;
}

bool follows(const IndexMap& map, const IndexMap& plain) {
  return !map.table && map.offset == plain.offset && map.per_row == plain.per_row &&
         map.per_col == plain.per_col;
}

}  // namespace

bool Node::is_transposition() const {
  return kind == Kind::Remap && follows(row_map, IndexMap::cols()) &&
         follows(col_map, IndexMap::rows()) && rows == inputs[0]->cols && cols == inputs[0]->rows;
}

void require_same_backend(const Backend& a, const Backend& b) {
  if (&a == &b) return;
  if (a.id() != b.id()) {
    throw BadArgument("the operands are on different devices, \"" + a.id() + "\" and \"" + b.id() +
                      "\". gpu_matrix(x) moves x to the device in use.");
  }
  throw BadArgument(
      "the operands differ in precision. gpu_matrix(x, precision = ) converts one of them.");
}

Expr read(const Block& block) {
  auto node = std::make_shared<Node>(Kind::Stored, block.backend(), block.rows(), block.cols());
  node->block = block;
  if (block.rows() == block.cols() && block.first_row() == block.first_col()) {
    const Packing packing = block.storage()->packing;
    if (packing != Packing::Full)
      node->view = packing == Packing::Lower ? View::Lower : View::Upper;
    if (block.is_transposed()) node->view = mirrored_view(node->view);
    if (block.is_mirrored()) node->view = View::Symmetric;
  }
  return node;
}

Expr constant(Backend& backend, Index rows, Index cols, double value) {
  auto node = std::make_shared<Node>(Kind::Constant, backend, rows, cols);
  node->scalar = value;
  const bool single = backend.precision() == Precision::Single;
  node->known_finite = std::abs(value) <= (single ? FLT_MAX : DBL_MAX);
  return node;
}

Expr constant_like(const Expr& like, double value) {
  return constant(*like->backend, like->rows, like->cols, value);
}

Expr apply(Function function, std::vector<Expr> inputs) {
  const Node& first = *inputs.front();
  for (const Expr& input : inputs) require_same_backend(*first.backend, *input->backend);
  const View view = view_of(function, inputs);
  auto node = std::make_shared<Node>(Kind::Apply, *first.backend, first.rows, first.cols,
                                     std::move(inputs));
  node->function = function;
  node->view = view;
  return node;
}

Expr with_view(const Expr& x, View view) {
  if (x->view == view) return x;
  auto node = std::make_shared<Node>(Kind::Restrict, *x->backend, x->rows, x->cols, std::vector{x});
  const bool half_stored = x->kind == Kind::Stored && x->view != View::Diagonal &&
                           x->block.storage()->packing == Packing::Lower &&
                           !x->block.is_transposed() && x->view != View::Full;
  if (half_stored && (view == View::Lower || view == View::Symmetric)) {
    node = read(x->block.mirrored(view == View::Symmetric));
  }
  node->view = view;
  node->known_finite = x->known_finite;
  return node;
}

Expr remap(const Expr& x, Index rows, Index cols, const IndexMap& row_map,
           const IndexMap& col_map) {
  if (x->kind == Kind::Constant) return constant(*x->backend, rows, cols, x->scalar);
  const bool unmoved = follows(row_map, IndexMap::rows()) && follows(col_map, IndexMap::cols());
  if (unmoved && rows == x->rows && cols == x->cols) return x;
  auto node = std::make_shared<Node>(Kind::Remap, *x->backend, rows, cols, std::vector{x});
  node->row_map = row_map;
  node->col_map = col_map;
  node->known_finite = x->known_finite;
  if (node->is_transposition()) node->view = mirrored_view(x->view);
  if (rows == cols && follows(row_map, IndexMap::rows(row_map.offset)) &&
      follows(col_map, IndexMap::cols(row_map.offset))) {
    node->view = x->view;
  }
  return node;
}

Expr recycle(const Expr& x, Index rows, Index cols) {
  if (x->rows == rows && x->cols == cols) return x;
  if (x->rows == 1 && x->cols == 1) return remap(x, rows, cols, {}, {});
  if (x->rows == rows && x->cols == 1) return as_columns(x, cols);
  if (x->rows == cols && x->cols == 1 && rows == 1) return transpose(x);
  auto node = std::make_shared<Node>(Kind::Recycle, *x->backend, rows, cols, std::vector{x});
  node->known_finite = x->known_finite;
  return node;
}

Expr overlay(const Expr& base, const Expr& top, const IndexMap& row_map, const IndexMap& col_map) {
  require_same_backend(*base->backend, *top->backend);
  if (top->is_empty()) return base;
  auto node = std::make_shared<Node>(Kind::Overlay, *base->backend, base->rows, base->cols,
                                     std::vector{base, top});
  node->row_map = row_map;
  node->col_map = col_map;
  node->known_finite = base->known_finite && top->known_finite;
  return node;
}

Expr transpose(const Expr& x) {
  if (x->view == View::Symmetric || x->view == View::Diagonal) return x;
  if (x->is_transposition()) return x->inputs[0];
  if (x->kind != Kind::Stored)
    return remap(x, x->cols, x->rows, IndexMap::cols(), IndexMap::rows());
  Expr node = read(x->block.t());
  node->known_finite = x->known_finite;
  return node;
}

Expr slice(const Expr& x, Index row, Index col, Index rows, Index cols) {
  return remap(x, rows, cols, IndexMap::rows(row), IndexMap::cols(col));
}

Expr diagonal_of(const Expr& x) {
  return remap(x, std::min(x->rows, x->cols), 1, IndexMap::rows(), IndexMap::rows());
}

Expr as_columns(const Expr& vector, Index cols) {
  return remap(vector, vector->rows, cols, IndexMap::rows(), {});
}

Expr as_rows(const Expr& vector, Index rows) {
  return remap(vector, rows, vector->rows, IndexMap::cols(), {});
}

}  // namespace gpugp
