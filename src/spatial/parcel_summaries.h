// Each parcel of a ParcelTree as one observation: a point, some data and an error variance.
#ifndef GPUGP_SPATIAL_PARCEL_SUMMARIES_H
#define GPUGP_SPATIAL_PARCEL_SUMMARIES_H

#include <memory>
#include <vector>

#include "core/covariance.h"
#include "spatial/parcel_tree.h"

namespace gpugp::spatial {

// A leaf is its observation. A larger parcel's point c is the centroid of its observations,
// weighted by their precisions, and its data are the average of its two halves' that best estimates
// f(c). Their errors include how far f at their points may be from f(c), so a parcel that is wide
// against the length scale, or mixes a factor's levels, tells little.
class ParcelSummaries {
 public:
  // What choosing a cut needs to know of a parcel.
  struct Grade {
    float loss;       // the process's variance within the parcel, in units of the noise's, added up
    float width;      // the squared diameter in units of the root's, or infinity if incoherent
    Parcel stand_in;  // the parcel itself, or a part of it that is much more precise; or kNothing
    Parcel lower;     // as in the tree, or 0 for a leaf
  };
  static constexpr Parcel kNothing = 0;

  // `points` is column-major. An input is a circle if it has a positive period, and has no middle
  // if that is NaN, as for a factor.
  ParcelSummaries(std::shared_ptr<const ParcelTree> tree, const double* points,
                  std::vector<double> periods, const double* variances,
                  const Covariance& covariance);

  // Replaces the data with column-major ones.
  void set_data(const double* data, Index columns);

  const ParcelTree& tree() const { return *tree_; }
  Index inputs() const { return inputs_; }
  Index columns() const { return columns_; }
  const Grade& grade(Parcel parcel) const { return grades_[parcel]; }
  // One over the root's squared diameter.
  double unit() const { return unit_; }

  const double* point(Parcel parcel) const { return &points_[parcel * inputs_]; }
  const double* data(Parcel parcel) const { return data_.data() + parcel * columns_; }
  double variance(Parcel parcel) const { return variances_[parcel]; }

 private:
  class Merger;

  std::shared_ptr<const ParcelTree> tree_;
  Index inputs_, columns_ = 0;
  double unit_;
  std::vector<double> periods_, points_, variances_, data_;
  std::vector<double> shares_;  // of each parcel's data, in those of the parcel that it is half of
  std::vector<Grade> grades_;
};

}  // namespace gpugp::spatial

#endif
