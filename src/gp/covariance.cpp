#include "gp/covariance.h"

#include <algorithm>

#include "core/evaluate.h"
#include "linalg/algebra.h"

namespace gpugp {
namespace {

Block zeros(Backend& backend, Index rows, Index cols) {
  return copy_of(constant(backend, rows, cols, 0), Packing::Full);
}

bool is_upright(const Expr& x) {
  return x->kind == Node::Kind::Stored && x->view == View::Full && !x->block.is_transposed() &&
         x->block.storage()->packing == Packing::Full;
}

// A function of a row and a column, from a copy on the host.
auto on_host(const Block& x) {
  return [cells = download(read(x)), rows = x.rows()](Index row, Index col) {
    return cells[row + col * rows];
  };
}

}  // namespace

Block as_points(const Expr& x) { return is_upright(x) ? x->block : copy_of(x, Packing::Full); }

Expr covariance_matrix(const Covariance& covariance, const Expr& x, const Expr& x2) {
  Backend& backend = *x->backend;
  if (x2) require_same_backend(backend, *x2->backend);
  const Block k =
      backend.allocate(x->rows, x2 ? x2->rows : x->rows, x2 ? Packing::Full : Packing::Lower);
  const Block points = as_points(x);
  if (!k.is_empty()) {
    backend.covariance(k, {covariance, points, x2 ? as_points(x2) : points}, {}, std::nullopt);
  }
  return read(k.mirrored(!x2));
}

Index panel_width(const Backend& backend, Index rows, Index cols) {
  const Index unit = backend.block_size();
  // Small matrices go in one piece; large ones take a small share of their own memory.
  return std::min(cols, rows <= 32 * unit ? 32 * unit : 8 * unit);
}

CovarianceAdjoint::CovarianceAdjoint(const Covariance& covariance, const Block& x, bool by_points,
                                     const std::optional<Block>& x2)
    : covariance_(covariance), x_(x), x2_(x2.value_or(x)), symmetric_(!x2) {
  Backend& backend = x.backend();
  totals_.sums = zeros(backend, CovarianceSums::count(covariance), 1);
  if (!by_points && !covariance.loadings) return;
  totals_.by_x = zeros(backend, x.rows(), covariance.entry_count());
  totals_.by_x2 = x2 ? zeros(backend, x2->rows(), covariance.entry_count()) : totals_.by_x;
}

void CovarianceAdjoint::add(Index row, Index col, const CovarianceWeights& weights) {
  const Index rows = weights.bar.rows(), cols = weights.bar.cols();
  CovarianceTotals part = totals_;
  if (!part.by_x.is_empty()) {
    part.by_x = part.by_x.rows_from(row, rows);
    part.by_x2 = part.by_x2.rows_from(col, cols);
  }
  x_.backend().covariance_adjoint(
      part, {covariance_, x_.rows_from(row, rows), x2_.rows_from(col, cols)}, weights);
}

void CovarianceAdjoint::add_whole(const Expr& bar) {
  Backend& backend = x_.backend();
  require_same_backend(backend, *bar->backend);
  if (bar->is_empty()) return;
  if (!symmetric_ && is_upright(bar)) return add(0, 0, {bar->block, {}, {}});
  const Expr weights = symmetric_ ? keep_small(bar + transpose(bar)) : bar;
  const Index width = panel_width(backend, bar->rows, bar->cols);
  const Block panel =
      backend.allocate(bar->rows, width, symmetric_ ? Packing::Lower : Packing::Full);
  for (Index col = 0; col < bar->cols; col += width) {
    const Index row = symmetric_ ? col : 0;
    const Block part = panel.sub(0, 0, bar->rows - row, std::min(width, bar->cols - col));
    assign(part, slice(weights, row, col, part.rows(), part.cols()));
    add(row, col, {part, {}, {}});
  }
}

std::vector<double> CovarianceAdjoint::sums() const {
  std::vector<double> sums = download(read(totals_.sums));
  if (!covariance_.loadings) return sums;
  sums.resize(CovarianceSums::count_with_loadings(covariance_));
  const auto add_side = [&](const Block& x, const Block& by_x) {
    CovarianceSums::add_by_loadings(covariance_, x.rows(), on_host(x), on_host(by_x), sums.data());
  };
  add_side(x_, totals_.by_x);
  if (!symmetric_) add_side(x2_, totals_.by_x2);
  return sums;
}

Expr CovarianceAdjoint::by_inputs(const Block& by_entries) const {
  std::vector<double> shares;
  for (int input = 0; input < x_.cols(); ++input) {
    for (const auto& entry : covariance_.entries) shares.push_back(share_of_input(entry, input));
  }
  return multiply(read(by_entries),
                  upload(x_.backend(), shares.data(), covariance_.entry_count(), x_.cols()));
}

Block covariance_tangents(const Covariance& covariance, const Block& x, const Expr& vector) {
  Backend& backend = x.backend();
  require_same_backend(backend, *vector->backend);
  Block result = zeros(backend, x.rows(), CovarianceSums::count(covariance));
  if (!result.is_empty()) backend.covariance_tangents(result, covariance, x, as_points(vector));
  return result;
}

}  // namespace gpugp
