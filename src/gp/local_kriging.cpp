#include "gp/local_kriging.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/parallel.h"

namespace gpugp::vecchia {
namespace {

// The regressions of `count` sets from the `first`, as regress_in_runs() gives them.
struct Run {
  Index first, count;
  const double* rows;
};

// Calls use(run) for one run after another, or throws at a set that could not be factored.
template <class Use>
void in_runs(VecchiaSums& sums, const Covariance& covariance, double noise_variance, Use use) {
  const Index size = sums.sets().size;
  sums.regress_in_runs(covariance, noise_variance, [&](Index first, Index count, const double* b) {
    for (Index own = 1; own <= count; ++own) {
      if (std::isnan(b[own * size - 1])) throw NotPositiveDefinite(first + own);
    }
    use(Run{first, count, b});
  });
}

// Calls use(set, members, row, neighbours) for one set after another, without its absent places.
template <class Use>
void in_turn(const Neighbourhoods& sets, const Run& run, Use use) {
  for (Index own = 0; own < run.count; ++own) {
    const std::int32_t* members = &sets.members[(run.first + own) * sets.size];
    const double* row = run.rows + own * sets.size;
    Index neighbours = sets.size - 1;
    for (; *members == Neighbourhoods::kAbsent; ++members, ++row) --neighbours;
    use(run.first + own, members, row, neighbours);
  }
}

// So many draws go together. Their sums fit the registers, and each neighbour is read in one piece.
constexpr int kPanelDraws = 16;

// `cells` has the panel's draws of one set after another.
template <int Draws>
void draw_panel(const Neighbourhoods& sets, const Run& run, double* cells, Index draws) {
  const Index given = sets.points() - sets.count();
  Eigen::Map<Eigen::Matrix<double, Draws, Eigen::Dynamic>> values(cells, draws, sets.count());
  Eigen::Matrix<double, Draws, 1, 0, kPanelDraws> sum;
  in_turn(sets, run, [&](Index set, const std::int32_t* members, const double* b, Index last) {
    sum = std::sqrt(b[last]) * values.col(set);
    for (Index k = 0; k < last; ++k) {
      if (members[k] >= given) sum += b[k] * values.col(members[k] - given);
    }
    values.col(set) = sum;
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
  in_runs(sums, covariance, noise_variance, [&](const Run& run) { in_turn(sets, run, add); });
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
  const Neighbourhoods& sets = sums.sets();
  const Index size = sets.count();
  const auto each_panel = [&](const auto& work) {
    parallel_runs(draws, kPanelDraws,
                  [&](Index first, Index end) { work(normals + first * size, end - first); });
  };
  const auto turn = [](double* cells, Index rows, Index cols) {
    using Cells = Eigen::Map<Eigen::MatrixXd>;
    Cells(cells, cols, rows) = Cells(cells, rows, cols).transpose().eval();
  };
  each_panel([&](double* cells, Index width) { turn(cells, size, width); });
  in_runs(sums, covariance, 0, [&](const Run& run) {
    each_panel([&](double* cells, Index width) {
      const auto draw = width == kPanelDraws ? draw_panel<kPanelDraws> : draw_panel<Eigen::Dynamic>;
      draw(sets, run, cells, width);
    });
  });
  each_panel([&](double* cells, Index width) { turn(cells, width, size); });
}

}  // namespace gpugp::vecchia
