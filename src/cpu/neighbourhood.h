#ifndef GPUGP_CPU_NEIGHBOURHOOD_H
#define GPUGP_CPU_NEIGHBOURHOOD_H

#include <Eigen/Core>

#include "core/vecchia.h"
#include "cpu/covariance_chunk.h"

namespace gpugp::cpu {

// Room to regress the last point of a set on the others, one set after another.
class Neighbourhood {
 public:
  Neighbourhood(const Neighbourhoods& sets, const Covariance& covariance, double noise_variance);
  Neighbourhood(const Neighbourhood&) = delete;
  Neighbourhood& operator=(const Neighbourhood&) = delete;

  // Factors the neighbours' covariance, unless they are those of the set before. If that fails,
  // what follows is NaN.
  void load(Index set);

  Index neighbours() const { return neighbours_; }
  Index member(Index place) const { return members_[place]; }
  auto data() const { return points_.block(0, sets_.inputs, neighbours_ + 1, sets_.columns); }

  // A chunk that reads the loaded points, for any covariance.
  CovarianceChunk chunk_for(const Covariance& covariance);

  // The kriging weights for the last point's process under the chunk's covariance, at the head of
  // `weights`. Returns the variance that they explain.
  double regress(CovarianceChunk& target, Eigen::VectorXd& weights) const;

  // The u of VecchiaSums. Returns the variance that is left, or NaN if that is only rounding.
  double whiten(Eigen::VectorXd& u);

  // Multiplies the head of x by the neighbours' inverse covariance.
  void solve(Eigen::VectorXd& x) const;

  // Adds the CovarianceSums for the weights (u z' + z u') / 2.
  void add_adjoint(const Eigen::VectorXd& u, const Eigen::VectorXd& z, double* sums);

 private:
  void forward(double* x) const;
  void backward(double* x) const;
  double own_variance(Index place) const {
    const double own = points_(place, sets_.width() - 1);
    return sets_.has_shares ? own * noise_variance_ : own + noise_variance_;
  }

  const Neighbourhoods& sets_;
  const Covariance& covariance_;
  double noise_variance_;
  Eigen::MatrixXd points_, factor_;  // the factor is upper, with reciprocals on its diagonal
  Eigen::MatrixXd by_member_;
  CovarianceChunk chunk_;
  const std::int32_t* members_ = nullptr;
  Index neighbours_ = 0;
};

// How many sets make a task for a thread.
Index sets_per_task(const Neighbourhoods& sets, const Covariance& covariance);

// Tasks for kriging, in which a set costs little if it has the neighbours of the one before.
std::vector<Range> kriging_tasks(const Neighbourhoods& sets, const Covariance& covariance);

}  // namespace gpugp::cpu

#endif
