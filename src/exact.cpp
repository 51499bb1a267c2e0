#include "core/evaluate.h"
#include "glue.h"
#include "gp/covariance.h"
#include "gp/exact_posterior.h"

using namespace gpugp;
using namespace gpugp::glue;
using Rcpp::Named;

namespace {

std::shared_ptr<Likelihood> likelihood_of(SEXP owner, bool factored = true) {
  auto likelihood = owned_by<Likelihood>(owner);
  if (!likelihood || (factored && !likelihood->is_factored())) {
    throw BadArgument("the model's factor is no longer on the device.");
  }
  return likelihood;
}

Expr beside(const Likelihood& model, const Rcpp::NumericMatrix& x) {
  return from_r(model.points().backend(), x);
}

Expr new_points(const Likelihood& model, const Rcpp::NumericMatrix& points) {
  require(points.ncol() == model.points().cols(), "new points must have the model's inputs");
  return beside(model, points);
}

Rcpp::List to_r(const Likelihood::Summary& summary) {
  return Rcpp::List::create(Named("log_determinant") = summary.log_determinant,
                            Named("cross_products") = summary.cross_products);
}

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP native_likelihood(Rcpp::NumericMatrix points, Rcpp::NumericMatrix data,
                       Rcpp::NumericMatrix known_variance, SEXP place) {
  return guarded([&] {
    require(points.nrow() > 0 && data.nrow() == points.nrow() && data.ncol() > 0 &&
                known_variance.nrow() == points.nrow() && known_variance.ncol() == 1,
            "a model must have points, and data and a known variance for each");
    Backend& backend = backend_at(place);
    return make_owner(std::make_shared<Likelihood>(from_r(backend, points), from_r(backend, data),
                                                   from_r(backend, known_variance)));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_factor(SEXP model, SEXP covariance, double noise_variance) {
  return guarded([&] {
    const auto likelihood = likelihood_of(model, false);
    return to_r(
        likelihood->factor(covariance_of(covariance, likelihood->points().cols()), noise_variance));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_extend(SEXP model, SEXP earlier) {
  return guarded([&] {
    const auto longer = likelihood_of(model, false), shorter = likelihood_of(earlier);
    require(longer->size() > shorter->size() && longer->points().cols() == shorter->points().cols(),
            "a model must have the inputs of the one that it extends, and more rows");
    return to_r(longer->extend(*shorter));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_gradient_sums(SEXP model, Rcpp::NumericMatrix mix) {
  return guarded([&] {
    const auto likelihood = likelihood_of(model);
    require(mix.nrow() == likelihood->data_columns(), "`mix` must have a row for each data column");
    return likelihood->gradient_sums(beside(*likelihood, mix));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_solve_data(SEXP model) {
  return guarded([&] { return download(solve_data(*likelihood_of(model))); });
}

// This takes no model, so that means need no factor. `by_input` counts from 1, and 0 is none.
// [[Rcpp::export(rng = false)]]
SEXP native_smooth(SEXP covariance, Rcpp::NumericMatrix points, Rcpp::NumericMatrix x,
                   Rcpp::NumericMatrix weights, int by_input, SEXP place) {
  return guarded([&] {
    require(weights.nrow() == x.nrow(), "the weights must have a row for each point");
    require(points.ncol() == x.ncol() && by_input >= 0 && by_input <= x.ncol(),
            "new points must have the model's inputs");
    Backend& backend = backend_at(place);
    const auto input = by_input > 0 ? std::optional<Index>(by_input - 1) : std::nullopt;
    return download(smooth(covariance_of(covariance, x.ncol()), from_r(backend, points),
                           as_points(from_r(backend, x)), from_r(backend, weights), input));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_explained_variance(SEXP model, SEXP covariance, Rcpp::NumericMatrix points,
                               int inputs) {
  return guarded([&] {
    const auto likelihood = likelihood_of(model);
    require(inputs >= 0 && inputs <= points.ncol(), "a derivative must be by one of the inputs");
    return explained_variance(*likelihood, covariance_of(covariance, points.ncol()),
                              new_points(*likelihood, points), inputs);
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_conditional_covariance(SEXP model, Rcpp::NumericMatrix points) {
  return guarded([&] {
    const auto likelihood = likelihood_of(model);
    const Block joint = joint_covariance(likelihood.get(), likelihood->covariance(),
                                         new_points(*likelihood, points), 0);
    return download(read(joint.mirrored()));
  });
}

// Draws with mean zero, from the prior if `model` is NULL.
// [[Rcpp::export(rng = false)]]
SEXP native_draw(SEXP model, SEXP covariance, Rcpp::NumericMatrix points,
                 Rcpp::NumericMatrix normals, double jitter, SEXP place) {
  return guarded([&] {
    Backend& backend = backend_at(place);
    const auto likelihood = Rf_isNull(model) != FALSE ? nullptr : likelihood_of(model);
    require(normals.nrow() == points.nrow(), "the normals must have a row for each point");
    if (likelihood) require_same_backend(backend, likelihood->points().backend());
    const Expr x = likelihood ? new_points(*likelihood, points) : from_r(backend, points);
    const Block joint =
        joint_covariance(likelihood.get(), covariance_of(covariance, x->cols), x, jitter);
    return download(correlate(joint, from_r(backend, normals)));
  });
}

// Releases the model.
// [[Rcpp::export(rng = false)]]
SEXP native_precision_diagonal(SEXP model) {
  return guarded([&] {
    const auto likelihood = likelihood_of(model);
    release(model);
    return precision_diagonal(*likelihood);
  });
}
