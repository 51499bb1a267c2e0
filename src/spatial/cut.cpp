#include "spatial/cut.h"

#include <cmath>

namespace gpugp::spatial {
namespace {

// The bars for the first place in a set, and for the last. They were tuned against exact
// predictions, as in bench/vecchia-predict.R, and the optimum is flat.
struct Ramp {
  double first, last;

  double at(double filled) const { return first * std::pow(last / first, filled); }
};
constexpr Ramp kLoss{0.1, 10}, kNarrowness{0.05003, 2.5}, kNarrownessInGap{0.03001, 0.8};

// A nearer part stands in unless its error variance is this many times the best part's.
constexpr double kMostWorse = 2.1;

}  // namespace

Cutter::Cutter(const ParcelSummaries& summaries, Index budget, bool in_gap)
    : summaries_(summaries), tree_(summaries.tree()), bars_(budget) {
  for (Index place = 0; place < budget; ++place) {
    const double filled = static_cast<double>(place) / static_cast<double>(budget);
    const double narrowness = (in_gap ? kNarrownessInGap : kNarrowness).at(filled);
    bars_[place] = {static_cast<float>(kLoss.at(filled)),
                    static_cast<float>(narrowness * narrowness)};
  }
}

// kAxes is 0 unless it is a constant, and there are no factors.
template <int kAxes>
inline Cutter::Met Cutter::measure(Parcel parcel, float& distance) const {
  const Index axes = kAxes > 0 ? kAxes : tree_.axes();
  const double *low = tree_.box(parcel), *high = low + axes;
  double numbers = 0, factors = 0;
  for (Index axis = 0; axis < axes; ++axis) {
    const double gap = at_[axis] - std::min(std::max(at_[axis], low[axis]), high[axis]);
    if (kAxes > 0 || tree_.cap(axis) == PointList::kNoCap) {
      numbers += gap * gap;
    } else if (gap != 0) {
      factors += tree_.cap(axis) * tree_.cap(axis);
    }
  }
  const auto scaled = [&](double sum) {
    return static_cast<float>(std::min(sum * summaries_.unit(), 1e30));
  };
  // The factor keeps the round distances of a grid off the edges of the buckets.
  distance = scaled(1.0031831 * (numbers + factors));
  return {parcel, -1, scaled(numbers)};
}

template <int kAxes>
inline void Cutter::meet(Parcel parcel) {
  float distance = 0;
  Met met = measure<kAxes>(parcel, distance);
  const std::uint32_t bucket = formulas::same_bits<std::uint32_t>(distance) >> kDroppedBits;
  const std::uint64_t bit = std::uint64_t{1} << bucket % 64;
  met.next = (is_filled_[bucket / 64] & bit) != 0 ? heads_[bucket] : -1;
  is_filled_[bucket / 64] |= bit;
  heads_[bucket] = static_cast<std::int32_t>(met_.size());
  met_.push_back(met);
}

// A half is never nearer than its parcel, so the search moves through the buckets one way.
template <int kAxes>
void Cutter::search() {
  meet<kAxes>(ParcelTree::kRoot);
  for (size_t word = 0; word < is_filled_.size(); ++word) {
    while (is_filled_[word] != 0) {
      const size_t bucket = 64 * word + __builtin_ctzll(is_filled_[word]);
      const Met met = met_[heads_[bucket]];
      heads_[bucket] = met.next;
      if (met.next < 0) is_filled_[word] &= is_filled_[word] - 1;

      const ParcelSummaries::Grade& grade = summaries_.grade(met.parcel);
      if (grade.stand_in == ParcelSummaries::kNothing || met.parcel == left_out_) continue;
      const Bar bar = bars_[taken_.size()];
      const bool will_do = grade.loss <= bar.loss || grade.width <= bar.narrowness * met.distance;
      if (will_do && !holds_left_out(met.parcel)) {
        taken_.push_back(met);
        if (taken_.size() == bars_.size()) return;
      } else {
        meet<kAxes>(grade.lower + 1);
        meet<kAxes>(grade.lower);
      }
    }
  }
}

// Once the cut covers the whole tree, spare places go to the parcels with most to gain from
// opening. So a tree with no more points than the budget gives them all.
void Cutter::use_what_is_left() {
  gains_.clear();
  const auto offer = [&](size_t place) {
    const ParcelSummaries::Grade& grade = summaries_.grade(taken_[place].parcel);
    if (grade.lower == 0) return;
    const float nearness = 1 / (1 + taken_[place].distance / std::max(grade.width, 1e-30F));
    const float gain = std::min(grade.loss, 1.0F) * nearness * nearness;
    gains_.emplace_back(gain, static_cast<std::int32_t>(place));
    std::push_heap(gains_.begin(), gains_.end());
  };
  for (size_t place = 0; place < taken_.size(); ++place) offer(place);
  while (taken_.size() < bars_.size() && !gains_.empty()) {
    std::pop_heap(gains_.begin(), gains_.end());
    size_t place = gains_.back().second;
    gains_.pop_back();
    const Parcel lower = summaries_.grade(taken_[place].parcel).lower;
    for (const Parcel half : {lower, lower + 1}) {
      if (summaries_.grade(half).stand_in == ParcelSummaries::kNothing) continue;
      if (place == taken_.size()) taken_.emplace_back();
      float distance = 0;
      taken_[place] = measure<0>(half, distance);
      offer(place);
      place = taken_.size();
    }
  }
}

// Where an average is too blurred, the nearest part says most: it screens those behind it.
Parcel Cutter::stand_in(Parcel parcel) const {
  const Parcel best = summaries_.grade(parcel).stand_in;
  if (best == parcel) return parcel;
  while (summaries_.grade(parcel).stand_in != parcel && summaries_.grade(parcel).lower != 0) {
    const Parcel lower = summaries_.grade(parcel).lower;
    parcel = tree_.nearer_of_pair(at_, lower);
  }
  return summaries_.variance(parcel) <= kMostWorse * summaries_.variance(best) ? parcel : best;
}

const std::vector<Parcel>& Cutter::cut(const double* at, Parcel left_out) {
  at_ = at;
  left_out_ = left_out;
  met_.clear();
  taken_.clear();
  found_.clear();
  if (bars_.empty()) return found_;
  is_filled_.fill(0);
  const Index axes = tree_.caps().empty() ? tree_.axes() : 0;
  axes == 2 ? search<2>() : axes == 3 ? search<3>() : search<0>();
  if (taken_.size() < bars_.size()) use_what_is_left();
  for (const Met& met : taken_) found_.push_back(stand_in(met.parcel));
  return found_;
}

}  // namespace gpugp::spatial
