#include "spatial/prediction_sets.h"

#include <cmath>
#include <limits>
#include <memory>
#include <numeric>

#include "core/error.h"
#include "core/parallel.h"
#include "cpu/neighbourhood.h"
#include "spatial/cut.h"

namespace gpugp::spatial {
namespace {

constexpr Index kSetsPerTask = 512;

// Numbers the parcels that a run of sets names. One that has been forgotten gets a second number,
// which costs only its copy.
class Numbering {
 public:
  explicit Numbering(std::vector<Parcel>& named) : named_(named), slots_(1U << kSlotBits) {}

  std::int32_t operator()(Parcel parcel) {
    Slot& slot = slots_[static_cast<std::uint32_t>(parcel) * 2654435761U >> (32 - kSlotBits)];
    if (slot.parcel != parcel) {
      slot = {parcel, static_cast<std::int32_t>(named_.size())};
      named_.push_back(parcel);
    }
    return slot.number;
  }

 private:
  static constexpr int kSlotBits = 12;
  struct Slot {
    Parcel parcel = ParcelSummaries::kNothing;
    std::int32_t number = 0;
  };

  std::vector<Parcel>& named_;
  std::vector<Slot> slots_;
};

// Until the parcels have been counted, set k's own point is this member.
std::int32_t pending(Index set) {
  return static_cast<std::int32_t>(Neighbourhoods::kAbsent - 1 - set);
}

// Puts a point's earlier points and parcels before `member`, and returns the first of them.
std::int32_t* fill_set(const ParcelSummaries& summaries, const NewPoints& points, std::int32_t row,
                       Cutter& cutter, Numbering& number, std::int32_t* member) {
  const ParcelTree& tree = summaries.tree();
  for (Index k = points.earlier.size - 1; k >= 0 && points.earlier[row][k] >= 0; --k) {
    *--member = pending(points.earlier[row][k]);
  }
  const Parcel left_out = points.are_left_out ? tree.leaf_of(row) : 0;
  if (points.nearest.numbers == nullptr) {
    for (const Parcel parcel : cutter.cut(points.space[row], left_out)) *--member = number(parcel);
    return member;
  }
  const std::int32_t* const first = member - points.budget;
  for (Index k = points.nearest.size - 1; k >= 0 && member != first; --k) {
    if (points.nearest[row][k] < 0) break;
    const Parcel leaf = tree.leaf_of(points.nearest[row][k]);
    if (leaf != left_out && summaries.grade(leaf).stand_in == leaf) *--member = number(leaf);
  }
  return member;
}

}  // namespace

Neighbourhoods prediction_sets(const ParcelSummaries& summaries, const NewPoints& points,
                               const std::vector<std::int32_t>& rows, bool with_data) {
  const auto count = static_cast<Index>(rows.size());
  Neighbourhoods sets;
  sets.inputs = summaries.inputs();
  sets.columns = with_data ? summaries.columns() : 0;
  sets.size = points.budget + points.earlier.size + 1;
  sets.members.resize(count * sets.size);

  std::vector<std::int32_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  if (points.earlier.numbers != nullptr) order = summaries.tree().locality_order(points.space);
  const Index tasks = ceil_divide(count, kSetsPerTask), width = sets.width();
  const auto for_each_set = [&](Index task, auto body) {
    for (Index k = task * kSetsPerTask; k < std::min(count, (task + 1) * kSetsPerTask); ++k) {
      body(order[k], &sets.members[order[k] * sets.size]);
    }
  };
  std::vector<std::vector<Parcel>> named(tasks);
  parallel_for(tasks, [&](Index task) {
    const auto cutter = std::make_unique<Cutter>(summaries, points.budget, points.are_in_gaps);
    std::vector<Parcel> parcels;
    Numbering number(parcels);
    const bool can_share = !points.are_left_out && points.earlier.numbers == nullptr;
    Index before = -1;
    for_each_set(task, [&](Index set, std::int32_t* members) {
      std::int32_t* last = members + sets.size - 1;
      *last = pending(set);
      const double* at = points.space[rows[set]];
      if (before >= 0 && std::equal(at, at + points.space.dimensions, points.space[rows[before]])) {
        std::copy_n(&sets.members[before * sets.size], sets.size - 1, members);
        return;
      }
      if (can_share) before = set;
      std::fill(members, fill_set(summaries, points, rows[set], *cutter, number, last),
                Neighbourhoods::kAbsent);
    });
    named[task] = std::move(parcels);
  });

  std::vector<Index> starts{0};
  for (const auto& own : named) starts.push_back(starts.back() + static_cast<Index>(own.size()));
  if (starts.back() + count > std::numeric_limits<std::int32_t>::max()) {
    throw BadArgument("there are too many points to draw at once. Use fewer, or fewer neighbours.");
  }
  sets.records.resize((starts.back() + count) * width);
  parallel_for(tasks, [&](Index task) {
    double* record = &sets.records[starts[task] * width];
    for (const Parcel parcel : named[task]) {
      std::copy_n(summaries.point(parcel), sets.inputs, record);
      std::copy_n(summaries.data(parcel), sets.columns, record + sets.inputs);
      record[width - 1] = std::max(points.jitter, summaries.variance(parcel));
      record += width;
    }
    const auto first_parcel = static_cast<std::int32_t>(starts[task]);
    const auto first_point = static_cast<std::int32_t>(starts.back());
    for_each_set(task, [&](Index set, std::int32_t* members) {
      for (std::int32_t* member = members; member != members + sets.size; ++member) {
        if (*member == Neighbourhoods::kAbsent) continue;
        *member = *member >= 0 ? first_parcel + *member : first_point + (pending(0) - *member);
      }
      double* own = &sets.records[(first_point + set) * width];
      for (Index input = 0; input < sets.inputs; ++input) {
        own[input] = points.points[rows[set] + input * points.space.count];
      }
      own[width - 1] = points.jitter;
    });
  });
  return sets;
}

// With the set held fixed, only k, the covariances with the last point, moves.
std::vector<double> kriging_slopes(const Neighbourhoods& sets, const Covariance& covariance) {
  const Index count = sets.count();
  const std::vector<cpu::Range> tasks = cpu::kriging_tasks(sets, covariance);
  std::vector<double> result(count * (sets.columns + 1) * sets.inputs);
  parallel_for(static_cast<Index>(tasks.size()), [&](Index task) {
    cpu::Neighbourhood set(sets, covariance, 0);
    cpu::CovarianceChunk chunk = set.chunk_for(covariance);
    Eigen::VectorXd weights, slope;
    Eigen::MatrixXd by_input;
    for (Index own = tasks[task].first; own < tasks[task].end; ++own) {
      set.load(own);
      const Index last = set.neighbours();
      if (std::isnan(set.regress(chunk, weights))) throw NotPositiveDefinite(last);
      by_input.setZero(last + 1, sets.inputs);
      for (Index first = 0; first < last; first += cpu::CovarianceChunk::kMostRows) {
        const Index length = std::min(last - first, cpu::CovarianceChunk::kMostRows);
        chunk.evaluate({first, first + length}, last);
        chunk.derive(nullptr, {}, [&](int number, const auto&, const auto& by_last) {
          const Covariance::Entry& entry = covariance.entries[number];
          by_input.col(entry.column).segment(first, length).array() += entry.cosine * by_last;
          by_input.col(entry.partner).segment(first, length).array() += entry.sine * by_last;
        });
      }
      for (Index input = 0; input < sets.inputs; ++input) {
        double* slopes = &result[own + input * (sets.columns + 1) * count];
        slope = by_input.col(input);
        slopes[sets.columns * count] = 2 * slope.head(last).dot(weights.head(last));
        set.solve(slope);
        for (Index col = 0; col < sets.columns; ++col) {
          slopes[col * count] = set.data().col(col).dot(slope);
        }
      }
    }
  });
  return result;
}

}  // namespace gpugp::spatial
