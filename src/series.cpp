#include "structure/series.h"

#include "glue.h"

using namespace gpugp;
using namespace gpugp::glue;
using structure::Series;

namespace {

std::shared_ptr<Series> series_of(SEXP owner, bool factored) {
  auto series = owned_by<Series>(owner);
  require(series && series->space().size() > 0 && (!factored || series->is_factored()),
          "a series must have its covariance and its factor");
  return series;
}

Rcpp::NumericMatrix shaped_like(const Series& series, const Rcpp::NumericMatrix& columns) {
  require(whole(columns).nrow() == series.size(), "columns must have a row for each point");
  return Rcpp::no_init(columns.nrow(), columns.ncol());
}

// A row for each component: the slopes by its three coefficients, its rate and its frequency.
Rcpp::List series_sums_to_r(const Series& series, const structure::SeriesSums& sums,
                            SEXP diagonal) {
  const structure::StateSpace& space = series.space();
  Rcpp::NumericMatrix slopes(static_cast<int>(space.components.size()), 5);
  for (int k = 0; k < space.size(); ++k) {
    const auto [component, power, is_sine] = space.states[k];
    if (!is_sine) slopes(component, power) = sums.by_h[k];
    slopes(component, 3) += sums.by_rate[k];
    slopes(component, 4) += sums.by_frequency[k];
  }
  return Rcpp::List::create(Rcpp::_["by_component"] = slopes, Rcpp::_["trace"] = sums.trace,
                            Rcpp::_["diagonal"] = diagonal);
}

}  // namespace

// `order` counts from 1.
// [[Rcpp::export(rng = false)]]
SEXP native_series(Rcpp::NumericVector times, Rcpp::IntegerVector order) {
  return guarded([&] {
    require(times.size() > 0, "a series must have points");
    return make_owner(std::make_shared<Series>(times.begin(), permutation_of(order, times.size())));
  });
}

// `components` has a row for each: its three coefficients, of which the last may be NA; its rate;
// and its frequency.
// [[Rcpp::export(rng = false)]]
SEXP native_series_describe(SEXP owner, Rcpp::NumericMatrix components) {
  return guarded([&] {
    const auto series = owned_by<Series>(owner);
    require(series && whole(components).nrow() > 0 && components.ncol() == 5,
            "a series must have components");
    std::vector<structure::Component> read;
    for (int own = 0; own < components.nrow(); ++own) {
      read.push_back({components(own, 3), components(own, 4), {components(own, 0)}});
      for (int power = 1; power < 3 && !std::isnan(components(own, power)); ++power) {
        read.back().coefficients.push_back(components(own, power));
      }
    }
    series->describe(read);
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_series_factor(SEXP owner, Rcpp::NumericVector noise) {
  return guarded([&] {
    const auto series = series_of(owner, false);
    require(noise.size() == 1 || noise.size() == series->size(), "each point must have a noise");
    return series->factor(noise.begin(), noise.size() == 1);
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_series_multiply(SEXP owner, Rcpp::NumericMatrix columns) {
  return guarded([&] {
    const auto series = series_of(owner, false);
    Rcpp::NumericMatrix product = shaped_like(*series, columns);
    series->multiply(columns.begin(), columns.ncol(), product.begin());
    return product;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_series_solve(SEXP owner, Rcpp::NumericMatrix columns) {
  return guarded([&] {
    const auto series = series_of(owner, true);
    Rcpp::NumericMatrix solved = shaped_like(*series, columns);
    series->solve(columns.begin(), columns.ncol(), solved.begin());
    return solved;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_series_sums(SEXP owner, Rcpp::NumericMatrix left, Rcpp::NumericMatrix right,
                        bool with_inverse, bool with_slopes) {
  return guarded([&] {
    const auto series = series_of(owner, true);
    require_pair(left, right, series->size());
    Rcpp::NumericVector diagonal = Rcpp::no_init(series->size());
    const auto sums = series->sums(left.begin(), right.begin(), left.ncol(), with_inverse,
                                   with_slopes, diagonal.begin());
    return series_sums_to_r(*series, sums, diagonal);
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_series_explain(SEXP owner, Rcpp::LogicalVector components) {
  return guarded([&] {
    const auto series = series_of(owner, true);
    Rcpp::NumericVector explained(series->size());
    series->explain(std::vector<bool>(components.begin(), components.end()), explained.begin());
    return explained;
  });
}

// Of these data, or if they are NULL of the last.
// [[Rcpp::export(rng = false)]]
SEXP native_series_products(SEXP owner, SEXP data) {
  return guarded([&] {
    const auto series = series_of(owner, true);
    if (Rf_isNull(data) == FALSE) {
      const Rcpp::NumericMatrix columns(data);
      require_pair(columns, columns, series->size());
      series->observe(columns.begin(), columns.ncol());
    }
    const Eigen::MatrixXd products = series->cross_products();
    return Rcpp::NumericVector(products.data(), products.data() + products.size());
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_series_data_sums(SEXP owner, Rcpp::NumericMatrix mix, bool with_diagonal) {
  return guarded([&] {
    const auto series = series_of(owner, true);
    require_pair(mix, mix, series->data_columns());
    Rcpp::NumericVector diagonal = Rcpp::no_init(with_diagonal ? series->size() : 0);
    const auto sums =
        series->data_sums(Eigen::Map<Eigen::MatrixXd>(mix.begin(), mix.nrow(), mix.ncol()),
                          with_diagonal ? diagonal.begin() : nullptr);
    return series_sums_to_r(*series, sums, with_diagonal ? SEXP{diagonal} : R_NilValue);
  });
}
