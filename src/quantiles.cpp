// Quantiles of marginals that are known at evenly spaced normal scores, for R/marginals.R.
#include <algorithm>
#include <cmath>

#include "glue.h"

using namespace gpugp;
using namespace gpugp::glue;

// Each score, over its row's unit, is moved along straight lines between the `knots` that the row's
// shape names, and then given the row's spread and mean. Knots stand at `first`, `first + spacing`
// and so on. Rows are recycled, and one whose shape is NA is normal.
// [[Rcpp::export(rng = false)]]
SEXP native_marginal_quantiles(Rcpp::NumericVector scores, Rcpp::NumericVector units,
                               Rcpp::NumericVector means, Rcpp::NumericVector spreads,
                               Rcpp::IntegerVector shapes, Rcpp::NumericMatrix knots, double first,
                               double spacing) {
  return guarded([&] {
    const Index stride = whole(knots).nrow(), rows = shapes.size(), size = scores.size();
    const auto has_knots = [&](int shape) {
      return shape == NA_INTEGER || (shape >= 1 && shape <= stride);
    };
    require(knots.ncol() > 1 && std::all_of(shapes.begin(), shapes.end(), has_knots),
            "each shape must have knots");
    require(units.size() == rows && means.size() == rows && spreads.size() == rows &&
                (rows > 0 ? size % rows : size) == 0,
            "each row must have a marginal, and as many scores as the others");
    Rcpp::NumericVector found(Rcpp::no_init(size));
    SHALLOW_DUPLICATE_ATTRIB(found, scores);

    const double last = knots.ncol() - 2;
    const double *score = scores.begin(), *unit = units.begin(), *knot = knots.begin();
    const double *mean = means.begin(), *spread = spreads.begin();
    const int* shape = shapes.begin();
    double* to = found.begin();
    const auto shaped = [&](Index row, double normal) {
      const double place = (normal - first) / spacing;
      if (shape[row] == NA_INTEGER || std::isnan(place)) return normal;
      const auto before = static_cast<Index>(std::clamp(place, 0.0, last));
      const double* low = knot + (shape[row] - 1) + before * stride;
      return *low + (place - static_cast<double>(before)) * (low[stride] - *low);
    };
    // A task's knots stay in the cache through all its scores, which are enough to repay a thread.
    constexpr Index kLeastRows = 512, kLeastScores = 1 << 16;
    const Index each = std::max(kLeastRows, kLeastScores * rows / std::max<Index>(size, 1));
    parallel_for(ceil_divide(rows, each), [&](Index task) {
      const Index end = std::min(rows, (task + 1) * each);
      for (Index start = 0; start < size; start += rows) {
        for (Index row = task * each; row < end; ++row) {
          to[start + row] = mean[row] + spread[row] * shaped(row, score[start + row] / unit[row]);
        }
      }
    });
    return found;
  });
}
