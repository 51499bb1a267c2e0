// Tweedie's distribution, as the sum of a Poisson count of gamma amounts of one `shape`. Here an
// amount has the scale 1, and the count has the mean `rate`.
#include <algorithm>
#include <cmath>

#include "core/host.h"
#include "glue.h"

using namespace gpugp;
using namespace gpugp::glue;

namespace {

constexpr double kNegligibleTerm = 1e-17;
constexpr Index kAmountsInRun = 256;

// The sum of terms over the counts from 1, which rise to about `peak` and fall again. Where they
// have a wide `spread`, a few stand for their neighbours, as in the trapezoid rule.
template <class Term>
double sum_over_counts(double peak, double spread, double least, Term term) {
  const double stride = peak > 100 ? std::max(1.0, std::floor(spread / 2)) : 1;
  const double start = std::max(1.0, std::round(peak));
  double sum = 0;
  for (const int side : {1, -1}) {
    for (int step = side > 0 ? 0 : 1; step < 5000 && start + side * step * stride >= 1; ++step) {
      const double own = term(start + side * step * stride);
      sum += own;
      if (!(own > least * sum)) break;
    }
  }
  return sum * stride;
}

// The count that most likely made the amount (Dunn and Smyth 2005).
double likely_count(double amount, double rate, double shape) {
  return std::exp((std::log(rate) + shape * std::log(amount / shape)) / (1 + shape));
}

double log_tweedie(double amount, double rate, double shape) {
  if (amount == 0) return -rate;
  const auto log_term = [&](double count) {
    return formulas::log_poisson_term(count, rate) +
           formulas::log_gamma_density(amount, count * shape, 1);
  };
  const double peak = likely_count(amount, rate, shape);
  const double top =
      std::max(log_term(std::max(1.0, std::floor(peak))), log_term(std::floor(peak) + 1));
  if (!std::isfinite(top)) return top;
  return top + std::log(sum_over_counts(
                   std::floor(peak) + (log_term(std::floor(peak) + 1) == top ? 1 : 0),
                   std::sqrt(peak / (1 + shape)), kNegligibleTerm,
                   [&](double count) { return std::exp(log_term(count) - top); }));
}

double tweedie_below(double amount, double rate, double shape) {
  if (!(amount > 0)) return amount == 0 ? std::exp(-rate) : amount < 0 ? 0 : amount;
  if (rate == 0 || std::isinf(amount)) return 1;
  // Neither the count's chance nor the amounts' is negligible at the start.
  const double peak = std::min(rate, std::max(likely_count(amount, rate, shape), 1.0));
  if (!(peak < 1e15)) return amount / shape >= rate ? 1 : 0;
  const double rest =
      sum_over_counts(peak, std::sqrt(peak / (1 + shape)), 1e-11, [&](double count) {
        const double chance = std::exp(formulas::log_poisson_term(count, rate));
        return chance > 0 ? chance * R::pgamma(amount, count * shape, 1, 1, 0) : 0;
      });
  return std::min(1.0, std::exp(-rate) + rest);
}

// Newton's method on the logarithm, inside a bracket, from the gamma with the same moments.
double tweedie_quantile(double chance, double rate, double shape) {
  const double none = std::exp(-rate), some = -std::expm1(-rate);
  if (!(chance > none) || chance >= 1) return chance <= none ? 0 : chance >= 1 ? INFINITY : NAN;
  const double mean = rate * shape / some, scale = 1 + shape - mean * none;
  double at =
      std::log(std::max(R::qgamma((chance - none) / some, mean / scale, scale, 1, 0), 1e-300));
  double low = -700, high = 700;
  for (int step = 0; step < 100 && std::isfinite(at); ++step) {
    const double gap = tweedie_below(std::exp(at), rate, shape) - chance;
    (gap < 0 ? low : high) = at;
    const double move =
        std::clamp(-gap / std::exp(log_tweedie(std::exp(at), rate, shape) + at), -30.0, 30.0);
    if (std::abs(move) < 1e-5 / std::sqrt(1 + rate)) return std::exp(at + move);
    at = at + move > low && at + move < high ? at + move : (low + high) / 2;
  }
  return std::exp(at);
}

}  // namespace

// `what` is 0 for the log density, 1 for the distribution function, or 2 for its inverse.
// [[Rcpp::export(rng = false)]]
SEXP native_tweedie(int what, Rcpp::NumericVector x, Rcpp::NumericVector rate, double shape) {
  return guarded([&] {
    require(x.size() == rate.size() && shape > 0, "each amount must have a rate");
    const auto function = what == 0 ? log_tweedie : what == 1 ? tweedie_below : tweedie_quantile;
    Rcpp::NumericVector found = Rcpp::no_init(x.size());
    const double *amounts = x.begin(), *rates = rate.begin();
    double* to = found.begin();
    const auto find = [&](Index first, Index end) {
      for (Index k = first; k < end; ++k) {
        to[k] = std::isnan(amounts[k] + rates[k]) ? NAN : function(amounts[k], rates[k], shape);
      }
    };
    // The other two call R's gamma distribution, which may warn, and so must stay on this thread.
    if (what == 0) parallel_runs(x.size(), kAmountsInRun, find);
    for (Index first = 0; what != 0 && first < x.size(); first += kAmountsInRun) {
      find(first, std::min<Index>(x.size(), first + kAmountsInRun));
      host::poll_interrupt();
    }
    return found;
  });
}
