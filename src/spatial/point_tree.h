// The tree of median splits that both orders points and finds their neighbours.
#ifndef GPUGP_SPATIAL_POINT_TREE_H
#define GPUGP_SPATIAL_POINT_TREE_H

#include <cstdint>
#include <limits>
#include <vector>

#include "core/types.h"

namespace gpugp::spatial {

// Lengths that agree this closely tie, so that rounding errors decide nothing.
constexpr double kCloseness = 1e-9;

// Each point's coordinates lie together.
struct PointList {
  static constexpr double kNoCap = std::numeric_limits<double>::infinity();

  const double* coordinates;
  Index dimensions, count;
  // The most that a gap along each axis counts for, or empty. A factor's codes are spaced by twice
  // its cap, so all its levels are equally far apart.
  std::vector<double> caps = {};

  const double* operator[](Index point) const { return coordinates + point * dimensions; }
  double cap(Index axis) const { return caps.empty() ? kNoCap : caps[axis]; }
};

// A run of places in the tree. The first holds its most central point, and the others are halved
// across its widest side:
//
//     | centre | lower half | upper half |
//       first                 middle      end
//
// The halves of node k are nodes 2 k + 1 and 2 k + 2, so the tree needs no pointers.
struct Branch {
  Index node;
  std::int32_t first, end;

  Index size() const { return end - first; }
  std::int32_t middle() const { return first + 1 + (end - first - 1) / 2; }
  Branch lower() const { return {2 * node + 1, first + 1, middle()}; }
  Branch upper() const { return {2 * node + 2, middle(), end}; }
};

class PointTree {
 public:
  // Branches of at most `leaf_size` points are not split, but sorted by number. Only a tree whose
  // leaves are larger than one point keeps its nodes' bounds, and can be searched.
  PointTree(const PointList& points, Index leaf_size);

  Branch root() const { return {0, 0, static_cast<std::int32_t>(numbers_.size())}; }
  bool is_leaf(Branch branch) const { return branch.size() <= leaf_size_; }

  // Of the point at a place.
  std::int32_t number(Index place) const { return numbers_[place]; }
  const double* point(Index place) const { return &coordinates_[place * dimensions_]; }

  // The lowest coordinates in a branch, and then the highest.
  const double* box(Branch branch) const { return &boxes_[branch.node * 2 * dimensions_]; }
  std::int32_t least_number(Branch branch) const { return least_numbers_[branch.node]; }

 private:
  class Splitter;

  Index dimensions_, leaf_size_;
  std::vector<double> coordinates_, boxes_;
  std::vector<std::int32_t> numbers_, least_numbers_;
};

}  // namespace gpugp::spatial

#endif
