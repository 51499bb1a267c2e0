// Vecchia's predictions and draws, for R/solver-vecchia-predict.R. Rows count from 0.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/backend.h"
#include "glue.h"
#include "gp/local_kriging.h"
#include "point_list.h"
#include "spatial/gaps.h"
#include "spatial/prediction_sets.h"

using namespace gpugp;
using namespace gpugp::glue;
using spatial::NewPoints;
using spatial::ParcelSummaries;
using spatial::ParcelTree;

namespace {

template <class T>
std::shared_ptr<T> still_held(SEXP owner) {
  auto held = owned_by<T>(owner);
  if (!held) throw BadArgument("the model's tree of observations has been released.");
  return held;
}

std::vector<std::int32_t> first_rows(Index count) {
  std::vector<std::int32_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

// A matrix of members, as in R/vecchia-neighbours.R, or NULL. Column k may name points below
// `end(k)`, and only the given columns are used.
template <class End>
NewPoints::Lists lists_of(SEXP members, Index count, const std::vector<std::int32_t>& columns,
                          End end) {
  if (Rf_isNull(members)) return {};
  require(TYPEOF(members) == INTSXP, "neighbours must be integers");
  const Rcpp::IntegerMatrix matrix(members);
  require(whole(matrix).nrow() > 0 && matrix.ncol() == count, "each point must have neighbours");
  const NewPoints::Lists lists{matrix.begin(), matrix.nrow() - 1};
  for (const std::int32_t own : columns) {
    require(std::all_of(lists[own], lists[own] + lists.size, [&](int k) { return k < end(own); }),
            "neighbours must be among the points");
  }
  return lists;
}

// New points as they lie in the tree's space, where only those in use need be checked.
spatial::PointList in_space_of(const ParcelTree& tree, SEXP coordinates,
                               const std::vector<std::int32_t>& rows) {
  require(TYPEOF(coordinates) == REALSXP, "points must be numbers");
  const Rcpp::NumericMatrix matrix(coordinates);
  require(whole(matrix).nrow() == tree.axes(), "new points must have the tree's axes");
  spatial::PointList list{matrix.begin(), matrix.nrow(), matrix.ncol()};
  const auto is_finite = [](double value) { return std::isfinite(value); };
  for (const std::int32_t row : rows) {
    require(row >= 0 && row < list.count && std::all_of(list[row], list[row + 1], is_finite),
            "points must have finite coordinates");
  }
  return list;
}

// For some rows of what new_points() makes in R/vecchia-parcels.R.
Neighbourhoods sets_for(const Rcpp::List& wanted, const std::vector<std::int32_t>& rows,
                        double jitter, bool with_data) {
  const auto summaries = still_held<ParcelSummaries>(wanted["summaries"]);
  const ParcelTree& tree = summaries->tree();
  const spatial::PointList space = in_space_of(tree, wanted["coordinates"], rows);
  const Rcpp::NumericMatrix points = wanted["points"];
  const int budget = wanted["budget"];
  const bool are_left_out = wanted["are_left_out"], are_in_gaps = wanted["are_in_gaps"];
  require(whole(points).nrow() == space.count && points.ncol() == summaries->inputs(),
          "new points must have the model's inputs");
  require(budget >= 0 && (!are_left_out || space.count == tree.points()),
          "neighbours must be among the points");
  const NewPoints::Lists nearest =
      lists_of(wanted["nearest"], space.count, rows, [&](int) { return tree.points(); });
  const NewPoints::Lists earlier =
      lists_of(wanted["earlier"], space.count, rows, [](int own) { return own; });
  require(earlier.numbers == nullptr || rows == first_rows(space.count),
          "each point must be drawn");
  return spatial::prediction_sets(
      *summaries,
      {space, points.begin(), budget, are_left_out, are_in_gaps, nearest, earlier, jitter}, rows,
      with_data);
}

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP native_parcel_tree(Rcpp::List space) {
  return guarded([&] {
    const spatial::PointList points = list_in(space);
    require(points.count > 0 && points.count < 1 << 30, "there must be from 1 to 2^30 points");
    return make_owner(std::make_shared<ParcelTree>(points));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_summarise_parcels(SEXP tree, Rcpp::NumericMatrix points, Rcpp::NumericVector periods,
                              Rcpp::NumericVector variances, SEXP covariance) {
  return guarded([&] {
    const auto parcels = still_held<ParcelTree>(tree);
    require(whole(points).nrow() == parcels->points() && variances.size() == parcels->points() &&
                periods.size() == points.ncol(),
            "each observation must have a point and a variance");
    require(std::all_of(variances.begin(), variances.end(), [](double own) { return own >= 0; }),
            "variances must not be negative");
    return make_owner(std::make_shared<ParcelSummaries>(
        parcels, points.begin(), std::vector<double>(periods.begin(), periods.end()),
        variances.begin(), covariance_of(covariance, points.ncol())));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_set_parcel_data(SEXP summaries, Rcpp::NumericMatrix data) {
  return guarded([&] {
    const auto parcels = still_held<ParcelSummaries>(summaries);
    require(whole(data).nrow() == parcels->tree().points(),
            "the data must have a row for each point");
    parcels->set_data(data.begin(), data.ncol());
  });
}

// An `order` of the points in which those that follow each other are near; and if `finds_gaps`, the
// `rows` and `centres` of spatial::Gaps.
// [[Rcpp::export(rng = false)]]
SEXP native_locate_points(SEXP summaries, Rcpp::NumericMatrix coordinates, bool finds_gaps) {
  return guarded([&] {
    const auto parcels = still_held<ParcelSummaries>(summaries);
    const std::vector<std::int32_t> rows = first_rows(whole(coordinates).ncol());
    const spatial::PointList points = in_space_of(parcels->tree(), coordinates, rows);
    const std::vector<std::int32_t> order = parcels->tree().locality_order(points);
    const spatial::Gaps gaps =
        finds_gaps ? spatial::find_gaps(parcels->tree(), points, order) : spatial::Gaps{};
    return Rcpp::List::create(Rcpp::Named("order") = order, Rcpp::Named("rows") = gaps.rows,
                              Rcpp::Named("centres") = gaps.centres);
  });
}

// As VecchiaSums::krige().
// [[Rcpp::export(rng = false)]]
SEXP native_krige_by_parcels(Rcpp::List wanted, Rcpp::IntegerVector rows, bool with_data,
                             SEXP covariance, SEXP target, SEXP place) {
  return guarded([&] {
    const Neighbourhoods sets = sets_for(wanted, {rows.begin(), rows.end()}, 0, with_data);
    return backend_at(place).vecchia(sets)->krige(covariance_of(covariance, sets.inputs),
                                                  covariance_of(target, sets.inputs));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_slopes_by_parcels(Rcpp::List wanted, Rcpp::IntegerVector rows, SEXP covariance) {
  return guarded([&] {
    const Neighbourhoods sets = sets_for(wanted, {rows.begin(), rows.end()}, 0, true);
    return spatial::kriging_slopes(sets, covariance_of(covariance, sets.inputs));
  });
}

// As vecchia::covariances_left().
// [[Rcpp::export(rng = false)]]
SEXP native_covariances_by_parcels(Rcpp::List wanted, Rcpp::IntegerVector rows,
                                   Rcpp::NumericMatrix others, double variance, SEXP covariance,
                                   SEXP place) {
  return guarded([&] {
    const Neighbourhoods sets = sets_for(wanted, {rows.begin(), rows.end()}, 0, false);
    require(sets.count() > 0 && whole(others).nrow() % sets.count() == 0 &&
                others.ncol() == sets.inputs,
            "each new point must have as many others");
    return vecchia::covariances_left(backend_at(place), sets,
                                     covariance_of(covariance, sets.inputs), others.begin(),
                                     others.nrow() / sets.count(), variance);
  });
}

// Turns standard normals, a row for each new point, into joint draws given that the data are zero.
// [[Rcpp::export(rng = false)]]
SEXP native_draw_by_parcels(Rcpp::List wanted, double jitter, SEXP covariance,
                            Rcpp::NumericMatrix normals, SEXP place) {
  return guarded([&] {
    const Neighbourhoods sets = sets_for(wanted, first_rows(whole(normals).nrow()), jitter, false);
    Rcpp::NumericMatrix draws = Rcpp::clone(normals);
    vecchia::draw_in_turn(*backend_at(place).vecchia(sets), covariance_of(covariance, sets.inputs),
                          draws.begin(), draws.ncol());
    return draws;
  });
}
