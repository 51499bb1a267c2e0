// The cells that a new point is conditioned on: a cut through the tree, fine near the point and
// coarse far from it, of which only the nearest part is kept.
#ifndef GPUGP_CPU_CUT_H
#define GPUGP_CPU_CUT_H

#include <array>
#include <cstdint>
#include <vector>

#include "cpu/cell_summaries.h"

namespace gpugp::cpu {

// Cells are met nearest first. One is taken whole if that loses little, or if it is narrow for its
// distance, and is otherwise opened. Both tests relax as the set fills. With little noise the first
// cells are therefore the nearest observations, and in many dimensions all are.
class Cutter {
 public:
  Cutter(const CellSummaries& summaries, Index budget, bool in_gap);

  // The stand-ins of at most `budget` cells, about nearest first, and without leaf `left_out`.
  const std::vector<Cell>& cut(const double* at, Cell left_out);

 private:
  // Squared distances are sorted into buckets, by a float's exponent and its first few bits.
  static constexpr int kDroppedBits = 18, kBuckets = 1 << (31 - kDroppedBits);

  struct Met {
    Cell cell;
    std::int32_t next;  // in its bucket
    float distance;     // squared, in units of the root's diameter, and with no part for factors
  };
  struct Bar {
    float loss, narrowness;
  };

  template <int kAxes>
  void search();
  template <int kAxes>
  Met measure(Cell cell, float& distance) const;
  template <int kAxes>
  void meet(Cell cell);
  bool holds_left_out(Cell cell) const { return left_out_ != 0 && tree_.holds(cell, left_out_); }
  Cell stand_in(Cell cell) const;
  void use_what_is_left();

  const CellSummaries& summaries_;
  const CellTree& tree_;
  std::vector<Bar> bars_;  // for each place in the set
  const double* at_ = nullptr;
  Cell left_out_ = 0;
  std::vector<Met> met_, taken_;
  std::vector<std::pair<float, std::int32_t>> gains_;
  std::array<std::int32_t, kBuckets> heads_{};
  std::array<std::uint64_t, kBuckets / 64> is_filled_{};
  std::vector<Cell> found_;
};

}  // namespace gpugp::cpu

#endif
