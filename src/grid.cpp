#include "cpu/product_choice.h"
#include "glue.h"
#include "structure/sided_weights.h"

using namespace gpugp;
using namespace gpugp::glue;

namespace {

Eigen::Map<Eigen::MatrixXd> mapped(Rcpp::NumericMatrix& x) {
  return {x.begin(), whole(x).nrow(), x.ncol()};
}

Rcpp::NumericMatrix square_to_r(const Eigen::MatrixXd& x) {
  return {static_cast<int>(x.rows()), static_cast<int>(x.cols()), x.data()};
}

}  // namespace

// As SidedStack. NULL where R's BLAS is faster.
// [[Rcpp::export(rng = false)]]
SEXP native_sided_weights(Rcpp::NumericMatrix first, Rcpp::IntegerVector group,
                          Rcpp::NumericMatrix second, Rcpp::NumericMatrix root,
                          Rcpp::NumericMatrix precision, Rcpp::NumericVector kappa,
                          Rcpp::NumericVector values, bool with_noise) {
  return guarded([&]() -> SEXP {
    const Index size = kappa.size(), layers = values.size();
    require(group.size() == first.ncol() && root.nrow() == first.ncol() && first.nrow() == size &&
                precision.nrow() == size && precision.ncol() == layers && second.ncol() == layers &&
                precision.size() > 0 && group.size() > 0,
            "sided columns must fit their grid");
    for (const int own : group) require(own >= 1 && own <= second.nrow(), "a column has a group");
    const cpu::VectorKernels* kernels = cpu::chosen_kernels();
    if (kernels == nullptr) return R_NilValue;
    const structure::SidedWeights weights = structure::sided_weights(
        *kernels, {mapped(first), mapped(second), mapped(root), mapped(precision), group.begin(),
                   Eigen::Map<Eigen::ArrayXd>(kappa.begin(), size),
                   Eigen::Map<Eigen::ArrayXd>(values.begin(), layers), with_noise});
    return Rcpp::List::create(Rcpp::_["second"] = square_to_r(weights.second),
                              Rcpp::_["noise"] = square_to_r(weights.noise),
                              Rcpp::_["first"] = square_to_r(weights.first));
  });
}
