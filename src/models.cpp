#include "core/evaluate.h"
#include "glue.h"
#include "gp/adjoints.h"
#include "gp/algebra.h"
#include "gp/posterior.h"

using namespace gpugp;
using namespace gpugp::glue;
using Rcpp::Named;

// From the list that describe_covariance() in R/cov-plan.R makes.
Covariance glue::covariance_of(SEXP description) {
  const Rcpp::List parts(description);
  const Rcpp::IntegerVector family = parts["family"], entries = parts["entries"];
  const Rcpp::IntegerVector column = parts["column"], steps = parts["steps"];
  const Rcpp::NumericVector variance = parts["variance"], shape = parts["shape"];
  const Rcpp::NumericVector inverse = parts["inverse_lengthscale"], centre = parts["centre"];
  Covariance covariance;
  for (int leaf = 0, first = 0; leaf < family.size(); first += entries[leaf++]) {
    const double value = shape[leaf];
    covariance.leaves.push_back({static_cast<formulas::Family>(family[leaf]),
                                 variance[leaf],
                                 {value, std::lgamma(value), formulas::digamma_of(value)},
                                 first,
                                 entries[leaf]});
  }
  for (R_xlen_t entry = 0; entry < column.size(); ++entry) {
    covariance.entries.push_back({column[entry], {inverse[entry], centre[entry]}});
  }
  for (R_xlen_t at = 0; at < steps.size(); at += 3) {
    covariance.steps.push_back({steps[at] != 0, steps[at + 1], steps[at + 2]});
  }
  return covariance;
}

namespace {

std::shared_ptr<Likelihood> likelihood_of(SEXP owner, bool factored = true) {
  auto likelihood = std::static_pointer_cast<Likelihood>(owned_by(owner));
  if (!likelihood || (factored && !likelihood->is_factored())) {
    throw BadArgument("the model's factor is no longer on the device.");
  }
  return likelihood;
}

Expr from_r(Backend& backend, const Rcpp::NumericMatrix& x) {
  return upload(backend, x.begin(), x.nrow(), x.ncol());
}

Expr beside(const Likelihood& model, const Rcpp::NumericMatrix& x) {
  return from_r(model.points().backend(), x);
}

Rcpp::List to_r(const Likelihood::Summary& summary) {
  return Rcpp::List::create(Named("log_determinant") = summary.log_determinant,
                            Named("cross_products") = summary.cross_products);
}

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP native_covariance(SEXP covariance, SEXP x, SEXP x2) {
  return guarded([&] {
    const Expr other = Rf_isNull(x2) != FALSE ? nullptr : expr_of(x2);
    return make_handle(covariance_matrix(covariance_of(covariance), expr_of(x), other));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_covariance_adjoint(SEXP covariance, SEXP x, SEXP x2, SEXP bar) {
  return guarded([&] {
    const bool symmetric = Rf_isNull(x2) != FALSE;
    const Block points = as_points(expr_of(x)), other = symmetric ? points : as_points(expr_of(x2));
    require_same_backend(points.backend(), other.backend());
    return covariance_adjoint({covariance_of(covariance), points, other}, expr_of(bar), symmetric);
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_likelihood(Rcpp::NumericMatrix points, Rcpp::NumericMatrix data,
                       Rcpp::NumericMatrix known_variance, SEXP place) {
  return guarded([&] {
    Backend& backend = backend_at(place);
    return make_owner(std::make_shared<Likelihood>(from_r(backend, points), from_r(backend, data),
                                                   from_r(backend, known_variance)));
  });
}

// [[Rcpp::export(rng = false)]]
bool native_is_held(SEXP owner) { return owned_by(owner) != nullptr; }

// [[Rcpp::export(rng = false)]]
void native_release(SEXP owner) { release(owner); }

// [[Rcpp::export(rng = false)]]
SEXP native_factor(SEXP model, SEXP covariance, double noise_variance) {
  return guarded([&] {
    return to_r(likelihood_of(model, false)->factor(covariance_of(covariance), noise_variance));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_extend(SEXP model, SEXP earlier) {
  return guarded(
      [&] { return to_r(likelihood_of(model, false)->extend(*likelihood_of(earlier))); });
}

// [[Rcpp::export(rng = false)]]
SEXP native_gradient_sums(SEXP model, Rcpp::NumericMatrix mix) {
  return guarded([&] {
    const auto likelihood = likelihood_of(model);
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
    Backend& backend = backend_at(place);
    const auto input = by_input > 0 ? std::optional<Index>(by_input - 1) : std::nullopt;
    return download(smooth(covariance_of(covariance), from_r(backend, points),
                           as_points(from_r(backend, x)), from_r(backend, weights), input));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_explained_variance(SEXP model, SEXP covariance, Rcpp::NumericMatrix points,
                               int inputs) {
  return guarded([&] {
    const auto likelihood = likelihood_of(model);
    return explained_variance(*likelihood, covariance_of(covariance), beside(*likelihood, points),
                              inputs);
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_conditional_covariance(SEXP model, Rcpp::NumericMatrix points) {
  return guarded([&] {
    const auto likelihood = likelihood_of(model);
    const Block joint = joint_covariance(likelihood.get(), likelihood->covariance(),
                                         beside(*likelihood, points), 0);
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
    const Block joint = joint_covariance(likelihood.get(), covariance_of(covariance),
                                         from_r(backend, points), jitter);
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

// A reference that does not keep its owner from being collected.
// [[Rcpp::export(rng = false)]]
SEXP native_weak_reference(SEXP owner) {
  return R_MakeWeakRef(owner, R_NilValue, R_NilValue, FALSE);
}

// NULL once the owner has been collected.
// [[Rcpp::export(rng = false)]]
SEXP native_referent(SEXP reference) { return R_WeakRefKey(reference); }
