#include "core/evaluate.h"
#include "opencl/launch.h"

namespace gpugp::opencl {
namespace {

// Products with a vector are bound by memory, and run as expressions.
bool is_thin(const Product& product) {
  return product.c.rows() == 1 || product.c.cols() == 1 || product.depth() == 1;
}

Expr times_vector(const Block& matrix, const Block& vector) {
  return read(reduce(read(matrix) * as_rows(read(vector), matrix.rows()), {formulas::kSum, true}));
}

Expr thin_product(const Product& product) {
  const auto& [c, a, b, alpha, accumulate] = product;
  if (product.depth() == 1) return as_columns(read(a), c.cols()) * as_rows(read(b.t()), c.rows());
  return c.cols() == 1 ? times_vector(a, b) : transpose(times_vector(b.t(), a.t()));
}

}  // namespace

bool OpenClBackend::multiply_thin(const Product& product) {
  if (!is_thin(product)) return false;
  const Expr value = product.alpha * thin_product(product);
  assign(product.c, product.accumulate ? read(product.c) + value : value);
  return true;
}

}  // namespace gpugp::opencl
