#include "linalg/qr.h"

#include <algorithm>
#include <numeric>

#include "core/evaluate.h"
#include "linalg/scaling.h"

namespace gpugp {
namespace {

// The columns of a small matrix that keep at least their `least` norm once the earlier such
// columns are taken out, by modified Gram-Schmidt.
std::vector<Index> independent_columns(const Expr& x, const double* least) {
  std::vector<double> cells = download(x);
  std::vector<Index> kept;
  for (Index col = 0; col < x->cols && static_cast<Index>(kept.size()) < x->rows; ++col) {
    const double *own = &cells[col * x->rows], *end = own + x->rows;
    const double square = std::inner_product(own, end, own, 0.0);
    if (square == 0 || std::sqrt(square) < least[col]) continue;
    kept.push_back(col);
    for (Index later = col + 1; later < x->cols; ++later) {
      double* other = &cells[later * x->rows];
      const double share = std::inner_product(own, end, other, 0.0) / square;
      for (Index row = 0; row < x->rows; ++row) other[row] -= share * own[row];
    }
  }
  return kept;
}

// The same for a large matrix, a panel at a time. A panel's R has its columns' lengths and angles,
// so only that goes to the host.
std::vector<Index> choose_columns(const Expr& x, const std::vector<double>& least) {
  const Index unit = x->backend->block_size();
  std::vector<Index> chosen;
  Block rest = copy_of(transpose(x), Packing::Full);
  for (Index first = 0; !rest.is_empty(); first += unit) {
    const Index width = std::min(unit, rest.rows());
    const Expr panel = read(rest.rows_from(0, width).t());
    const std::vector<Index> kept = independent_columns(householder_qr(panel).r(), &least[first]);
    for (const Index col : kept) chosen.push_back(first + col);
    rest = rest.rows_from(width, rest.rows() - width);
    if (kept.empty() || rest.is_empty()) continue;
    const auto count = static_cast<Index>(kept.size());
    householder_qr(pick_columns(panel, kept)).q().multiply_rows(rest, false);
    rest = copy_of(slice(read(rest), 0, count, rest.rows(), rest.cols() - count), Packing::Full);
  }
  return chosen;
}

// Once every row has its column, the later columns are not looked at, and precede the rejected.
std::vector<Index> pivot_for(const std::vector<Index>& chosen, Index rows, Index cols) {
  const Index examined = static_cast<Index>(chosen.size()) == rows ? chosen.back() + 1 : cols;
  std::vector<Index> pivot = chosen;
  for (Index col = examined; col < cols; ++col) pivot.push_back(col);
  for (Index col = 0; col < examined; ++col) {
    if (!std::binary_search(chosen.begin(), chosen.end(), col)) pivot.push_back(col);
  }
  return pivot;
}

}  // namespace

Qr pivoted_qr(const Expr& a, double tolerance) {
  const std::vector<double> units = column_units(a);
  const Expr scaled = keep_small(apply(Function::cell_divide, {a, across(a, units)}));
  std::vector<double> least =
      download(read(reduce(transpose(scaled * scaled), {formulas::kSum, true})));
  for (double& norm : least) norm = tolerance * (norm > 0 ? std::sqrt(norm) : 1);

  Qr qr{householder_qr(scaled), std::vector<Index>(a->cols), std::min(a->rows, a->cols)};
  std::iota(qr.pivot.begin(), qr.pivot.end(), 0);
  const std::vector<double> left = download(diagonal_of(qr.factors.compact));
  if (!std::equal(left.begin(), left.end(), least.begin(),
                  [](double own, double needed) { return std::abs(own) >= needed; })) {
    const std::vector<Index> chosen = choose_columns(qr.factors.r(), least);
    qr.rank = static_cast<Index>(chosen.size());
    qr.pivot = pivot_for(chosen, a->rows, a->cols);
    if (!std::is_sorted(qr.pivot.begin(), qr.pivot.end())) {
      qr.factors = {};  // its memory serves the next
      qr.factors = householder_qr(pick_columns(scaled, qr.pivot));
    }
  }

  // The scaling belongs to R alone.
  const Expr compact = qr.factors.compact, is_r = with_view(constant_like(a, 1), View::Upper);
  const Expr unscaled = compact * pick_columns(across(a, units), qr.pivot);
  qr.factors.compact =
      read(copy_of(apply(Function::cell_ifelse, {is_r, unscaled, compact}), Packing::Full));
  return qr;
}

}  // namespace gpugp
