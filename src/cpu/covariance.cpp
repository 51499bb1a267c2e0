#include "core/host.h"
#include "core/in_order.h"
#include "cpu/covariance_chunk.h"

namespace gpugp::cpu {
namespace {

constexpr double kFlopsPerTask = 2e7;
// A task that has sums for every row spreads their cost over this many columns.
constexpr Index kColumnsByRow = 64;

using MappedArray = Eigen::Map<Eigen::ArrayXd>;
using Run = CovarianceChunk::Run;

// Cuts a matrix into tasks of whole columns, and those into runs of rows inside its band.
class Runs {
 public:
  Runs(Index rows, Index cols, Band band, const Covariance& covariance, Index least_width = 1)
      : rows_(rows),
        cols_(cols),
        band_(band),
        width_(least_width +
               static_cast<Index>(kFlopsPerTask / (covariance.flops() * cells(rows, 1)))) {}

  Index tasks() const { return ceil_divide(cols_, width_); }

  template <class Body>
  void for_each(Index task, Body body) const {
    for (Index col = task * width_; col < std::min(cols_, (task + 1) * width_); ++col) {
      const Range rows = rows_inside(band_, col, {0, rows_});
      for (Index row = rows.first; row < rows.end; row += CovarianceChunk::kMostRows) {
        body(Range{row, std::min(rows.end, row + CovarianceChunk::kMostRows)}, col);
      }
    }
  }

 private:
  Index rows_, cols_;
  Band band_;
  Index width_;
};

Eigen::ArrayXXd zeros_like(const Block& block) {
  return Eigen::ArrayXXd::Zero(block.rows(), block.cols());
}

Cells cells_of(Eigen::ArrayXXd& array) { return {array.data(), array.rows()}; }

void add_to(const Block& target, const Eigen::ArrayXXd& part) {
  for (Index col = 0; col < part.cols(); ++col) {
    MappedArray(&Cells(target)(0, col), part.rows()) += part.col(col);
  }
}

}  // namespace

void CpuBackend::covariance(const Block& target, const CovarianceBlock& block,
                            const Block& diagonal, std::optional<Index> by_input) {
  const Cells to(target);
  const Runs runs(target.rows(), target.cols(), target.band(), block.covariance);
  parallel_for(runs.tasks(), [&](Index task) {
    CovarianceChunk chunk(block.covariance, Cells(block.x), Cells(block.x2));
    runs.for_each(task, [&](Range rows, Index col) {
      MappedArray result(&to(rows.first, col), rows.size());
      result = Run(chunk.evaluate(rows, col), rows.size());
      if (!by_input) return;
      result = 0;
      chunk.derive(nullptr, {}, [&](int entry, const Run& by_a, const Run&) {
        const double share =
            share_of_input(block.covariance.entries[entry], static_cast<int>(*by_input));
        if (share != 0) result += share * by_a;
      });
    });
  });
  const Index shift = target.first_row() - target.first_col();
  for (Index row = 0; row < diagonal.rows() && row + shift < target.cols(); ++row) {
    to(row, row + shift) += Cells(diagonal)(row, 0);
  }
}

void CpuBackend::covariance_adjoint(const CovarianceTotals& totals, const CovarianceBlock& block,
                                    const CovarianceWeights& weights) {
  struct Part {
    Eigen::ArrayXXd sums, by_x, by_x2;
  };
  const Cells bar(weights.bar);
  const bool is_half = weights.bar.storage()->packing == Packing::Lower;
  const bool by_points = !totals.by_x.is_empty();
  const Index shift = weights.bar.first_row() - weights.bar.first_col();
  const Runs runs(weights.bar.rows(), weights.bar.cols(), weights.bar.band(), block.covariance,
                  by_points ? kColumnsByRow : 1);

  const auto sum_task = [&](Index task) {
    CovarianceChunk chunk(block.covariance, Cells(block.x), Cells(block.x2));
    Part part{zeros_like(totals.sums), zeros_like(totals.by_x), zeros_like(totals.by_x2)};
    Eigen::ArrayXd buffer(CovarianceChunk::kMostRows);
    runs.for_each(task, [&](Range rows, Index col) {
      MappedArray weight(buffer.data(), rows.size());
      weight = MappedArray(&bar(rows.first, col), rows.size());
      for (Index k = 0; k < weights.v.cols(); ++k) {
        weight +=
            MappedArray(&Cells(weights.v)(rows.first, k), rows.size()) * Cells(weights.v2)(col, k);
      }
      if (is_half && rows.first + shift == col) part.sums(CovarianceSums::kTrace) += weight[0] /= 2;
      chunk.evaluate(rows, col);
      if (!by_points) return chunk.add_adjoint(weight.data(), part.sums.data());
      chunk.add_adjoint(weight.data(), part.sums.data(), cells_of(part.by_x), cells_of(part.by_x2));
    });
    return part;
  };
  in_order(runs.tasks(), by_points ? 2 * Index{host::threads()} : runs.tasks(), sum_task,
           [&](const Part& part) {
             add_to(totals.sums, part.sums);
             add_to(totals.by_x, part.by_x);
             add_to(totals.by_x2, part.by_x2);
           });
}

void CpuBackend::covariance_tangents(const Block& target, const Covariance& covariance,
                                     const Block& x, const Block& vector) {
  const Index size = x.rows();
  const double* v = Cells(vector).data();
  const Runs runs(size, size, {-size, 0}, covariance, kColumnsByRow);
  const auto sum_task = [&](Index task) {
    CovarianceChunk chunk(covariance, Cells(x), Cells(x));
    Eigen::ArrayXXd part = zeros_like(target);
    runs.for_each(task, [&](Range rows, Index col) {
      const Index below = rows.size() - (rows.first == col ? 1 : 0);
      const auto add = [&](Index sum, const Run& cells) {
        part.col(sum).segment(rows.first, rows.size()) += v[col] * cells;
        part(col, sum) += (cells.tail(below) * Run(v + rows.end - below, below)).sum();
      };
      chunk.evaluate(rows, col);
      chunk.derive(nullptr, add, {});
    });
    return part;
  };
  in_order(runs.tasks(), 2 * Index{host::threads()}, sum_task,
           [&](const Eigen::ArrayXXd& part) { add_to(target, part); });
  MappedArray(&Cells(target)(0, CovarianceSums::kTrace), size) += Run(v, size);
}

}  // namespace gpugp::cpu
