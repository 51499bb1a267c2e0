#ifndef GPUGP_SPATIAL_NEIGHBOUR_LIST_H
#define GPUGP_SPATIAL_NEIGHBOUR_LIST_H

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/vecchia.h"

namespace gpugp::spatial {

// The nearest points so far among those numbered below a limit, by squared distance and then by
// number.
class NeighbourList {
 public:
  static constexpr double kOutOfReach = 1e230;

  explicit NeighbourList(Index wanted) : found_(wanted) {}

  void restart(std::int32_t limit) {
    limit_ = limit;
    count_ = 0;
    worst_ = {grade(kOutOfReach), 0};
  }

  bool is_eligible(std::int32_t number) const { return number < limit_; }

  // Given the least distance and the least number of many points, whether any might be taken. The
  // numbers end the search among repeated points, which would otherwise take quadratic time.
  bool would_take(double distance, std::int32_t number) const {
    return Found{grade(distance), number}.is_before(worst_);
  }

  void take(double distance, std::int32_t number) {
    const Found next{grade(distance), number};
    if (count_ < found_.size()) ++count_;
    Found* place = &found_[count_ - 1];
    const Found* const first = found_.data();
    // Ties are rare, and the first loop is quicker without them.
    for (; place != first && next.grade < place[-1].grade; --place) *place = place[-1];
    for (; place != first && next.is_before(place[-1]); --place) *place = place[-1];
    *place = next;
    if (count_ == found_.size()) worst_ = found_.back();
  }

  // The nearest goes last.
  void write(std::int32_t* neighbours) const {
    std::fill_n(neighbours, found_.size() - count_, Neighbourhoods::kAbsent);
    for (size_t k = 0; k < count_; ++k) neighbours[found_.size() - 1 - k] = found_[k].number;
  }

 private:
  // Distances keep 30 bits, so that rounding errors break no ties. They round up from an irregular
  // fraction of the last, which the round distances of a grid do not come near.
  static constexpr int kRoundingBits = 22;
  static constexpr std::uint64_t kRoundUpFrom = 1602081;

  struct Found {
    std::uint64_t grade;
    std::int32_t number;

    bool is_before(const Found& other) const {
      return grade < other.grade || (grade == other.grade && number < other.number);
    }
  };

  // The bits of numbers that are not negative rise with them.
  static std::uint64_t grade(double distance) {
    return (formulas::same_bits<std::uint64_t>(distance) + kRoundUpFrom) >> kRoundingBits;
  }

  std::vector<Found> found_;
  size_t count_ = 0;
  Found worst_{0, 0};
  std::int32_t limit_ = 0;
};

}  // namespace gpugp::spatial

#endif
