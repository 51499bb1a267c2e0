#include "linalg/lu.h"

#include <algorithm>
#include <numeric>

#include "core/evaluate.h"

namespace gpugp {

Lu::Lu(const Expr& a) : factors_(copy_of(a, Packing::Full)), rows_(static_cast<size_t>(a->rows)) {
  const Expr sizes = apply(Function::cell_abs, {read(factors_.t())});
  norm_ = reduce_to_number(read(reduce(sizes, {formulas::kSum, true})), formulas::kMaximum);
  std::iota(rows_.begin(), rows_.end(), 0.0);
  order_ = upload_vector(*a->backend, rows_);
  a->backend->lu(factors_, order_);
  rows_ = download(read(order_));
  pivots_ = download(diagonal_of(read(factors_)));
}

int Lu::order_sign() const {
  std::vector<double> rows = rows_;
  int sign = 1;
  for (size_t row = 0; row < rows.size(); ++row) {
    for (; static_cast<size_t>(rows[row]) != row; sign = -sign) {
      std::swap(rows[row], rows[static_cast<size_t>(rows[row])]);
    }
  }
  return sign;
}

Expr Lu::solve(const Expr& b) const {
  Backend& backend = factors_.backend();
  require_same_backend(backend, *b->backend);
  const Expr turned = remap(b, b->cols, b->rows, {0, 0, 1, read(order_)}, IndexMap::rows());
  const Block x = copy_of(turned, Packing::Full);
  backend.solve_right(x, factors_.t(), Triangle::UnitUpper);
  backend.solve_right(x, factors_.t(), Triangle::Lower);
  return read(x.t());
}

std::vector<double> Lu::solve_vector(const std::vector<double>& b, bool transposed) const {
  Backend& backend = factors_.backend();
  const Block x = upload_vector(backend, b);
  if (!transposed) return download(solve(read(x)));
  backend.solve_right(x.t(), factors_, Triangle::Upper);
  backend.solve_right(x.t(), factors_, Triangle::UnitLower);
  const std::vector<double> reordered = download(read(x));
  std::vector<double> result(b.size());
  for (size_t i = 0; i < b.size(); ++i) result[static_cast<size_t>(rows_[i])] = reordered[i];
  return result;
}

// Hager's method, as in LAPACK: climb towards the inverse's column of largest norm.
double Lu::reciprocal_condition() const {
  const size_t size = rows_.size();
  std::vector<double> x(size, 1.0 / static_cast<double>(size));
  double inverse_norm = 0;
  for (int step = 0; step < 5; ++step) {
    std::vector<double> y = solve_vector(x, false);
    double norm = 0;
    for (double& cell : y) {
      norm += std::abs(cell);
      cell = cell < 0 ? -1 : 1;
    }
    if (!std::isfinite(norm)) return 0;
    if (norm <= inverse_norm) break;
    inverse_norm = norm;
    const std::vector<double> slopes = solve_vector(y, true);
    const auto steepest = std::max_element(
        slopes.begin(), slopes.end(), [](double a, double b) { return std::abs(a) < std::abs(b); });
    x.assign(size, 0);
    x[steepest - slopes.begin()] = 1;
  }
  return 1 / (norm_ * inverse_norm);
}

}  // namespace gpugp
