#include "core/sparse.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "opencl/relay.h"

namespace gpugp::opencl {
namespace {

// The items of one row in a sweep. Levels::kPadding such rows fill the largest work-group.
constexpr Index kLanes = 32;
// A level this narrow does not repay a launch of its own.
constexpr Index kNarrowSteps = 4;
constexpr Index kMostLevelsAtOnce = 20000;

// Mirrors inst/kernels/core/sparse_product.cl.
struct SparseJob {
  cl_int rows, width, per_row, across, split, has;
  cl_int first_slot, steps, slots;
};
constexpr cl_int kSweeps = 128, kBackwards = 256;

cl_int narrow(Index value) { return static_cast<cl_int>(value); }

Index power_of_two_from(Index least, Index most) {
  Index power = 1;
  while (power < least && power < most) power *= 2;
  return power;
}

// Uses every kernel, with each of its options.
std::vector<double> trial(Backend& backend) {
  constexpr Index kRows = 70, kPerRow = 5, kWidth = 3;
  const auto waves = [](Index count, double step) {
    std::vector<double> values(count);
    for (Index k = 0; k < count; ++k) values[k] = 0.2 + 0.3 * std::sin(step * double(k));
    return values;
  };
  Pattern lower{kRows, kPerRow, {}, Indices(kRows * kPerRow)};
  for (Index entry = 0; entry < kRows * kPerRow; ++entry) {
    lower.columns[entry] = narrow(entry / kPerRow / (2 + entry % kPerRow) - 1);
  }
  Indices sources;
  const Pattern upper = transposed(lower, kRows, sources);
  const std::unique_ptr<SparseAlgebra> algebra = backend.sparse_algebra();
  const Sparse matrix = algebra->place(lower, waves(kRows * kPerRow, 1));
  const Levels levels = algebra->levels_of(lower);
  const Rows x = algebra->upload(waves(kRows * kWidth, 2), kWidth);
  const Rows scale = algebra->upload(waves(kRows, 3));
  const Rows solved = algebra->sweep(matrix, levels, false, {scale, x, scale, true, true});
  const Rows back = algebra->sweep(algebra->place(upper), levels, true, {scale, solved});
  const Rows y = algebra->plus(algebra->product(matrix, back, {}), waves(kWidth, 4), x);
  std::vector<double> result = algebra->download(algebra->sampled_product(
      matrix, x, y, algebra->sampled_product(matrix, y, x, {}, {}), scale));
  for (const double dot : algebra->column_dots(x, y)) result.push_back(dot / kRows);
  return result;
}

class DeviceAlgebra final : public SparseAlgebra {
 public:
  explicit DeviceAlgebra(OpenClBackend& backend)
      : backend_(backend), items_(Index{backend.limits().side} * backend.limits().side) {}

  Pool::Buffer send(const void* from, size_t bytes) override {
    require_own_process();
    Pool::Buffer buffer = backend_.pool().take(bytes);
    backend_.device().write(as_buffer(buffer), 0, bytes, from);
    return buffer;
  }

  std::vector<double> download(const Rows& x) override {
    std::vector<double> cells(x.size());
    if (cells.empty()) return cells;
    check(backend_.device().queue().enqueueReadBuffer(as_buffer(x.cells), CL_TRUE, 0,
                                                      cells.size() * sizeof(double), cells.data()),
          "reading a result");
    return cells;
  }

  Rows product(const Sparse& matrix, const Rows& x, const Finish& finish) override {
    Rows result = take(matrix.rows, x.width);
    SparseJob job = job_for(matrix, x.width, finish);
    job.split = narrow(power_of_two_from(matrix.entries / std::max<Index>(1, 4 * matrix.rows),
                                         kLanes / job.across));
    const Index per_group = items_ / (Index{job.across} * job.split);
    const Index each = round_up(slots_in_time(matrix, x.width), per_group);
    for (Index first = 0; first < matrix.rows; first += each) {
      job.first_slot = narrow(first);
      run(job, {matrix, {}, x, finish, result}, false, std::min(each, matrix.rows - first));
    }
    return result;
  }

  Rows sweep(const Sparse& matrix, const Levels& levels, bool is_upper,
             const Finish& finish) override {
    const bool waits = backend_.limits().can_wait;
    const Index width = finish.own.width, slots = levels.ends.back();
    Rows result = take(matrix.rows, width, waits);
    SparseJob job = job_for(matrix, width, finish);
    job.has |= kSweeps | (is_upper ? kBackwards : 0);
    job.split = narrow(kLanes / job.across);
    job.slots = narrow(slots);
    const auto count = static_cast<Index>(levels.ends.size()), per_group = items_ / kLanes;
    const auto start_of = [&](Index level) {
      const Index before = (is_upper ? count - level : level) - 1;
      const Index end = before < 0 ? 0 : levels.ends[before];
      return is_upper ? slots - end : end;
    };
    const auto shares_launch = [&](Index level) {
      return waits || start_of(level + 1) - start_of(level) <= kNarrowSteps * per_group;
    };
    const Index most = slots_in_time(matrix, width);
    for (Index first = 0, end = 1; first < count; first = end++) {
      while (end < count && shares_launch(first) && shares_launch(end) &&
             end - first < kMostLevelsAtOnce && start_of(end + 1) - start_of(first) <= most) {
        ++end;
      }
      const Index taken = start_of(end) - start_of(first);
      job.first_slot = narrow(start_of(first));
      job.steps = narrow(!waits && end - first > 1 ? taken / per_group : 1);
      run(job, {matrix, levels.slots, result, finish, result}, waits, taken);
    }
    return result;
  }

  Rows plus(const Rows& x, const std::vector<double>& times, const Rows& y) override {
    Rows result = take(x.count, x.width);
    // As an argument, the factors need no copy, which would wait for the queue.
    for (Index first = 0; first < x.width; first += kLanes) {
      const Index cols = std::min(kLanes, x.width - first);
      std::array<double, kLanes> factors{};
      std::copy_n(times.begin() + first, cols, factors.begin());
      Launch launch = launch_of("rows_plus", "core/sparse_rows.cl");
      launch << cl_long{x.count * cols} << narrow(x.width) << narrow(first) << narrow(cols)
             << as_buffer(x.cells) << factors << as_buffer(y.cells) << as_buffer(result.cells);
      launch.run(ceil_divide(x.count * cols, items_),
                 {"sparse steps", 0, 24 * cells(x.count, cols)});
    }
    return result;
  }

  std::vector<double> column_dots(const Rows& x, const Rows& y) override {
    const Index across = power_of_two_from(x.width, kLanes);
    const Index shares = std::clamp<Index>(ceil_divide(x.count * across, 8 * items_), 1, 512);
    const Rows partial = take(shares, x.width);
    Launch launch = launch_of("column_dots", "core/sparse_rows.cl");
    launch << narrow(x.count) << narrow(x.width) << narrow(across) << narrow(shares)
           << as_buffer(x.cells) << as_buffer(y.cells) << as_buffer(partial.cells);
    launch.run(shares * ceil_divide(x.width, across),
               {"sparse steps", 0, 16 * cells(x.count, x.width)});
    const std::vector<double> parts = download(partial);
    std::vector<double> total(x.width);
    for (Index cell = 0; cell < partial.size(); ++cell) total[cell % x.width] += parts[cell];
    return total;
  }

  Rows sampled_product(const Sparse& matrix, const Rows& left, const Rows& right,
                       const Rows& before, const Rows& absent) override {
    Rows result = take(matrix.entries, 1);
    Launch launch = launch_of("sampled_product", "core/sparse_rows.cl");
    launch << cl_long{matrix.entries} << narrow(matrix.per_row) << narrow(left.width)
           << cl_int{before.cells ? 1 : 0} << cl_int{absent.cells ? 1 : 0};
    for (const Pool::Buffer& buffer :
         {matrix.columns, left.cells, right.cells, before.cells, absent.cells, result.cells}) {
      launch << as_buffer(buffer ? buffer : left.cells);
    }
    launch.run(ceil_divide(matrix.entries, items_),
               {"sampled product", 2 * cells(matrix.entries, left.width)});
    return result;
  }

 private:
  struct Operands {
    const Sparse& matrix;
    Pool::Buffer slots;
    const Rows& x;
    const Finish& finish;
    const Rows& result;
  };

  // The cell after the last is for a sweep's tickets.
  Rows take(Index count, Index width, bool as_unwritten = false) {
    require_own_process();
    const Index cells = count * width + 1;
    return {count, width,
            as_unwritten ? take_filled(backend_, cells * backend_.real_bytes(), -1)
                         : backend_.take_reals(cells)};
  }

  Launch launch_of(const char* kernel, const char* file, const std::string& generated = "") {
    Launch launch(backend_, kernel, {file}, generated);
    launch.checked_by(trial);
    return launch;
  }

  static Work work_for(const Sparse& matrix, Index width, Index rows, const char* label) {
    const double entries = cells(rows, 1 + matrix.entries / std::max<Index>(1, matrix.rows));
    return {label, 2 * entries * double(width), entries * (12 + 8 * double(width))};
  }

  Index slots_in_time(const Sparse& matrix, Index width) const {
    const double each = backend_.seconds_for(work_for(matrix, width, 1, ""));
    return static_cast<Index>(std::clamp(OpenClBackend::kSecondsPerLaunch / each, 1.0, 1e9));
  }

  static SparseJob job_for(const Sparse& matrix, Index width, const Finish& finish) {
    cl_int has = 0, bit = 1;
    for (const bool flag : {bool(matrix.starts), bool(matrix.values), bool(finish.scale.cells),
                            bool(finish.own.cells), bool(finish.own_scale.cells),
                            finish.only_positive, finish.saturates}) {
      if (flag) has |= bit;
      bit *= 2;
    }
    const cl_int rows = narrow(matrix.rows), across = narrow(power_of_two_from(width, kLanes));
    return {rows, narrow(width), narrow(matrix.per_row), across, 1, has, 0, 1, rows};
  }

  void run(const SparseJob& job, const Operands& operands, bool waits, Index slots) {
    const auto& [matrix, order, x, finish, result] = operands;
    Launch launch =
        launch_of("sparse_product", "core/sparse_product.cl", define("WAITS", waits ? 1 : 0));
    launch << job;
    for (const Pool::Buffer& buffer :
         {order, matrix.starts, matrix.columns, matrix.values, finish.scale.cells, finish.own.cells,
          finish.own_scale.cells, x.cells, result.cells}) {
      launch << as_buffer(buffer ? buffer : result.cells);
    }
    launch.run(ceil_divide(slots * job.across * job.split, items_ * job.steps),
               work_for(matrix, x.width, slots, order ? "sparse solve" : "sparse product"));
  }

  OpenClBackend& backend_;
  Index items_;
};

}  // namespace

std::unique_ptr<SparseAlgebra> OpenClBackend::sparse_algebra() {
  if (is_single()) throw BadArgument("iterative solves need double precision.");
  return std::make_unique<DeviceAlgebra>(*this);
}

}  // namespace gpugp::opencl
