// The commonest family's rows in one pass, since in R they would take longer than a device's
// solves.
#include <algorithm>
#include <cmath>

#include "glue.h"

using namespace gpugp;
using namespace gpugp::glue;

namespace {

constexpr Index kRowsPerTask = 4096;

// Runs body(row, y, size, eta), with y and the sizes recycled as R would.
template <class Body>
void for_each_row(const Rcpp::NumericVector& y, const Rcpp::NumericVector& sizes,
                  const Rcpp::NumericVector& eta, Index count, Body body) {
  const auto recycled = [](const Rcpp::NumericVector& x) {
    return [cells = x.begin(), size = Index{x.size()}](Index row) {
      return cells[row < size ? row : row % size];
    };
  };
  const auto y_at = recycled(y), size_at = recycled(sizes), eta_at = recycled(eta);
  parallel_for(ceil_divide(count, kRowsPerTask), [&](Index task) {
    for (Index row = task * kRowsPerTask; row < std::min(count, (task + 1) * kRowsPerTask); ++row) {
      body(row, y_at(row), size_at(row), eta_at(row));
    }
  });
}

Index count_rows(const Rcpp::NumericVector& y, const Rcpp::NumericVector& sizes,
                 const Rcpp::NumericVector& eta) {
  const auto [least, most] = std::minmax({y.size(), sizes.size(), eta.size()});
  return least == 0 ? 0 : most;
}

}  // namespace

// The binomial log density, less its constant.
// [[Rcpp::export(rng = false)]]
SEXP native_logit_density(Rcpp::NumericVector y, Rcpp::NumericVector sizes,
                          Rcpp::NumericVector eta) {
  return guarded([&] {
    Rcpp::NumericVector density = Rcpp::no_init(count_rows(y, sizes, eta));
    for_each_row(y, sizes, eta, density.size(),
                 [to = density.begin()](Index row, double share, double size, double x) {
                   const double surprise = x > 0 ? 1 - share : share;
                   to[row] = -size * (surprise * std::abs(x) + std::log1p(std::exp(-std::abs(x))));
                 });
    return density;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_logit_slopes(Rcpp::NumericVector y, Rcpp::NumericVector sizes,
                         Rcpp::NumericVector eta) {
  return guarded([&] {
    const Index count = count_rows(y, sizes, eta);
    Rcpp::NumericVector first = Rcpp::no_init(count), curvature = Rcpp::no_init(count),
                        third = Rcpp::no_init(count);
    double *to_first = first.begin(), *to_curvature = curvature.begin(), *to_third = third.begin();
    for_each_row(y, sizes, eta, count, [=](Index row, double share, double size, double x) {
      const double odds = std::exp(-std::abs(x)), likelier = 1 / (1 + odds);
      const double p = x > 0 ? likelier : odds * likelier, q = x > 0 ? odds * likelier : likelier;
      to_first[row] = size * (share * q - (1 - share) * p);
      to_curvature[row] = size * p * q;
      to_third[row] = size * p * q * (q - p);
    });
    return Rcpp::List::create(Rcpp::_["first"] = first, Rcpp::_["curvature"] = curvature,
                              Rcpp::_["third"] = third);
  });
}
