// The sets that new points are kriged or drawn from.
#ifndef GPUGP_SPATIAL_PREDICTION_SETS_H
#define GPUGP_SPATIAL_PREDICTION_SETS_H

#include <cstdint>
#include <vector>

#include "core/vecchia.h"
#include "spatial/parcel_summaries.h"

namespace gpugp::spatial {

struct NewPoints {
  // For each new point, `size` numbers of points and then one more number, which is ignored. Those
  // that are kAbsent come first.
  struct Lists {
    const std::int32_t* numbers = nullptr;
    Index size = 0;

    const std::int32_t* operator[](Index point) const { return numbers + point * (size + 1); }
  };

  PointList space;       // as the tree's points were given
  const double* points;  // column-major, as the summaries' were
  Index budget;          // how many parcels each is given
  bool are_left_out;     // whether they are the observations' own points, each without its datum
  bool are_in_gaps;      // as in gaps.h, whose centres `space` then holds
  Lists nearest;         // if any, the observations to take instead of a cut
  Lists earlier;         // other new points that each is also given
  double jitter;         // their variance, and the least that a parcel has
};

// A set for each of the new points in `rows`: parcels, earlier points, and itself. The records are
// the parcels that they name, which are fewest if the rows lie together, and then those points.
// With `earlier` points, the rows must be all of them in order. The data are left out unless
// `with_data`.
Neighbourhoods prediction_sets(const ParcelSummaries& summaries, const NewPoints& points,
                               const std::vector<std::int32_t>& rows, bool with_data);

// For each input in turn, the derivatives of what VecchiaSums::krige() gives, by the last points.
std::vector<double> kriging_slopes(const Neighbourhoods& sets, const Covariance& covariance);

}  // namespace gpugp::spatial

#endif
