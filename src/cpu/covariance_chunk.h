#ifndef GPUGP_CPU_COVARIANCE_CHUNK_H
#define GPUGP_CPU_COVARIANCE_CHUNK_H

#include <Eigen/Core>
#include <functional>

#include "core/covariance.h"
#include "cpu/cpu_backend.h"

namespace gpugp::cpu {

// The covariances between a run of points and one other point, with their derivatives.
class CovarianceChunk {
 public:
  static constexpr Index kMostRows = 256;
  static constexpr Index kItself = -1;  // as the other point, pairs each row with itself

  // A number for each cell of the run.
  using Run = Eigen::Map<const Eigen::ArrayXd>;
  using BySum = std::function<void(Index sum, const Run& cells)>;
  using ByReading = std::function<void(int entry, const Run& by_a, const Run& by_b)>;

  CovarianceChunk(const Covariance& covariance, Cells x, Cells x2);

  // Between the given rows of x and row `other` of x2.
  const double* evaluate(Range rows, Index other);

  // The rest follow evaluate(). This adds to `sums`, which is laid out as CovarianceSums says.
  void add_adjoint(const double* weights, double* sums);

  // Hands over each cell's part of each of those sums but the trace, and its derivatives by what
  // each entry reads. Without weights, each is 1. Either function may be empty.
  void derive(const double* weights, const BySum& by_sum, const ByReading& by_reading);

  // add_adjoint(), which also adds to a row for each point and a column for each entry.
  void add_adjoint(const double* weights, double* sums, Cells by_x, Cells by_x2);

 private:
  auto run(Eigen::ArrayXXd& table, Index col) const { return table.col(col).head(rows_.size()); }
  void find_values();
  void run_formula(const Formula& formula, const double* s, formulas::Profile* profiles);
  void add_sums(double* sums);
  void propagate(const double* weights);
  formulas::Profile profile_at(Index row, int leaf) const {
    return profiles_[leaf * kMostRows + row];
  }
  template <class Body>
  void for_each_cell(Covariance::Entry entry, Body body) const;

  const Covariance& covariance_;
  Cells x_, x2_;
  Range rows_{0, 0};
  Index other_ = 0;
  Eigen::ArrayXXd values_, bars_;  // a column for each leaf and for each step
  std::vector<formulas::Profile> profiles_;
  std::vector<double> formula_values_;
};

}  // namespace gpugp::cpu

#endif
