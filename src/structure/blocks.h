// Small independent blocks of points, under any covariance. Each has its own K = L D L', and
// threads share them out.
#ifndef GPUGP_STRUCTURE_BLOCKS_H
#define GPUGP_STRUCTURE_BLOCKS_H

#include <Eigen/Core>
#include <vector>

#include "core/covariance.h"

namespace gpugp::structure {

// Points block by block. A point may be in several blocks, or in none.
struct BlockPoints {
  Index size(Index block) const { return starts[block + 1] - starts[block]; }

  Eigen::MatrixXd points;
  std::vector<Index> starts;  // and the end
};

// Its arguments and results are column-major, in the caller's order of the points.
class Blocks {
 public:
  static constexpr Index kMostRows = 256;

  // `rows` has each point's place in that order.
  Blocks(BlockPoints points, std::vector<int> rows);

  Index size() const { return static_cast<Index>(rows_.size()); }
  Index count() const { return static_cast<Index>(own_.starts.size()) - 1; }
  Index inputs() const { return own_.points.cols(); }
  bool is_factored() const { return is_factored_; }

  // As in Series.
  double factor(const Covariance& covariance, const double* noise, bool is_one_for_all);
  void solve(const double* columns, Index count, double* solved) const;

  // The CovarianceSums, if they are wanted, and the diagonal, of left right' less any inverse(K).
  std::vector<double> sums(const double* left, const double* right, Index count, bool with_inverse,
                           bool with_slopes, double* diagonal) const;

  // The covariance alone times the columns.
  void multiply(const Covariance& covariance, const double* columns, Index count,
                double* product) const;

  // These two have a row for each of `at`, and take only its own block's share.
  void smooth(const Covariance& covariance, const BlockPoints& at, const double* weights,
              Index count, double* smoothed) const;
  void explain(const Covariance& covariance, const BlockPoints& at, double* explained) const;

 private:
  template <class Body>
  void for_each_task(Body body) const;
  template <class Body>
  void for_each_run(const Covariance& covariance, const BlockPoints& at, Body body) const;
  Eigen::Map<const Eigen::MatrixXd> factor_of(Index block) const;
  void gather(Index block, const double* columns, Index count, Eigen::MatrixXd& turned) const;
  void scatter(Index block, const Eigen::MatrixXd& turned, double* columns) const;

  BlockPoints own_;
  std::vector<int> rows_;
  std::vector<Index> offsets_, tasks_;  // each block's first cell, and each task's first block
  Eigen::VectorXd cells_;               // L, with D on its diagonal
  Covariance covariance_;
  bool is_factored_ = false;
};

}  // namespace gpugp::structure

#endif
