// Observations of f + Z u with precisions W, where f has a LatentPrior and the random effects u are
// independent with variances V. docs/large-data.md has the method. With H = [I Z], the posterior
// precision of (f, u) and the covariance of the observations are
//
//     A = diag(inverse(K), inverse(V)) + H' W H        C = K + Z V Z' + inverse(W)
//
// Some of W may be negative, so long as A is positive definite.
#ifndef GPUGP_GP_LATENT_H
#define GPUGP_GP_LATENT_H

#include <algorithm>

#include "gp/conjugate_gradients.h"
#include "gp/latent_prior.h"

namespace gpugp::vecchia {

// Z. Each row has an entry for each kind of effect.
struct EffectDesign {
  Index levels = 0;
  Pattern pattern;
  Numbers slopes;
};

// A probe is +1 or -1 at the unknowns of its colour, and 0 elsewhere.
struct Probes {
  Index count;
  Indices colours;  // of the points and then the levels
};

class Latent {
 public:
  Latent(Backend& backend, Neighbourhoods sets, EffectDesign design, Probes probes);

  SparseAlgebra& algebra() const { return *algebra_; }
  const LatentPrior& prior() const { return prior_; }
  Index levels() const { return design_.levels; }

  // Each of these three needs those before it, and what follows them needs the first two.
  void regress(const Covariance& covariance, double nugget);
  void weigh(Numbers precisions, Numbers effect_variances);
  struct Determinant {
    double logarithm;    // of |det C|
    Numbers by_noise;    // its derivative by each 1 / w, which is the diagonal of inverse(C)
    Numbers by_effects;  // and by the logarithm of each of V
    bool has_converged;
  };
  Determinant probe(Index most_steps);

  // inverse(A) (H' W data + (0, pull)). The pull may be left out. Unless there are few
  // unknowns, the solution's relative error may be as much as `slack`.
  Iteration solve(const Rows& data, const Rows& pull, double slack, Index most_steps) const;

  // The CovarianceSums of K for the weights (left right' - inverse(C)) / 2, after probe().
  Numbers sums(const Rows& left, const Rows& right) const;

 private:
  Rows design_transpose_times(const Rows& x, const Finish& finish) const;
  Rows observed(const Unknowns& x) const;
  Unknowns precision_times(const Unknowns& x) const;
  Unknowns precondition(const Unknowns& residual) const;
  Iteration iterate(Unknowns right, Unknowns first, double tolerance, Index most_steps) const;
  Numbers lumped_precisions(const Rows& w) const;
  bool has_few_unknowns() const { return prior_.size() + levels() <= probes_.count; }
  double held(Index point) const { return std::max(w_[point], 0.0); }
  Rows signs(Index first, Index count, const std::function<double(Index)>& size) const;
  template <class Function>
  Rows by_point(Function function) const {
    return algebra_->upload(tabulate(prior_.size(), function));
  }
  void require_weighed() const;

  std::unique_ptr<SparseAlgebra> algebra_;
  LatentPrior prior_;
  EffectDesign design_;
  Probes probes_;
  // Z, and Z' in two steps, since a level may have most of the rows.
  Sparse z_, pieces_, joins_;

  // The preconditioner is R' diag(p) R. A point's row of R is f - s b' f + c Z u. It takes a
  // negative precision as 0.
  Numbers w_, v_, p_, effect_p_;
  struct {
    Rows w, d, s, minus_c, minus_wd, over_v, over_effect_p;
  } scales_;
  double tolerance_ = 0;
  bool has_negative_ = false;
  Rows solved_, guessed_;  // the probes' f under inverse(A), and under the preconditioner
};

}  // namespace gpugp::vecchia

#endif
