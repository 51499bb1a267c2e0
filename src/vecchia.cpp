// Points and records come one to a column, and members count from 0, as in core/vecchia.h.
#include "core/vecchia.h"

#include <algorithm>

#include "core/backend.h"
#include "cpu/local_kriging.h"
#include "cpu/neighbours.h"
#include "glue.h"

using namespace gpugp;
using namespace gpugp::glue;

namespace {

struct Engine {
  Neighbourhoods sets;
  std::unique_ptr<VecchiaSums> sums;
};

std::shared_ptr<Engine> engine_of(SEXP owner) {
  auto engine = std::static_pointer_cast<Engine>(owned_by(owner));
  if (!engine) throw BadArgument("the model's neighbours are no longer on the device.");
  return engine;
}

cpu::PointList list_of(const Rcpp::NumericMatrix& points) {
  return {points.begin(), points.nrow(), points.ncol()};
}

Neighbourhoods sets_of(const Rcpp::NumericMatrix& records, int inputs,
                       const Rcpp::IntegerMatrix& members) {
  return {inputs,
          records.nrow() - inputs - 1,
          members.nrow(),
          {records.begin(), records.end()},
          {members.begin(), members.end()}};
}

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP native_coarse_to_fine_order(Rcpp::NumericMatrix points) {
  return guarded([&] { return cpu::coarse_to_fine_order(list_of(points)); });
}

// [[Rcpp::export(rng = false)]]
SEXP native_shuffled_order(int count) {
  return guarded([&] { return cpu::shuffled_order(count); });
}

// [[Rcpp::export(rng = false)]]
SEXP native_neighbours(Rcpp::NumericMatrix points, int first, bool among_first, int neighbours) {
  Rcpp::IntegerMatrix members = Rcpp::no_init(neighbours + 1, points.ncol() - first);
  return guarded([&] {
    cpu::find_neighbours(list_of(points), first, among_first, members.nrow(), members.begin());
    return members;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_vecchia(Rcpp::NumericMatrix records, int inputs, Rcpp::IntegerMatrix members,
                    SEXP place) {
  return guarded([&] {
    const auto engine = std::make_shared<Engine>();
    engine->sets = sets_of(records, inputs, members);
    engine->sums = backend_at(place).vecchia(engine->sets);
    return make_owner(engine);
  });
}

// The sums of the value if `mixing` is empty, and otherwise those of the gradient.
// [[Rcpp::export(rng = false)]]
SEXP native_vecchia_sums(SEXP model, SEXP covariance, double noise_variance,
                         Rcpp::NumericVector mixing) {
  return guarded([&] {
    const auto engine = engine_of(model);
    if (mixing.size() == 0) return engine->sums->value(covariance_of(covariance), noise_variance);
    return engine->sums->gradient(covariance_of(covariance), noise_variance,
                                  {mixing.begin(), mixing.end()});
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_apply_precision(SEXP model, SEXP covariance, double noise_variance) {
  return guarded([&] {
    return cpu::apply_precision(engine_of(model)->sets, covariance_of(covariance), noise_variance);
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_krige(Rcpp::NumericMatrix records, int inputs, Rcpp::IntegerMatrix members,
                  SEXP covariance, SEXP target) {
  return guarded([&] {
    return cpu::krige(sets_of(records, inputs, members), covariance_of(covariance),
                      covariance_of(target));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_draw_in_turn(Rcpp::NumericMatrix records, int inputs, Rcpp::IntegerMatrix members,
                         SEXP covariance, Rcpp::NumericMatrix normals) {
  return guarded([&] {
    std::vector<double> draws(normals.begin(), normals.end());
    cpu::draw_in_turn(sets_of(records, inputs, members), covariance_of(covariance), draws.data(),
                      normals.ncol());
    return draws;
  });
}

// Something that native_is_held() until it is saved.
// [[Rcpp::export(rng = false)]]
SEXP native_token() { return make_owner(std::make_shared<bool>()); }
