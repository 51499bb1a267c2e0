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

// Either the factor or its inverse will do.
std::shared_ptr<Likelihood> solvable(SEXP owner) {
  const auto likelihood = likelihood_of(owner, false);
  return likelihood_of(owner, !likelihood->is_inverted());
}

Expr beside(const Likelihood& model, const Rcpp::NumericMatrix& x) {
  return from_r(model.points().backend(), x);
}

Expr new_points(const Likelihood& model, const Rcpp::NumericMatrix& points) {
  require(points.ncol() == model.points().cols(), "new points must have the model's inputs");
  return beside(model, points);
}

Expr by_point(const Likelihood& model, const Rcpp::NumericMatrix& columns) {
  require(columns.nrow() == model.size() && columns.ncol() > 0,
          "columns must have a row for each point");
  return beside(model, columns);
}

Rcpp::List to_r(const Likelihood::Summary& summary) {
  return Rcpp::List::create(Named("log_determinant") = summary.log_determinant,
                            Named("cross_products") = summary.cross_products);
}

Rcpp::List to_r(const Likelihood::Gradient& found) {
  Rcpp::List result = Rcpp::List::create(Named("sums") = found.sums);
  if (!found.diagonal.empty()) result["diagonal"] = found.diagonal;
  if (!found.by_points.empty()) result["points"] = found.by_points;
  return result;
}

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP native_exact(Rcpp::NumericMatrix points, SEXP place, double epsilon) {
  return guarded([&] {
    require(points.nrow() > 0, "a model must have points");
    return make_owner(std::make_shared<Likelihood>(from_r(backend_at(place), points), epsilon));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_observe(SEXP model, Rcpp::NumericMatrix data, Rcpp::NumericMatrix known_variance) {
  return guarded([&] {
    const auto likelihood = likelihood_of(model, false);
    require(known_variance.ncol() == 1, "the known variance must be one column");
    likelihood->observe(by_point(*likelihood, data), by_point(*likelihood, known_variance));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_factor(SEXP model, SEXP covariance, double noise_variance) {
  return guarded([&] {
    const auto likelihood = likelihood_of(model, false);
    require(likelihood->data_columns() > 0, "a factor needs data");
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
    require(longer->data_columns() > 0, "a factor needs data");
    return to_r(longer->extend(*shorter));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_gradient_sums(SEXP model, Rcpp::NumericMatrix mix, bool with_diagonal,
                          bool with_points) {
  return guarded([&] {
    const auto likelihood = likelihood_of(model);
    require(mix.nrow() == likelihood->data_columns(), "`mix` must have a row for each data column");
    return to_r(likelihood->gradient(beside(*likelihood, mix), with_diagonal, with_points));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_paired_sums(SEXP model, Rcpp::NumericMatrix left, Rcpp::NumericMatrix right,
                        bool with_points) {
  return guarded([&] {
    const auto likelihood = solvable(model);
    require(left.ncol() == right.ncol(), "paired columns must agree in number");
    return to_r(likelihood->paired_gradient(as_points(by_point(*likelihood, left)),
                                            as_points(by_point(*likelihood, right)), false,
                                            with_points));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_solve(SEXP model, SEXP columns) {
  return guarded([&] {
    const auto likelihood = solvable(model);
    const Expr own = Rf_isNull(columns) != FALSE ? nullptr : by_point(*likelihood, columns);
    return download(solve(*likelihood, own));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_rest(SEXP model) {
  return guarded([&] {
    if (const auto likelihood = owned_by<Likelihood>(model)) likelihood->rest();
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_set_weights(SEXP model, Rcpp::NumericMatrix weights) {
  return guarded([&] {
    const auto likelihood = likelihood_of(model, false);
    likelihood->weights = by_point(*likelihood, weights);
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_predict(SEXP model, SEXP covariance, Rcpp::NumericMatrix points, bool variance,
                    int inputs) {
  return guarded([&] {
    const auto likelihood = likelihood_of(model, variance);
    require(likelihood->weights != nullptr, "a prediction needs weights");
    require(inputs >= 0 && inputs <= points.ncol(), "a derivative must be by one of the inputs");
    return predict(*likelihood, covariance_of(covariance, points.ncol()),
                   new_points(*likelihood, points), variance, inputs);
  });
}

// As most_correlated(). A `side` has a row for each point: its precision, and then its roots.
// [[Rcpp::export(rng = false)]]
SEXP native_most_correlated(SEXP model, Rcpp::NumericMatrix points, Rcpp::NumericMatrix new_side,
                            Rcpp::NumericMatrix own_side, Rcpp::NumericMatrix noises, int count) {
  return guarded([&] {
    const auto likelihood = likelihood_of(model);
    require(new_side.nrow() == points.nrow() && new_side.ncol() == own_side.ncol() &&
                own_side.ncol() > 1 && noises.ncol() == 1,
            "each point must have a precision and roots");
    const auto side = [](const Expr& x) -> Correlated::Side {
      return {slice(x, 0, 0, x->rows, 1), slice(x, 0, 1, x->rows, x->cols - 1)};
    };
    return most_correlated(
        *likelihood, new_points(*likelihood, points),
        {side(beside(*likelihood, new_side)), side(by_point(*likelihood, own_side)),
         by_point(*likelihood, noises), count});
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
    return downloaded(correlate(joint, from_r(backend, normals)));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_precision_diagonal(SEXP model) {
  return guarded([&] { return precision_diagonal(*solvable(model)); });
}
