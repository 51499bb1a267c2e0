#include "opencl/trials.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "core/evaluate.h"
#include "core/vecchia.h"

namespace gpugp::opencl::trials {
namespace {

constexpr double kMostFlops = 6e6;

// Sixteenths from 0 to 1, which are exact at either precision, and sometimes equal.
std::vector<double> numbers(Index count, unsigned seed) {
  std::minstd_rand engine(seed);
  std::vector<double> result(static_cast<size_t>(count));
  for (double& number : result) number = static_cast<double>(engine() % 17) / 16;
  return result;
}

// Cell (i, j) is diagonal if i = j, plus `scale` times a number.
Block matrix(Backend& backend, Index rows, Index cols, unsigned seed,
             Packing packing = Packing::Full, double scale = 1, double diagonal = 0) {
  std::vector<double> values = numbers(rows * cols, seed);
  for (Index cell = 0; cell < rows * cols; ++cell) {
    const Index row = cell % rows, col = cell / rows;
    const bool is_kept = packing == Packing::Full || row >= col;
    values[cell] = is_kept ? scale * values[cell] + (row == col ? diagonal : 0) : 0;
  }
  Block block = backend.allocate(rows, cols, packing);
  backend.upload(block, values.data());
  return block;
}

// Well conditioned as a factor, and as half of a symmetric matrix.
Block lower_triangle(Backend& backend, Index size) {
  return matrix(backend, size, size, 1, Packing::Lower, 1, std::sqrt(static_cast<double>(size)));
}

std::vector<double> cells_of(const Block& block) {
  std::vector<double> values(static_cast<size_t>(block.rows() * block.cols()));
  block.backend().download(block, values.data());
  return values;
}

std::vector<double> divided(std::vector<double> values, double by) {
  for (double& value : values) value /= by;
  return values;
}

Covariance tamed(Covariance covariance) {
  const auto given = covariance.loadings;
  if (given) {
    covariance.loadings =
        std::make_shared<const std::vector<double>>(numbers(covariance.loading_count(), 8));
  }
  for (Covariance::Leaf& leaf : covariance.leaves) {
    leaf.variance = 0.9;
    leaf.shape = {2, 0, 0.42278433509846713};
    if (leaf.family == formulas::kAr1) leaf.shape.value = -0.5;
    for (int own = 0; own < leaf.entries; ++own) {
      Covariance::Entry& entry = covariance.entries[leaf.first + own];
      entry.inverse_lengthscale = (1 + own % 3 * 0.25) / std::sqrt(leaf.entries);
      entry.shape = leaf.shape.value;
      entry.centre = entry.partner_centre = 0.125;
      if (leaf.table) {
        static constexpr double kTwoTables[] = {1, 0.5, 0.5, 2, 0.25, -1, -1, 3};
        leaf.table = std::make_shared<const LevelTable>(LevelTable{kTwoTables, 2, 2, nullptr});
        entry.between_levels = kTwoTables;
        entry.levels = 2;
        entry.centre = 1;
      }
      if (entry.loadings == nullptr) continue;
      entry.loadings = covariance.loadings->data() + (entry.loadings - given->data());
      entry.centre = 1;  // so that the points fall in two levels
    }
  }
  return covariance;
}

// A tall lower half has a diagonal, and a square under it that is as wide as a work-group's share.
struct TallCase {
  TallCase(Backend& backend, const Covariance& form, Index inputs)
      : covariance(tamed(form)),
        cols(std::clamp<Index>(std::lround(std::sqrt(kMostFlops / 2 / covariance.flops())), 4, 64)),
        rows(2 * cols + 3),
        x(matrix(backend, rows, inputs, 2)),
        x2(matrix(backend, cols, inputs, 3)) {}

  Covariance covariance;
  Index cols, rows;
  Block x, x2;
};

}  // namespace

Trial factor(Index tile) {
  return [tile](Backend& backend) {
    const Block a = lower_triangle(backend, tile - 1);
    backend.cholesky(a);
    std::vector<double> values = cells_of(a);
    // The likelihood's reduction.
    const Expr logs = apply(Function::cell_log, {diagonal_of(read(a))});
    values.push_back(reduce_to_number(logs, formulas::kSum));
    return values;
  };
}

Trial panel(Index tile) {
  return [tile](Backend& backend) {
    const Block a = lower_triangle(backend, tile + 20);
    backend.cholesky(a);
    return cells_of(a);
  };
}

Trial solve(Index tile) {
  return [tile](Backend& backend) {
    const Block t = lower_triangle(backend, tile - 1),
                x = matrix(backend, 67, tile - 1, 2, Packing::Full, 16);
    backend.solve_right(x, t.t(), Triangle::Upper);
    backend.solve_right(x, t, Triangle::Lower);
    return cells_of(x);
  };
}

Trial product(Index tile) {
  return [tile](Backend& backend) {
    const Block a = matrix(backend, tile, tile + 9, 1), b = matrix(backend, tile, tile + 9, 2);
    const Block c = matrix(backend, tile, tile, 3);
    backend.multiply({c, a, b.t(), 1 / static_cast<double>(tile), true});
    return cells_of(c);
  };
}

Trial inverse(Index tile) {
  return [tile](Backend& backend) {
    return divided(cells_of(backend.invert_transposed(lower_triangle(backend, tile + 35))), 0.01);
  };
}

Trial thin_solve(Index tile, Index columns) {
  return [tile, columns](Backend& backend) {
    const Block t = lower_triangle(backend, tile + 9),
                x = matrix(backend, columns, tile + 9, 2, Packing::Full, 16);
    backend.solve_right(x, t.t(), Triangle::Upper);
    backend.solve_right(x, t, Triangle::Lower);
    return cells_of(x);
  };
}

Trial thin_product(Index tile, Index columns, bool is_symmetric) {
  return [=](Backend& backend) {
    const Block a = lower_triangle(backend, tile + 9).mirrored(is_symmetric);
    const Block b = matrix(backend, tile + 9, columns, 2),
                c = matrix(backend, tile + 9, columns, 3);
    for (const Block& left : {a, a.t()}) {
      backend.multiply({c, left, b, 1 / static_cast<double>(tile), true});
    }
    return cells_of(c);
  };
}

// Its pivots lie on the other diagonal, and have no near rivals.
Trial lu(Index tile) {
  return [size = tile - 1](Backend& backend) {
    std::vector<double> values = numbers(size * size, 1);
    for (Index col = 1; col <= size; ++col) values[col * (size - 1)] += 16;
    const Block a = upload(backend, values.data(), size, size)->block;
    backend.lu(a, matrix(backend, size, 1, 2));
    return cells_of(a);
  };
}

Trial reflections(Index tile) {
  return [tile](Backend& backend) {
    const Block panel = matrix(backend, tile + 9, 19, 1);
    backend.reflect_columns(panel, matrix(backend, 19, 1, 2, Packing::Full, 0));
    return cells_of(panel);
  };
}

Trial covariance(const CovarianceBlock& like, std::optional<Index> by_input) {
  return [&like, by_input](Backend& backend) {
    const TallCase own(backend, like.covariance, like.x.cols());
    const Block k = matrix(backend, own.rows, own.cols, 4, Packing::Lower);
    const Block diagonal = by_input ? Block() : matrix(backend, own.rows, 1, 5);
    backend.covariance(k, {own.covariance, own.x, own.x2}, diagonal, by_input);
    return cells_of(k);
  };
}

Trial covariance_adjoint(const CovarianceBlock& like, bool by_points) {
  return [&like, by_points](Backend& backend) {
    const TallCase own(backend, like.covariance, like.x.cols());
    const auto for_points = [&](Index rows) {
      return by_points ? matrix(backend, rows, own.covariance.entry_count(), 4) : Block();
    };
    const CovarianceTotals totals{matrix(backend, CovarianceSums::count(own.covariance), 1, 4),
                                  for_points(own.rows), for_points(own.cols)};
    backend.covariance_adjoint(totals, {own.covariance, own.x, own.x2},
                               {matrix(backend, own.rows, own.cols, 5, Packing::Lower),
                                matrix(backend, own.rows, 2, 6), matrix(backend, own.cols, 2, 7)});
    std::vector<double> values = divided(cells_of(totals.sums), cells(own.rows, own.cols));
    for (const Block& side : {totals.by_x, totals.by_x2}) {
      if (side.is_empty()) continue;
      const std::vector<double> means = divided(cells_of(side), static_cast<double>(own.rows));
      values.insert(values.end(), means.begin(), means.end());
    }
    return values;
  };
}

Trial covariance_tangents(const Covariance& form, Index inputs) {
  return [&form, inputs](Backend& backend) {
    const TallCase own(backend, form, inputs);
    const Block target = matrix(backend, own.rows, CovarianceSums::count(own.covariance), 4);
    backend.covariance_tangents(target, own.covariance, own.x, matrix(backend, own.rows, 1, 5));
    return divided(cells_of(target), static_cast<double>(own.rows));
  };
}

// The first set is short by half, and the others are whole.
Trial vecchia(const Covariance& form, const Neighbourhoods& like, VecchiaJob job) {
  return [&form, &like, job](Backend& backend) {
    const Covariance covariance = tamed(form);
    const Index count = std::clamp<Index>(std::lround(kMostFlops / like.flops(form)), 1, 4);
    Neighbourhoods sets;
    sets.inputs = like.inputs, sets.columns = like.columns, sets.size = like.size;
    sets.records = numbers((sets.size + count) * sets.width(), 1);
    if (job == VecchiaJob::Krige) {
      // It has no noise but the records' own.
      for (Index end = 1; end <= sets.points(); ++end) sets.records[end * sets.width() - 1] += 1;
    }
    sets.members.resize(static_cast<size_t>(count * sets.size));
    for (Index set = 0; set < count; ++set) {
      std::iota(&sets.members[set * sets.size], &sets.members[set * sets.size] + sets.size, set);
    }
    if (count > 1) std::fill_n(sets.members.begin(), sets.size / 2, Neighbourhoods::kAbsent);
    const std::vector<double> mixing(sets.columns * sets.columns,
                                     4 / cells(sets.columns, sets.columns));
    const std::unique_ptr<VecchiaSums> sums = backend.vecchia(sets);
    if (job == VecchiaJob::Regress) return sums->regressions(covariance, 1);
    if (job == VecchiaJob::Krige) {
      Covariance target = covariance;
      target.leaves.front().variance /= 2;
      return sums->krige(covariance, target);
    }
    return divided(
        job == VecchiaJob::Value ? sums->value(covariance, 1)
        : job == VecchiaJob::Gradient
            ? sums->gradient(covariance, 1, mixing, true)
            : sums->adjoint(covariance, 1, sums->upload_rows(numbers(count * sets.size, 2))),
        static_cast<double>(count));
  };
}

}  // namespace gpugp::opencl::trials
