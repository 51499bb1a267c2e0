// Vecchia's approximation of a process without noise. Each point's value is b' times its
// neighbours' plus an independent part of variance d. With the b as the rows of N, and B = I - N:
//
//     inverse(K) = B' inverse(D) B
#ifndef GPUGP_GP_LATENT_PRIOR_H
#define GPUGP_GP_LATENT_PRIOR_H

#include "core/backend.h"
#include "core/sparse.h"
#include "core/vecchia.h"

namespace gpugp::vecchia {

// f(i) for each i.
template <class Function>
Numbers tabulate(Index count, Function function) {
  Numbers values(count);
  for (Index k = 0; k < count; ++k) values[k] = function(k);
  return values;
}

class LatentPrior {
 public:
  // Set i must be that of point i.
  LatentPrior(Backend& backend, SparseAlgebra& algebra, Neighbourhoods sets);
  LatentPrior(const LatentPrior&) = delete;  // the sums refer to the sets
  LatentPrior& operator=(const LatentPrior&) = delete;

  // Everything else needs this first. A tiny nugget keeps smooth covariances from being singular.
  void regress(const Covariance& covariance, double nugget);

  Index size() const { return sets_.count(); }
  Index inputs() const { return sets_.inputs; }
  bool is_regressed() const { return !variances_.empty(); }
  const Numbers& variances() const { return variances_; }  // d

  // These are product() and sweep() with N, and with its transpose.
  Rows times(const Rows& x, const Finish& finish) const;
  Rows transpose_times(const Rows& x, const Finish& finish) const;
  Rows sweep_down(const Finish& finish) const;
  Rows sweep_up(const Finish& finish) const;

  Rows innovations(const Rows& x) const { return times(x, {minus_one_, x}); }  // B x
  Rows precision_times(const Rows& x) const;

  // inverse(B)' x, and from that K x.
  Rows half_times(const Rows& x) const { return sweep_up({{}, x}); }
  Rows other_half_times(const Rows& half) const { return sweep_down({{}, half, on_device_}); }

  // A draw from K for each column of standard normals.
  Rows draw(const Rows& normals) const;

  // Derivatives by b are sums of left right' at N's entries. The first call gives those by d.
  Rows bars(const Rows& left, const Rows& right, const Numbers& by_variances) const;
  Rows bars_plus(const Rows& before, const Rows& left, const Rows& right) const;
  Numbers sums_from(const Rows& bars) const;

 private:
  Backend& backend_;
  SparseAlgebra& algebra_;
  Neighbourhoods sets_;
  std::unique_ptr<VecchiaSums> sums_;
  Covariance covariance_;
  double nugget_ = 0;
  Sparse lower_, upper_;
  Sparse picks_upper_, picks_variances_;  // from the values of lower_
  Levels levels_;
  Numbers variances_;
  Rows on_device_, reciprocals_, minus_one_;
};

}  // namespace gpugp::vecchia

#endif
