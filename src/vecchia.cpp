// Points and records come one to a column, and members count from 0, as in core/vecchia.h.
#include "gp/vecchia.h"

#include <algorithm>
#include <cmath>

#include "glue.h"
#include "vecchia_sets.h"

using namespace gpugp;
using namespace gpugp::glue;

namespace {

std::shared_ptr<vecchia::Likelihood> approximation_of(SEXP owner) {
  auto likelihood = owned_by<vecchia::Likelihood>(owner);
  if (!likelihood) throw BadArgument("the model's neighbours are no longer on the device.");
  return likelihood;
}

}  // namespace

Neighbourhoods glue::sets_of(const Rcpp::NumericMatrix& records, int inputs,
                             const Rcpp::IntegerMatrix& members) {
  require(inputs > 0 && inputs < whole(records).nrow(), "a record must hold inputs and a variance");
  require(whole(members).nrow() > 0, "a set of neighbours must hold its own point");
  const auto is_absent = [](int member) { return member == Neighbourhoods::kAbsent; };
  const auto is_record = [count = records.ncol()](int member) {
    return member >= 0 && member < count;
  };
  for (const int* set = members.begin(); set != members.end(); set += members.nrow()) {
    const int* own = set + members.nrow() - 1;
    require(std::all_of(std::find_if_not(set, own, is_absent), own + 1, is_record),
            "neighbours must be among the points");
  }
  return {inputs,
          records.nrow() - inputs - 1,
          members.nrow(),
          {records.begin(), records.end()},
          {members.begin(), members.end()}};
}

// [[Rcpp::export(rng = false)]]
SEXP native_shuffled_order(int count) {
  return guarded([&] {
    require(count >= 0, "a count must not be negative");
    return spatial::shuffled_order(count);
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_vecchia(Rcpp::NumericMatrix records, int inputs, Rcpp::IntegerMatrix members,
                    SEXP place) {
  return guarded([&] {
    return make_owner(std::make_shared<vecchia::Likelihood>(backend_at(place),
                                                            sets_of(records, inputs, members)));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_vecchia_variances(SEXP model, Rcpp::NumericVector variances, bool are_shares = false) {
  return guarded([&] {
    const auto likelihood = approximation_of(model);
    require(variances.size() == likelihood->sets().points(), "each point must have a variance");
    likelihood->replace_variances(variances.begin(), are_shares);
    return R_NilValue;
  });
}

// The sums of the value if `mixing` is empty, and otherwise those of the gradient.
// [[Rcpp::export(rng = false)]]
SEXP native_vecchia_sums(SEXP model, SEXP covariance, double noise_variance,
                         Rcpp::NumericVector mixing, bool diagonal = false) {
  return guarded([&] {
    const auto likelihood = approximation_of(model);
    const Neighbourhoods& sets = likelihood->sets();
    const Covariance described = covariance_of(covariance, sets.inputs);
    if (mixing.size() == 0) return likelihood->sums().value(described, noise_variance);
    require(mixing.size() == sets.columns * sets.columns,
            "`mixing` must have a cell for each pair of data columns");
    return likelihood->sums().gradient(described, noise_variance, {mixing.begin(), mixing.end()},
                                       diagonal);
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_apply_precision(SEXP model, SEXP covariance, double noise_variance) {
  return guarded([&] {
    const auto likelihood = approximation_of(model);
    return likelihood->apply_precision(covariance_of(covariance, likelihood->sets().inputs),
                                       noise_variance);
  });
}

// The rows of VecchiaSums::regress().
// [[Rcpp::export(rng = false)]]
SEXP native_vecchia_regressions(SEXP model, SEXP covariance, double noise_variance) {
  return guarded([&] {
    const auto likelihood = approximation_of(model);
    return likelihood->sums().regressions(covariance_of(covariance, likelihood->sets().inputs),
                                          noise_variance);
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_vecchia_adjoint(SEXP model, SEXP covariance, double noise_variance,
                            Rcpp::NumericVector bars) {
  return guarded([&] {
    const auto likelihood = approximation_of(model);
    const Neighbourhoods& sets = likelihood->sets();
    require(bars.size() == sets.count() * sets.size, "`bars` must have a cell for each member");
    VecchiaSums& sums = likelihood->sums();
    return sums.adjoint(covariance_of(covariance, sets.inputs), noise_variance,
                        sums.upload_rows({bars.begin(), bars.end()}));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_krige(Rcpp::NumericMatrix records, int inputs, Rcpp::IntegerMatrix members,
                  SEXP covariance, SEXP target, SEXP place) {
  return guarded([&] {
    const vecchia::Likelihood model(backend_at(place), sets_of(records, inputs, members));
    return model.sums().krige(covariance_of(covariance, inputs), covariance_of(target, inputs));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_draw_in_turn(Rcpp::NumericMatrix records, int inputs, Rcpp::IntegerMatrix members,
                         SEXP covariance, Rcpp::NumericMatrix normals, SEXP place) {
  return guarded([&] {
    require(whole(normals).nrow() == members.ncol() && members.ncol() <= records.ncol(),
            "the normals must have a row for each new point");
    Rcpp::NumericMatrix draws = Rcpp::clone(normals);
    const vecchia::Likelihood model(backend_at(place), sets_of(records, inputs, members));
    model.draw_in_turn(covariance_of(covariance, inputs), draws.begin(), normals.ncol());
    return draws;
  });
}
