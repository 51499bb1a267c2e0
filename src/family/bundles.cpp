#include "family/bundles.h"

#include <algorithm>
#include <limits>

#include "core/host.h"
#include "core/parallel.h"

namespace gpugp::family {
namespace {

// A thread's batch is so small that the allocator never hands its memory back to the system, which
// would hold the other threads up. R's is long enough to hide the cost of a call.
constexpr Index kRowsInThreadBatch = 8, kBatchesInTask = 64, kRowsInSerialBatch = 2048;
constexpr size_t kMostWaitingValues = 1 << 18;

// A concave density has one peak, which any of its rows helps to find.
constexpr Index kConcaveLandmarks = 2, kOtherLandmarks = 16;

}  // namespace

std::vector<Landmark> Bundles::landmarks(Index bundle) const {
  const Index stride = ceil_divide(size(bundle), is_concave ? kConcaveLandmarks : kOtherLandmarks);
  std::vector<Landmark> found;
  Index seen = 0;
  for_each_row(bundle, [&](Index row) {
    if (seen++ % stride == 0) found.push_back({peaks[row] - etas[row], widths[row]});
  });
  return found;
}

double Bundles::least(Index bundle, const double* by_row) const {
  double found = std::numeric_limits<double>::infinity();
  for_each_row(bundle, [&](Index row) { found = std::min(found, by_row[row]); });
  return found;
}

void Requests::add_row(Index row, const std::vector<double>& shifts, double* sums) {
  runs_.push_back({row, static_cast<Index>(shifts.size())});
  targets_.push_back(sums);
  for (const double shift : shifts) etas_.push_back(bundles_.etas[row] + shift);
  if (etas_.size() >= kMostWaitingValues) finish();
}

void Requests::add_bundle(Index bundle, const std::vector<double>& shifts, double* sums) {
  bundles_.for_each_row(bundle, [&](Index row) { add_row(row, shifts, sums); });
}

void Requests::finish() {
  if (!etas_.empty()) bundles_.density.evaluate(runs_, etas_);
  const double* value = etas_.data();
  for (size_t run = 0; run < runs_.size(); ++run) {
    const double weight = bundles_.weights[runs_[run].row];
    for (Index k = 0; k < runs_[run].count; ++k) targets_[run][k] += weight * *value++;
  }
  runs_.clear();
  etas_.clear();
  targets_.clear();
}

void for_each_batch(const Bundles& bundles, const std::vector<std::int32_t>& chosen,
                    const std::function<void(Index, Index)>& work) {
  const bool in_threads = bundles.density.is_thread_safe();
  const Index enough = in_threads ? kRowsInThreadBatch : kRowsInSerialBatch;
  const auto count = static_cast<Index>(chosen.size());
  std::vector<Index> ends{0};
  for (Index place = 0, rows = 0; place < count; ++place) {
    rows += bundles.size(chosen[place]);
    if (rows < enough && place + 1 < count) continue;
    ends.push_back(place + 1);
    rows = 0;
  }
  const Index batches = static_cast<Index>(ends.size()) - 1;
  const auto run = [&](Index batch) { work(ends[batch], ends[batch + 1]); };
  if (in_threads) {
    const Index each = std::clamp<Index>(batches / kBatchesInTask, 1, kBatchesInTask);
    return parallel_for(ceil_divide(batches, each), [&](Index task) {
      for (Index batch = task * each; batch < std::min((task + 1) * each, batches); ++batch)
        run(batch);
    });
  }
  for (Index batch = 0; batch < batches; ++batch) {
    run(batch);
    host::poll_interrupt();
  }
}

}  // namespace gpugp::family
