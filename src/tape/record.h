// The record of an evaluation, and reverse-mode differentiation of the part that is on the host.
#ifndef GPUGP_TAPE_RECORD_H
#define GPUGP_TAPE_RECORD_H

#include <deque>
#include <variant>
#include <vector>

#include "core/types.h"

namespace gpugp::tape {

// Steps count from 1, and 0 stands for a constant.
using Step = int;

// Numbers that outlive the record, and are recycled as R recycles them.
struct Numbers {
  const double* data = nullptr;
  Index size = 0;
};

using Slope = double (*)(double, double);

// Each link says how a step depends on one input.

// Cell k depends on cell k of the input by slope(u[k], v[k]), for `count` cells, all recycled.
struct ByCell {
  Slope slope;
  Numbers u, v;
  Index count;
};

// `count` cells from `to` on are copies of the input's from `from` on.
struct Run {
  Index from, to, count;
};
struct Copied {
  std::vector<Run> runs;
};

// The step is the input, with the cells `at` overwritten by those of `source`, recycled.
struct Overwritten {
  std::vector<Index> at;
  Step source;
};

// The step is a product of rows x inner and inner x cols matrices, of which the input is one.
struct Multiplied {
  bool is_left;
  const double* other;
  Index rows, inner, cols;
};

// The caller of sweep() has the rule.
struct Ruled {};

class Record {
 public:
  using Dependence = std::variant<ByCell, Copied, Overwritten, Multiplied, Ruled>;
  static constexpr Index kOnDevice = -1;

  Step add_step(Index size);
  Step steps() const { return static_cast<Step>(sizes_.size()) - 1; }
  Index size(Step step) const { return sizes_[step]; }

  // Of the latest step.
  void link(Step input, Dependence dependence);

  // Zeros, until something is added to it.
  std::vector<double>& adjoint(Step step);

  // Goes back until a ruled step that may have an adjoint, and gives that. At the start it gives 0.
  Step sweep();

 private:
  struct Link {
    Step output, input;
    Dependence dependence;
  };

  void pull(const Link& link, const ByCell& how);
  void pull(const Link& link, const Copied& how);
  void pull(const Link& link, const Overwritten& how);
  void pull(const Link& link, const Multiplied& how);
  void pull(const Link& /*link*/, const Ruled& /*how*/) {}

  std::vector<Index> sizes_{0};
  std::deque<Link> links_;
  std::vector<std::vector<double>> adjoints_;
  Step reached_ = 0;
};

// A product in which zero wins, so that a missing slope does no harm where nothing flows.
inline double chain(double a, double b) { return a == 0 || b == 0 ? 0 : a * b; }

}  // namespace gpugp::tape

#endif
