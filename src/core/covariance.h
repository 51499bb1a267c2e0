#ifndef GPUGP_CORE_COVARIANCE_H
#define GPUGP_CORE_COVARIANCE_H

#include <vector>

#include "core/real.h"
#include "core/types.h"

namespace gpugp {

// A covariance with all its parameters known: sums and products of leaves.
struct Covariance {
  // One input column, as one leaf sees it.
  struct Entry {
    Index column;
    formulas::Scaling scaling;
  };

  struct Leaf {
    formulas::Family family;
    double variance;
    formulas::ShapeParameter shape;
    int first, entries;
  };

  // Values are numbered from the leaves on, and each step makes the next. The last is the result.
  struct Step {
    bool is_product;
    int left, right;
  };

  std::vector<Leaf> leaves;
  std::vector<Entry> entries;
  std::vector<Step> steps;

  int leaf_count() const { return static_cast<int>(leaves.size()); }

  // Roughly the arithmetic for one cell, for sizing pieces of work.
  double flops() const {
    double total = 0;
    for (const Leaf& leaf : leaves) {
      total += leaf.family == formulas::kMatern ? 2500 : 100;
      total += leaf.entries * (leaf.family == formulas::kPeriodic ? 100 : 4);
    }
    return total;
  }
};

// Where an adjoint puts each of its sums over cells, with w the cell's weight.
struct CovarianceSums {
  static constexpr Index kTrace = 0;  // w, on the diagonal
  static constexpr Index by_variance(int leaf) { return 1 + 2 * Index{leaf}; }
  static constexpr Index by_shape(int leaf) { return 2 + 2 * Index{leaf}; }
  // w dk/ds term, which is -1/2 of the derivative by the entry's log length scale.
  static Index by_term(const Covariance& covariance, int entry) {
    return by_variance(covariance.leaf_count()) + entry;
  }
  static Index count(const Covariance& covariance) {
    return by_term(covariance, static_cast<int>(covariance.entries.size()));
  }
};

}  // namespace gpugp

#endif
