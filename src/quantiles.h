// Quantiles of marginals that are known at evenly spaced normal scores, for R/marginals.R.
#ifndef GPUGP_QUANTILES_H
#define GPUGP_QUANTILES_H

#include <algorithm>
#include <cmath>

#include "glue.h"

namespace gpugp::glue {

// What quantile_table() gives, which must outlive it. Threads may read it.
class QuantileTable {
 public:
  explicit QuantileTable(const Rcpp::List& table);

  Index rows() const { return rows_; }

  // The score, over its row's unit, is moved along straight lines between the knots that the row's
  // shape names, and then given the row's spread and mean. A row whose shape is NA is normal.
  double at(Index row, double score) const {
    double standard = score / units_[row];
    const double place = (standard - first_) / spacing_;
    if (shapes_[row] != NA_INTEGER && !std::isnan(place)) {
      const auto before = static_cast<Index>(std::clamp(place, 0.0, last_));
      const double* low = knots_ + (shapes_[row] - 1) + before * stride_;
      standard = *low + (place - static_cast<double>(before)) * (low[stride_] - *low);
    }
    return means_[row] + spreads_[row] * standard;
  }

  // So many rows' knots stay in the cache through all their scores.
  static constexpr Index kRowsInCache = 512;

 private:
  Index rows_, stride_;
  double first_, spacing_, last_;
  const double *units_, *means_, *spreads_, *knots_;
  const int* shapes_;
};

}  // namespace gpugp::glue

#endif
