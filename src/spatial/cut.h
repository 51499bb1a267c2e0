// The parcels that a new point is conditioned on: a cut through the tree, fine near the point and
// coarse far from it, of which only the nearest part is kept.
#ifndef GPUGP_SPATIAL_CUT_H
#define GPUGP_SPATIAL_CUT_H

#include <array>
#include <cstdint>
#include <vector>

#include "spatial/parcel_summaries.h"

namespace gpugp::spatial {

// Parcels are met nearest first. One is taken whole if that loses little, or if it is narrow for
// its distance, and is otherwise opened. Both tests relax as the set fills. With little noise the
// first parcels are therefore the nearest observations, and in many dimensions all are.
class Cutter {
 public:
  Cutter(const ParcelSummaries& summaries, Index budget, bool in_gap);

  // The stand-ins of at most `budget` parcels, about nearest first, and without leaf `left_out`.
  const std::vector<Parcel>& cut(const double* at, Parcel left_out);

 private:
  // Squared distances are sorted into buckets, by a float's exponent and its first few bits.
  static constexpr int kDroppedBits = 18, kBuckets = 1 << (31 - kDroppedBits);

  struct Met {
    Parcel parcel;
    std::int32_t next;  // in its bucket
    float distance;     // squared, in units of the root's diameter, and with no part for factors
  };
  struct Bar {
    float loss, narrowness;
  };

  template <int kAxes>
  void search();
  template <int kAxes>
  Met measure(Parcel parcel, float& distance) const;
  template <int kAxes>
  void meet(Parcel parcel);
  bool holds_left_out(Parcel parcel) const {
    return left_out_ != 0 && tree_.holds(parcel, left_out_);
  }
  Parcel stand_in(Parcel parcel) const;
  void use_what_is_left();

  const ParcelSummaries& summaries_;
  const ParcelTree& tree_;
  std::vector<Bar> bars_;  // for each place in the set
  const double* at_ = nullptr;
  Parcel left_out_ = 0;
  std::vector<Met> met_, taken_;
  std::vector<std::pair<float, std::int32_t>> gains_;
  std::array<std::int32_t, kBuckets> heads_{};
  std::array<std::uint64_t, kBuckets / 64> is_filled_{};
  std::vector<Parcel> found_;
};

}  // namespace gpugp::spatial

#endif
