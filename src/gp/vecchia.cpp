#include "gp/vecchia.h"

#include <utility>

namespace gpugp::vecchia {

Likelihood::Likelihood(Backend& backend, Neighbourhoods sets)
    : sets_(std::move(sets)), sums_(backend.vecchia(sets_)) {}

void Likelihood::replace_variances(const double* variances, bool are_shares) {
  sets_.has_shares = are_shares;
  const Index width = sets_.width(), points = sets_.points();
  for (Index point = 0; point < points; ++point) {
    sets_.records[(point + 1) * width - 1] = variances[point];
  }
  sums_->forget_records();
}

std::vector<double> Likelihood::apply_precision(const Covariance& covariance,
                                                double noise_variance) const {
  return vecchia::apply_precision(*sums_, covariance, noise_variance);
}

void Likelihood::draw_in_turn(const Covariance& covariance, double* normals, Index draws) const {
  vecchia::draw_in_turn(*sums_, covariance, normals, draws);
}

}  // namespace gpugp::vecchia
