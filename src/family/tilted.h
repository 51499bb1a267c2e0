// The tilted law of expectation propagation: a bundle's likelihood times its normal cavity. The
// cavity's variance v is given, and its mean is whatever makes the law's own mean a shift of 0:
//
//     p(x) = N(x; 0, v) exp(log density(x) - slope x - value)
//
// As a function of the bundle's position, `value` is a smoothed log density, with that `slope` and
// with the curvature 1 / variance - 1 / v. At v = 0 it is the log density itself.
#ifndef GPUGP_FAMILY_TILTED_H
#define GPUGP_FAMILY_TILTED_H

#include <limits>
#include <vector>

#include "family/bundles.h"
#include "family/law.h"

namespace gpugp::family {

// It integrates by the trapezoid rule, and where that would take too many nodes, by adaptive
// Clenshaw-Curtis panels. Each has a rule of half its nodes inside it, which shows its error. The
// caller adds the log density at `wanted()` to `answers()` and calls advance(), until it is done.
class TiltedLaw {
 public:
  struct Wishes {
    double growth = 0;     // the range must also hold the law times exp(growth x)
    bool is_fine = false;  // whether the nodes must be close enough for quantiles
  };

  // `spread` is a guess at the law's standard deviation.
  TiltedLaw(const Bundles& bundles, Index bundle, double cavity_variance, double spread,
            Wishes wishes);

  bool is_done() const { return wanted_.empty(); }
  const std::vector<double>& wanted() const { return wanted_; }
  double* answers() { return answers_.data(); }
  void advance();

  // The value is -infinity if the law could not be found, and the rest then mean nothing.
  double value() const { return value_; }
  double slope() const { return slope_; }
  double variance() const { return variance_; }
  double curvature() const { return 1 / variance_ - 1 / cavity_variance_; }
  double standardised_moment(int order) const;
  Law law() const;

  // A shift beside the law's mass at which the density is NaN, or else NaN.
  double undefined_at() const;

 private:
  static constexpr double kInfinity = std::numeric_limits<double>::infinity();

  struct Node {
    double at, weight, coarse_weight;
    double density = 0, mass = 0;
    bool is_known = false;
  };

  void start_grid(double step);
  void lay_grid(Index first, Index last);
  bool zoom_grid();
  void refine_grid();
  void start_panels();
  void refine_panels();
  void send_scouts();
  void heed_scouts();
  void ask();
  void give_up();

  double log_height(const Node& node) const;
  bool centre();
  double error(size_t first, size_t end) const;
  bool is_negligible(const Node& node, double width) const;

  const Bundles& bundles_;
  Index bundle_;
  double cavity_variance_, spread_, known_step_;
  Wishes wishes_;

  std::vector<Node> nodes_, scouts_;
  std::vector<Landmark> landmarks_;  // that panels are cut at
  std::vector<double> wanted_, answers_;
  double step_ = 0;  // of the grid, or 0 once there are panels
  int rounds_ = 0, zooms_ = 0;
  bool has_slope_ = false;

  double origin_ = 0;  // the log density at a shift of 0
  double log_mass_ = 0, log_grown_mass_ = 0, rounding_ = 0;
  double value_ = -kInfinity, slope_ = 0, variance_ = 0;
};

// The laws of some bundles, which have been found together. The vectors are by bundle.
std::vector<TiltedLaw> tilted_laws(const Bundles& bundles, const std::int32_t* chosen, Index count,
                                   const double* cavity_variances, const double* spreads,
                                   TiltedLaw::Wishes wishes);

}  // namespace gpugp::family

#endif
