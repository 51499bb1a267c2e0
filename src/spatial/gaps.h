// New points in a gap of the data. The whole rim of the gap bears on such a point, so it needs a
// large set. Those that lie together share one: each is given the cut of its tile's centre, in a
// fixed lattice whose tiles are larger further from the data.
#ifndef GPUGP_SPATIAL_GAPS_H
#define GPUGP_SPATIAL_GAPS_H

#include <cstdint>
#include <vector>

#include "spatial/parcel_tree.h"

namespace gpugp::spatial {

struct Gaps {
  std::vector<std::int32_t> rows;  // of the points that are in one
  std::vector<double> centres;     // of their tiles, one after another
};

// `order` lists the points to look at, and is fastest if those that follow each other are near.
Gaps find_gaps(const ParcelTree& tree, const PointList& points,
               const std::vector<std::int32_t>& order);

}  // namespace gpugp::spatial

#endif
