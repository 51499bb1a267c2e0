#include "cpu/covariance_chunk.h"

#include <type_traits>

namespace gpugp::cpu {
namespace {

using formulas::Family;

// Calls body with the family's metric as a constant, which lets its loop over rows vectorise.
template <class Body>
void with_metric(Family family, Body body) {
  if (family == formulas::kPeriodic)
    return body(std::integral_constant<Family, formulas::kPeriodic>());
  if (family == formulas::kLinear) return body(std::integral_constant<Family, formulas::kLinear>());
  body(std::integral_constant<Family, formulas::kGaussian>());
}

// Calls body(row, lane) four rows at a time, a shape that compilers vectorise even at -O2.
template <class Body>
void in_fours(Index count, Body body) {
  Index row = 0;
  for (; row + 4 <= count; row += 4) {
    for (int lane = 0; lane < 4; ++lane) body(row + lane, lane);
  }
  for (; row < count; ++row) body(row, 0);
}

}  // namespace

CovarianceChunk::CovarianceChunk(const Covariance& covariance, Cells x, Cells x2)
    : covariance_(covariance),
      x_(x),
      x2_(x2),
      values_(kMostRows, covariance.leaves.size() + covariance.steps.size()),
      bars_(kMostRows, values_.cols()),
      profiles_(kMostRows, covariance.leaves.size()),
      by_s_(kMostRows, profiles_.cols()),
      by_shape_(kMostRows, profiles_.cols()) {}

const double* CovarianceChunk::evaluate(Range rows, Index other) {
  rows_ = rows;
  other_ = other;
  Index next = 0;
  for (const Covariance::Leaf& leaf : covariance_.leaves) {
    double s[kMostRows];
    std::fill_n(s, rows.size(), 0.0);
    with_metric(leaf.family, [&](auto metric) {
      for (int entry = leaf.first; entry < leaf.first + leaf.entries; ++entry) {
        const Covariance::Entry input = covariance_.entries[entry];
        const double *a = &x_(rows.first, input.column), b = x2_(other, input.column);
        in_fours(rows.size(), [&](Index row, int) {
          const formulas::Term term = term_of(metric, a[row], b, input.scaling, leaf.shape.value);
          s[row] += term.left * term.right;
        });
      }
    });
    for (Index row = 0; row < rows.size(); ++row) {
      const formulas::Profile profile = profile_of(leaf.family, s[row], leaf.shape);
      profiles_(row, next) = profile.value;
      values_(row, next) = leaf.variance * profile.value;
      by_s_(row, next) = leaf.variance * profile.by_s;
      by_shape_(row, next) = leaf.variance * profile.by_shape;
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
  return &values_(0, next - 1);
}

// Leaves in bars_ each leaf's weight, and in by_s_ the weight of its s.
void CovarianceChunk::propagate(const double* weights) {
  Index last = bars_.cols() - 1;
  std::copy_n(weights, rows_.size(), &bars_(0, last));
  for (auto step = covariance_.steps.rbegin(); step != covariance_.steps.rend(); ++step, --last) {
    run(bars_, step->left) = run(bars_, step->right) = run(bars_, last);
    if (step->is_product) {
      run(bars_, step->left) *= run(values_, step->right);
      run(bars_, step->right) *= run(values_, step->left);
    }
  }
  for (int leaf = 0; leaf < covariance_.leaf_count(); ++leaf) run(by_s_, leaf) *= run(bars_, leaf);
}

void CovarianceChunk::add_adjoint(const double* weights, double* sums) {
  propagate(weights);
  for (int own = 0; own < covariance_.leaf_count(); ++own) {
    const Covariance::Leaf& leaf = covariance_.leaves[own];
    const double* weight = &by_s_(0, own);
    double by_shape = (run(bars_, own) * run(by_shape_, own)).sum();
    with_metric(leaf.family, [&](auto metric) {
      for (int entry = leaf.first; entry < leaf.first + leaf.entries; ++entry) {
        const Covariance::Entry input = covariance_.entries[entry];
        const double *a = &x_(rows_.first, input.column), b = x2_(other_, input.column);
        double lanes[4] = {0, 0, 0, 0};
        in_fours(rows_.size(), [&](Index row, int lane) {
          const formulas::Term term = term_of(metric, a[row], b, input.scaling, leaf.shape.value);
          lanes[lane] += weight[row] * term.left * term.right;
          if (metric == formulas::kPeriodic) {
            by_shape += weight[row] * term_by_period(a[row], b, input.scaling, leaf.shape.value);
          }
        });
        sums[CovarianceSums::by_term(covariance_, entry)] +=
            lanes[0] + lanes[1] + lanes[2] + lanes[3];
      }
    });
    sums[CovarianceSums::by_variance(own)] += (run(bars_, own) * run(profiles_, own)).sum();
    sums[CovarianceSums::by_shape(own)] += by_shape;
  }
}

void CovarianceChunk::derive_by_input(Index input, double* result) {
  std::fill_n(result, rows_.size(), 1.0);
  propagate(result);
  std::fill_n(result, rows_.size(), 0.0);
  for (int own = 0; own < covariance_.leaf_count(); ++own) {
    const Covariance::Leaf& leaf = covariance_.leaves[own];
    for (int entry = leaf.first; entry < leaf.first + leaf.entries; ++entry) {
      if (covariance_.entries[entry].column != input) continue;
      for (Index row = 0; row < rows_.size(); ++row) {
        result[row] += by_s_(row, own) *
                       term_by_input(leaf.family, x_(rows_.first + row, input), x2_(other_, input),
                                     covariance_.entries[entry].scaling, leaf.shape.value);
      }
    }
  }
}

}  // namespace gpugp::cpu
