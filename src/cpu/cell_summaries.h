// Each cell of a CellTree as one observation: a point, some data and an error variance.
#ifndef GPUGP_CPU_CELL_SUMMARIES_H
#define GPUGP_CPU_CELL_SUMMARIES_H

#include <memory>
#include <vector>

#include "core/covariance.h"
#include "cpu/cell_tree.h"

namespace gpugp::cpu {

// A leaf is its observation. A larger cell's point c is the centroid of its observations, weighted
// by their precisions, and its data are the average of its two halves' that best estimates f(c).
// Their errors include how far f at their points may be from f(c), so a cell that is wide
// against the length scale, or mixes a factor's levels, tells little.
class CellSummaries {
 public:
  // What choosing a cut needs to know of a cell.
  struct Grade {
    float loss;     // the process's variance within the cell, in units of the noise's, added up
    float width;    // the squared diameter in units of the root's, or infinity if incoherent
    Cell stand_in;  // the cell itself, or a part of it that is much more precise; or kNothing
    Cell lower;     // as in the tree, or 0 for a leaf
  };
  static constexpr Cell kNothing = 0;

  // `points` is column-major. An input is a circle if it has a positive period, and has no middle
  // if that is NaN, as for a factor.
  CellSummaries(std::shared_ptr<const CellTree> tree, const double* points,
                std::vector<double> periods, const double* variances, const Covariance& covariance);

  // Replaces the data with column-major ones.
  void set_data(const double* data, Index columns);

  const CellTree& tree() const { return *tree_; }
  Index inputs() const { return inputs_; }
  Index columns() const { return columns_; }
  const Grade& grade(Cell cell) const { return grades_[cell]; }
  // One over the root's squared diameter.
  double unit() const { return unit_; }

  const double* point(Cell cell) const { return &points_[cell * inputs_]; }
  const double* data(Cell cell) const { return data_.data() + cell * columns_; }
  double variance(Cell cell) const { return variances_[cell]; }

 private:
  class Merger;

  std::shared_ptr<const CellTree> tree_;
  Index inputs_, columns_ = 0;
  double unit_;
  std::vector<double> periods_, points_, variances_, data_;
  std::vector<double> shares_;  // of each cell's data, in those of the cell that it is half of
  std::vector<Grade> grades_;
};

}  // namespace gpugp::cpu

#endif
