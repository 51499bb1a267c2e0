#include "family/sweep.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "family/tilted.h"

namespace gpugp::family {
namespace {

// Of central differences, as a share of the width of a row's peak.
constexpr double kDifferenceStep = 1e-4;

constexpr double kLeastUsefulMass = 1e-14;
constexpr size_t kMostWaitingDifferences = 1 << 18;

// Finds rows' expected slopes and curvatures, for many rows in one call of the density.
class RowSplitter {
 public:
  RowSplitter(const Bundles& bundles, Sweep& found)
      : bundles_(bundles), found_(found), requests_(bundles) {}

  void add(Index bundle, const TiltedLaw& tilted) {
    const Law whole = tilted.law();
    const auto law = std::make_shared<Law>();
    for (size_t k = 0; k < whole.at.size(); ++k) {
      if (whole.masses[k] < kLeastUsefulMass) continue;
      law->at.push_back(whole.at[k]);
      law->masses.push_back(whole.masses[k]);
    }
    bundles_.for_each_row(bundle, [&](Index row) {
      const double step = kDifferenceStep * bundles_.widths[row];
      shifts_.clear();
      for (const double at : law->at) shifts_.insert(shifts_.end(), {at - step, at + step});
      waiting_.push_back({row, step, tilted.variance(), law, std::vector<double>(shifts_.size())});
      requests_.add_row(row, shifts_, waiting_.back().densities.data());
      if ((values_ += shifts_.size()) >= kMostWaitingDifferences) finish();
    });
  }

  void finish() {
    requests_.finish();
    for (const Waiting& own : waiting_) {
      for (size_t k = 0; k < own.law->at.size(); ++k) {
        const double slope = (own.densities[2 * k + 1] - own.densities[2 * k]) / (2 * own.step);
        if (!std::isfinite(slope)) continue;
        found_.slopes[own.row] += own.law->masses[k] * slope;
        found_.curvatures[own.row] -= own.law->masses[k] * slope * own.law->at[k] / own.variance;
      }
    }
    waiting_.clear();
    values_ = 0;
  }

 private:
  struct Waiting {
    Index row;
    double step, variance;
    std::shared_ptr<const Law> law;
    std::vector<double> densities;
  };

  const Bundles& bundles_;
  Sweep& found_;
  Requests requests_;
  std::vector<Waiting> waiting_;
  std::vector<double> shifts_;
  size_t values_ = 0;
};

// Gives the rows what their bundle has and they lack: by their curvatures, or else their weights.
void share_out(const Bundles& bundles, Index bundle, const TiltedLaw& law, Sweep& found) {
  double slope = law.slope(), curvature = law.curvature(), by_curvature = 0, by_weight = 0;
  bundles.for_each_row(bundle, [&](Index row) {
    slope -= found.slopes[row];
    curvature -= found.curvatures[row];
    by_curvature += std::abs(found.curvatures[row]);
    by_weight += bundles.weights[row];
  });
  bundles.for_each_row(bundle, [&](Index row) {
    const double share = by_curvature > 0 ? std::abs(found.curvatures[row]) / by_curvature
                                          : bundles.weights[row] / by_weight;
    found.slopes[row] += share * slope;
    found.curvatures[row] += share * curvature;
  });
}

}  // namespace

Sweep sweep(const Bundles& bundles, Index rows, const double* cavity_variances,
            const double* spreads, bool splits) {
  const std::vector<double> by_bundle(bundles.count), by_row(rows);
  Sweep found{by_bundle, by_bundle, by_bundle, by_bundle, by_bundle, by_row, by_row};
  std::vector<std::int32_t> every(bundles.count);
  std::iota(every.begin(), every.end(), 0);
  for_each_batch(bundles, every, [&](Index first, Index end) {
    const std::vector<TiltedLaw> laws =
        tilted_laws(bundles, &every[first], end - first, cavity_variances, spreads, {});
    RowSplitter splitter(bundles, found);
    for (Index bundle = first; bundle < end && splits; ++bundle) {
      if (bundles.size(bundle) > 1) splitter.add(bundle, laws[bundle - first]);
    }
    splitter.finish();
    for (Index bundle = first; bundle < end; ++bundle) {
      const TiltedLaw& law = laws[bundle - first];
      found.values[bundle] = law.value();
      found.variances[bundle] = law.variance();
      found.skewnesses[bundle] = law.standardised_moment(3);
      found.kurtoses[bundle] = law.standardised_moment(4);
      found.undefined_at[bundle] = law.undefined_at();
      share_out(bundles, bundle, law, found);
    }
  });
  return found;
}

}  // namespace gpugp::family
