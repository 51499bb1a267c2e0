// The tree whose parcels stand in for their observations in a prediction. Unlike PointTree it has
// every point in a leaf of its own, and splits at midpoints, so that parcels stay square and do not
// straddle a gap or a factor's levels.
#ifndef GPUGP_SPATIAL_PARCEL_TREE_H
#define GPUGP_SPATIAL_PARCEL_TREE_H

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include "spatial/point_tree.h"

namespace gpugp::spatial {

using Parcel = std::int32_t;

// The coordinates of some rows, together. Fetching them at once lets their cache misses overlap.
std::vector<double> gathered(const PointList& points, const std::int32_t* rows, Index count);

// A parcel is a run of places. If it is split before place s, its halves are parcels 2 s and 2 s
// + 1.
class ParcelTree {
 public:
  static constexpr Parcel kRoot = 1;

  explicit ParcelTree(const PointList& points);

  Index points() const { return static_cast<Index>(leaves_.size()); }
  Index parcels() const { return 2 * points(); }
  Index axes() const { return axes_; }
  const std::vector<double>& caps() const { return caps_; }

  bool is_leaf(Parcel parcel) const { return runs_[parcel].split == 0; }
  Parcel lower(Parcel parcel) const { return 2 * runs_[parcel].split; }
  Parcel upper(Parcel parcel) const { return lower(parcel) + 1; }
  Parcel leaf_of(Index point) const { return leaves_[point]; }
  std::int32_t point_in(Parcel leaf) const { return numbers_[runs_[leaf].first]; }
  Index points_in(Parcel parcel) const { return runs_[parcel].end - runs_[parcel].first; }
  // For a `part` that is no larger than the parcel.
  bool holds(Parcel parcel, Parcel part) const {
    return runs_[parcel].first <= runs_[part].first && runs_[part].first < runs_[parcel].end;
  }

  // The lowest coordinates in a parcel, and then the highest.
  const double* box(Parcel parcel) const { return &boxes_[2 * axes_ * parcel]; }
  double cap(Index axis) const { return caps_.empty() ? PointList::kNoCap : caps_[axis]; }

  // Both are squared.
  double diameter(Parcel parcel) const;
  double distance(const double* at, Parcel parcel) const {
    const double *low = box(parcel), *high = low + axes_;
    double sum = 0;
    for (Index axis = 0; axis < axes_; ++axis) {
      const double outside = at[axis] - std::min(std::max(at[axis], low[axis]), high[axis]);
      sum += std::min(outside * outside, squared_caps_[axis]);
    }
    return sum;
  }

  // A tie, even to within rounding, goes to the lower.
  Parcel nearer_of_pair(const double* at, Parcel lower) const {
    return lower + (distance(at, lower + 1) < (1 - 1e-9) * distance(at, lower) ? 1 : 0);
  }
  Parcel nearer_half(const double* at, Parcel parcel) const {
    return nearer_of_pair(at, lower(parcel));
  }

  // An order of other points, in which those that follow each other are near the
  // same parcels.
  std::vector<std::int32_t> locality_order(const PointList& others) const;

  // Gives `visit` runs of all the parcels, each parcel after its halves. It is called in parallel.
  void upwards(const std::function<void(const std::vector<Parcel>&)>& visit) const;

 private:
  struct Run {
    std::int32_t first, split, end;
  };

  void split(Parcel parcel, int depth, std::vector<double>& coordinates);
  void split_all(Parcel parcel, int depth, std::vector<double>& coordinates);
  void sort_by_parcel(const PointList& others, Index bin_size,
                      std::vector<std::int32_t>& order) const;
  Index widest_axis(Parcel parcel) const;
  void list_upwards(Parcel parcel, std::vector<Parcel>& list) const;

  Index axes_;
  std::vector<double> caps_, squared_caps_, boxes_;
  std::vector<Run> runs_;
  std::vector<std::int32_t> numbers_;
  std::vector<Parcel> leaves_;
  std::vector<Parcel> small_, large_;  // the parcels that are one task each, and those above them
};

}  // namespace gpugp::spatial

#endif
