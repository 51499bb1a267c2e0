#include "cpu/covariance_chunk.h"
#include "cpu/parallel.h"

namespace gpugp::cpu {
namespace {

constexpr double kFlopsPerTask = 2e7;

// Cuts a block into tasks of whole columns, and those into runs of rows inside its half.
class Runs {
 public:
  Runs(const Block& block, const Covariance& covariance)
      : block_(block),
        width_(1 +
               static_cast<Index>(kFlopsPerTask / (covariance.flops() * cells(block.rows(), 1)))) {}

  Index tasks() const { return ceil_divide(block_.cols(), width_); }

  template <class Body>
  void for_each(Index task, Body body) const {
    for (Index col = task * width_; col < std::min(block_.cols(), (task + 1) * width_); ++col) {
      const Range rows = rows_inside(block_.band(), col, {0, block_.rows()});
      for (Index row = rows.first; row < rows.end; row += CovarianceChunk::kMostRows) {
        body(Range{row, std::min(rows.end, row + CovarianceChunk::kMostRows)}, col);
      }
    }
  }

 private:
  const Block& block_;
  Index width_;
};

}  // namespace

void CpuBackend::covariance(const Block& target, const CovarianceBlock& block,
                            const Block& diagonal, std::optional<Index> by_input) {
  const Cells to(target);
  const Runs runs(target, block.covariance);
  parallel_for(runs.tasks(), [&](Index task) {
    CovarianceChunk chunk(block.covariance, Cells(block.x), Cells(block.x2));
    runs.for_each(task, [&](Range rows, Index col) {
      std::copy_n(chunk.evaluate(rows, col), rows.size(), &to(rows.first, col));
      if (by_input) chunk.derive_by_input(*by_input, &to(rows.first, col));
    });
  });
  const Index shift = target.first_row() - target.first_col();
  for (Index row = 0; row < diagonal.rows() && row + shift < target.cols(); ++row) {
    to(row, row + shift) += Cells(diagonal)(row, 0);
  }
}

void CpuBackend::covariance_adjoint(const Block& sums, const CovarianceBlock& block,
                                    const CovarianceWeights& weights) {
  using Vector = Eigen::Map<Eigen::ArrayXd>;
  const Cells bar(weights.bar);
  const bool is_half = weights.bar.storage()->packing == Packing::Lower;
  const Index shift = weights.bar.first_row() - weights.bar.first_col();
  const Runs runs(weights.bar, block.covariance);
  Eigen::ArrayXXd parts(sums.rows(), runs.tasks());

  parallel_for(runs.tasks(), [&](Index task) {
    CovarianceChunk chunk(block.covariance, Cells(block.x), Cells(block.x2));
    Eigen::ArrayXd own = Eigen::ArrayXd::Zero(sums.rows()), buffer(CovarianceChunk::kMostRows);
    runs.for_each(task, [&](Range rows, Index col) {
      Vector weight(buffer.data(), rows.size());
      weight = Vector(&bar(rows.first, col), rows.size());
      for (Index k = 0; k < weights.v.cols(); ++k) {
        weight += Vector(&Cells(weights.v)(rows.first, k), rows.size()) * Cells(weights.v2)(col, k);
      }
      if (is_half && rows.first + shift == col) own[CovarianceSums::kTrace] += weight[0] /= 2;
      chunk.evaluate(rows, col);
      chunk.add_adjoint(weight.data(), own.data());
    });
    parts.col(task) = own;
  });
  Vector(Cells(sums).data(), sums.rows()) += parts.rowwise().sum();
}

}  // namespace gpugp::cpu
