// The exact likelihood of one model at many sets of parameters. The names are those of exact.h.
#ifndef GPUGP_GP_MANY_H
#define GPUGP_GP_MANY_H

#include <Eigen/Core>
#include <vector>

#include "core/backend.h"

namespace gpugp {

// Each matrix here has a column for each set, unless it says otherwise.
class Likelihoods {
 public:
  struct Job {
    Eigen::MatrixXd points, data;  // a row for each point
    std::vector<Covariance> covariances;
    Eigen::VectorXd nuggets;
    Eigen::MatrixXd variances;  // of each point; one column may serve for all
    bool reml, with_sums, with_diagonal;
  };

  // Whether so many sets of this size take less time together than one after another.
  static bool gain_on(Backend& backend, Index size, Index count);

  Likelihoods(Backend& backend, Job job);

  // Of K, and of the root of the trend's information. NaN for a set that fails.
  Eigen::VectorXd log_determinants, log_roots;
  Eigen::VectorXd squares;  // of the whitened residuals
  // The trend's estimate, and the inverse of that root.
  Eigen::MatrixXd shifts, root_inverses;
  Eigen::MatrixXd sums, diagonals;

 private:
  Index size() const { return job_.points.rows(); }
  Index terms() const { return job_.data.cols() - 1; }
  Index mix_columns() const { return job_.reml ? terms() + 1 : 1; }

  // Profiles the trend out of D' inverse(K) D, and gives the set's `mix`.
  Eigen::MatrixXd profile(Index set, const Eigen::MatrixXd& products);

  void find_on_host(Index first, Index end);
  struct Shared {
    Block points, data, variances;
  };
  void find_in_layers(Backend& layered, const Shared& shared, Index first, Index count);
  void add_sums(const Block& negated_precision, const Block& v, const Block& points, Index first,
                Index count);

  Job job_;
};

}  // namespace gpugp

#endif
