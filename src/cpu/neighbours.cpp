#include "cpu/neighbours.h"

#include <algorithm>
#include <cstdio>
#include <limits>
#include <memory>

#include "core/vecchia.h"
#include "cpu/parallel.h"

// nanoflann prints before it throws bad_alloc, and an R package must not write to stderr.
#define fprintf(...) static_cast<void>(0)
#include "third_party/nanoflann.hpp"
#undef fprintf

namespace gpugp::cpu {
namespace {

constexpr Index kPointsPerTask = 2048, kSmallestTree = 64, kLeafSize = 16;

// The first points of a list, as nanoflann reads them.
struct Prefix {
  PointList points;

  size_t kdtree_get_point_count() const { return points.count; }
  double kdtree_get_pt(Index point, Index axis) const { return points[point][axis]; }
  template <class Box>
  bool kdtree_get_bbox(Box& /*box*/) const {
    return false;
  }
};

using Tree =
    nanoflann::KDTreeSingleIndexAdaptor<nanoflann::L2_Simple_Adaptor<double, Prefix>, Prefix>;

// The nearest points that are numbered below a limit, nearest first.
class Nearest {
 public:
  explicit Nearest(Index wanted) : wanted_(wanted), found_(wanted) {}

  void restart(Index limit) {
    limit_ = limit;
    count_ = 0;
    reach_ = std::numeric_limits<double>::max();
  }

  bool full() const { return count_ == wanted_; }
  double worstDist() const { return reach_; }

  // Returns whether the search should go on. It skips ties, or repeated points would be quadratic.
  bool addPoint(double distance, Index point) {
    if (point >= limit_ || distance >= reach_) return true;
    if (!full()) ++count_;
    Index place = count_ - 1;
    for (; place > 0 && found_[place - 1].first > distance; --place)
      found_[place] = found_[place - 1];
    found_[place] = {distance, static_cast<std::int32_t>(point)};
    if (full()) reach_ = found_.back().first * (1 - 1e-12);
    return reach_ > 0;
  }

  void write(std::int32_t* neighbours) const {
    std::fill_n(neighbours, wanted_ - count_, Neighbourhoods::kAbsent);
    for (Index k = 0; k < count_; ++k) neighbours[wanted_ - 1 - k] = found_[k].second;
  }

 private:
  Index wanted_, limit_ = 0, count_ = 0;
  double reach_ = 0;
  std::vector<std::pair<double, std::int32_t>> found_;
};

// Points from `first` to `end` search one tree, in which at least half of the points come earlier.
struct Stage {
  Index first, end;
  Prefix prefix;
  std::unique_ptr<Tree> tree;
};

}  // namespace

void find_neighbours(PointList points, Index first, bool among_first, Index size,
                     std::int32_t* members) {
  std::vector<Stage> stages;
  for (Index end = points.count; end > first; end = stages.back().first) {
    const Index start = among_first || end <= kSmallestTree ? first : std::max(first, end / 2);
    const PointList searched{points.coordinates, points.dimensions, among_first ? first : end};
    stages.push_back({start, end, {searched}, nullptr});
  }
  parallel_for(static_cast<Index>(stages.size()), [&](Index own) {
    stages[own].tree =
        std::make_unique<Tree>(static_cast<int>(points.dimensions), stages[own].prefix,
                               nanoflann::KDTreeSingleIndexAdaptorParams(kLeafSize));
  });
  for (const Stage& stage : stages) {
    parallel_for(ceil_divide(stage.end - stage.first, kPointsPerTask), [&](Index task) {
      Nearest nearest(size - 1);
      const Index start = stage.first + task * kPointsPerTask;
      for (Index point = start; point < std::min(stage.end, start + kPointsPerTask); ++point) {
        std::int32_t* set = members + (point - first) * size;
        nearest.restart(point);
        if (size > 1) stage.tree->findNeighbors(nearest, points[point], nanoflann::SearchParams());
        nearest.write(set);
        set[size - 1] = static_cast<std::int32_t>(point);
      }
    });
  }
}

}  // namespace gpugp::cpu
