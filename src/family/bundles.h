// A bundle is some rows whose linear predictors move together, and so share one integral. Its log
// density is a function of the `shift` that is added to each of them.
#ifndef GPUGP_FAMILY_BUNDLES_H
#define GPUGP_FAMILY_BUNDLES_H

#include <cstdint>
#include <functional>
#include <vector>

#include "family/density.h"

namespace gpugp::family {

// A place where a density turns, and the distance over which it does.
struct Landmark {
  double at, width;
};

struct Bundles {
  const Density& density;
  bool is_concave;
  Index count;
  const std::int32_t *starts, *members;  // each bundle's run of `members`, which are rows

  // For each row. A weight multiplies its log density, and one of 0 leaves it out. The trapezoid
  // rule is exact to rounding at a row's `step`, which is 0 if that is not known.
  const double *etas, *weights, *peaks, *widths, *steps;

  template <class Use>
  void for_each_row(Index bundle, Use use) const {
    for (Index place = starts[bundle]; place < starts[bundle + 1]; ++place) {
      if (weights[members[place]] > 0) use(members[place]);
    }
  }
  Index size(Index bundle) const { return starts[bundle + 1] - starts[bundle]; }

  // The peaks of a few of its rows, as shifts.
  std::vector<Landmark> landmarks(Index bundle) const;

  // The least over its rows, or infinity if none counts.
  double least(Index bundle, const double* by_row) const;
};

// Gathers requests, so that a density in R is called once for many rows.
class Requests {
 public:
  explicit Requests(const Bundles& bundles) : bundles_(bundles) {}

  // By the end of finish(), these have added the log density at each of the shifts to `sums`.
  void add_row(Index row, const std::vector<double>& shifts, double* sums);
  void add_bundle(Index bundle, const std::vector<double>& shifts, double* sums);
  void finish();

 private:
  const Bundles& bundles_;
  std::vector<Density::Run> runs_;
  std::vector<double> etas_;
  std::vector<double*> targets_;
};

// Calls work(first, end) for runs of the `chosen` bundles, in threads if the density allows.
void for_each_batch(const Bundles& bundles, const std::vector<std::int32_t>& chosen,
                    const std::function<void(Index, Index)>& work);

}  // namespace gpugp::family

#endif
