#include "family/tilted.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>

namespace gpugp::family {
namespace {

// In standard deviations. A normal's integral is exact to rounding over this reach at any of these
// steps. Twice the wary one is also good enough for the strict test.
constexpr double kReach = 8.4, kUsualStep = 0.6, kWaryStep = 0.42, kFineStep = 0.2;
constexpr Index kMostGridNodes = 300;

// How far the two rules may differ. Where the step is known to resolve the density, the finer
// rule's error is under the square of the coarser's.
constexpr double kStrictError = 1e-10, kLenientError = 3e-6;
constexpr double kNegligibleMass = 1e-13, kMostRounding = 1e-2;

constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();

constexpr int kPanelOrder = 24, kPanelNodes = kPanelOrder + 1;
constexpr int kMostRounds = 100, kMostZooms = 8, kMostCentringSteps = 200;

// A density that is only noise past some digit would be split for ever, so the tolerance grows with
// the fourth power of the panels beyond about this many.
constexpr double kAmplePanels = 30;

// Clenshaw-Curtis on -1 to 1, whose nodes are -cos(pi k / order).
double clenshaw_curtis_weight(int k, int order) {
  double sum = 1;
  for (int j = 1; 2 * j <= order; ++j) {
    sum -= (2 * j == order ? 1 : 2) * std::cos(2 * kPi * j * k / order) / (4 * j * j - 1);
  }
  return sum * (k % order == 0 ? 1 : 2) / order;
}

struct PanelRule {
  std::array<double, kPanelNodes> at{}, weight{}, coarse_weight{};

  PanelRule() {
    for (int k = 0; k < kPanelNodes; ++k) {
      at[k] = -std::cos(kPi * k / kPanelOrder);
      weight[k] = clenshaw_curtis_weight(k, kPanelOrder);
      coarse_weight[k] = k % 2 == 0 ? clenshaw_curtis_weight(k / 2, kPanelOrder / 2) : 0;
    }
  }
};

template <class Node>
void add_panel(std::vector<Node>& nodes, double from, double to) {
  static const PanelRule rule;
  const double half = (to - from) / 2;
  for (int k = 0; k < kPanelNodes; ++k) {
    nodes.push_back(
        {from + half * (1 + rule.at[k]), half * rule.weight[k], half * rule.coarse_weight[k]});
  }
}

}  // namespace

TiltedLaw::TiltedLaw(const Bundles& bundles, Index bundle, double cavity_variance, double spread,
                     Wishes wishes)
    : bundles_(bundles),
      bundle_(bundle),
      cavity_variance_(cavity_variance),
      spread_(spread),
      known_step_(bundles.least(bundle, bundles.steps)),
      wishes_(wishes) {
  const double share = wishes.is_fine ? kFineStep : known_step_ > 0 ? kUsualStep : kWaryStep;
  const double step = std::min(share * spread, known_step_ > 0 ? known_step_ : kInfinity);
  if (2 * kReach * spread < step * kMostGridNodes) {
    start_grid(step);
  } else if (spread > 0 && std::isfinite(spread + cavity_variance)) {
    start_panels();
  }
  ask();
}

void TiltedLaw::ask() {
  wanted_.clear();
  wanted_.reserve(nodes_.size());
  for (const Node& node : scouts_.empty() ? nodes_ : scouts_) {
    if (!node.is_known) wanted_.push_back(node.at);
  }
  answers_.assign(wanted_.size(), 0);
}

void TiltedLaw::give_up() {
  value_ = -kInfinity;
  nodes_.clear();
  scouts_.clear();
}

void TiltedLaw::advance() {
  auto answer = answers_.begin();
  for (Node& node : scouts_.empty() ? nodes_ : scouts_) {
    if (!node.is_known) node.density = *answer++;
    node.is_known = true;
    if (node.at == 0) origin_ = node.density;
  }
  if (++rounds_ > kMostRounds || !std::isfinite(origin_)) {
    give_up();
  } else if (!scouts_.empty()) {
    heed_scouts();
  } else if (step_ == 0 || has_slope_ || !zoom_grid()) {
    !centre() ? give_up() : step_ > 0 ? refine_grid() : refine_panels();
  }
  ask();
}

// NaN is taken as an impossible value, and undefined_at() tells whether that mattered.
double TiltedLaw::log_height(const Node& node) const {
  if (!(node.density < kInfinity)) return -kInfinity;
  return node.density - origin_ - node.at * (slope_ + node.at / (2 * cavity_variance_));
}

// Newton's method on the slope, inside a bracket. It needs no further values of the density.
bool TiltedLaw::centre() {
  if (!has_slope_) {
    const auto zero = std::find_if(nodes_.begin(), nodes_.end(), [](auto& x) { return x.at >= 0; });
    const Node &before = zero[-1], &after = zero[step_ > 0 ? 1 : 2];
    slope_ = (after.density - before.density) / (after.at - before.at);
    if (!std::isfinite(slope_)) slope_ = 0;
    has_slope_ = true;
  }
  double low = -kInfinity, high = kInfinity, trust = 1 / spread_;
  for (int count = 0; count < kMostCentringSteps; ++count) {
    double top = -kInfinity, total = 0, mean = 0, square = 0;
    for (Node& node : nodes_) top = std::max(top, node.mass = log_height(node));
    for (Node& node : nodes_) {
      node.mass = node.weight * std::exp(node.mass - top);
      total += node.mass;
      mean += node.mass * node.at;
      square += node.mass * node.at * node.at;
    }
    mean /= total;
    variance_ = square / total - mean * mean;
    if (!std::isfinite(mean)) return false;
    const double move = mean / variance_;
    (mean > 0 ? low : high) = slope_;
    // What is left, at 1e-7 standard deviations, is put right to first order.
    const bool is_near = mean * mean <= 1e-14 * variance_;
    if (is_near || high - low <= 4 * DBL_EPSILON * std::abs(slope_)) {
      const double last = is_near && variance_ > 0 ? move : 0;
      slope_ += last;
      log_mass_ = top + std::log(total) - last * mean / 2;
      variance_ = 0;
      for (Node& node : nodes_) {
        node.mass *= (1 - last * node.at) / total;
        variance_ += node.mass * node.at * node.at;
      }
      value_ = origin_ + log_mass_ - std::log(2 * kPi * cavity_variance_) / 2;
      log_grown_mass_ = -kInfinity;
      for (size_t k = 0; k < nodes_.size() && wishes_.growth != 0; ++k) {
        const Node& node = nodes_[k];
        log_grown_mass_ = std::max(
            log_grown_mass_, log_height(node) + std::log(node.weight) + wishes_.growth * node.at);
      }
      const double eta = bundles_.etas[bundles_.members[bundles_.starts[bundle_]]];
      const double steepness = std::abs(slope_) + 1 / std::sqrt(std::max(variance_, DBL_MIN));
      rounding_ = 8 * DBL_EPSILON * (std::abs(origin_) + std::abs(eta) * steepness);
      return rounding_ < kMostRounding || variance_ < DBL_MIN;
    }
    const bool is_trusted = variance_ > 0 && std::abs(move) <= trust;
    slope_ += is_trusted ? move : std::copysign(trust, mean);
    if (!is_trusted) trust *= 4;
    if (slope_ <= low || slope_ >= high) slope_ = low / 2 + high / 2;
    if (!std::isfinite(slope_)) return false;
  }
  return false;
}

// The difference between the two rules on some nodes, in the mass and in the mean.
double TiltedLaw::error(size_t first, size_t end) const {
  double in_mass = 0, in_mean = 0;
  for (size_t k = first; k < end; ++k) {
    const Node& node = nodes_[k];
    const double difference = node.mass * (1 - node.coarse_weight / node.weight);
    in_mass += difference;
    in_mean += difference * node.at;
  }
  // Either can vanish by chance, but the one is a sine where the other is a cosine.
  return std::abs(in_mass) + std::abs(in_mean) / (8 * std::sqrt(std::max(variance_, DBL_MIN)));
}

// Whether a stretch of this width, at this node's height, adds nothing to the variance.
bool TiltedLaw::is_negligible(const Node& node, double width) const {
  const double height = log_height(node);
  const double reach = 1 + node.at * node.at / std::max(variance_, DBL_MIN);
  if (std::exp(height - log_mass_) * width * reach > kNegligibleMass) return false;
  // Beyond this, a mass underflows.
  constexpr double kLeastLogMass = -700, kGrownMass = 1e-9;
  return wishes_.growth == 0 || height - log_mass_ < kLeastLogMass ||
         std::exp(height + wishes_.growth * node.at - log_grown_mass_) * width <= kGrownMass;
}

void TiltedLaw::start_grid(double step) {
  step_ = step;
  nodes_.clear();
  const auto half = static_cast<Index>(std::ceil(kReach * spread_ / step - 1e-9));
  lay_grid(-half, half);
}

// The nodes from `first` to `last` steps, with any densities that are known already.
void TiltedLaw::lay_grid(Index first, Index last) {
  if (last - first >= kMostGridNodes) return start_panels();
  std::vector<Node> grid(last - first + 1);
  for (Index k = first; k <= last; ++k) {
    grid[k - first] = {static_cast<double>(k) * step_, step_, k % 2 == 0 ? 2 * step_ : 0};
  }
  for (const Node& node : nodes_) {
    const Index k = std::llround(node.at / step_);
    if (k < first || k > last) continue;
    grid[k - first].density = node.density;
    grid[k - first].is_known = true;
  }
  nodes_ = std::move(grid);
}

// Starts again if the second difference at 0 shows that the law is narrower than a step.
bool TiltedLaw::zoom_grid() {
  const size_t zero = nodes_.size() / 2;
  const double bend = -log_height(nodes_[zero - 1]) - log_height(nodes_[zero + 1]);
  if (bend <= 2 || ++zooms_ > kMostZooms) return false;
  spread_ = step_ / std::sqrt(std::isfinite(bend) ? std::min(bend, 1e6) : 16);
  start_grid((wishes_.is_fine ? kFineStep : kWaryStep) * spread_);
  return true;
}

void TiltedLaw::refine_grid() {
  const auto place = [&](const Node& node) -> Index { return std::llround(node.at / step_); };
  const auto matters = [&](const Node& node) { return !is_negligible(node, step_); };
  const Index more = static_cast<Index>(nodes_.size()) / (rounds_ > 1 ? 2 : 5);
  const Index before = matters(nodes_.front()) ? more : 0,
              after = matters(nodes_.back()) ? more : 0;
  if (before + after > 0) {
    return lay_grid(place(nodes_.front()) - before, place(nodes_.back()) + after);
  }
  const double tolerance = step_ <= known_step_ ? kLenientError : kStrictError;
  if (variance_ > 0 && error(0, nodes_.size()) <= std::max(tolerance, rounding_)) {
    return send_scouts();
  }
  const auto first = std::find_if(nodes_.begin(), nodes_.end(), matters);
  const auto last = std::find_if(nodes_.rbegin(), nodes_.rend(), matters);
  const Index from = first == nodes_.end() ? 0 : std::min<Index>(place(*first), 0),
              to = last == nodes_.rend() ? 0 : std::max<Index>(place(*last), 0);
  step_ /= 2;
  lay_grid(2 * (from - 1), 2 * (to + 1));
}

// Panels widen threefold with their distance from each landmark, of which the law's mean is one.
void TiltedLaw::start_panels() {
  if (variance_ > 0) spread_ = std::sqrt(variance_);
  if (landmarks_.empty()) {
    for (const Landmark& peak : bundles_.landmarks(bundle_)) {
      if (peak.width < spread_ && std::abs(peak.at) < kReach * spread_) landmarks_.push_back(peak);
    }
  }
  landmarks_.push_back({0, spread_});
  double low = 0, high = 0;
  for (const Landmark& mark : landmarks_) {
    low = std::min(low, mark.at - kReach * mark.width);
    high = std::max(high, mark.at + kReach * mark.width);
  }
  std::vector<double> cuts{low, high};
  for (const Landmark& mark : landmarks_) {
    cuts.push_back(mark.at);
    for (double distance = 3 * mark.width; distance < (high - low) / 4; distance *= 3) {
      cuts.push_back(std::max(mark.at - distance, low));
      cuts.push_back(std::min(mark.at + distance, high));
    }
  }
  std::sort(cuts.begin(), cuts.end());
  cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
  step_ = 0;
  nodes_.clear();
  for (size_t k = 1; k < cuts.size(); ++k) add_panel(nodes_, cuts[k - 1], cuts[k]);
}

void TiltedLaw::refine_panels() {
  const double panels = static_cast<double>(nodes_.size()) / kPanelNodes;
  const double tolerance =
      std::max(kStrictError * (1 + std::pow(panels / kAmplePanels, 4)), rounding_);
  const double low = nodes_.front().at, high = nodes_.back().at;
  const double width = std::sqrt(std::max(variance_, DBL_MIN));
  std::vector<Node> next;
  if (!is_negligible(nodes_.front(), width - low / 8)) add_panel(next, 2 * low, low);
  for (size_t first = 0; first < nodes_.size(); first += kPanelNodes) {
    const size_t end = first + kPanelNodes;
    const double from = nodes_[first].at, to = nodes_[end - 1].at, middle = from / 2 + to / 2;
    if (error(first, end) <= tolerance || middle <= from || middle >= to) {
      next.insert(next.end(), &nodes_[first], &nodes_[first] + kPanelNodes);
    } else {
      add_panel(next, from, middle);
      add_panel(next, middle, to);
    }
  }
  if (!is_negligible(nodes_.back(), width + high / 8)) add_panel(next, high, 2 * high);
  const bool is_settled = next.size() == nodes_.size();
  nodes_ = std::move(next);
  if (is_settled) variance_ > 0 ? send_scouts() : give_up();
}

// Unless the density is concave, the law may have further modes: where the cavity is centred, and
// at each row's own peak. A scout goes to each that the nodes miss, with that mode's width.
void TiltedLaw::send_scouts() {
  if (bundles_.is_concave) return;
  std::vector<Landmark> modes = bundles_.landmarks(bundle_);
  modes.push_back({-slope_ * cavity_variance_, std::sqrt(cavity_variance_)});
  for (const Landmark& mode : modes) {
    const auto after = std::upper_bound(nodes_.begin(), nodes_.end(), mode.at,
                                        [](double at, const Node& node) { return at < node.at; });
    const bool is_seen =
        after != nodes_.begin() && after != nodes_.end() && after->at - after[-1].at <= mode.width;
    const auto is_same = [&](const Landmark& mark) { return mark.at == mode.at; };
    if (!is_seen && mode.at != 0 && std::none_of(landmarks_.begin(), landmarks_.end(), is_same)) {
      scouts_.push_back({mode.at, mode.width, 0});
    }
  }
}

void TiltedLaw::heed_scouts() {
  const size_t before = landmarks_.size();
  for (const Node& scout : scouts_) {
    if (!is_negligible(scout, scout.weight)) landmarks_.push_back({scout.at, scout.weight});
  }
  scouts_.clear();
  if (landmarks_.size() > before) start_panels();
}

double TiltedLaw::standardised_moment(int order) const {
  const double unit = 1 / std::sqrt(variance_);
  double sum = 0;
  for (const Node& node : nodes_) {
    double term = node.mass;
    for (int k = 0; k < order; ++k) term *= unit * node.at;
    sum += term;
  }
  return sum;
}

double TiltedLaw::undefined_at() const {
  constexpr double kNoticeable = 1e-7;
  const auto is_defined = [](const Node& node) { return node.density < kInfinity; };
  if (std::all_of(nodes_.begin(), nodes_.end(), is_defined)) return kNotANumber;
  for (size_t k = 1; k < nodes_.size(); ++k) {
    for (const auto& [node, beside] : {std::pair{k, k - 1}, std::pair{k - 1, k}}) {
      if (nodes_[node].density < kInfinity) continue;
      const double share = std::exp(log_height(nodes_[beside]) - log_mass_) * std::sqrt(variance_);
      if (share > kNoticeable) return nodes_[node].at;
    }
  }
  return kNotANumber;
}

Law TiltedLaw::law() const {
  Law found;
  for (const Node& node : nodes_) {
    found.at.push_back(node.at);
    found.masses.push_back(node.mass);
    found.log_heights.push_back(log_height(node));
  }
  return found;
}

std::vector<TiltedLaw> tilted_laws(const Bundles& bundles, const std::int32_t* chosen, Index count,
                                   const double* cavity_variances, const double* spreads,
                                   TiltedLaw::Wishes wishes) {
  std::vector<TiltedLaw> laws;
  laws.reserve(count);
  for (Index k = 0; k < count; ++k) {
    laws.emplace_back(bundles, chosen[k], cavity_variances[chosen[k]], spreads[chosen[k]], wishes);
  }
  Requests requests(bundles);
  const auto is_done = [](const TiltedLaw& law) { return law.is_done(); };
  while (!std::all_of(laws.begin(), laws.end(), is_done)) {
    for (Index k = 0; k < count; ++k) {
      if (!laws[k].is_done()) requests.add_bundle(chosen[k], laws[k].wanted(), laws[k].answers());
    }
    requests.finish();
    for (TiltedLaw& law : laws) {
      if (!law.is_done()) law.advance();
    }
  }
  return laws;
}

}  // namespace gpugp::family
