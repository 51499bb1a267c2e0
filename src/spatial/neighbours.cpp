#include "spatial/neighbours.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "core/parallel.h"
#include "spatial/neighbour_list.h"

namespace gpugp::spatial {
namespace {

constexpr Index kSearchesPerTask = 1024, kLeafSize = 32;
constexpr double kFewLevels = 8;
constexpr size_t kMostCrowded = 4;
// A cap whose square is beyond NeighbourList::kOutOfReach.
constexpr double kApart = 1e120;

// Boxes cannot separate the levels of a factor, which are all equally far apart: one tree would
// search every level in turn. These are the factors with too many levels for that.
std::vector<Index> crowded_factors(const PointList& points) {
  std::vector<std::pair<double, Index>> found;
  for (Index axis = 0; axis < points.dimensions; ++axis) {
    if (points.cap(axis) == PointList::kNoCap) continue;
    double highest = 0;
    for (Index k = 0; k < points.count; ++k) highest = std::max(highest, points[k][axis]);
    const double levels = std::round(highest / (2 * points.cap(axis)));
    if (levels > kFewLevels) found.emplace_back(-levels, axis);
  }
  std::sort(found.begin(), found.end());
  std::vector<Index> axes(std::min(found.size(), kMostCrowded));
  for (size_t k = 0; k < axes.size(); ++k) axes[k] = found[k].second;
  return axes;
}

// Searches the points that differ from a point in just the given ones of the crowded factors. Its
// tree ignores those factors, and puts other levels of the remaining ones out of reach.
class Finder {
 public:
  Finder(const PointList& points, Index searched, const std::vector<Index>& crowded,
         unsigned differing)
      : points_(points), own_(points) {
    if (!crowded.empty()) coordinates_.assign(points[0], points[points.count]);
    for (size_t k = 0; k < crowded.size(); ++k) {
      const Index axis = crowded[k];
      const bool differs = (differing >> k & 1U) != 0;
      const double cap = points.cap(axis);
      if (differs) {
        differing_.push_back(axis);
        least_ += cap * cap;
      }
      for (Index point = 0; point < points.count; ++point) {
        double& coordinate = coordinates_[point * points.dimensions + axis];
        coordinate = differs ? 0 : std::round(coordinate / cap) * kApart;
      }
      own_.caps[axis] = kApart;
      own_.coordinates = coordinates_.data();
    }
    own_.count = searched;
    tree_ = std::make_unique<PointTree>(own_, kLeafSize);
  }

  const PointTree& tree() const { return *tree_; }

  void search(Index point, NeighbourList& list) const {
    if (own_.count == 0 || !list.would_take(least_, 0)) return;
    const Query query{points_[point], own_[point], list};
    if (!own_.caps.empty()) return visit<true, 0>(tree_->root(), query);
    if (own_.dimensions == 2) return visit<false, 2>(tree_->root(), query);
    if (own_.dimensions == 3) return visit<false, 3>(tree_->root(), query);
    visit<false, 0>(tree_->root(), query);
  }

 private:
  struct Query {
    const double *given, *at;
    NeighbourList& list;
  };

  // The squared distance to a box, which may be one point. kAxes is 0 unless it is a constant.
  template <bool kHasFactors, int kAxes>
  double distance(const double* at, const double* low, const double* high) const {
    double sum = 0;
    for (Index axis = 0; axis < (kAxes > 0 ? kAxes : own_.dimensions); ++axis) {
      double gap = at[axis] - std::min(std::max(at[axis], low[axis]), high[axis]);
      if constexpr (kHasFactors) gap = std::min(std::abs(gap), own_.caps[axis]);
      sum += gap * gap;
    }
    return kHasFactors ? sum + least_ : sum;
  }

  template <bool kHasFactors, int kAxes>
  void consider(Index place, const Query& query) const {
    const double* point = tree_->point(place);
    double sum = 0;
    if constexpr (kHasFactors) {
      sum = distance<true, 0>(query.at, point, point);
    } else {
      for (Index axis = 0; axis < (kAxes > 0 ? kAxes : own_.dimensions); ++axis) {
        sum += (query.at[axis] - point[axis]) * (query.at[axis] - point[axis]);
      }
    }
    const std::int32_t number = tree_->number(place);
    if (!query.list.would_take(sum, number)) return;
    for (const Index axis : differing_) {
      if (points_[number][axis] == query.given[axis]) return;
    }
    query.list.take(sum, number);
  }

  template <bool kHasFactors, int kAxes>
  void visit(Branch branch, const Query& query) const {
    const PointTree& tree = *tree_;
    NeighbourList& list = query.list;
    if (tree.is_leaf(branch)) {
      for (Index place = branch.first;
           place < branch.end && list.is_eligible(tree.number(place));) {
        consider<kHasFactors, kAxes>(place++, query);
      }
      return;
    }
    const Branch halves[] = {branch.lower(), branch.upper()};
    std::pair<double, std::int32_t> bounds[2];
    for (int side = 0; side < 2; ++side) {
      const double* box = tree.box(halves[side]);
      bounds[side] = {distance<kHasFactors, kAxes>(query.at, box, box + own_.dimensions),
                      tree.least_number(halves[side])};
    }
    const int nearer = bounds[1] < bounds[0] ? 1 : 0;
    for (const int side : {nearer, 1 - nearer}) {
      const auto [least, number] = bounds[side];
      if (list.is_eligible(number) && list.would_take(least, number)) {
        visit<kHasFactors, kAxes>(halves[side], query);
      }
    }
    if (list.is_eligible(tree.number(branch.first)))
      consider<kHasFactors, kAxes>(branch.first, query);
  }

  const PointList& points_;
  PointList own_;
  std::vector<double> coordinates_;
  std::vector<Index> differing_;
  double least_ = 0;
  std::unique_ptr<PointTree> tree_;
};

}  // namespace

void find_neighbours(const PointList& points, Index first, bool among_first, Index size,
                     std::int32_t* members) {
  const std::vector<Index> crowded = crowded_factors(points);
  // A finder passes over points that differ in fewer factors, so those must be listed by then.
  std::vector<Finder> finders;
  for (unsigned differing = 0; differing < 1U << crowded.size(); ++differing) {
    finders.emplace_back(points, among_first ? first : points.count, crowded, differing);
  }
  // Points that follow each other in the tree search the same branches.
  std::vector<std::int32_t> queries;
  for (Index place = 0; place < points.count; ++place) {
    const Index point = among_first ? place : finders.front().tree().number(place);
    if (point >= first) queries.push_back(static_cast<std::int32_t>(point));
  }
  const auto count = static_cast<Index>(queries.size());
  parallel_for(ceil_divide(count, kSearchesPerTask), [&](Index task) {
    NeighbourList list(size - 1);
    for (Index k = task * kSearchesPerTask; k < std::min(count, (task + 1) * kSearchesPerTask);
         ++k) {
      std::int32_t* set = members + (queries[k] - first) * size;
      list.restart(queries[k]);
      for (const Finder& finder : finders) {
        if (size > 1) finder.search(queries[k], list);
      }
      list.write(set);
      set[size - 1] = queries[k];
    }
  });
}

}  // namespace gpugp::spatial
