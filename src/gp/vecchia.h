// Vecchia's approximation: what follows from the points' sets of neighbours.
// Matrices are column-major, and core/vecchia.h has the mathematics.
#ifndef GPUGP_GP_VECCHIA_H
#define GPUGP_GP_VECCHIA_H

#include "core/backend.h"
#include "core/vecchia.h"
#include "gp/local_kriging.h"

namespace gpugp::vecchia {

// The device's share of a likelihood, as gpugp::Likelihood is for the exact method.
class Likelihood {
 public:
  Likelihood(Backend& backend, Neighbourhoods sets);
  Likelihood(const Likelihood&) = delete;  // the sums refer to the sets
  Likelihood& operator=(const Likelihood&) = delete;

  const Neighbourhoods& sets() const { return sets_; }
  VecchiaSums& sums() const { return *sums_; }

  // A new known variance for each point, or share of the noise's. The sets stay where they are.
  void replace_variances(const double* variances, bool are_shares);

  // For each point, inverse(K) times the data, and then the diagonal of inverse(K).
  std::vector<double> apply_precision(const Covariance& covariance, double noise_variance) const;

  // As vecchia::draw_in_turn().
  void draw_in_turn(const Covariance& covariance, double* normals, Index draws) const;

 private:
  Neighbourhoods sets_;
  std::unique_ptr<VecchiaSums> sums_;
};

}  // namespace gpugp::vecchia

#endif
