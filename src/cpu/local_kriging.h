// What a Vecchia fit needs once, beside its likelihood. Matrices are column-major.
#ifndef GPUGP_CPU_LOCAL_KRIGING_H
#define GPUGP_CPU_LOCAL_KRIGING_H

#include <vector>

#include "core/vecchia.h"

namespace gpugp::cpu {

// For each point, inverse(K) times the data, and then the diagonal of inverse(K).
std::vector<double> apply_precision(const Neighbourhoods& sets, const Covariance& covariance,
                                    double noise_variance);

// For each set, the neighbours' data kriged to the last point, and then the variance explained.
// `target` is the part of the covariance that is predicted.
std::vector<double> krige(const Neighbourhoods& sets, const Covariance& covariance,
                          const Covariance& target);

// The sets are those of the last points, in order. Turns their rows of standard normals into joint
// draws, given that every earlier point is zero.
void draw_in_turn(const Neighbourhoods& sets, const Covariance& covariance, double* normals,
                  Index draws);

}  // namespace gpugp::cpu

#endif
