// The tree whose cells stand in for their observations in a prediction. Unlike PointTree it has
// every point in a leaf of its own, and splits at midpoints, so that cells stay square and do not
// straddle a gap or a factor's levels.
#ifndef GPUGP_CPU_CELL_TREE_H
#define GPUGP_CPU_CELL_TREE_H

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include "cpu/point_tree.h"

namespace gpugp::cpu {

using Cell = std::int32_t;

// The coordinates of some rows, together. Fetching them at once lets their cache misses overlap.
std::vector<double> gathered(const PointList& points, const std::int32_t* rows, Index count);

// A cell is a run of places. If it is split before place s, its halves are cells 2 s and 2 s + 1.
class CellTree {
 public:
  static constexpr Cell kRoot = 1;

  explicit CellTree(const PointList& points);

  Index points() const { return static_cast<Index>(leaves_.size()); }
  Index cells() const { return 2 * points(); }
  Index axes() const { return axes_; }
  const std::vector<double>& caps() const { return caps_; }

  bool is_leaf(Cell cell) const { return runs_[cell].split == 0; }
  Cell lower(Cell cell) const { return 2 * runs_[cell].split; }
  Cell upper(Cell cell) const { return lower(cell) + 1; }
  Cell leaf_of(Index point) const { return leaves_[point]; }
  std::int32_t point_in(Cell leaf) const { return numbers_[runs_[leaf].first]; }
  Index points_in(Cell cell) const { return runs_[cell].end - runs_[cell].first; }
  // For a `part` that is no larger than the cell.
  bool holds(Cell cell, Cell part) const {
    return runs_[cell].first <= runs_[part].first && runs_[part].first < runs_[cell].end;
  }

  // The lowest coordinates in a cell, and then the highest.
  const double* box(Cell cell) const { return &boxes_[2 * axes_ * cell]; }
  double cap(Index axis) const { return caps_.empty() ? PointList::kNoCap : caps_[axis]; }

  // Both are squared.
  double diameter(Cell cell) const;
  double distance(const double* at, Cell cell) const {
    const double *low = box(cell), *high = low + axes_;
    double sum = 0;
    for (Index axis = 0; axis < axes_; ++axis) {
      const double outside = at[axis] - std::min(std::max(at[axis], low[axis]), high[axis]);
      sum += std::min(outside * outside, squared_caps_[axis]);
    }
    return sum;
  }

  // A tie, even to within rounding, goes to the lower.
  Cell nearer_of_pair(const double* at, Cell lower) const {
    return lower + (distance(at, lower + 1) < (1 - 1e-9) * distance(at, lower) ? 1 : 0);
  }
  Cell nearer_half(const double* at, Cell cell) const { return nearer_of_pair(at, lower(cell)); }

  // An order of other points, in which those that follow each other are near the
  // same cells.
  std::vector<std::int32_t> locality_order(const PointList& others) const;

  // Gives `visit` runs of all the cells, each cell after its halves. It is called in parallel.
  void upwards(const std::function<void(const std::vector<Cell>&)>& visit) const;

 private:
  struct Run {
    std::int32_t first, split, end;
  };

  void split(Cell cell, int depth, std::vector<double>& coordinates);
  void split_all(Cell cell, int depth, std::vector<double>& coordinates);
  void sort_by_cell(const PointList& others, Index bin_size,
                    std::vector<std::int32_t>& order) const;
  Index widest_axis(Cell cell) const;
  void list_upwards(Cell cell, std::vector<Cell>& list) const;

  Index axes_;
  std::vector<double> caps_, squared_caps_, boxes_;
  std::vector<Run> runs_;
  std::vector<std::int32_t> numbers_;
  std::vector<Cell> leaves_;
  std::vector<Cell> small_, large_;  // the cells that are one task each, and those above them
};

}  // namespace gpugp::cpu

#endif
