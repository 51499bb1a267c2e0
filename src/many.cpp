#include "gp/many.h"

#include "glue.h"

using namespace gpugp;
using namespace gpugp::glue;

namespace {

Eigen::MatrixXd copied_from_r(const Rcpp::NumericMatrix& x) {
  return Eigen::Map<const Eigen::MatrixXd>(whole(x).begin(), x.nrow(), x.ncol());
}

Rcpp::NumericMatrix copied_to_r(const Eigen::MatrixXd& x) {
  return {static_cast<int>(x.rows()), static_cast<int>(x.cols()), x.data()};
}

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP native_many_gain(SEXP place, int rows, int count) {
  return guarded([&] { return rows > 0 && Likelihoods::gain_on(backend_at(place), rows, count); });
}

// As Likelihoods. `wanted` says whether REML is, and the sums, and their diagonal.
// [[Rcpp::export(rng = false)]]
SEXP native_many(SEXP place, Rcpp::NumericMatrix points, Rcpp::NumericMatrix data, SEXP covariances,
                 Rcpp::NumericVector nuggets, Rcpp::NumericMatrix variances,
                 Rcpp::LogicalVector wanted) {
  return guarded([&] {
    const Index count = nuggets.size();
    Backend& backend = backend_at(place);
    require(count > 0 && wanted.size() == 3 && data.ncol() > 0 && points.nrow() > 0 &&
                data.nrow() == points.nrow() && variances.nrow() == points.nrow() &&
                (variances.ncol() == 1 || variances.ncol() == count),
            "each set must have data and variances for the points");
    require(backend.id() != "cpu" || Likelihoods::gain_on(backend, points.nrow(), count),
            "the CPU takes only small sets together");
    const Likelihoods found(backend, {copied_from_r(points), copied_from_r(data),
                                      covariances_of(covariances, points.ncol(), count),
                                      Eigen::Map<const Eigen::VectorXd>(nuggets.begin(), count),
                                      copied_from_r(variances), wanted[0] == TRUE,
                                      wanted[1] == TRUE, wanted[2] == TRUE});
    using Rcpp::Named;
    return Rcpp::List::create(
        Named("log_determinant") = copied_to_r(found.log_determinants),
        Named("log_root") = copied_to_r(found.log_roots),
        Named("squares") = copied_to_r(found.squares), Named("shift") = copied_to_r(found.shifts),
        Named("root_inverse") = copied_to_r(found.root_inverses),
        Named("sums") = copied_to_r(found.sums), Named("diagonal") = copied_to_r(found.diagonals));
  });
}
