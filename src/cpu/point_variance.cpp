#include "cpu/point_variance.h"

#include "core/parallel.h"
#include "cpu/covariance_chunk.h"

namespace gpugp::cpu {

void point_variance(const Covariance& covariance, double* points, Index count, double* values,
                    double* slopes) {
  constexpr Index kRun = CovarianceChunk::kMostRows, kPointsPerTask = 64 * kRun;
  const Cells x(points, count), by_x(slopes, count);
  parallel_for(ceil_divide(count, kPointsPerTask), [&](Index task) {
    CovarianceChunk chunk(covariance, x, x);
    const Index end = std::min(count, (task + 1) * kPointsPerTask);
    for (Index first = task * kPointsPerTask; first < end; first += kRun) {
      const Range rows{first, std::min(end, first + kRun)};
      std::copy_n(chunk.evaluate(rows, CovarianceChunk::kItself), rows.size(), values + first);
      if (slopes == nullptr) continue;
      chunk.derive(nullptr, {}, [&](int own, const auto& by_a, const auto& by_b) {
        const Covariance::Entry& entry = covariance.entries[own];
        using Vector = Eigen::Map<Eigen::ArrayXd>;
        Vector(&by_x(first, entry.column), rows.size()) += entry.cosine * (by_a + by_b);
        Vector(&by_x(first, entry.partner), rows.size()) += entry.sine * (by_a + by_b);
      });
    }
  });
}

}  // namespace gpugp::cpu
