#include "cpu/in_order.h"
#include "cpu/neighbourhood.h"

namespace gpugp::cpu {
namespace {

constexpr Index kTasksAtOnce = 1024;

class HostSums final : public VecchiaSums {
 public:
  explicit HostSums(const Neighbourhoods& sets) : sets_(sets) {}

  std::vector<double> value(const Covariance& covariance, double noise_variance) override {
    const Index columns = sets_.columns;
    return sum(covariance, noise_variance, 1 + columns * columns, [&](Room& room, double* sums) {
      sums[0] += std::log(room.variance);
      for (Index col = 0; col < columns; ++col) {
        Eigen::Map<Eigen::VectorXd>(sums + 1 + col * columns, columns) +=
            room.whitened[col] * room.whitened;
      }
    });
  }

  std::vector<double> gradient(const Covariance& covariance, double noise_variance,
                               const std::vector<double>& mixing) override {
    const Eigen::Map<const Eigen::MatrixXd> mix(mixing.data(), sets_.columns, sets_.columns);
    const Index count = CovarianceSums::count_with_loadings(covariance);
    return sum(covariance, noise_variance, count, [&](Room& room, double* sums) {
      room.mixed = mix.lazyProduct(room.whitened);
      room.z = room.set.data().lazyProduct(room.mixed);
      room.set.solve(room.z);
      room.z[room.set.neighbours()] = 0;
      room.z += (room.mixed.dot(room.whitened) - 1) / 2 * room.u;
      room.set.add_adjoint(room.u, room.z, sums);
    });
  }

 private:
  struct Room {
    Neighbourhood& set;
    double variance;
    Eigen::VectorXd u, z, whitened, mixed;
  };

  // Tasks do not depend on the number of threads, and are added in order.
  template <class Add>
  std::vector<double> sum(const Covariance& covariance, double noise_variance, Index count,
                          Add add) const {
    const Index each = sets_per_task(sets_, covariance);
    const auto sum_task = [&](Index task) {
      Neighbourhood set(sets_, covariance, noise_variance);
      Room room{set, 0, {}, {}, {}, {}};
      std::vector<double> sums(count);
      for (Index own = task * each; own < std::min(sets_.count(), (task + 1) * each); ++own) {
        set.load(own);
        room.variance = set.whiten(room.u);
        room.whitened = set.data().transpose().lazyProduct(room.u);
        add(room, sums.data());
      }
      return sums;
    };
    std::vector<double> total(count);
    in_order(ceil_divide(sets_.count(), each), kTasksAtOnce, sum_task, [&](const auto& sums) {
      for (Index k = 0; k < count; ++k) total[k] += sums[k];
    });
    return total;
  }

  const Neighbourhoods& sets_;
};

}  // namespace

std::unique_ptr<VecchiaSums> CpuBackend::vecchia(const Neighbourhoods& sets) {
  return std::make_unique<HostSums>(sets);
}

}  // namespace gpugp::cpu
