#include "gp/latent_prior.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "core/error.h"

namespace gpugp::vecchia {

LatentPrior::LatentPrior(Backend& backend, SparseAlgebra& algebra, Neighbourhoods sets)
    : backend_(backend), algebra_(algebra), sets_(std::move(sets)) {
  if (cells(size(), sets_.size) > 0.99 * std::numeric_limits<std::int32_t>::max()) {
    throw BadArgument("with `latent`, the rows times `neighbours` can be at most 2e9.");
  }
  // A set's last place holds d, which is no entry of N.
  Pattern lower{size(), sets_.size, {}, sets_.members};
  Pattern last{size(), 1, {}, Indices(size())};
  for (Index row = 0; row < size(); ++row) {
    last.columns[row] = static_cast<std::int32_t>(lower.start(row + 1) - 1);
    lower.columns[last.columns[row]] = Neighbourhoods::kAbsent;
  }
  Pattern sources{0, 1, {}, {}};
  upper_ = algebra.place(transposed(lower, size(), sources.columns));
  sources.rows = upper_.entries;
  lower_ = algebra.place(lower);
  picks_upper_ = algebra.place(sources);
  picks_variances_ = algebra.place(last);
  levels_ = algebra.levels_of(lower);
  minus_one_ = algebra.upload(Numbers(size(), -1));
  sums_ = backend.vecchia(sets_);
}

void LatentPrior::regress(const Covariance& covariance, double nugget) {
  variances_.clear();
  lower_.values = upper_.values = nullptr;
  const Rows rows{lower_.entries, 1, backend_.pool().take(lower_.entries * sizeof(double))};
  sums_->regress(covariance, nugget, rows.cells);
  on_device_ = algebra_.product(picks_variances_, rows, {});
  Numbers variances = algebra_.download(on_device_);
  const auto is_sound = [](double variance) { return variance > 0 && std::isfinite(variance); };
  if (!std::all_of(variances.begin(), variances.end(), is_sound)) {
    throw Error("not_positive_definite",
                "the covariance of a point and its neighbours is not positive definite.");
  }
  lower_.values = rows.cells;
  upper_.values = algebra_.product(picks_upper_, rows, {}).cells;
  reciprocals_ = algebra_.upload(tabulate(size(), [&](Index k) { return 1 / variances[k]; }));
  covariance_ = covariance;
  nugget_ = nugget;
  variances_ = std::move(variances);
}

Rows LatentPrior::times(const Rows& x, const Finish& finish) const {
  return algebra_.product(lower_, x, finish);
}

Rows LatentPrior::transpose_times(const Rows& x, const Finish& finish) const {
  return algebra_.product(upper_, x, finish);
}

Rows LatentPrior::sweep_down(const Finish& finish) const {
  return algebra_.sweep(lower_, levels_, false, finish);
}

Rows LatentPrior::sweep_up(const Finish& finish) const {
  return algebra_.sweep(upper_, levels_, true, finish);
}

Rows LatentPrior::precision_times(const Rows& x) const {
  const Rows scaled = algebra_.scaled(reciprocals_, innovations(x));
  return transpose_times(scaled, {minus_one_, scaled});
}

Rows LatentPrior::draw(const Rows& normals) const {
  const auto spread = [this](Index k) { return std::sqrt(variances_[k]); };
  return sweep_down({{}, normals, algebra_.upload(tabulate(size(), spread))});
}

Rows LatentPrior::bars(const Rows& left, const Rows& right, const Numbers& by_variances) const {
  return algebra_.sampled_product(lower_, left, right, {}, algebra_.upload(by_variances));
}

Rows LatentPrior::bars_plus(const Rows& before, const Rows& left, const Rows& right) const {
  return algebra_.sampled_product(lower_, left, right, before, {});
}

Numbers LatentPrior::sums_from(const Rows& bars) const {
  return sums_->adjoint(covariance_, nugget_, bars.cells);
}

}  // namespace gpugp::vecchia
