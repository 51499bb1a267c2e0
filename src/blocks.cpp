#include "structure/blocks.h"

#include "glue.h"

using namespace gpugp;
using namespace gpugp::glue;
using structure::BlockPoints;
using structure::Blocks;

namespace {

std::shared_ptr<Blocks> blocks_of(SEXP owner, bool factored) {
  auto blocks = owned_by<Blocks>(owner);
  require(blocks && (!factored || blocks->is_factored()), "blocks must have their factors");
  return blocks;
}

BlockPoints block_points(const Rcpp::NumericMatrix& points, const Rcpp::IntegerVector& sizes) {
  BlockPoints read{
      Eigen::Map<const Eigen::MatrixXd>(whole(points).begin(), points.nrow(), points.ncol()), {0}};
  for (const int size : sizes) {
    require(size >= 0, "a block must have a size");
    read.starts.push_back(read.starts.back() + size);
  }
  require(read.starts.back() == points.nrow(), "blocks must add up to their points");
  return read;
}

BlockPoints new_block_points(const Blocks& blocks, const Rcpp::NumericMatrix& points,
                             const Rcpp::IntegerVector& sizes) {
  require(points.ncol() == blocks.inputs() && sizes.size() == blocks.count(),
          "new points must have the model's inputs and blocks");
  return block_points(points, sizes);
}

}  // namespace

// Points come block by block, and `rows` counts from 1.
// [[Rcpp::export(rng = false)]]
SEXP native_blocks(Rcpp::NumericMatrix points, Rcpp::IntegerVector sizes,
                   Rcpp::IntegerVector rows) {
  return guarded([&] {
    for (const int size : sizes) require(size > 0 && size <= Blocks::kMostRows, "blocks are small");
    return make_owner(
        std::make_shared<Blocks>(block_points(points, sizes), permutation_of(rows, points.nrow())));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_blocks_factor(SEXP owner, SEXP covariance, Rcpp::NumericVector noise) {
  return guarded([&] {
    const auto blocks = blocks_of(owner, false);
    require(noise.size() == 1 || noise.size() == blocks->size(), "each point must have a noise");
    return blocks->factor(covariance_of(covariance, blocks->inputs()), noise.begin(),
                          noise.size() == 1);
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_blocks_solve(SEXP owner, Rcpp::NumericMatrix columns) {
  return guarded([&] {
    const auto blocks = blocks_of(owner, true);
    require_pair(columns, columns, blocks->size());
    Rcpp::NumericMatrix solved = Rcpp::no_init(columns.nrow(), columns.ncol());
    blocks->solve(columns.begin(), columns.ncol(), solved.begin());
    return solved;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_blocks_sums(SEXP owner, Rcpp::NumericMatrix left, Rcpp::NumericMatrix right,
                        bool with_inverse, bool with_slopes) {
  return guarded([&] {
    const auto blocks = blocks_of(owner, true);
    require_pair(left, right, blocks->size());
    Rcpp::NumericVector diagonal = Rcpp::no_init(blocks->size());
    const std::vector<double> sums = blocks->sums(left.begin(), right.begin(), left.ncol(),
                                                  with_inverse, with_slopes, diagonal.begin());
    return Rcpp::List::create(Rcpp::_["sums"] = sums, Rcpp::_["diagonal"] = diagonal);
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_blocks_multiply(SEXP owner, SEXP covariance, Rcpp::NumericMatrix columns) {
  return guarded([&] {
    const auto blocks = blocks_of(owner, false);
    require_pair(columns, columns, blocks->size());
    Rcpp::NumericMatrix product = Rcpp::no_init(columns.nrow(), columns.ncol());
    blocks->multiply(covariance_of(covariance, blocks->inputs()), columns.begin(), columns.ncol(),
                     product.begin());
    return product;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_blocks_smooth(SEXP owner, SEXP covariance, Rcpp::NumericMatrix points,
                          Rcpp::IntegerVector sizes, Rcpp::NumericMatrix weights) {
  return guarded([&] {
    const auto blocks = blocks_of(owner, false);
    require_pair(weights, weights, blocks->size());
    Rcpp::NumericMatrix smoothed = Rcpp::no_init(points.nrow(), weights.ncol());
    blocks->smooth(covariance_of(covariance, blocks->inputs()),
                   new_block_points(*blocks, points, sizes), weights.begin(), weights.ncol(),
                   smoothed.begin());
    return smoothed;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_blocks_explain(SEXP owner, SEXP covariance, Rcpp::NumericMatrix points,
                           Rcpp::IntegerVector sizes) {
  return guarded([&] {
    const auto blocks = blocks_of(owner, true);
    Rcpp::NumericMatrix explained = Rcpp::no_init(points.nrow(), 1);
    blocks->explain(covariance_of(covariance, blocks->inputs()),
                    new_block_points(*blocks, points, sizes), explained.begin());
    return explained;
  });
}
