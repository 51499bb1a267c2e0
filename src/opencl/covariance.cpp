#include <algorithm>

#include "core/evaluate.h"
#include "opencl/covariance_source.h"
#include "opencl/launch.h"
#include "opencl/trials.h"

namespace gpugp::opencl {
namespace {

// How many sums for single points a launch may leave.
constexpr Index kMostPointSums = Index{1} << 23;

// For a profile that loops, or is very long.
constexpr double kLeastCostlyFlops = 2000;

// A piece of a matrix that is short enough for a launch. In a lower half it starts on the diagonal.
struct Part {
  Index row, col, rows, cols;
  double flops;

  Block of(const Block& whole) const { return whole.sub(row, col, rows, cols); }
  Block down(const Block& by_row) const { return by_row.rows_from(row, rows); }
  Block across(const Block& by_col) const { return by_col.rows_from(col, cols); }
};

// What the kernels need to know of a covariance.
class Plan {
 public:
  // An item keeps numbers for each leaf of each of its cells, and the costly ones share little.
  Plan(OpenClBackend& backend, const Covariance& covariance, bool keeps_much = false)
      : backend_(backend), covariance_(covariance) {
    const size_t load = covariance.leaves.size() * (keeps_much ? 2 : 1);
    const bool light = load == 1 && covariance.leaves[0].profile_flops() < kLeastCostlyFlops;
    cells_ = backend.limits().is_gpu ? (light ? 4 : load <= 4 ? 2 : 1) : 2;
  }

  Launch launch(const char* kernel, const char* file, const std::string& defines = "") const {
    return {backend_, kernel, covariance_files(covariance_, {"gp/covariance_patch.cl", file}),
            defines + define("CELLS", cells_) + covariance_source(covariance_)};
  }

  cl_int table_size() const { return static_cast<cl_int>(covariance_table_size(covariance_)); }
  Index patch() const { return cells_ * backend_.limits().side; }
  Index patches(Index count) const { return round_up(count, backend_.block_size()) / patch(); }
  Index groups(const Part& part) const { return patches(part.rows) * patches(part.cols); }

  // The matrix has no cells whose column is more than `above` past their row.
  void for_each_part(Index rows, Index cols, Index above, Index most_cells,
                     const std::function<void(const Part&)>& body) const {
    const Index tile = backend_.block_size();
    const double in_time = OpenClBackend::kSecondsPerLaunch * backend_.flops_per_second() /
                           (covariance_.flops() * static_cast<double>(backend_.layers()));
    const Index width =
        std::max(tile, std::min(most_cells / backend_.layers(), static_cast<Index>(in_time)) /
                           rows / tile * tile);
    for (Index col = 0; col < cols; col += width) {
      const Index row = std::max<Index>(0, col - above), own = std::min(width, cols - col);
      const Index corner = std::max<Index>(0, col + own - row - above);
      const double filled = cells(rows - row, own) - cells(corner, corner) / 2;
      const Part part{row, col, rows - row, own, covariance_.flops() * filled};
      backend_.with_fitting_groups([&] { body(part); });
    }
  }

  void for_each_part(const Block& whole, Index most_cells,
                     const std::function<void(const Part&)>& body) const {
    for_each_part(whole.rows(), whole.cols(), whole.band().last, most_cells, body);
  }

  // The most cells in a launch that has this many sums for each point.
  Index most_cells_by_point(Index sums) const { return kMostPointSums * patch() / (2 * sums); }

  // Runs a kernel whose last arguments are those of pool_by_point() in covariance_patch.cl, and
  // adds its sums for the part's rows and columns to those of the whole.
  void run_by_point(Launch& launch, const Part& part, const Work& work, const Block& by_row,
                    const Block& by_col) const {
    const Index sums = by_row.cols();
    const Block down = backend_.allocate(part.rows, sums * patches(part.cols), Packing::Full);
    const Block across = backend_.allocate(part.cols, sums * patches(part.rows), Packing::Full);
    launch << down << across;
    launch.run(groups(part), work);
    add_runs(part.down(by_row), down);
    add_runs(part.across(by_col), across);
  }

 private:
  void add_runs(const Block& target, const Block& partial) const {
    const Index side = backend_.limits().side;
    const double read = cells(partial.rows(), partial.cols());
    Launch launch(backend_, "add_runs", {"gp/add_runs.cl"});
    launch << cl_long{target.rows()} << static_cast<cl_int>(partial.cols() / target.cols())
           << target << partial;
    launch.run(ceil_divide(target.rows(), side) * target.cols(),
               {"sums by point", read, read * static_cast<double>(backend_.real_bytes())});
  }

  OpenClBackend& backend_;
  const Covariance& covariance_;
  Index cells_;
};

}  // namespace

void OpenClBackend::covariance(const Block& target, const CovarianceBlock& block,
                               const Block& diagonal, std::optional<Index> by_input) {
  const Plan plan(*this, block.covariance);
  const Pool::Buffer table = table_for(block.covariance, block.by_layer);
  plan.for_each_part(target, Index{1} << 30, [&](const Part& part) {
    const Block x = part.down(block.x);
    Launch launch =
        plan.launch("covariance", "gp/covariance.cl", define("BY_INPUT", by_input ? 1 : 0));
    launch.checked_by(trials::covariance(block, by_input));
    launch << cl_long{part.rows} << cl_long{part.cols} << cl_int{!diagonal.is_empty()}
           << static_cast<cl_int>(by_input.value_or(0)) << plan.table_size() << as_buffer(table)
           << part.of(target) << x << part.across(block.x2)
           << (diagonal.is_empty() ? x : part.down(diagonal));
    launch.run(plan.groups(part), {"covariance", part.flops});
  });
}

void OpenClBackend::covariance_adjoint(const CovarianceTotals& totals, const CovarianceBlock& block,
                                       const CovarianceWeights& weights) {
  const Plan plan(*this, block.covariance);
  const Pool::Buffer table = table_for(block.covariance, block.by_layer);
  const Block& sums = totals.sums;
  const Index rank = weights.v.cols();
  const bool by_points = !totals.by_x.is_empty();
  // The partial sums grow with the cells times the parameters.
  const Index most_cells =
      by_points ? plan.most_cells_by_point(totals.by_x.cols()) : (Index{1} << 32) / sums.rows();
  plan.for_each_part(weights.bar, most_cells, [&](const Part& part) {
    const Block partial = allocate(sums.rows(), plan.groups(part), Packing::Full);
    const Block x = part.down(block.x), x2 = part.across(block.x2);
    Launch launch = plan.launch("covariance_adjoint", "gp/covariance_adjoint.cl",
                                define("BY_POINTS", by_points ? 1 : 0));
    launch.checked_by(trials::covariance_adjoint(block, by_points));
    launch << cl_long{part.rows} << cl_long{part.cols} << static_cast<cl_int>(rank)
           << plan.table_size() << as_buffer(table) << partial << part.of(weights.bar) << x << x2
           << (rank > 0 ? part.down(weights.v) : x) << (rank > 0 ? part.across(weights.v2) : x2);
    const Work work{"covariance gradient", 2 * part.flops};
    if (by_points) {
      plan.run_by_point(launch, part, work, totals.by_x, totals.by_x2);
    } else {
      launch.run(plan.groups(part), work);
    }
    assign(sums, read(sums) + read(reduce(read(partial), {formulas::kSum, true})));
  });
}

void OpenClBackend::covariance_tangents(const Block& target, const Covariance& covariance,
                                        const Block& x, const Block& vector) {
  const Plan plan(*this, covariance, true);
  const Pool::Buffer table = table_for(covariance);
  // Narrow parts waste little on the cells above the diagonal.
  const Index most_cells =
      std::min(plan.most_cells_by_point(target.cols()), 8 * block_size() * x.rows());
  plan.for_each_part(x.rows(), x.rows(), 0, most_cells, [&](const Part& part) {
    Launch launch = plan.launch("covariance_tangents", "gp/covariance_tangents.cl");
    launch.checked_by(trials::covariance_tangents(covariance, x.cols()));
    launch << cl_long{part.rows} << cl_long{part.cols} << as_buffer(table) << part.down(x)
           << part.across(x) << part.down(vector) << part.across(vector);
    plan.run_by_point(launch, part, {"covariance tangents", 3 * part.flops}, target, target);
  });
}

}  // namespace gpugp::opencl
