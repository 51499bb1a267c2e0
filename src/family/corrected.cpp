#include "family/corrected.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/parallel.h"

namespace gpugp::family {
namespace {

// In standard deviations. Past the longest reach, a ratio could overflow.
constexpr double kUsualReach = 7.5, kLongestReach = 25;
constexpr double kNormalStep = 0.6, kCorrectedStep = 0.4, kRatioStep = 0.3;

// The step that resolves a row's peak, as a share of its width.
constexpr double kStepInPeak = 0.25;

constexpr Index kMostNormalNodes = 2000, kMostCorrectedNodes = 400, kPredictorsInTask = 64;
constexpr double kLeastLogRatio = -700;

// Even nodes over a standard normal, and further out on the side where an integrand grows.
struct Lattice {
  double first, step;
  Index count;

  Lattice(double growth, double longest_step, Index most_nodes) {
    const double below = std::clamp(kUsualReach - growth, kUsualReach, kLongestReach);
    const double above = std::clamp(kUsualReach + growth, kUsualReach, kLongestReach);
    step = std::max(longest_step, (below + above) / static_cast<double>(most_nodes));
    first = -std::ceil(below / step) * step;
    count = 1 + static_cast<Index>(std::ceil((above - first) / step));
  }
  double at(Index k) const { return first + static_cast<double>(k) * step; }
};

// A bundle's likelihood over its normal, by its standardised shift.
class Ratio {
 public:
  Ratio(const Bundles& bundles, Index bundle, double spread, double growth)
      : turn_(kStepInPeak * bundles.least(bundle, bundles.widths)),
        lattice_(growth * spread, std::min(kRatioStep, turn_ / spread), kMostCorrectedNodes),
        logs_(lattice_.count) {}

  // The step in eta that resolves it.
  double turn() const { return turn_; }

  std::vector<double> shifts(double spread) const {
    std::vector<double> found(lattice_.count);
    for (Index k = 0; k < lattice_.count; ++k) found[k] = spread * lattice_.at(k);
    return found;
  }
  double* densities() { return logs_.data(); }

  // Takes the normal out of the densities. Its slope and curvature are standardised.
  void divide(double slope, double curvature) {
    double top = -std::numeric_limits<double>::max();
    for (Index k = 0; k < lattice_.count; ++k) {
      const double at = lattice_.at(k);
      logs_[k] -= at * (slope - curvature * at / 2);
      if (std::isfinite(logs_[k])) top = std::max(top, logs_[k] - at * at / 2);
    }
    values_.reserve(logs_.size());
    for (double& own : logs_) {
      own = std::isfinite(own) ? std::max(own - top, kLeastLogRatio) : kLeastLogRatio;
      values_.push_back(std::exp(own));
    }
  }

  // The logarithm of its expectation under N(mean, spread^2), to within a constant.
  double log_expectation(double mean, double spread) const {
    mean = std::clamp(mean, lattice_.first, lattice_.at(lattice_.count - 1));
    const double sum =
        spread < lattice_.step ? by_interpolation(mean, spread) : by_nodes(mean, spread);
    return std::max(std::log(sum), kLeastLogRatio);
  }

 private:
  double log_at(double at) const {
    const auto last = static_cast<double>(lattice_.count - 1);
    const double place = std::clamp((at - lattice_.first) / lattice_.step, 0.0, last);
    const Index k = std::min(static_cast<Index>(place), lattice_.count - 2);
    return logs_[k] + (place - static_cast<double>(k)) * (logs_[k + 1] - logs_[k]);
  }

  // Gauss-Hermite, with three nodes.
  double by_interpolation(double mean, double spread) const {
    const double side = std::sqrt(3.0) * spread;
    return 4 * std::exp(log_at(mean)) + std::exp(log_at(mean - side)) +
           std::exp(log_at(mean + side));
  }

  // The normal's heights at even nodes follow from each other by two products.
  double by_nodes(double mean, double spread) const {
    constexpr double kLeastHeight = 1e-16;
    const double step = lattice_.step / spread, decay = std::exp(-step * step);
    const Index nearest = std::llround((mean - lattice_.first) / lattice_.step);
    const double off = (lattice_.at(nearest) - mean) / spread, top = std::exp(-off * off / 2);
    double sum = top * values_[nearest];
    for (const int way : {-1, 1}) {
      double height = top, factor = std::exp(-step * (way * off + step / 2));
      for (Index k = nearest + way; k >= 0 && k < lattice_.count && height > kLeastHeight;
           k += way) {
        height *= factor;
        factor *= decay;
        sum += height * values_[k];
      }
    }
    return sum;
  }

  double turn_;
  Lattice lattice_;
  std::vector<double> logs_, values_;
};

// The ratios of the bundles that some predictors name.
class Ratios {
 public:
  Ratios(const Bundles& bundles, const BundleNormals& normals, const Predictors& predictors,
         double growth)
      : named_(predictors.bundles, predictors.bundles + predictors.starts[predictors.count]) {
    std::sort(named_.begin(), named_.end());
    named_.erase(std::unique(named_.begin(), named_.end()), named_.end());
    for (const Index bundle : named_) {
      ratios_.emplace_back(bundles, bundle, normals.spreads[bundle], growth);
    }
    for_each_batch(bundles, named_, [&](Index first, Index end) {
      Requests requests(bundles);
      for (Index k = first; k < end; ++k) {
        const std::vector<double> shifts = ratios_[k].shifts(normals.spreads[named_[k]]);
        requests.add_bundle(named_[k], shifts, ratios_[k].densities());
      }
      requests.finish();
      for (Index k = first; k < end; ++k) {
        const double spread = normals.spreads[named_[k]];
        ratios_[k].divide(normals.slopes[named_[k]] * spread,
                          normals.curvatures[named_[k]] * spread * spread);
      }
    });
  }

  const Ratio& of(Index bundle) const {
    return ratios_[std::lower_bound(named_.begin(), named_.end(), bundle) - named_.begin()];
  }

 private:
  std::vector<std::int32_t> named_;
  std::vector<Ratio> ratios_;
};

// With the corrections up to `end`. Their product need not have a finite integral, and one that
// does not fall away gives way to fewer.
Law corrected_law(const Ratios& ratios, const Predictors& predictors, Index own, Index end,
                  Integrand integrand) {
  const Index first = predictors.starts[own];
  const double spread = predictors.spreads[own];
  double step = std::min((end > first ? kCorrectedStep : kNormalStep) * spread, integrand.step);
  for (Index k = first; k < end; ++k) {
    step = std::min(step, 2 * ratios.of(predictors.bundles[k]).turn());
  }
  const Lattice lattice(integrand.growth * spread, spread > 0 ? step / spread : kNormalStep,
                        end > first ? kMostCorrectedNodes : kMostNormalNodes);
  Law law;
  for (auto* field : {&law.at, &law.log_heights, &law.masses}) field->reserve(lattice.count);
  for (Index node = 0; node < lattice.count; ++node) {
    law.at.push_back(spread * lattice.at(node));
    law.log_heights.push_back(-lattice.at(node) * lattice.at(node) / 2);
  }
  for (Index k = first; k < end; ++k) {
    const Ratio& ratio = ratios.of(predictors.bundles[k]);
    const double correlation = predictors.correlations[k];
    const double slope = correlation / predictors.joint_spreads[own];
    const double offset = predictors.means[own] - predictors.joint_means[own];
    const double left = std::sqrt(1 - correlation * correlation);
    for (Index node = 0; node < lattice.count; ++node) {
      law.log_heights[node] +=
          predictors.powers[k] * ratio.log_expectation(slope * (offset + law.at[node]), left);
    }
  }
  const double top = *std::max_element(law.log_heights.begin(), law.log_heights.end());
  constexpr double kLeastFall = 6;
  if (end > first &&
      !(std::max(law.log_heights.front(), law.log_heights.back()) < top - kLeastFall)) {
    return corrected_law(ratios, predictors, own, end - 1, integrand);
  }
  double total = 0;
  for (const double height : law.log_heights)
    total += law.masses.emplace_back(std::exp(height - top));
  for (double& mass : law.masses) mass /= total;
  return law;
}

}  // namespace

std::vector<Law> corrected_laws(const Bundles& bundles, const BundleNormals& normals,
                                const Predictors& predictors, Integrand integrand) {
  const Ratios ratios(bundles, normals, predictors, integrand.growth);
  std::vector<Law> laws(predictors.count);
  parallel_for(ceil_divide(predictors.count, kPredictorsInTask), [&](Index task) {
    const Index end = std::min((task + 1) * kPredictorsInTask, predictors.count);
    for (Index own = task * kPredictorsInTask; own < end; ++own) {
      laws[own] = corrected_law(ratios, predictors, own, predictors.starts[own + 1], integrand);
    }
  });
  return laws;
}

}  // namespace gpugp::family
