#include "gp/local_kriging.h"

#include <Eigen/Core>
#include <cmath>

#include "core/error.h"

namespace gpugp::vecchia {
namespace {

// Calls use(set, members, row, neighbours) for one set after another, without its absent places.
template <class Use>
void in_turn(VecchiaSums& sums, const Covariance& covariance, double noise_variance, Use use) {
  const Neighbourhoods& sets = sums.sets();
  sums.regress_in_runs(covariance, noise_variance,
                       [&](Index first, Index count, const double* all) {
                         for (Index own = 0; own < count; ++own) {
                           const std::int32_t* members = &sets.members[(first + own) * sets.size];
                           const double* row = all + own * sets.size;
                           Index neighbours = sets.size - 1;
                           if (std::isnan(row[neighbours]))
                             throw NotPositiveDefinite(first + own + 1);
                           for (; *members == Neighbourhoods::kAbsent; ++members, ++row)
                             --neighbours;
                           use(first + own, members, row, neighbours);
                         }
                       });
}

}  // namespace

std::vector<double> apply_precision(VecchiaSums& sums, const Covariance& covariance,
                                    double noise_variance) {
  const Neighbourhoods& sets = sums.sets();
  const Index columns = sets.columns, width = sets.width();
  // A point's cells lie together while they are added to at random.
  Eigen::MatrixXd found = Eigen::MatrixXd::Zero(columns + 1, sets.points());
  const auto add = [&](Index, const std::int32_t* members, const double* b, Index last) {
    const double precision = 1 / b[last];
    for (Index col = 0; col < columns; ++col) {
      const double* data = &sets.records[sets.inputs + col];
      double left = data[members[last] * width];
      for (Index k = 0; k < last; ++k) left -= b[k] * data[members[k] * width];
      left *= precision;
      for (Index k = 0; k < last; ++k) found(col, members[k]) -= b[k] * left;
      found(col, members[last]) += left;
    }
    for (Index k = 0; k < last; ++k) found(columns, members[k]) += b[k] * b[k] * precision;
    found(columns, members[last]) += precision;
  };
  in_turn(sums, covariance, noise_variance, add);
  std::vector<double> result(found.size());
  Eigen::Map<Eigen::MatrixXd>(result.data(), found.cols(), found.rows()) = found.transpose();
  return result;
}

std::vector<double> covariances_left(Backend& backend, const Neighbourhoods& sets,
                                     const Covariance& covariance, const double* others, Index each,
                                     double variance) {
  const Index count = sets.count(), width = sets.width(), added = count * each;
  Neighbourhoods wider{sets.inputs, 0, sets.size + each, sets.records, {}};
  for (Index other = 0; other < added; ++other) {
    for (Index input = 0; input < sets.inputs; ++input) {
      wider.records.push_back(others[other + input * added]);
    }
    wider.records.push_back(variance);
  }
  for (Index set = 0; set < count; ++set) {
    const std::int32_t *first = &sets.members[set * sets.size], *last = first + sets.size - 1;
    wider.members.insert(wider.members.end(), first, last);
    for (Index k = 0; k < each; ++k) {
      wider.members.push_back(static_cast<std::int32_t>(sets.points() + set + k * count));
    }
    wider.members.push_back(*last);
    // Its own variance is not wanted, and might be lost to rounding.
    wider.records[(*last + 1) * width - 1] = variance;
  }
  std::vector<double> found(added);
  const auto use = [&](Index first, Index done, const double* rows) {
    for (Index own = 0; own < done; ++own) {
      const double* weights = rows + own * wider.size + sets.size - 1;
      for (Index k = 0; k < each; ++k) found[first + own + k * count] = weights[k] * variance;
    }
  };
  backend.vecchia(wider)->regress_in_runs(covariance, 0, use);
  return found;
}

void draw_in_turn(VecchiaSums& sums, const Covariance& covariance, double* normals, Index draws) {
  const Index count = sums.sets().count(), given = sums.sets().points() - count;
  Eigen::Map<Eigen::MatrixXd> by_draw(normals, count, draws);
  Eigen::MatrixXd values = by_draw.transpose();
  const auto draw = [&](Index set, const std::int32_t* members, const double* b, Index last) {
    values.col(set) *= std::sqrt(b[last]);
    for (Index k = 0; k < last; ++k) {
      if (members[k] >= given) values.col(set) += b[k] * values.col(members[k] - given);
    }
  };
  in_turn(sums, covariance, 0, draw);
  by_draw = values.transpose();
}

}  // namespace gpugp::vecchia
