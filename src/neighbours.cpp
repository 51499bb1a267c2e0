#include "spatial/neighbours.h"

#include <algorithm>

#include "cpu/chosen_neighbours.h"
#include "glue.h"
#include "point_list.h"

using namespace gpugp;
using namespace gpugp::glue;

spatial::PointList glue::list_in(const Rcpp::List& space) {
  const Rcpp::NumericMatrix points = space["points"];
  const Rcpp::NumericVector caps = space["caps"];
  const auto is_finite = [](double value) { return std::isfinite(value); };
  require(whole(points).nrow() > 0 && std::all_of(points.begin(), points.end(), is_finite),
          "points must have finite coordinates");
  require(caps.size() == points.nrow() &&
              std::all_of(caps.begin(), caps.end(), [](double cap) { return cap > 0; }),
          "each axis must have a positive cap");
  spatial::PointList list{points.begin(), points.nrow(), points.ncol()};
  if (std::any_of(caps.begin(), caps.end(), is_finite)) list.caps.assign(caps.begin(), caps.end());
  return list;
}

// [[Rcpp::export(rng = false)]]
SEXP native_order_in(Rcpp::List space) {
  return guarded([&] { return spatial::coarse_to_fine_order(list_in(space)); });
}

// [[Rcpp::export(rng = false)]]
SEXP native_nearest_in(Rcpp::List space, int first, bool among_first, int neighbours) {
  return guarded([&] {
    const spatial::PointList points = list_in(space);
    require(first >= 0 && first <= points.count && neighbours >= 0,
            "neighbours must be among the points");
    Rcpp::IntegerMatrix members =
        Rcpp::no_init(neighbours + 1, static_cast<int>(points.count) - first);
    spatial::find_neighbours(points, first, among_first, members.nrow(), members.begin());
    return members;
  });
}

// As choose_neighbours().
// [[Rcpp::export(rng = false)]]
SEXP native_chosen_members(SEXP covariance, Rcpp::NumericMatrix points, Rcpp::NumericVector noise,
                           Rcpp::IntegerMatrix pool, int neighbours) {
  return guarded([&] {
    require(noise.size() == whole(points).nrow() && whole(pool).nrow() > 0 && neighbours >= 0,
            "each point must have a noise and a pool");
    const cpu::Members pools(pool.begin(), pool.nrow(), pool.ncol());
    for (Index set = 0; set < pools.cols(); ++set) {
      const int own = pools(pools.rows() - 1, set);
      require(own >= 0 && own < points.nrow() && pools.col(set).minCoeff() >= -1 &&
                  pools.col(set).maxCoeff() == own,
              "a pool must have earlier points");
    }
    Rcpp::IntegerMatrix members = Rcpp::no_init(neighbours + 1, pool.ncol());
    cpu::choose_neighbours(covariance_of(covariance, points.ncol()),
                           {points.begin(), points.nrow(), points.ncol()}, noise.begin(), pools,
                           {members.begin(), members.nrow(), members.ncol()});
    return members;
  });
}
