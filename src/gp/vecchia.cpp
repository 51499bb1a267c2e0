#include "gp/vecchia.h"

#include <utility>

namespace gpugp::vecchia {

Likelihood::Likelihood(Backend& backend, Neighbourhoods sets)
    : sets_(std::move(sets)), sums_(backend.vecchia(sets_)) {}

std::vector<double> Likelihood::apply_precision(const Covariance& covariance,
                                                double noise_variance) const {
  return cpu::apply_precision(sets_, covariance, noise_variance);
}

}  // namespace gpugp::vecchia
