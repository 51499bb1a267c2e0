// What follows on the host from the sets' regressions, which any back end may find. Matrices are
// column-major.
#ifndef GPUGP_GP_LOCAL_KRIGING_H
#define GPUGP_GP_LOCAL_KRIGING_H

#include <vector>

#include "core/backend.h"
#include "core/vecchia.h"

namespace gpugp::vecchia {

// For each point, inverse(K) times the data, and then the diagonal of inverse(K).
std::vector<double> apply_precision(VecchiaSums& sums, const Covariance& covariance,
                                    double noise_variance);

// The covariance that each set's neighbours leave between its last point and `each` of some
// `others`, which are the rows of a matrix: one for every set, then another for every set, and so
// on. They join the sets with so large a `variance` that they tell nothing, and a kriging weight
// times that is the covariance. It is NaN where a set cannot be factored. The sets have no data.
std::vector<double> covariances_left(Backend& backend, const Neighbourhoods& sets,
                                     const Covariance& covariance, const double* others, Index each,
                                     double variance);

// The sets are those of the last points, in order. Turns their rows of standard normals into joint
// draws, given that every earlier point is zero.
void draw_in_turn(VecchiaSums& sums, const Covariance& covariance, double* normals, Index draws);

}  // namespace gpugp::vecchia

#endif
