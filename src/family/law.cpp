#include "family/law.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace gpugp::family {

std::vector<double> Law::quantiles(const std::vector<double>& chances) const {
  std::vector<double> found(chances.size(), std::numeric_limits<double>::quiet_NaN());
  if (at.size() < 2) return found;
  constexpr double kLeastLogHeight = -300, kLevel = 1e-9;
  const double top = *std::max_element(log_heights.begin(), log_heights.end());
  const auto log_height = [&](size_t k) { return std::max(log_heights[k] - top, kLeastLogHeight); };
  std::vector<double> below(at.size());
  for (size_t k = 1; k < at.size(); ++k) {
    const double fall = std::abs(log_height(k) - log_height(k - 1));
    const double share = fall < kLevel ? 1 : -std::expm1(-fall) / fall;
    const double higher = std::exp(std::max(log_height(k), log_height(k - 1)));
    below[k] = below[k - 1] + (at[k] - at[k - 1]) * higher * share;
  }
  for (size_t own = 0; own < chances.size(); ++own) {
    const double mass = chances[own] * below.back();
    const size_t k = std::upper_bound(below.begin() + 1, below.end() - 1, mass) - below.begin();
    const double share = std::min((mass - below[k - 1]) / (below[k] - below[k - 1]), 1.0);
    const double rise = log_height(k) - log_height(k - 1);
    const double way =
        std::abs(rise) < kLevel ? share : std::log1p(share * std::expm1(rise)) / rise;
    found[own] = at[k - 1] + std::clamp(way, 0.0, 1.0) * (at[k] - at[k - 1]);
  }
  return found;
}

}  // namespace gpugp::family
