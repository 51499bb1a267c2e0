// Orders of points, and nearest neighbours, by Euclidean distance.
#ifndef GPUGP_SPATIAL_NEIGHBOURS_H
#define GPUGP_SPATIAL_NEIGHBOURS_H

#include <cstdint>
#include <vector>

#include "spatial/point_tree.h"

namespace gpugp::spatial {

// Close to the max-min order: the middle of the points, the middles of their halves, and so on.
std::vector<std::int32_t> coarse_to_fine_order(const PointList& points);

// The same shuffle on every machine.
std::vector<std::int32_t> shuffled_order(Index count);

// Fills the `members` of Neighbourhoods for the points from `first` on. Neighbours are the nearest
// of all earlier points, or if `among_first`, of those before `first`. Of equally near points, the
// earlier is taken.
void find_neighbours(const PointList& points, Index first, bool among_first, Index size,
                     std::int32_t* members);

}  // namespace gpugp::spatial

#endif
