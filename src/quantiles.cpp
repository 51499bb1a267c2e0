#include "quantiles.h"

using namespace gpugp;
using namespace gpugp::glue;

QuantileTable::QuantileTable(const Rcpp::List& table) {
  SEXP shapes = table["shapes"];
  require(TYPEOF(shapes) == INTSXP, "shapes must be integers");
  const Rcpp::NumericMatrix knots = table["knots"];
  rows_ = XLENGTH(shapes);
  stride_ = whole(knots).nrow();
  first_ = *numbers_in(table, "first", 1);
  spacing_ = *numbers_in(table, "spacing", 1);
  last_ = knots.ncol() - 2;
  units_ = numbers_in(table, "units", rows_);
  means_ = numbers_in(table, "means", rows_);
  spreads_ = numbers_in(table, "spreads", rows_);
  knots_ = numbers_in(table, "knots", knots.size());
  shapes_ = INTEGER(shapes);
  const auto has_knots = [&](int shape) {
    return shape == NA_INTEGER || (shape >= 1 && shape <= stride_);
  };
  require(last_ >= 0 && std::all_of(shapes_, shapes_ + rows_, has_knots),
          "each shape must have knots");
}

// Rows are recycled.
// [[Rcpp::export(rng = false)]]
SEXP native_marginal_quantiles(Rcpp::List quantiles, Rcpp::NumericVector scores) {
  return guarded([&] {
    const QuantileTable table(quantiles);
    const Index rows = table.rows(), size = scores.size();
    require((rows > 0 ? size % rows : size) == 0,
            "each row must have as many scores as the others");
    Rcpp::NumericVector found(Rcpp::no_init(size));
    SHALLOW_DUPLICATE_ATTRIB(found, scores);
    const double* score = scores.begin();
    double* to = found.begin();
    // A task has enough scores to repay a thread.
    constexpr Index kLeastScores = 1 << 16;
    const Index each =
        std::max(QuantileTable::kRowsInCache, kLeastScores * rows / std::max<Index>(size, 1));
    parallel_runs(rows, each, [&](Index first, Index end) {
      for (Index start = 0; start < size; start += rows) {
        for (Index row = first; row < end; ++row) {
          to[start + row] = table.at(row, score[start + row]);
        }
      }
    });
    return found;
  });
}
