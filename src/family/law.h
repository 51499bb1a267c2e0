// A distribution on the line, as nodes in order.
#ifndef GPUGP_FAMILY_LAW_H
#define GPUGP_FAMILY_LAW_H

#include <vector>

namespace gpugp::family {

constexpr double kPi = 3.14159265358979323846;

struct Law {
  std::vector<double> at;
  std::vector<double> masses;       // a quadrature rule, which adds up to 1
  std::vector<double> log_heights;  // of the density, to within a constant

  // Between nodes the log density is taken as straight.
  std::vector<double> quantiles(const std::vector<double>& chances) const;
};

}  // namespace gpugp::family

#endif
