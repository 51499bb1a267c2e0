// The posterior of a linear predictor that has no likelihood of its own. It is a normal, times a
// correction for each of a few bundles that it is correlated with (Cseke and Heskes 2011): the
// expectation, given the predictor, of that bundle's likelihood over the normal that stands for it.
#ifndef GPUGP_FAMILY_CORRECTED_H
#define GPUGP_FAMILY_CORRECTED_H

#include <cstdint>
#include <vector>

#include "family/bundles.h"
#include "family/law.h"

namespace gpugp::family {

// For each bundle: the posterior standard deviation of its shift, and the slope and curvature of
// the quadratic that stands for its log density.
struct BundleNormals {
  const double *spreads, *slopes, *curvatures;
};

struct Predictors {
  Index count;
  const double *means, *spreads;  // of the normals to correct
  // Those that the correlations belong with. They differ from the others where a row is left out.
  const double *joint_means, *joint_spreads;

  // Each predictor's run of corrections. A correction is raised to its `power`.
  const std::int32_t *starts, *bundles;
  const double *correlations, *powers;
};

// The laws must resolve a function of this `step`, times up to exp(growth x).
struct Integrand {
  double step, growth;
};

// Their nodes are shifts from the predictors' `means`.
std::vector<Law> corrected_laws(const Bundles& bundles, const BundleNormals& normals,
                                const Predictors& predictors, Integrand integrand);

}  // namespace gpugp::family

#endif
