// Neighbours that are chosen one by one, each for the most variance that it takes from the point
// given those before it (Huan, Guinness, Katzfuss, Owhadi and Schaefer 2023). The nearest ones may
// all say the same thing.
#ifndef GPUGP_CPU_CHOSEN_NEIGHBOURS_H
#define GPUGP_CPU_CHOSEN_NEIGHBOURS_H

#include <Eigen/Core>
#include <cstdint>

#include "core/covariance.h"

namespace gpugp::cpu {

using Members = Eigen::Map<Eigen::Matrix<std::int32_t, Eigen::Dynamic, Eigen::Dynamic>>;

// Each column of `pool` has some earlier points, of which any may repeat or be absent, and last the
// point itself. `chosen` gets the `members` of Neighbourhoods.
void choose_neighbours(const Covariance& covariance, const Eigen::Map<Eigen::MatrixXd>& points,
                       const double* noise, const Members& pool, Members chosen);

}  // namespace gpugp::cpu

#endif
