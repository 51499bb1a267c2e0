#include "tape/record.h"

#include <Eigen/Core>
#include <cmath>
#include <limits>
#include <utility>

#include "core/error.h"

namespace gpugp::tape {
namespace {

// A position that wraps round, which costs less than a remainder.
class Wrapping {
 public:
  explicit Wrapping(Index size) : size_(size) {}
  Index next() {
    if (at_ >= size_) at_ = 0;
    return at_++;
  }

 private:
  Index size_, at_ = 0;
};

Numbers or_zero(Numbers numbers) {
  static constexpr double kZero = 0;
  return numbers.size > 0 ? numbers : Numbers{&kZero, 1};
}

using ConstCells = Eigen::Map<const Eigen::MatrixXd>;

// sum += a b, in which zero wins.
template <class Left, class Right>
void add_chained_product(double* sum, const Left& a, const Right& b) {
  Eigen::MatrixXd product(a.rows(), b.cols());
  for (Index j = 0; j < b.cols(); ++j) product.col(j).noalias() = a * b.col(j);
  for (Index j = 0; j < b.cols(); ++j) {
    for (Index i = 0; i < a.rows(); ++i) {
      double cell = product(i, j);
      if (std::isnan(cell)) {
        cell = 0;
        for (Index k = 0; k < a.cols(); ++k) cell += chain(a(i, k), b(k, j));
      }
      sum[i + j * a.rows()] += cell;
    }
  }
}

}  // namespace

Step Record::add_step(Index size) {
  if (steps() == std::numeric_limits<Step>::max() - 1) {
    throw BadArgument("an evaluation can have at most two billion steps.");
  }
  sizes_.push_back(size);
  return steps();
}

void Record::link(Step input, Dependence dependence) {
  const bool is_ruled = std::holds_alternative<Ruled>(dependence);
  if (size(steps()) != 0 && (is_ruled || size(input) > 0)) {
    links_.push_back({steps(), input, std::move(dependence)});
  }
}

std::vector<double>& Record::adjoint(Step step) {
  adjoints_.resize(sizes_.size());
  if (size(step) > 0) adjoints_[step].resize(static_cast<size_t>(size(step)));
  return adjoints_[step];
}

Step Record::sweep() {
  adjoints_.resize(sizes_.size());
  while (!links_.empty()) {
    const Link link = std::move(links_.back());
    links_.pop_back();
    if (link.output != reached_) adjoints_[reached_] = std::vector<double>();
    reached_ = link.output;
    if (adjoints_[reached_].empty() && size(reached_) != kOnDevice) continue;
    if (std::holds_alternative<Ruled>(link.dependence)) return reached_;
    std::visit([&](const auto& how) { pull(link, how); }, link.dependence);
  }
  return 0;
}

void Record::pull(const Link& link, const ByCell& how) {
  double* sums = adjoint(link.input).data();
  const double* bar = adjoints_[link.output].data();
  const Numbers u = or_zero(how.u), v = or_zero(how.v);
  Wrapping of_input(size(link.input)), of_output(size(link.output)), of_u(u.size), of_v(v.size);
  for (Index k = 0; k < how.count; ++k) {
    const double slope = how.slope(u.data[of_u.next()], v.data[of_v.next()]);
    sums[of_input.next()] += chain(bar[of_output.next()], slope);
  }
}

void Record::pull(const Link& link, const Copied& how) {
  double* sums = adjoint(link.input).data();
  const double* bar = adjoints_[link.output].data();
  for (const Run& run : how.runs) {
    for (Index k = 0; k < run.count; ++k) sums[run.from + k] += bar[run.to + k];
  }
}

// The adjoint is handed on whole, so that a loop of assignments takes linear time.
void Record::pull(const Link& link, const Overwritten& how) {
  std::vector<double> bar = std::exchange(adjoints_[link.output], {});
  for (auto k = static_cast<Index>(how.at.size()); k-- > 0;) {
    const double own = std::exchange(bar[how.at[k]], 0);
    if (how.source > 0) adjoint(how.source)[k % size(how.source)] += own;
  }
  std::vector<double>& sums = adjoints_[link.input];
  if (sums.empty()) {
    sums = std::move(bar);
  } else {
    for (size_t k = 0; k < sums.size(); ++k) sums[k] += bar[k];
  }
}

void Record::pull(const Link& link, const Multiplied& how) {
  double* sums = adjoint(link.input).data();
  const ConstCells bar(adjoints_[link.output].data(), how.rows, how.cols);
  if (how.is_left) {
    add_chained_product(sums, bar, ConstCells(how.other, how.inner, how.cols).transpose());
  } else {
    add_chained_product(sums, ConstCells(how.other, how.rows, how.inner).transpose(), bar);
  }
}

}  // namespace gpugp::tape
