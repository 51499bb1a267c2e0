// What a sweep of expectation propagation needs to know of every bundle's tilted law.
#ifndef GPUGP_FAMILY_SWEEP_H
#define GPUGP_FAMILY_SWEEP_H

#include <vector>

#include "family/bundles.h"

namespace gpugp::family {

struct Sweep {
  // For each bundle, as in TiltedLaw.
  std::vector<double> values, variances, skewnesses, kurtoses, undefined_at;
  // For each row. A bundle's add up to its own.
  std::vector<double> slopes, curvatures;
};

// If it `splits`, a row's share is the regression of its log density's slope on the shift, under
// the tilted law. Otherwise a bundle's rows share alike, by their weights.
Sweep sweep(const Bundles& bundles, Index rows, const double* cavity_variances,
            const double* spreads, bool splits);

}  // namespace gpugp::family

#endif
