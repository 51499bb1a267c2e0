#include "cpu/covariance_chunk.h"

namespace gpugp::cpu {
namespace {

using formulas::LeafSums;
using formulas::Pair;

// Calls body(row, lane) four rows at a time, a shape that compilers vectorise even at -O2.
template <class Body>
void in_fours(Index count, Body body) {
  Index row = 0;
  for (; row + 4 <= count; row += 4) {
    for (int lane = 0; lane < 4; ++lane) body(row + lane, lane);
  }
  for (; row < count; ++row) body(row, 0);
}

// Calls body(), compiled for AVX2 if the processor has that. Without fused products the bits are
// the same. GCC on Windows would misalign such vectors on the stack.
#if defined(__x86_64__) && !defined(_WIN32)
template <class Body>
[[gnu::target("avx2"), gnu::flatten]] void with_avx2(Body body) {
  body();
}
#endif

template <class Body>
[[gnu::flatten]] void with_wide_vectors(Body body) {
#if defined(__x86_64__) && !defined(_WIN32)
  if (__builtin_cpu_supports("avx2")) return with_avx2(body);
#endif
  body();
}

}  // namespace

CovarianceChunk::CovarianceChunk(const Covariance& covariance, Cells x, Cells x2)
    : covariance_(covariance),
      x_(x),
      x2_(x2),
      values_(kMostRows, covariance.leaves.size() + covariance.steps.size()),
      bars_(kMostRows, values_.cols()),
      profiles_(kMostRows * covariance.leaves.size()) {}

// Calls body(row, lane, entry, own, partner). The common kinds of entry get a loop of their own,
// in which the formulas' branches are constant.
template <class Body>
[[gnu::always_inline]] inline void CovarianceChunk::for_each_cell(Covariance::Entry entry,
                                                                  Body body) const {
  const double *own = &x_(rows_.first, entry.column), *partner = &x_(rows_.first, entry.partner);
  const Index count = rows_.size();
  if (other_ == kItself) {
    for (Index row = 0; row < count; ++row) {
      body(row, 0, entry, Pair{own[row], own[row]}, Pair{partner[row], partner[row]});
    }
    return;
  }
  const double b = x2_(other_, entry.column), partner_b = x2_(other_, entry.partner);
  const auto runs_as = [&](formulas::Metric metric, formulas::Reading reading) {
    if (entry.metric != metric || entry.reading != reading) return false;
    Covariance::Entry known = entry;
    known.metric = metric;
    known.reading = reading;
    in_fours(count, [&](Index row, int lane) {
      body(row, lane, known, Pair{own[row], b}, Pair{partner[row], partner_b});
    });
    return true;
  };
  using formulas::kDifference, formulas::kNumber;
  if (runs_as(kDifference, kNumber) || runs_as(formulas::kDotProduct, kNumber) ||
      runs_as(kDifference, formulas::kLevel) || runs_as(kDifference, formulas::kRotated)) {
    return;
  }
  for (Index row = 0; row < count; ++row) {
    body(row, 0, entry, Pair{own[row], b}, Pair{partner[row], partner_b});
  }
}

const double* CovarianceChunk::evaluate(Range rows, Index other) {
  rows_ = rows;
  other_ = other;
  with_wide_vectors([&] { find_values(); });
  return &values_(0, values_.cols() - 1);
}

[[gnu::noinline]] void CovarianceChunk::run_formula(const Formula& formula, const double* s,
                                                    formulas::Profile* profiles) {
  const Index count = rows_.size();
  int next = formula.first_step();
  formula_values_.resize(
      std::max(formula_values_.size(), kMostRows * (next + formula.steps.size())));
  const auto value = [&](int number) { return &formula_values_[number * kMostRows]; };
  for (Index row = 0; row < count; ++row) value(0)[row] = std::sqrt(std::min(s[row], FARTHEST));
  for (int k = 1; k < next; ++k) std::fill_n(value(k), count, formula.numbers[k - 1]);
  for (const auto& [function, a, b, c] : formula.steps) {
    info(function).apply(count, value(a), value(b), value(c), value(next++));
  }
  for (Index row = 0; row < count; ++row) {
    profiles[row] =
        formulas::by_distance(value(0)[row], value(formula.at_zero)[row], value(formula.value)[row],
                              value(formula.by_r)[row], value(formula.by_shape)[row]);
  }
}

inline void CovarianceChunk::find_values() {
  const Range rows = rows_;
  Index next = 0;
  for (const Covariance::Leaf& leaf : covariance_.leaves) {
    double s[kMostRows];
    std::fill_n(s, rows.size(), 0.0);
    for (int own = leaf.first; own < leaf.first + leaf.entries; ++own) {
      for_each_cell(covariance_.entries[own],
                    [&](Index row, int, const auto&... cell) { s[row] += term_value(cell...); });
    }
    formulas::Profile* profiles = &profiles_[next * kMostRows];
    if (leaf.formula) run_formula(*leaf.formula, s, profiles);
    for (Index row = 0; row < rows.size(); ++row) {
      if (!leaf.formula) profiles[row] = profile_of(leaf.family, s[row], leaf.shape);
      values_(row, next) = leaf.variance * profiles[row].value;
    }
    ++next;
  }
  for (const Covariance::Step& step : covariance_.steps) {
    if (step.is_product) {
      run(values_, next++) = run(values_, step.left) * run(values_, step.right);
    } else {
      run(values_, next++) = run(values_, step.left) + run(values_, step.right);
    }
  }
}

// Leaves in bars_ the weight of each leaf's value.
void CovarianceChunk::propagate(const double* weights) {
  Index last = bars_.cols() - 1;
  if (weights == nullptr) {
    run(bars_, last) = 1;
  } else {
    run(bars_, last) = Run(weights, rows_.size());
  }
  for (auto step = covariance_.steps.rbegin(); step != covariance_.steps.rend(); ++step, --last) {
    run(bars_, step->left) = run(bars_, step->right) = run(bars_, last);
    if (step->is_product) {
      run(bars_, step->left) *= run(values_, step->right);
      run(bars_, step->right) *= run(values_, step->left);
    }
  }
}

void CovarianceChunk::add_adjoint(const double* weights, double* sums) {
  propagate(weights);
  with_wide_vectors([&] { add_sums(sums); });
}

inline void CovarianceChunk::add_sums(double* sums) {
  for (int own = 0; own < covariance_.leaf_count(); ++own) {
    const Covariance::Leaf& leaf = covariance_.leaves[own];
    LeafSums totals{};
    double by_s[kMostRows];
    for (Index row = 0; row < rows_.size(); ++row) {
      by_s[row] = add_leaf_adjoint(&totals, bars_(row, own), leaf.variance, profile_at(row, own));
    }
    for (int entry = leaf.first; entry < leaf.first + leaf.entries; ++entry) {
      double lanes[4] = {0, 0, 0, 0};
      for_each_cell(covariance_.entries[entry], [&](Index row, int lane, const auto&... cell) {
        lanes[lane] += add_entry_adjoint(&totals, by_s[row], cell...).by_term;
      });
      sums[CovarianceSums::by_term(covariance_, entry)] +=
          lanes[0] + lanes[1] + lanes[2] + lanes[3];
    }
    for (int which = 0; which < formulas::kSumsPerLeaf; ++which) {
      sums[CovarianceSums::of_leaf(own) + which] += leaf_sum(&totals, which);
    }
  }
}

[[gnu::flatten]] void CovarianceChunk::derive(const double* weights, const BySum& by_sum,
                                              const ByReading& by_reading) {
  propagate(weights);
  const Index count = rows_.size();
  for (int own = 0; own < covariance_.leaf_count(); ++own) {
    const Covariance::Leaf& leaf = covariance_.leaves[own];
    LeafSums cells[kMostRows];
    double by_s[kMostRows], part[kMostRows], by_a[kMostRows], by_b[kMostRows];
    for (Index row = 0; row < count; ++row) {
      clear_sums(&cells[row]);
      by_s[row] =
          add_leaf_adjoint(&cells[row], bars_(row, own), leaf.variance, profile_at(row, own));
    }
    for (int entry = leaf.first; entry < leaf.first + leaf.entries; ++entry) {
      for_each_cell(covariance_.entries[entry], [&](Index row, int, const auto&... cell) {
        const formulas::EntryAdjoint adjoint = add_entry_adjoint(&cells[row], by_s[row], cell...);
        part[row] = adjoint.by_term;
        by_a[row] = adjoint.by_a;
        by_b[row] = adjoint.by_b;
      });
      if (by_sum) by_sum(CovarianceSums::by_term(covariance_, entry), Run(part, count));
      if (by_reading) by_reading(entry, Run(by_a, count), Run(by_b, count));
    }
    for (int which = 0; by_sum && which < formulas::kSumsPerLeaf; ++which) {
      for (Index row = 0; row < count; ++row) part[row] = leaf_sum(&cells[row], which);
      by_sum(CovarianceSums::of_leaf(own) + which, Run(part, count));
    }
  }
}

void CovarianceChunk::add_adjoint(const double* weights, double* sums, Cells by_x, Cells by_x2) {
  derive(
      weights, [&](Index sum, const Run& cells) { sums[sum] += cells.sum(); },
      [&](int entry, const Run& by_a, const Run& by_b) {
        Eigen::Map<Eigen::ArrayXd>(&by_x(rows_.first, entry), rows_.size()) += by_a;
        by_x2(other_, entry) += by_b.sum();
      });
}

}  // namespace gpugp::cpu
