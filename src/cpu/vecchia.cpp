#include "core/error.h"
#include "core/in_order.h"
#include "cpu/neighbourhood.h"

namespace gpugp::cpu {
namespace {

constexpr Index kTasksAtOnce = 1024, kTasksInRun = 128;

class HostSums final : public VecchiaSums {
 public:
  using VecchiaSums::VecchiaSums;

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
                               const std::vector<double>& mixing, bool diagonal) override {
    const Eigen::Map<const Eigen::MatrixXd> mix(mixing.data(), sets_.columns, sets_.columns);
    const Index count = CovarianceSums::count_with_loadings(covariance);
    const auto add = [&](Room& room, double* sums) {
      room.mixed = mix.lazyProduct(room.whitened);
      room.z = room.set.data().lazyProduct(room.mixed);
      room.set.solve(room.z);
      room.z[room.set.neighbours()] = 0;
      room.z += (room.mixed.dot(room.whitened) - 1) / 2 * room.u;
      room.set.add_adjoint(room.u, room.z, sums);
    };
    return sum(covariance, noise_variance, count, add, diagonal);
  }

  void regress(const Covariance& covariance, double noise_variance,
               const Pool::Buffer& rows) override {
    regress_run(covariance, noise_variance, {0, sets_.count()}, static_cast<double*>(rows.get()));
  }

  void regress_in_runs(const Covariance& covariance, double noise_variance,
                       const UseRows& use) override {
    const Index most = std::min(kTasksInRun * sets_per_task(sets_, covariance), sets_.count());
    std::vector<double> rows(most * sets_.size);
    for (Index first = 0; first < sets_.count(); first += most) {
      const Range run{first, std::min(first + most, sets_.count())};
      regress_run(covariance, noise_variance, run, rows.data());
      use(first, run.size(), rows.data());
    }
  }

  Pool::Buffer upload_rows(const std::vector<double>& rows) override {
    Pool::Buffer buffer =
        CpuBackend::instance(Precision::Double).pool().take(rows.size() * sizeof(double));
    std::copy(rows.begin(), rows.end(), static_cast<double*>(buffer.get()));
    return buffer;
  }

  std::vector<double> adjoint(const Covariance& covariance, double noise_variance,
                              const Pool::Buffer& bars) override {
    const Index count = CovarianceSums::count_with_loadings(covariance);
    return sum(covariance, noise_variance, count, [&](Room& room, double* sums) {
      const Index last = room.set.neighbours();
      const double* end = static_cast<const double*>(bars.get()) + (room.number + 1) * sets_.size;
      room.z = Eigen::Map<const Eigen::VectorXd>(end - last - 1, last + 1);
      room.set.solve(room.z);
      room.z[last] = 0;
      room.u *= std::sqrt(room.variance);
      room.z += end[-1] * room.u;
      room.set.add_adjoint(room.u, room.z, sums);
    });
  }

  std::vector<double> krige(const Covariance& covariance, const Covariance& target) override {
    const Index count = sets_.count();
    const std::vector<Range> tasks = kriging_tasks(sets_, covariance);
    std::vector<double> result(count * (sets_.columns + 1));
    parallel_for(static_cast<Index>(tasks.size()), [&](Index task) {
      Neighbourhood set(sets_, covariance, 0);
      CovarianceChunk chunk = set.chunk_for(target);
      Eigen::VectorXd weights;
      for (Index own = tasks[task].first; own < tasks[task].end; ++own) {
        set.load(own);
        const double explained = set.regress(chunk, weights);
        if (std::isnan(explained)) throw NotPositiveDefinite(own + 1);
        result[own + sets_.columns * count] = explained;
        weights[set.neighbours()] = 0;
        for (Index col = 0; col < sets_.columns; ++col) {
          result[own + col * count] = set.data().col(col).dot(weights);
        }
      }
    });
    return result;
  }

 private:
  void regress_run(const Covariance& covariance, double noise_variance, Range run,
                   double* rows) const {
    const Index each = sets_per_task(sets_, covariance);
    parallel_for(ceil_divide(run.size(), each), [&](Index task) {
      Neighbourhood set(sets_, covariance, noise_variance);
      Eigen::VectorXd u;
      for (Index own = task * each; own < std::min(run.size(), (task + 1) * each); ++own) {
        set.load(run.first + own);
        const double left = set.whiten(u);
        Eigen::Map<Eigen::VectorXd> row(rows + own * sets_.size, sets_.size);
        row.setConstant(std::isnan(left) ? left : 0);
        row.tail(u.size()) = -std::sqrt(left) * u;
        row[sets_.size - 1] = left;
      }
    });
  }

  struct Room {
    Neighbourhood& set;
    Index number;
    double variance;
    Eigen::VectorXd u, z, whitened, mixed;
  };

  // Tasks do not depend on the number of threads, and are added in order. For the `diagonal`, a
  // task's sums are followed by u z for each member of its sets.
  template <class Add>
  std::vector<double> sum(const Covariance& covariance, double noise_variance, Index count, Add add,
                          bool diagonal = false) const {
    const Index each = sets_per_task(sets_, covariance);
    const auto sum_task = [&](Index task) {
      Neighbourhood set(sets_, covariance, noise_variance);
      Room room{set, 0, 0, {}, {}, {}, {}};
      const Range run{task * each, std::min(sets_.count(), (task + 1) * each)};
      std::vector<double> sums(count + (diagonal ? run.size() * sets_.size : 0));
      for (Index own = run.first; own < run.end; ++own) {
        set.load(room.number = own);
        room.variance = set.whiten(room.u);
        room.whitened = set.data().transpose().lazyProduct(room.u);
        add(room, sums.data());
        if (!diagonal) continue;
        double* end = sums.data() + count + (own + 1 - run.first) * sets_.size;
        Eigen::Map<Eigen::VectorXd>(end - room.u.size(), room.u.size()) =
            room.u.cwiseProduct(room.z);
      }
      return sums;
    };
    std::vector<double> total(count + (diagonal ? sets_.points() : 0));
    const Index at_once = diagonal ? kTasksInRun : kTasksAtOnce;
    Index done = 0;
    in_order(ceil_divide(sets_.count(), each), at_once, sum_task, [&](const auto& sums) {
      for (Index k = 0; k < count; ++k) total[k] += sums[k];
      if (!diagonal) return;
      const Index own = std::min(each, sets_.count() - done);
      sets_.add_by_point(done, own, sums.data() + count, total.data() + count);
      done += own;
    });
    return total;
  }
};

}  // namespace

std::unique_ptr<VecchiaSums> CpuBackend::vecchia(const Neighbourhoods& sets) {
  return std::make_unique<HostSums>(sets);
}

}  // namespace gpugp::cpu
