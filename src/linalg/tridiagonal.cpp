// Cuppen's divide and conquer. Cutting the matrix at a cell rho under its diagonal leaves two
// halves and a term of rank one. In the halves' eigenvectors the whole is diag(d) + rho z z', whose
// eigenvalues are the roots of 1 + rho sum(z^2 / (d - x)).
#include "linalg/tridiagonal.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/evaluate.h"
#include "core/parallel.h"
#include "core/spectral_steps.h"
#include "cpu/decompositions.h"
#include "linalg/scaling.h"

namespace gpugp {
namespace {

struct Rotation {
  Index first, second;
  double cosine, sine;
};

// diag(d) + rho z z', for a unit z and a rho that is not negative.
struct RankOne {
  std::vector<double> d, z;
  double rho = 0;

  // What deflate() finds: the places, by rising d, that still need a root, and those whose d is an
  // eigenvalue once the rotations are made.
  std::vector<Index> open, settled;
  std::vector<Rotation> rotations;

  void deflate(double tolerance);
  bool rotate_away(Index first, Index second, double tolerance);
};

void RankOne::deflate(double tolerance) {
  for (const Index own : rising_order(d)) {
    if (rho * std::abs(z[own]) <= tolerance) {
      settled.push_back(own);
    } else if (!open.empty() && rotate_away(open.back(), own, tolerance)) {
      settled.push_back(std::exchange(open.back(), own));
    } else {
      open.push_back(own);
    }
  }
}

// Where two of d nearly agree, a rotation can zero the first's z and hardly disturb the diagonal.
bool RankOne::rotate_away(Index first, Index second, double tolerance) {
  const double length = std::hypot(z[first], z[second]), gap = d[second] - d[first];
  const double cosine = z[second] / length, sine = -z[first] / length;
  if (std::abs(gap * cosine * sine) > tolerance) return false;
  rotations.push_back({first, second, cosine, sine});
  z[first] = 0;
  z[second] = length;
  d[first] += gap * sine * sine;
  d[second] -= gap * sine * sine;
  return true;
}

Expr column_of(const Expr& x, Index col) { return slice(x, 0, col, x->rows, 1); }
Expr divide(const Expr& a, const Expr& b) { return apply(Function::cell_divide, {a, b}); }

// The unit eigenvectors for the roots, as rows. They are exactly those of the z that has these
// roots, and so are orthogonal however close the roots lie (Gu and Eisenstat, 1995).
Expr secular_vectors(const Expr& poles, const Expr& signs, const Expr& roots) {
  const Index count = poles->rows, inner = count - 1;
  // Cell (i, j) is root j less pole i, with no cancellation.
  const Expr gaps = (as_rows(column_of(roots, 0), count) - as_columns(poles, count)) +
                    as_rows(column_of(roots, 1), count);
  // Each root is paired with the pole just beyond it, which keeps the ratios below 1.
  const Expr own = as_columns(poles, inner);
  const Expr before = as_rows(slice(poles, 0, 0, inner, 1), count) - own;
  const Expr after = as_rows(slice(poles, 1, 0, inner, 1), count) - own;
  const Expr is_before = apply(Function::cell_less, {before, constant_like(before, 0)});
  const Expr ratios = divide(slice(gaps, 0, 0, count, inner),
                             apply(Function::cell_ifelse, {is_before, before, after}));
  const Expr squares = read(reduce(ratios, {formulas::kProduct, true})) * column_of(gaps, inner);
  const Expr z = read(copy_of(signs * apply(Function::cell_sqrt, {squares}), Packing::Full));

  const Expr rows = divide(as_rows(z, count), transpose(gaps));
  const Expr lengths =
      apply(Function::cell_sqrt, {read(reduce(rows * rows, {formulas::kSum, true}))});
  return divide(rows, as_columns(read(as_block(lengths)), count));
}

class Conquest {
 public:
  Conquest(Backend& backend, Tridiagonal matrix);
  Eigenrows solve(Index first, Index size, bool with_vectors);

 private:
  Expr on_device(const std::vector<double>& cells) { return read(upload_vector(backend_, cells)); }
  RankOne join(const Eigenrows& top, const Eigenrows& bottom, double cut) const;
  Eigenrows solve_rank_one(const RankOne& problem, bool with_vectors);
  Block spread(const RankOne& problem, const Expr& open_rows);

  Backend& backend_;
  std::unique_ptr<SpectralSteps> steps_;
  Tridiagonal matrix_;
  std::vector<std::vector<double>> leaves_;  // each block's eigenvectors
  double tolerance_ = 0;
};

// Makes every cut, and solves the blocks that are left.
Conquest::Conquest(Backend& backend, Tridiagonal matrix)
    : backend_(backend), steps_(backend.spectral_steps()), matrix_(std::move(matrix)) {
  std::vector<double>&diagonal = matrix_.diagonal, &below = matrix_.below;
  const Index size = static_cast<Index>(diagonal.size()), unit = backend.block_size();
  double norm = 0;
  for (Index row = 0; row < size; ++row) {
    norm = std::max(norm, std::abs(diagonal[row]) + 2 * std::abs(below[row]));
  }
  tolerance_ = 2 * epsilon_of(backend) * norm;
  for (Index cut = unit; cut < size; cut += unit) {
    for (const Index row : {cut - 1, cut}) diagonal[row] -= std::abs(below[cut - 1]);
  }
  leaves_.resize(ceil_divide(size, unit));
  parallel_for(ceil_divide(size, unit), [&](Index leaf) {
    const Index first = leaf * unit;
    leaves_[leaf] = cpu::tridiagonal_eigenvectors(&matrix_.diagonal[first], &matrix_.below[first],
                                                  std::min(unit, size - first));
  });
}

Eigenrows Conquest::solve(Index first, Index size, bool with_vectors) {
  const Index unit = backend_.block_size();
  if (size <= unit) {
    const auto values = matrix_.diagonal.begin() + first;
    return {{values, values + size},
            as_block(upload(backend_, leaves_[first / unit].data(), size, size)).t()};
  }
  const Index middle = halve(size, unit), rest = size - middle;
  const Eigenrows top = solve(first, middle, true), bottom = solve(first + middle, rest, true);
  Eigenrows whole =
      solve_rank_one(join(top, bottom, matrix_.below[first + middle - 1]), with_vectors);
  if (!with_vectors) return whole;
  const Block mix = std::exchange(whole.rows, backend_.allocate(size, size, Packing::Full));
  backend_.multiply({whole.rows.cols_from(0, middle), mix.cols_from(0, middle), top.rows});
  backend_.multiply({whole.rows.cols_from(middle, rest), mix.cols_from(middle, rest), bottom.rows});
  return whole;
}

RankOne Conquest::join(const Eigenrows& top, const Eigenrows& bottom, double cut) const {
  RankOne problem;
  problem.rho = 2 * std::abs(cut);
  const auto append = [&](const Eigenrows& half, Index col, double scale) {
    problem.d.insert(problem.d.end(), half.values.begin(), half.values.end());
    for (const double cell : download(column_of(read(half.rows), col))) {
      problem.z.push_back(scale * cell);
    }
  };
  append(top, top.rows.cols() - 1, std::sqrt(0.5));
  append(bottom, 0, std::copysign(std::sqrt(0.5), cut));
  problem.deflate(tolerance_);
  return problem;
}

// The roots come first, and then the settled values.
Eigenrows Conquest::solve_rank_one(const RankOne& problem, bool with_vectors) {
  std::vector<double> poles, weights, signs;
  for (const Index own : problem.open) {
    poles.push_back(problem.d[own]);
    weights.push_back(problem.rho * problem.z[own] * problem.z[own]);
    signs.push_back(std::copysign(1.0, problem.z[own]));
  }
  Eigenrows result;
  Expr open_rows = constant(backend_, 0, 0, 0);
  if (!poles.empty()) {
    const Expr d = on_device(poles);
    const Expr roots =
        read(steps_->secular_roots(d->block, on_device(weights)->block, 2 * problem.rho));
    const std::vector<double> parts = download(roots);
    for (size_t own = 0; own < poles.size(); ++own) {
      result.values.push_back(parts[own] + parts[own + poles.size()]);
    }
    if (with_vectors) open_rows = secular_vectors(d, on_device(signs), roots);
  }
  for (const Index own : problem.settled) result.values.push_back(problem.d[own]);
  if (with_vectors) result.rows = spread(problem, open_rows);
  return result;
}

// Puts the open places' vectors in their columns, adds the settled ones, and undoes the rotations.
Block Conquest::spread(const RankOne& problem, const Expr& open_rows) {
  const auto size = static_cast<Index>(problem.d.size());
  std::vector<double> position(size);
  double next = 0;
  for (const Index own : problem.open) position[own] = next++;
  for (const Index own : problem.settled) position[own] = next++;
  const Expr identity = with_view(constant(backend_, size, size, 1), View::Diagonal);
  const Expr in_order = overlay(identity, open_rows, IndexMap::rows(), IndexMap::cols());
  Block rows = copy_of(
      remap(in_order, size, size, IndexMap::rows(), {0, 0, 1, on_device(position)}), Packing::Full);
  if (problem.rotations.empty()) return rows;

  std::vector<double> table;
  std::for_each(problem.rotations.rbegin(), problem.rotations.rend(), [&](const Rotation& turn) {
    table.insert(table.end(), {static_cast<double>(turn.first), static_cast<double>(turn.second),
                               turn.cosine, turn.sine});
  });
  const auto count = static_cast<Index>(problem.rotations.size());
  steps_->rotate_columns(rows, upload(backend_, table.data(), 4, count)->block);
  return rows;
}

}  // namespace

Eigenrows tridiagonal_eigen(Backend& backend, Tridiagonal matrix, bool with_vectors) {
  const auto size = static_cast<Index>(matrix.diagonal.size());
  return Conquest(backend, std::move(matrix)).solve(0, size, with_vectors);
}

std::vector<Index> rising_order(const std::vector<double>& values) {
  std::vector<Index> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](Index a, Index b) { return values[a] < values[b]; });
  return order;
}

}  // namespace gpugp
