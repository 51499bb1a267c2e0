// A family's log density, as a function of each row's linear predictor eta.
#ifndef GPUGP_FAMILY_DENSITY_H
#define GPUGP_FAMILY_DENSITY_H

#include <memory>
#include <string>
#include <vector>

#include "core/types.h"

namespace gpugp::family {

class Density {
 public:
  // So many values of eta, one after another, belong to this row.
  struct Run {
    Index row, count;
  };

  Density() = default;
  Density(const Density&) = delete;
  Density& operator=(const Density&) = delete;
  virtual ~Density() = default;

  // Replaces each eta by its log density, to within a constant for each row.
  virtual void evaluate(const std::vector<Run>& runs, std::vector<double>& etas) const = 0;

  // One that calls R must stay on the main thread.
  virtual bool is_thread_safe() const = 0;
};

// The twin of a built-in family's density. `y` and `sizes` must outlive it.
std::unique_ptr<Density> compiled_density(const std::string& name, const double* y,
                                          const double* sizes, std::vector<double> parameters);

}  // namespace gpugp::family

#endif
