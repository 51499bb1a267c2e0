#ifndef GPUGP_CORE_COVARIANCE_H
#define GPUGP_CORE_COVARIANCE_H

#include <memory>
#include <vector>

#include "core/program.h"
#include "core/real.h"
#include "core/types.h"

namespace gpugp {

// A profile as straight-line code. Its values are numbered: the distance, the `numbers`, and then
// the result of each step.
struct Formula {
  struct Step {
    Function function;
    int a, b, c;
  };

  int first_step() const { return 1 + static_cast<int>(numbers.size()); }

  std::vector<double> numbers;
  std::vector<Step> steps;
  int at_zero, value, by_r, by_shape;
  double flops;
};

// Square matrices between a factor's levels, side by side in the host's memory.
struct LevelTable {
  const double* cells;
  Index levels, count;
  std::shared_ptr<const void> owner;             // of the cells
  mutable std::shared_ptr<void> copy = nullptr;  // whatever a back end keeps while this lives
};

// A covariance with all its parameters known: sums and products of leaves.
struct Covariance {
  using Entry = formulas::Entry;

  struct Leaf {
    formulas::Family family;
    double variance;
    formulas::ShapeParameter shape;
    int first, entries;
    std::shared_ptr<const Formula> formula = nullptr;
    std::shared_ptr<const LevelTable> table = nullptr;  // which its one entry points into

    double profile_flops() const {
      return formula ? formula->flops : family == formulas::kMatern ? 2500 : 100;
    }
  };

  // Values are numbered from the leaves on, and each step makes the next. The last is the result.
  struct Step {
    bool is_product;
    int left, right;
  };

  std::vector<Leaf> leaves;
  std::vector<Entry> entries;
  std::vector<Step> steps;
  // What the entries' `loadings` point into, or null. Copies share it, so those stay valid.
  std::shared_ptr<const std::vector<double>> loadings;

  int leaf_count() const { return static_cast<int>(leaves.size()); }
  int entry_count() const { return static_cast<int>(entries.size()); }
  Index loading_count() const { return loadings ? static_cast<Index>(loadings->size()) : 0; }

  // Roughly the arithmetic for one cell, for sizing pieces of work.
  double flops() const {
    double total = 0;
    for (const Leaf& leaf : leaves) {
      total += leaf.profile_flops();
      total += leaf.entries * (leaf.family == formulas::kPeriodic ? 100 : 4);
    }
    return total;
  }
};

// Where an adjoint puts each of its sums over cells, with w the cell's weight.
struct CovarianceSums {
  static constexpr Index kTrace = 0;  // w, on the diagonal
  // The first of the leaf's LeafSums.
  static constexpr Index of_leaf(int leaf) { return 1 + formulas::kSumsPerLeaf * Index{leaf}; }
  // w dk/ds term, which is -1/2 of the derivative by the entry's log length scale.
  static Index by_term(const Covariance& covariance, int entry) {
    return of_leaf(covariance.leaf_count()) + entry;
  }
  static Index count(const Covariance& covariance) {
    return by_term(covariance, covariance.entry_count());
  }

  // The derivatives by the loadings come last. There may be thousands, so a back end finds them
  // for each point, and the host adds those up by level.
  template <class Points, class ByEntry>
  static void add_by_loadings(const Covariance& covariance, Index rows, const Points& points,
                              const ByEntry& by_entry, double* sums) {
    for (int own = 0; rows > 0 && own < covariance.entry_count(); ++own) {
      const Covariance::Entry& entry = covariance.entries[own];
      if (entry.loadings == nullptr) continue;
      double* by_level = sums + count(covariance) + (entry.loadings - covariance.loadings->data());
      for (Index row = 0; row < rows; ++row) {
        by_level[level_of(entry, points(row, entry.column))] += by_entry(row, own);
      }
    }
  }
  static Index count_with_loadings(const Covariance& covariance) {
    return count(covariance) + covariance.loading_count();
  }
};

}  // namespace gpugp

#endif
