#include "gp/latent.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <utility>

#include "core/error.h"

namespace gpugp::vecchia {
namespace {

constexpr Index kLongestPiece = 256;
constexpr double kProbeTolerance = 1e-6;

}  // namespace

Latent::Latent(Backend& backend, Neighbourhoods sets, EffectDesign design, Probes probes)
    : algebra_(backend.sparse_algebra()),
      prior_(backend, *algebra_, std::move(sets)),
      design_(std::move(design)),
      probes_(std::move(probes)) {
  if (levels() == 0) return;
  z_ = algebra_->place(design_.pattern, design_.slopes);
  Indices sources;
  const Pattern whole = transposed(design_.pattern, levels(), sources);
  Pattern pieces{0, 0, {}, whole.columns}, joins{levels(), 0, {0}, {}};
  for (Index level = 0; level < levels(); ++level) {
    for (Index first = whole.start(level); first < whole.start(level + 1); first += kLongestPiece) {
      pieces.starts.push_back(static_cast<std::int32_t>(first));
      joins.columns.push_back(static_cast<std::int32_t>(pieces.rows++));
    }
    joins.starts.push_back(static_cast<std::int32_t>(pieces.rows));
  }
  pieces.starts.push_back(whole.starts.back());
  const auto slope = [&](Index entry) { return design_.slopes[sources[entry]]; };
  pieces_ = algebra_->place(pieces, tabulate(pieces.starts.back(), slope));
  joins_ = algebra_->place(joins);
}

void Latent::regress(const Covariance& covariance, double nugget) {
  p_.clear();
  prior_.regress(covariance, nugget);
}

// Integrating a point out leaves precision (w + lumped) s on b' f. That is handed to its
// neighbours, each alone, in shares that are right for a constant f.
Numbers Latent::lumped_precisions(const Rows& w) const {
  const Rows ones = by_point([](Index) { return 1; });
  const Numbers whole = algebra_->download(prior_.times(ones, {}));
  const Numbers positive = algebra_->download(prior_.times(ones, {{}, {}, {}, true}));
  const Rows shares =
      by_point([&](Index k) { return positive[k] > 0 ? whole[k] * whole[k] / positive[k] : 0; });
  const Rows handed = prior_.sweep_up({scales_.d, w, shares, true, true});
  return algebra_->download(prior_.transpose_times(handed, {{}, {}, {}, true}));
}

void Latent::weigh(Numbers precisions, Numbers effect_variances) {
  if (!prior_.is_regressed()) throw BadArgument("a latent process needs its covariance first.");
  p_.clear();
  w_ = std::move(precisions);
  v_ = std::move(effect_variances);
  const Numbers& d = prior_.variances();
  scales_.w = algebra_->upload(w_);
  scales_.d = algebra_->upload(d);
  has_negative_ = std::any_of(w_.begin(), w_.end(), [](double w) { return w < 0; });
  const Numbers lumped =
      lumped_precisions(has_negative_ ? by_point([&](Index k) { return held(k); }) : scales_.w);
  Numbers p = tabulate(prior_.size(), [&](Index k) { return 1 / d[k] + lumped[k] + held(k); });
  scales_.s = by_point([&](Index k) { return 1 / (d[k] * p[k]); });

  // inverse(K) f magnifies the error of f by about 1 / sqrt(w d).
  double data = 0, stiffness = 0;
  for (Index k = 0; k < prior_.size(); ++k)
    data += std::min(std::abs(w_[k]), 1 / d[k]), stiffness += 1 / d[k];
  tolerance_ = std::max(1e-7 * std::sqrt(data / stiffness), 1e-13);
  if (has_few_unknowns()) tolerance_ = 1e-13;

  if (levels() > 0) {
    effect_p_ = tabulate(levels(), [&](Index level) { return 1 / v_[level]; });
    for (size_t entry = 0; entry < design_.slopes.size(); ++entry) {
      const Index k = static_cast<Index>(entry) / design_.pattern.per_row;
      effect_p_[design_.pattern.columns[entry]] +=
          std::pow(design_.slopes[entry], 2) * held(k) * (1 / d[k] + lumped[k]) / p[k];
    }
    scales_.minus_c = by_point([&](Index k) { return -held(k) / p[k]; });
    scales_.minus_wd = by_point([&](Index k) { return -held(k) * d[k]; });
    scales_.over_v = algebra_->upload(tabulate(levels(), [&](Index k) { return 1 / v_[k]; }));
    scales_.over_effect_p =
        algebra_->upload(tabulate(levels(), [&](Index k) { return 1 / effect_p_[k]; }));
  }
  p_ = std::move(p);
}

void Latent::require_weighed() const {
  if (p_.empty()) throw BadArgument("a latent process needs its precisions first.");
}

Rows Latent::design_transpose_times(const Rows& x, const Finish& finish) const {
  return algebra_->product(joins_, algebra_->product(pieces_, x, {}), finish);
}

Rows Latent::observed(const Unknowns& x) const {
  return levels() > 0 ? algebra_->product(z_, x.effects, {{}, x.process}) : x.process;
}

Unknowns Latent::precision_times(const Unknowns& x) const {
  const Rows by_prior = prior_.precision_times(x.process);
  const Rows by_data = algebra_->scaled(scales_.w, observed(x));
  return {algebra_->plus(by_prior, Numbers(by_data.width, 1), by_data),
          levels() > 0 ? design_transpose_times(by_data, {{}, x.effects, scales_.over_v}) : Rows{}};
}

Unknowns Latent::precondition(const Unknowns& residual) const {
  // This is s times the f of inverse(R)' residual.
  const Rows half = prior_.sweep_up({scales_.s, residual.process, scales_.s});
  if (levels() == 0) return {prior_.sweep_down({scales_.s, half, scales_.d}), {}};
  const Rows effects =
      design_transpose_times(algebra_->scaled(scales_.minus_wd, half),
                             {scales_.over_effect_p, residual.effects, scales_.over_effect_p});
  const Rows own = algebra_->product(z_, effects, {scales_.minus_c, half, scales_.d});
  return {prior_.sweep_down({scales_.s, own}), effects};
}

Iteration Latent::iterate(Unknowns right, Unknowns first, double tolerance,
                          Index most_steps) const {
  return conjugate_gradients(
      *algebra_, [this](const Unknowns& x) { return precision_times(x); },
      [this](const Unknowns& x) { return precondition(x); }, std::move(right), std::move(first),
      tolerance, most_steps, has_negative_);
}

Iteration Latent::solve(const Rows& data, const Rows& pull, double slack, Index most_steps) const {
  require_weighed();
  Unknowns right{algebra_->scaled(scales_.w, data), {}};
  if (levels() > 0) right.effects = design_transpose_times(right.process, {{}, pull});
  Unknowns first = precondition(right);
  const double tolerance = has_few_unknowns() ? tolerance_ : std::max(tolerance_, slack);
  return iterate(std::move(right), std::move(first), tolerance, most_steps);
}

// The probes at some of the unknowns, each row times its size. The signs are the same everywhere.
Rows Latent::signs(Index first, Index count, const std::function<double(Index)>& size) const {
  std::mt19937_64 generator(first);
  const auto colours = probes_.colours.begin() + first;
  const Sparse picks = algebra_->place(
      {count, 1, {}, {colours, colours + count}},
      tabulate(count, [&](Index k) { return generator() % 2 ? size(k) : -size(k); }));
  const Index width = probes_.count;
  const Numbers identity = tabulate(width * width, [&](Index k) { return k % (width + 1) == 0; });
  return algebra_->product(picks, algebra_->upload(identity, width), {});
}

// The probes z become R' sqrt(p) z. With x and y those under inverse(A) and the preconditioner's
// inverse, x y' estimates inverse(A).
Latent::Determinant Latent::probe(Index most_steps) {
  require_weighed();
  solved_ = guessed_ = {};
  const Index size = prior_.size();
  const Numbers& d = prior_.variances();
  Unknowns right;
  right.process = prior_.transpose_times(
      signs(0, size, [&](Index k) { return -1 / (d[k] * std::sqrt(p_[k])); }),
      {{}, signs(0, size, [&](Index k) { return std::sqrt(p_[k]); })});
  if (levels() > 0) {
    right.effects = design_transpose_times(
        signs(0, size, [&](Index k) { return held(k) / std::sqrt(p_[k]); }),
        {{}, signs(size, levels(), [&](Index k) { return std::sqrt(effect_p_[k]); })});
  }
  const Unknowns guessed = precondition(right);
  const double tolerance = has_few_unknowns() ? tolerance_ : kProbeTolerance;
  const Iteration found = iterate(std::move(right), guessed, tolerance, most_steps);

  Determinant result{found.log_quadrature(), {}, {}, found.has_converged};
  for (Index k = 0; k < size; ++k) result.logarithm += std::log(d[k] * p_[k] / std::abs(w_[k]));
  const Numbers spreads = algebra_->row_dots(observed(found.solution), observed(guessed));
  result.by_noise = tabulate(size, [&](Index k) { return w_[k] * (1 - w_[k] * spreads[k]); });
  if (levels() > 0) {
    for (Index k = 0; k < levels(); ++k) result.logarithm += std::log(v_[k] * effect_p_[k]);
    const Numbers left = algebra_->row_dots(found.solution.effects, guessed.effects);
    result.by_effects = tabulate(levels(), [&](Index k) { return 1 - left[k] / v_[k]; });
  }
  solved_ = found.solution.process;
  guessed_ = guessed.process;
  return result;
}

// By b, the determinant's derivative is -((B x) y' + (B y) x') / d. Both B x and B y are nearly
// z / sqrt(p), whose product with y at earlier points is only noise, and so is taken out.
Numbers Latent::sums(const Rows& left, const Rows& right) const {
  require_weighed();
  if (!solved_.cells) throw BadArgument("a latent process needs its probes first.");
  const Index size = prior_.size();
  const Numbers& d = prior_.variances();
  const Rows left_half = prior_.half_times(left), right_half = prior_.half_times(right);
  const Numbers paired = algebra_->row_dots(left_half, right_half);
  const Rows of_solved = prior_.innovations(solved_), of_guessed = prior_.innovations(guessed_);
  const Numbers traced = algebra_->row_dots(of_solved, of_guessed);
  Rows bars = prior_.bars(
      left_half, prior_.other_half_times(right_half),
      tabulate(size, [&](Index k) { return (paired[k] - (1 - traced[k] / d[k]) / d[k]) / 2; }));
  const Numbers plus(probes_.count, 1), minus(probes_.count, -1);
  const Rows halved = by_point([&](Index k) { return 0.5 / d[k]; });
  Rows beyond = algebra_->plus(of_solved, plus, of_guessed);
  beyond =
      algebra_->plus(beyond, minus, signs(0, size, [&](Index k) { return 2 / std::sqrt(p_[k]); }));
  bars = prior_.bars_plus(bars, algebra_->scaled(halved, beyond), guessed_);
  beyond = algebra_->plus(solved_, minus, guessed_);
  return prior_.sums_from(prior_.bars_plus(bars, algebra_->scaled(halved, of_guessed), beyond));
}

}  // namespace gpugp::vecchia
