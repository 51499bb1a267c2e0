#include "cpu/local_kriging.h"

#include "core/error.h"
#include "cpu/neighbourhood.h"
#include "cpu/parallel.h"

namespace gpugp::cpu {
namespace {

constexpr Index kTasksAtOnce = 128;

// Calls use(set, members, u) for one set after another, with the u found in parallel.
template <class Use>
void in_turn(const Neighbourhoods& sets, const Covariance& covariance, double noise_variance,
             Use use) {
  const Index each = sets_per_task(sets, covariance);
  std::vector<Eigen::VectorXd> found(std::min(each * kTasksAtOnce, sets.count()));
  for (Index first = 0; first < sets.count(); first += each * kTasksAtOnce) {
    const Index count = std::min(each * kTasksAtOnce, sets.count() - first);
    parallel_for(ceil_divide(count, each), [&](Index task) {
      Neighbourhood set(sets, covariance, noise_variance);
      for (Index own = task * each; own < std::min(count, (task + 1) * each); ++own) {
        set.load(first + own);
        if (std::isnan(set.whiten(found[own]))) throw NotPositiveDefinite(first + own + 1);
      }
    });
    for (Index own = 0; own < count; ++own) {
      const Eigen::VectorXd& u = found[own];
      use(first + own, &sets.members[(first + own + 1) * sets.size - u.size()], u);
    }
  }
}

}  // namespace

std::vector<double> apply_precision(const Neighbourhoods& sets, const Covariance& covariance,
                                    double noise_variance) {
  const Index points = sets.points(), width = sets.width();
  std::vector<double> result(points * (sets.columns + 1));
  in_turn(sets, covariance, noise_variance, [&](Index, const auto* members, const auto& u) {
    for (Index col = 0; col < sets.columns; ++col) {
      const double* data = &sets.records[sets.inputs + col];
      double whitened = 0;
      for (Index k = 0; k < u.size(); ++k) whitened += u[k] * data[members[k] * width];
      for (Index k = 0; k < u.size(); ++k) result[members[k] + col * points] += u[k] * whitened;
    }
    for (Index k = 0; k < u.size(); ++k) result[members[k] + sets.columns * points] += u[k] * u[k];
  });
  return result;
}

std::vector<double> krige(const Neighbourhoods& sets, const Covariance& covariance,
                          const Covariance& target) {
  const Index count = sets.count(), each = sets_per_task(sets, covariance);
  std::vector<double> result(count * (sets.columns + 1));
  parallel_for(ceil_divide(count, each), [&](Index task) {
    Neighbourhood set(sets, covariance, 0);
    CovarianceChunk chunk = set.chunk_for(target);
    Eigen::VectorXd weights;
    for (Index own = task * each; own < std::min(count, (task + 1) * each); ++own) {
      set.load(own);
      const double explained = set.regress(chunk, weights);
      if (std::isnan(explained)) throw NotPositiveDefinite(set.neighbours());
      result[own + sets.columns * count] = explained;
      weights[set.neighbours()] = 0;
      for (Index col = 0; col < sets.columns; ++col) {
        result[own + col * count] = set.data().col(col).dot(weights);
      }
    }
  });
  return result;
}

void draw_in_turn(const Neighbourhoods& sets, const Covariance& covariance, double* normals,
                  Index draws) {
  const Index given = sets.points() - sets.count();
  in_turn(sets, covariance, 0, [&](Index set, const auto* members, const auto& u) {
    const Index last = u.size() - 1;
    for (Index draw = 0; draw < draws; ++draw) {
      double* values = normals + draw * sets.count();
      for (Index k = 0; k < last; ++k) {
        if (members[k] >= given) values[set] -= u[k] * values[members[k] - given];
      }
      values[set] /= u[last];
    }
  });
}

}  // namespace gpugp::cpu
