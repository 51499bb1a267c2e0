// Quantiles of marginals that are known at evenly spaced normal scores, for R/marginals.R.
#include <algorithm>
#include <cmath>

#include "glue.h"

using namespace gpugp;
using namespace gpugp::glue;

// Each score, moved along straight lines between the `knots` in the row that its `shape` names.
// They stand at `first`, `first + spacing` and so on. Shapes are recycled, and NA leaves a score
// alone.
// [[Rcpp::export(rng = false)]]
SEXP native_between_knots(Rcpp::NumericVector scores, Rcpp::IntegerVector shapes,
                          Rcpp::NumericMatrix knots, double first, double spacing) {
  return guarded([&] {
    const Index rows = whole(knots).nrow(), count = shapes.size();
    const auto is_row = [&](int shape) {
      return shape == NA_INTEGER || (shape >= 1 && shape <= rows);
    };
    require(knots.ncol() > 1 && std::all_of(shapes.begin(), shapes.end(), is_row),
            "each shape must have knots");
    Rcpp::NumericVector moved = Rcpp::clone(scores);
    const double last = knots.ncol() - 2;
    for (Index start = 0; count > 0 && start < moved.size(); start += count) {
      for (Index k = 0; k < std::min(count, moved.size() - start); ++k) {
        const double place = (moved[start + k] - first) / spacing;
        if (shapes[k] == NA_INTEGER || std::isnan(place)) continue;
        const double before = std::clamp(std::floor(place), 0.0, last);
        const double* low = knots.begin() + (shapes[k] - 1) + static_cast<Index>(before) * rows;
        moved[start + k] = *low + (place - before) * (low[rows] - *low);
      }
    }
    return moved;
  });
}
