#include "structure/blocks.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/parallel.h"
#include "cpu/packed_product.h"
#include "cpu/product_choice.h"
#include "structure/small_factor.h"

namespace gpugp::structure {
namespace {

using cpu::CovarianceChunk;
using Eigen::MatrixXd;
using Run = Eigen::Map<const Eigen::VectorXd>;

static_assert(Blocks::kMostRows <= CovarianceChunk::kMostRows);

constexpr Index kBlockCellsPerTask = 1 << 15;

// New points go in runs of this many, whose covariances with their block stay in the cache.
constexpr Index kPointsInRun = 192;

// A thinner product would not repay packing.
constexpr Index kLeastPackedSide = 8;

}  // namespace

Blocks::Blocks(BlockPoints points, std::vector<int> rows)
    : own_(std::move(points)), rows_(std::move(rows)), offsets_{0}, tasks_{0} {
  for (Index block = 0; block < count(); ++block) {
    offsets_.push_back(offsets_.back() + own_.size(block) * own_.size(block));
    const bool is_full = offsets_.back() - offsets_[tasks_.back()] >= kBlockCellsPerTask;
    if (is_full || block + 1 == count()) tasks_.push_back(block + 1);
  }
}

// Runs body(task, its first block, their end).
template <class Body>
void Blocks::for_each_task(Body body) const {
  parallel_for(static_cast<Index>(tasks_.size()) - 1,
               [&](Index task) { body(task, tasks_[task], tasks_[task + 1]); });
}

// Runs body(chunk, block, some of its new points). One block may have most of them.
template <class Body>
void Blocks::for_each_run(const Covariance& covariance, const BlockPoints& at, Body body) const {
  std::vector<std::pair<Index, cpu::Range>> runs;
  std::vector<size_t> ends{0};
  Index waiting = 0;
  for (Index block = 0; block < count(); ++block) {
    for (Index first = at.starts[block]; first < at.starts[block + 1]; first += kPointsInRun) {
      runs.push_back({block, {first, std::min(first + kPointsInRun, at.starts[block + 1])}});
      waiting += own_.size(block) * runs.back().second.size();
      if (waiting < kBlockCellsPerTask) continue;
      ends.push_back(runs.size());
      waiting = 0;
    }
  }
  if (waiting > 0) ends.push_back(runs.size());
  parallel_for(static_cast<Index>(ends.size()) - 1, [&](Index task) {
    CovarianceChunk chunk(covariance, as_cells(own_.points), as_cells(at.points));
    for (size_t k = ends[task]; k < ends[task + 1]; ++k) body(chunk, runs[k].first, runs[k].second);
  });
}

Eigen::Map<const MatrixXd> Blocks::factor_of(Index block) const {
  return {&cells_[offsets_[block]], own_.size(block), own_.size(block)};
}

void Blocks::gather(Index block, const double* columns, Index count, MatrixXd& turned) const {
  turned.resize(count, own_.size(block));
  const int* rows = &rows_[own_.starts[block]];
  for (Index col = 0; col < count; ++col) {
    for (Index k = 0; k < turned.cols(); ++k) turned(col, k) = columns[col * size() + rows[k]];
  }
}

void Blocks::scatter(Index block, const MatrixXd& turned, double* columns) const {
  const int* rows = &rows_[own_.starts[block]];
  for (Index col = 0; col < turned.rows(); ++col) {
    for (Index k = 0; k < turned.cols(); ++k) columns[col * size() + rows[k]] = turned(col, k);
  }
}

double Blocks::factor(const Covariance& covariance, const double* noise, bool is_one_for_all) {
  is_factored_ = false;
  covariance_ = covariance;
  cells_.resize(offsets_.back());
  std::vector<double> logarithms(tasks_.size());
  std::vector<Index> failures(tasks_.size());
  for_each_task([&](Index task, Index first_block, Index end_block) {
    CovarianceChunk chunk(covariance, as_cells(own_.points), as_cells(own_.points));
    double logarithm = 0, own_noise[kMostRows];
    for (Index block = first_block; block < end_block && failures[task] == 0; ++block) {
      const Index first = own_.starts[block], size = own_.size(block);
      for (Index k = 0; k < size; ++k) own_noise[k] = noise[is_one_for_all ? 0 : rows_[first + k]];
      logarithm += factor_small(chunk, first, own_noise, {&cells_[offsets_[block]], size, size});
      if (std::isnan(logarithm)) failures[task] = first + size;
    }
    logarithms[task] = logarithm;
  });
  for (const Index failure : failures) {
    if (failure > 0) throw NotPositiveDefinite(failure);
  }
  is_factored_ = true;
  return Run(logarithms.data(), static_cast<Index>(logarithms.size())).sum();
}

void Blocks::solve(const double* columns, Index count, double* solved) const {
  for_each_task([&](Index, Index first_block, Index end_block) {
    MatrixXd x;
    for (Index block = first_block; block < end_block; ++block) {
      const auto factor = factor_of(block);
      gather(block, columns, count, x);
      whiten_rows(factor, x);
      unwhiten_rows(factor, x);
      scatter(block, x, solved);
    }
  });
}

std::vector<double> Blocks::sums(const double* left, const double* right, Index count,
                                 bool with_inverse, bool with_slopes, double* diagonal) const {
  MatrixXd parts = MatrixXd::Zero(CovarianceSums::count_with_loadings(covariance_),
                                  static_cast<Index>(tasks_.size()));
  const bool by_points = with_slopes && covariance_.loading_count() > 0;
  MatrixXd by_x = MatrixXd::Zero(by_points ? size() : 0, covariance_.entry_count());
  for_each_task([&](Index task, Index first_block, Index end_block) {
    CovarianceChunk chunk(covariance_, as_cells(own_.points), as_cells(own_.points));
    MatrixXd lefts, rights, weights;
    Eigen::VectorXd own = parts.col(task);
    for (Index block = first_block; block < end_block; ++block) {
      const Index first = own_.starts[block], size = own_.size(block);
      gather(block, left, count, lefts);
      gather(block, right, count, rights);
      if (with_inverse) invert_small(factor_of(block), weights);
      if (!with_inverse) weights.setZero(size, size);
      for (Index col = 0; col < size; ++col) {
        const Index rest = size - col;
        auto column = weights.col(col).tail(rest);
        column = 2 * (lefts.rightCols(rest).transpose().lazyProduct(rights.col(col)) - column);
        diagonal[rows_[first + col]] = column[0] /= 2;
        if (!with_slopes) continue;
        chunk.evaluate({first + col, first + size}, first + col);
        if (by_points) chunk.add_adjoint(column.data(), own.data(), as_cells(by_x), as_cells(by_x));
        if (!by_points) chunk.add_adjoint(column.data(), own.data());
      }
    }
    parts.col(task) = own;
  });
  Eigen::VectorXd total = parts.rowwise().sum();
  CovarianceSums::add_by_loadings(covariance_, by_x.rows(), own_.points, by_x, total.data());
  return {total.data(), total.data() + total.size()};
}

void Blocks::multiply(const Covariance& covariance, const double* columns, Index count,
                      double* product) const {
  for_each_task([&](Index, Index first_block, Index end_block) {
    CovarianceChunk chunk(covariance, as_cells(own_.points), as_cells(own_.points));
    MatrixXd x, found;
    for (Index block = first_block; block < end_block; ++block) {
      const Index first = own_.starts[block], size = own_.size(block);
      gather(block, columns, count, x);
      found.setZero(count, size);
      for (Index col = 0; col < size; ++col) {
        const Index rest = size - col;
        const Run cells(chunk.evaluate({first + col, first + size}, first + col), rest);
        found.col(col) += x.rightCols(rest).lazyProduct(cells);
        found.rightCols(rest - 1).noalias() += x.col(col) * cells.tail(rest - 1).transpose();
      }
      scatter(block, found, product);
    }
  });
}

void Blocks::smooth(const Covariance& covariance, const BlockPoints& at, const double* weights,
                    Index count, double* smoothed) const {
  const Index height = at.points.rows();
  const cpu::VectorKernels* kernels = count >= kLeastPackedSide ? cpu::chosen_kernels() : nullptr;
  for_each_run(covariance, at, [&](CovarianceChunk& chunk, Index block, cpu::Range run) {
    const Index size = own_.size(block);
    MatrixXd x, cells(size, run.size());
    gather(block, weights, count, x);
    for (Index k = 0; k < run.size(); ++k) {
      cells.col(k) =
          Run(chunk.evaluate({own_.starts[block], own_.starts[block + 1]}, run.first + k), size);
    }
    if (kernels != nullptr && std::min(size, run.size()) >= kLeastPackedSide) {
      return cpu::multiply_alone(*kernels,
                                 {{smoothed + run.first, run.size(), count, {1}, {height}},
                                  {cells.data(), run.size(), size, {size}, {1}},
                                  {x.data(), size, count, {count}, {1}}});
    }
    Eigen::Map<MatrixXd>(smoothed, height, count).middleRows(run.first, run.size()).noalias() =
        cells.transpose() * x.transpose();
  });
}

void Blocks::explain(const Covariance& covariance, const BlockPoints& at, double* explained) const {
  for_each_run(covariance, at, [&](CovarianceChunk& chunk, Index block, cpu::Range run) {
    const auto factor = factor_of(block);
    Eigen::VectorXd x;
    for (Index point = run.first; point < run.end; ++point) {
      x = Run(chunk.evaluate({own_.starts[block], own_.starts[block + 1]}, point), factor.rows());
      whiten_vector(factor, x.data());
      explained[point] = (x.array().square() / factor.diagonal().array()).sum();
    }
  });
}

}  // namespace gpugp::structure
