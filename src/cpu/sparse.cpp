#include "core/sparse.h"

#include <Eigen/Core>
#include <cstring>

#include "core/in_order.h"
#include "cpu/cpu_backend.h"

namespace gpugp::cpu {
namespace {

constexpr Index kWorkPerTask = 1 << 19, kRunsAtOnce = 1024, kCacheLine = 8;

const std::int32_t* indices_in(const Pool::Buffer& buffer) {
  return static_cast<const std::int32_t*>(buffer.get());
}
double* cells_in(const Pool::Buffer& buffer) { return static_cast<double*>(buffer.get()); }

Index rows_per_task(Index rows, Index work) {
  return std::max<Index>(1, kWorkPerTask / (1 + work / std::max<Index>(rows, 1)));
}

template <class Body>
void for_each_run(Index rows, Index work, Body body) {
  const Index each = rows_per_task(rows, work);
  parallel_for(ceil_divide(rows, each), [&](Index task) {
    body(Range{task * each, std::min(rows, (task + 1) * each)});
  });
}

// The rows of a product, a few columns at a time so that their sums stay in registers.
class RowMaker {
 public:
  RowMaker(const Sparse& matrix, const Rows& x, const Finish& finish, const Rows& result)
      : matrix_(matrix), finish_(finish), width_(x.width), x_(x), result_(result) {}

  void make(Index row, Range cols) const {
    Index col = cols.first;
    for (; col + 16 <= cols.end; col += 16) make<16>(row, col);
    for (; col + 8 <= cols.end; col += 8) make<8>(row, col);
    for (; col + 2 <= cols.end; col += 2) make<2>(row, col);
    if (col < cols.end) make<1>(row, col);
  }

 private:
  template <int kWidth>
  void make(Index row, Index col) const {
    using Run = Eigen::Array<double, kWidth, 1>;
    const auto at = [&](const Rows& rows, Index own) {
      return Eigen::Map<Run>(cells_in(rows.cells) + own * width_ + col);
    };
    const std::int32_t *starts = indices_in(matrix_.starts), *columns = indices_in(matrix_.columns);
    const double* values = cells_in(matrix_.values);
    const Index first = starts != nullptr ? starts[row] : row * matrix_.per_row;
    const Index end = starts != nullptr ? starts[row + 1] : first + matrix_.per_row;
    const double least = finish_.only_positive ? 0 : -HUGE_VAL;
    Run sum = Run::Zero();
    for (Index entry = first; entry < end; ++entry) {
      if (columns[entry] < 0) continue;
      sum += (values != nullptr ? std::max(values[entry], least) : 1) * at(x_, columns[entry]);
    }
    const auto or_one = [row](const Rows& scale) {
      return scale.cells ? cells_in(scale.cells)[row] : 1;
    };
    const double scale = or_one(finish_.scale), own_scale = or_one(finish_.own_scale);
    const Run own = finish_.own.cells ? Run(at(finish_.own, row)) : Run(Run::Zero());
    if (finish_.saturates) {
      at(result_, row) = own_scale * (own + sum) / (1 + scale * (own + sum));
    } else {
      at(result_, row) = own_scale * own + scale * sum;
    }
  }

  const Sparse& matrix_;
  const Finish& finish_;
  Index width_;
  const Rows &x_, &result_;
};

class HostAlgebra final : public SparseAlgebra {
 public:
  explicit HostAlgebra(Pool& pool) : pool_(pool) {}

  Pool::Buffer send(const void* from, size_t bytes) override {
    Pool::Buffer buffer = pool_.take(bytes);
    std::memcpy(buffer.get(), from, bytes);
    return buffer;
  }

  std::vector<double> download(const Rows& x) override {
    return {cells_in(x.cells), cells_in(x.cells) + x.size()};
  }

  Rows product(const Sparse& matrix, const Rows& x, const Finish& finish) override {
    Rows result = take(matrix.rows, x.width);
    const RowMaker maker(matrix, x, finish, result);
    for_each_run(matrix.rows, (matrix.entries + matrix.rows) * x.width, [&](Range rows) {
      for (Index row = rows.first; row < rows.end; ++row) maker.make(row, {0, x.width});
    });
    return result;
  }

  // Rows wait for each other, so threads share out the columns.
  Rows sweep(const Sparse& matrix, const Levels& /*levels*/, bool is_upper,
             const Finish& finish) override {
    const Index width = finish.own.width;
    Rows result = take(matrix.rows, width);
    const RowMaker maker(matrix, result, finish, result);
    const Index each = round_up(rows_per_task(width, matrix.entries * width), kCacheLine);
    parallel_for(ceil_divide(width, each), [&](Index task) {
      const Range cols{task * each, std::min(width, (task + 1) * each)};
      for (Index k = 0; k < matrix.rows; ++k) maker.make(is_upper ? matrix.rows - 1 - k : k, cols);
    });
    return result;
  }

  Rows plus(const Rows& x, const std::vector<double>& times, const Rows& y) override {
    Rows result = take(x.count, x.width);
    const Eigen::Map<const Eigen::ArrayXd> factors(times.data(), x.width);
    for_each_run(x.count, x.size(), [&](Range rows) {
      if (x.width == 1) {
        cells(result, rows) = cells(x, rows) + times[0] * cells(y, rows);
      } else {
        table(result, rows) = table(x, rows) + table(y, rows).colwise() * factors;
      }
    });
    return result;
  }

  std::vector<double> column_dots(const Rows& x, const Rows& y) override {
    const Index each = rows_per_task(x.count, x.size());
    const auto sum_task = [&](Index task) {
      std::vector<double> sums(x.width);
      const double *left = cells_in(x.cells), *right = cells_in(y.cells);
      for (Index row = task * each; row < std::min(x.count, (task + 1) * each); ++row) {
        for (Index col = 0; col < x.width; ++col) {
          sums[col] += left[row * x.width + col] * right[row * x.width + col];
        }
      }
      return sums;
    };
    std::vector<double> total(x.width);
    in_order(ceil_divide(x.count, each), kRunsAtOnce, sum_task, [&](const auto& sums) {
      for (Index col = 0; col < x.width; ++col) total[col] += sums[col];
    });
    return total;
  }

  Rows sampled_product(const Sparse& matrix, const Rows& left, const Rows& right,
                       const Rows& before, const Rows& absent) override {
    Rows result = take(matrix.entries, 1);
    for_each_run(matrix.rows, matrix.entries * left.width, [&](Range rows) {
      for (Index entry = rows.first * matrix.per_row; entry < rows.end * matrix.per_row; ++entry) {
        const Index row = entry / matrix.per_row, column = indices_in(matrix.columns)[entry];
        double cell = before.cells ? cells_in(before.cells)[entry] : 0;
        if (column >= 0) {
          cell += (cells(left, {row, row + 1}) * cells(right, {column, column + 1})).sum();
        } else if (absent.cells) {
          cell += cells_in(absent.cells)[row];
        }
        cells_in(result.cells)[entry] = cell;
      }
    });
    return result;
  }

 private:
  Rows take(Index count, Index width) {
    return {count, width, pool_.take(static_cast<size_t>(count * width) * sizeof(double))};
  }
  static Eigen::Map<Eigen::ArrayXd> cells(const Rows& x, Range rows) {
    return {cells_in(x.cells) + rows.first * x.width, rows.size() * x.width};
  }
  static Eigen::Map<Eigen::ArrayXXd> table(const Rows& x, Range rows) {
    return {cells_in(x.cells) + rows.first * x.width, x.width, rows.size()};
  }

  Pool& pool_;
};

}  // namespace

std::unique_ptr<SparseAlgebra> CpuBackend::sparse_algebra() {
  return std::make_unique<HostAlgebra>(pool());
}

}  // namespace gpugp::cpu
