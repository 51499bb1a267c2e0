#include "spatial/point_tree.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

#include "core/parallel.h"

namespace gpugp::spatial {
namespace {

// A branch with at most this many coordinates is finished by one thread, within its cache.
constexpr Index kCoordinatesPerTask = 1 << 15;

}  // namespace

// Room to arrange one branch after another. Ties go by number, so that the result does not depend
// on the standard library.
class PointTree::Splitter {
 public:
  Splitter(PointTree& tree, const PointList& points)
      : tree_(tree), points_(points), axes_(points.dimensions), box_(2 * axes_), centre_(axes_) {}

  void arrange_all(Branch branch) {
    arrange(branch);
    if (tree_.is_leaf(branch)) return;
    arrange_all(branch.lower());
    arrange_all(branch.upper());
  }

  void arrange(Branch branch) {
    if (branch.size() <= 1 && tree_.boxes_.empty()) return;
    measure(branch);
    ranks_.resize(branch.size());
    for (std::int32_t place = branch.first; place < branch.end; ++place) {
      ranks_[place - branch.first] = {0, tree_.number(place), place};
    }
    if (tree_.is_leaf(branch)) {
      std::sort(ranks_.begin(), ranks_.end());
    } else {
      std::swap(ranks_.front(), most_central());
      set_keys();
      std::nth_element(ranks_.begin() + 1, ranks_.begin() + (branch.middle() - branch.first),
                       ranks_.end());
    }
    move_points(branch);
  }

 private:
  struct Rank {
    double key;
    std::int32_t number, place;

    bool operator<(const Rank& other) const {
      return key < other.key || (key == other.key && number < other.number);
    }
  };

  double width(Index axis) const { return box_[axes_ + axis] - box_[axis]; }
  bool is_factor(Index axis) const { return points_.cap(axis) != PointList::kNoCap; }

  void measure(Branch branch) {
    double *low = box_.data(), *high = low + axes_;
    std::copy_n(tree_.point(branch.first), axes_, low);
    std::copy_n(low, axes_, high);
    for (Index place = branch.first + 1; place < branch.end; ++place) {
      const double* point = tree_.point(place);
      for (Index axis = 0; axis < axes_; ++axis) {
        low[axis] = std::min(low[axis], point[axis]);
        high[axis] = std::max(high[axis], point[axis]);
      }
    }
    if (tree_.boxes_.empty()) return;
    std::copy(box_.begin(), box_.end(), &tree_.boxes_[branch.node * 2 * axes_]);
    const auto numbers = tree_.numbers_.begin();
    tree_.least_numbers_[branch.node] =
        *std::min_element(numbers + branch.first, numbers + branch.end);
  }

  // A factor has no middle, so only the other axes count.
  Rank& most_central() {
    double rounding = 0;
    numeric_.clear();
    for (Index axis = 0; axis < axes_; ++axis) {
      if (is_factor(axis)) continue;
      numeric_.push_back(axis);
      centre_[axis] = (box_[axis] + box_[axes_ + axis]) / 2;
      rounding += 4 * DBL_EPSILON * std::abs(centre_[axis]) * width(axis);
    }
    for (Rank& rank : ranks_) {
      const double* point = tree_.point(rank.place);
      double distance = 0;
      for (const Index axis : numeric_) {
        distance += (point[axis] - centre_[axis]) * (point[axis] - centre_[axis]);
      }
      rank.key = distance;
    }
    Rank* central = &*std::min_element(ranks_.begin(), ranks_.end());
    const double as_near = central->key * (1 + kCloseness) + rounding;
    for (Rank& rank : ranks_) {
      if (rank.key <= as_near && rank.number < central->number) central = &rank;
    }
    return *central;
  }

  // The first of the widest, or -1 if none has any width.
  Index widest_axis(bool with_factors) const {
    Index widest = -1;
    double most = 0;
    for (Index axis = 0; axis < axes_; ++axis) {
      const double own = std::min(width(axis), points_.cap(axis));
      if (own > most * (1 + kCloseness) && (with_factors || !is_factor(axis))) {
        most = own;
        widest = axis;
      }
    }
    return widest;
  }

  // The level that a split passes through is cut along a numeric axis, so its parts stay compact.
  void set_keys() {
    const Index axis = std::max<Index>(0, widest_axis(true));
    const Index within = is_factor(axis) ? widest_axis(false) : -1;
    for (Rank& rank : ranks_) {
      const double* point = tree_.point(rank.place);
      rank.key = point[axis];
      if (within < 0) continue;
      rank.key += points_.cap(axis) * ((point[within] - box_[within]) / width(within));
    }
  }

  void move_points(Branch branch) {
    moved_.resize(branch.size() * axes_);
    double* to = moved_.data();
    Index place = branch.first;
    for (const Rank& rank : ranks_) {
      const double* from = tree_.point(rank.place);
      for (Index axis = 0; axis < axes_; ++axis) *to++ = from[axis];
      tree_.numbers_[place++] = rank.number;
    }
    std::copy(moved_.begin(), moved_.end(), &tree_.coordinates_[branch.first * axes_]);
  }

  PointTree& tree_;
  const PointList& points_;
  Index axes_;
  std::vector<double> box_, centre_, moved_;
  std::vector<Index> numeric_;
  std::vector<Rank> ranks_;
};

PointTree::PointTree(const PointList& points, Index leaf_size)
    : dimensions_(points.dimensions),
      leaf_size_(leaf_size),
      coordinates_(points[0], points[points.count]),
      numbers_(points.count) {
  std::iota(numbers_.begin(), numbers_.end(), 0);
  if (points.count == 0) return;
  if (leaf_size > 1) {
    Branch last = root();
    while (!is_leaf(last)) last = last.upper();
    least_numbers_.resize(last.node + 1);
    boxes_.resize(least_numbers_.size() * 2 * dimensions_);
  }
  const auto is_small = [&](Branch branch) {
    return is_leaf(branch) || branch.size() * dimensions_ <= kCoordinatesPerTask;
  };
  for (std::vector<Branch> level{root()}; !level.empty();) {
    parallel_for(static_cast<Index>(level.size()), [&](Index own) {
      Splitter splitter(*this, points);
      if (is_small(level[own])) return splitter.arrange_all(level[own]);
      splitter.arrange(level[own]);
    });
    std::vector<Branch> finer;
    for (const Branch branch : level) {
      if (!is_small(branch)) finer.insert(finer.end(), {branch.lower(), branch.upper()});
    }
    level = std::move(finer);
  }
}

}  // namespace gpugp::spatial
