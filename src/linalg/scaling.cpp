#include "linalg/scaling.h"

#include <algorithm>

#include "core/evaluate.h"

namespace gpugp {
namespace {

double unit_for(double magnitude, const Backend& backend) {
  const double least = backend.precision() == Precision::Single ? FLT_MIN : DBL_MIN;
  return magnitude > 0 ? std::ldexp(1.0, std::ilogb(std::max(magnitude, least))) : 1;
}

}  // namespace

double epsilon_of(const Backend& backend) {
  return backend.precision() == Precision::Single ? FLT_EPSILON : DBL_EPSILON;
}

std::vector<double> column_units(const Expr& x) {
  const Expr sizes = apply(Function::cell_abs, {transpose(x)});
  std::vector<double> units = download(read(reduce(sizes, {formulas::kMaximum, true})));
  for (double& unit : units) unit = unit_for(unit, *x->backend);
  return units;
}

double unit_of(const Expr& x) {
  return unit_for(reduce_to_number(apply(Function::cell_abs, {x}), formulas::kMaximum),
                  *x->backend);
}

Expr across(const Expr& x, const std::vector<double>& numbers) {
  return as_rows(read(upload_vector(*x->backend, numbers)), x->rows);
}

Expr pick_columns(const Expr& x, const std::vector<Index>& columns) {
  const Expr table = read(upload_vector(*x->backend, {columns.begin(), columns.end()}));
  return remap(x, x->rows, table->rows, IndexMap::rows(), {0, 0, 1, table});
}

std::vector<double> standard_signs(const Expr& vectors) {
  // No usual pattern is orthogonal to these, as many are to a constant or a line.
  std::vector<double> mix(vectors->rows);
  for (size_t row = 0; row < mix.size(); ++row) {
    mix[row] = std::fmod(std::pow(static_cast<double>(row + 2), 1.5) * 0.6180339887498949, 1);
  }
  const Expr turned = transpose(vectors);
  std::vector<double> signs =
      download(read(reduce(turned * across(turned, mix), {formulas::kSum, true})));
  for (double& sign : signs) sign = sign < 0 ? -1 : 1;
  return signs;
}

}  // namespace gpugp
