#include "cpu/chosen_neighbours.h"

#include <algorithm>

#include "core/parallel.h"
#include "core/vecchia.h"
#include "cpu/covariance_chunk.h"

namespace gpugp::cpu {
namespace {

constexpr Index kChoicesPerTask = 32;

// Gains within this share of each other tie, so that rounding errors do not choose.
constexpr double kTiedGain = 1e-6;

// What is left of a candidate's variance must be more than rounding error.
constexpr double kLeastShareLeft = 1e-12;

// It keeps a partial Cholesky factor of the candidates, pivoted on those chosen.
class Chooser {
 public:
  Chooser(const Covariance& covariance, Index inputs, Index most, Index count)
      : points_(most, inputs),
        factor_(most, count),
        chunk_(covariance, Cells(points_.data(), most), Cells(points_.data(), most)) {}

  // The last candidate is the point itself.
  std::vector<std::int32_t> choose(const Eigen::Map<Eigen::MatrixXd>& points, const double* noise,
                                   const std::vector<std::int32_t>& candidates) {
    const auto size = static_cast<Index>(candidates.size());
    for (Index k = 0; k < size; ++k) points_.row(k) = points.row(candidates[k]);
    Eigen::VectorXd left = covariances(size, CovarianceChunk::kItself);
    for (Index k = 0; k < size; ++k) left[k] += noise[candidates[k]];
    const Eigen::VectorXd least = kLeastShareLeft * left;
    Eigen::VectorXd shared = covariances(size, size - 1);
    std::vector<std::int32_t> chosen;
    for (Index step = 0; step < factor_.cols(); ++step) {
      Index best = -1;
      double most_gain = -1;
      for (Index k = 0; k + 1 < size; ++k) {
        const double gain = left[k] > least[k] ? shared[k] * shared[k] / left[k] : -1;
        if (gain < 0 || gain <= most_gain * (1 + kTiedGain)) continue;
        best = k;
        most_gain = gain;
      }
      if (best < 0) break;
      chosen.push_back(candidates[best]);
      auto column = factor_.col(step).head(size);
      column = covariances(size, best);
      column.noalias() -=
          factor_.topLeftCorner(size, step) * factor_.row(best).head(step).transpose();
      column /= std::sqrt(left[best]);
      shared -= column[size - 1] * column;
      left -= column.cwiseAbs2();
      left[best] = 0;
    }
    return chosen;
  }

 private:
  Eigen::VectorXd covariances(Index size, Index other) {
    Eigen::VectorXd found(size);
    for (Index first = 0; first < size; first += CovarianceChunk::kMostRows) {
      const Index count = std::min(CovarianceChunk::kMostRows, size - first);
      found.segment(first, count) =
          Eigen::Map<const Eigen::VectorXd>(chunk_.evaluate({first, first + count}, other), count);
    }
    return found;
  }

  Eigen::MatrixXd points_, factor_;
  CovarianceChunk chunk_;
};

}  // namespace

void choose_neighbours(const Covariance& covariance, const Eigen::Map<Eigen::MatrixXd>& points,
                       const double* noise, const Members& pool, Members chosen) {
  const Index count = chosen.rows() - 1;
  parallel_for(ceil_divide(pool.cols(), kChoicesPerTask), [&](Index task) {
    Chooser chooser(covariance, points.cols(), pool.rows(), count);
    const Index end = std::min<Index>(pool.cols(), (task + 1) * kChoicesPerTask);
    for (Index set = task * kChoicesPerTask; set < end; ++set) {
      std::vector<std::int32_t> candidates(&pool(0, set), &pool(0, set) + pool.rows());
      std::sort(candidates.begin(), candidates.end());
      candidates.erase(std::unique(candidates.begin(), candidates.end()), candidates.end());
      if (candidates.front() == Neighbourhoods::kAbsent) candidates.erase(candidates.begin());
      std::vector<std::int32_t> own = chooser.choose(points, noise, candidates);
      std::sort(own.begin(), own.end());
      own.push_back(candidates.back());
      chosen.col(set).setConstant(Neighbourhoods::kAbsent);
      std::copy(own.begin(), own.end(), &chosen(count + 1 - static_cast<Index>(own.size()), set));
    }
  });
}

}  // namespace gpugp::cpu
