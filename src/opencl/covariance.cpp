#include <algorithm>

#include "core/evaluate.h"
#include "opencl/covariance_source.h"
#include "opencl/launch.h"
#include "opencl/trials.h"

namespace gpugp::opencl {
namespace {

// What both kernels need to know of a covariance.
class Plan {
 public:
  Plan(OpenClBackend& backend, const Covariance& covariance)
      : backend_(backend), covariance_(covariance) {
    // An item keeps a sum for each leaf of each of its cells, and the costly ones share little.
    const bool light =
        covariance.leaves.size() == 1 && covariance.leaves[0].family != formulas::kMatern;
    cells_ = backend.limits().is_gpu ? (light ? 4 : covariance.leaves.size() <= 4 ? 2 : 1) : 2;
  }

  Launch launch(const char* kernel, const char* file, const std::string& defines = "") const {
    return {backend_,
            kernel,
            {"special_functions.h", "covariance_formulas.h", "covariance_table.cl",
             "covariance_patch.cl", file},
            defines + define("CELLS", cells_) + covariance_source(covariance_)};
  }

  Index groups(const Block& block) const {
    const Index tile = backend_.block_size(), patches = tile / (cells_ * backend_.limits().side);
    return ceil_divide(block.rows(), tile) * ceil_divide(block.cols(), tile) * patches * patches;
  }

  double flops(const Block& block) const {
    const Index corner = std::max<Index>(0, block.cols() - block.band().last);
    const double missing = cells(corner, corner) / 2;
    return covariance_.flops() * (cells(block.rows(), block.cols()) - missing);
  }

  // Calls body(part, row, col) for parts that are short enough for a launch. A part of a lower
  // half starts at the diagonal.
  template <class Body>
  void for_each_part(const Block& whole, Index most_cells, Body body) const {
    const Index tile = backend_.block_size();
    const double in_time =
        OpenClBackend::kSecondsPerLaunch * backend_.flops_per_second() / covariance_.flops();
    const Index width =
        std::min(most_cells, static_cast<Index>(in_time)) / whole.rows() / tile * tile;
    for (Index col = 0; col < whole.cols(); col += std::max(tile, width)) {
      const Index row = std::max<Index>(0, col - whole.band().last);
      const Block part = whole.sub(row, col, whole.rows() - row,
                                   std::min(std::max(tile, width), whole.cols() - col));
      backend_.with_fitting_groups([&] { body(part, row, col); });
    }
  }

 private:
  OpenClBackend& backend_;
  const Covariance& covariance_;
  Index cells_;
};

}  // namespace

// An upload waits for the queue, so the last table is kept for the launches that follow.
Pool::Buffer OpenClBackend::table_for(const Covariance& covariance) {
  std::vector<double> numbers = covariance_table(covariance);
  if (numbers != table_numbers_) {
    table_numbers_.clear();
    table_.reset();
    table_ = upload_reals(numbers);
    table_numbers_ = std::move(numbers);
  }
  return table_;
}

void OpenClBackend::covariance(const Block& target, const CovarianceBlock& block,
                               const Block& diagonal, std::optional<Index> by_input) {
  const Plan plan(*this, block.covariance);
  const Pool::Buffer table = table_for(block.covariance);
  plan.for_each_part(target, Index{1} << 30, [&](const Block& part, Index row, Index col) {
    const Block x = block.x.rows_from(row, part.rows());
    Launch launch =
        plan.launch("covariance", "covariance.cl", define("BY_INPUT", by_input ? 1 : 0));
    launch.checked_by(trials::covariance(block, by_input));
    launch << cl_long{part.rows()} << cl_long{part.cols()} << cl_int{!diagonal.is_empty()}
           << static_cast<cl_int>(by_input.value_or(0)) << as_buffer(table) << part << x
           << block.x2.rows_from(col, part.cols())
           << (diagonal.is_empty() ? x : diagonal.rows_from(row, part.rows()));
    launch.run(plan.groups(part), {"covariance", plan.flops(part)});
  });
}

void OpenClBackend::covariance_adjoint(const Block& sums, const CovarianceBlock& block,
                                       const CovarianceWeights& weights) {
  const Plan plan(*this, block.covariance);
  const Pool::Buffer table = table_for(block.covariance);
  const Index rank = weights.v.cols();
  // The partial sums grow with the cells times the parameters.
  const Index most_cells = (Index{1} << 32) / sums.rows();
  plan.for_each_part(weights.bar, most_cells, [&](const Block& part, Index row, Index col) {
    const Block partial = allocate(sums.rows(), plan.groups(part), Packing::Full);
    const Block x = block.x.rows_from(row, part.rows()), x2 = block.x2.rows_from(col, part.cols());
    Launch launch = plan.launch("covariance_adjoint", "covariance_adjoint.cl");
    launch.checked_by(trials::covariance_adjoint(block));
    launch << cl_long{part.rows()} << cl_long{part.cols()} << static_cast<cl_int>(rank)
           << as_buffer(table) << partial << part << x << x2
           << (rank > 0 ? weights.v.rows_from(row, part.rows()) : x)
           << (rank > 0 ? weights.v2.rows_from(col, part.cols()) : x2);
    launch.run(partial.cols(), {"covariance gradient", 2 * plan.flops(part)});
    assign(sums, read(sums) + read(reduce(read(partial), {formulas::kSum, true})));
  });
}

}  // namespace gpugp::opencl
