// The CPU's own product, for matrices that stay in R's memory.
#include "cpu/packed_product.h"
#include "cpu/product_choice.h"
#include "glue.h"

using namespace gpugp;
using namespace gpugp::glue;

namespace {

cpu::Strided in_place(Rcpp::NumericMatrix& x, bool is_turned) {
  const cpu::Strided upright{x.begin(), whole(x).nrow(), x.ncol(), {1}, {x.nrow()}};
  return is_turned ? upright.t() : upright;
}

}  // namespace

// a b, after any turning. NULL where R's BLAS would do as well.
// [[Rcpp::export(rng = false)]]
SEXP native_host_product(Rcpp::NumericMatrix a, Rcpp::NumericMatrix b, bool turns_a, bool turns_b) {
  return guarded([&]() -> SEXP {
    const cpu::Strided left = in_place(a, turns_a), right = in_place(b, turns_b);
    require(left.cols == right.rows, "a product's matrices must conform");
    constexpr Index kThinnest = 3;
    const bool is_thin = std::min({left.rows, left.cols, right.cols}) < kThinnest;
    const cpu::VectorKernels* kernels = is_thin ? nullptr : cpu::chosen_kernels();
    if (kernels == nullptr) return R_NilValue;
    Rcpp::NumericMatrix product =
        Rcpp::no_init(static_cast<int>(left.rows), static_cast<int>(right.cols));
    cpu::Strided c = in_place(product, false);
    const bool is_symmetric = SEXP{a} == SEXP{b} && turns_a != turns_b;
    if (is_symmetric) c.band.last = 0;
    cpu::multiply_packed(*kernels, {c, left, right});
    for (Index col = 0; is_symmetric && col < c.cols; ++col) {
      for (Index row = 0; row < col; ++row) c(row, col) = c(col, row);
    }
    return product;
  });
}
