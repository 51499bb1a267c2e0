#include "core/evaluate.h"

#include <algorithm>

#include "opencl/expression_source.h"
#include "opencl/launch.h"

namespace gpugp::opencl {
namespace {

struct Domain {
  cl_long rows, cols, first_group;
  cl_short height_shift, width, slice, by_row;
};

double bytes_moved(const Program& program, const Block* target, Index real_bytes) {
  const double all = cells(program.rows, program.cols);
  const auto touched = [all](const Block& block) {
    return std::min(all, cells(block.rows(), block.cols()) * (block.is_dense() ? 1 : 0.5));
  };
  double total = target != nullptr ? touched(*target) : 0;
  for (const Block& operand : program.operands) total += touched(operand);
  return total * static_cast<double>(real_bytes);
}

// Roughly the arithmetic for one cell, for sizing launches.
double instruction_flops(const Instruction& step) {
  if (step.op == Op::Divide || step.op == Op::Modulo) return 50;
  return step.op == Op::Apply ? flops_of(static_cast<Function>(step.detail)) : 1;
}

Work work_of(const Program& program, const Block* target, const Fold* fold, Index real_bytes) {
  double flops = 0;
  for (const Instruction& step : program.code) flops += instruction_flops(step);
  return {fold != nullptr ? "reduction" : "expression", flops * cells(program.rows, program.cols),
          bytes_moved(program, target, real_bytes)};
}

// Returns the partial results of a fold.
Block run_program(OpenClBackend& backend, const Program& program, const Block* target,
                  const Fold* fold) {
  const Limits& limits = backend.limits();
  const Index tile = backend.block_size();
  const int shift = target != nullptr ? tiled(*target).height_shift
                                      : height_shift_for(program.rows, limits.tile_shift);
  const Index width = target != nullptr ? tiled(*target).width : std::min(tile, program.cols);
  // A store takes a quarter of a tile, to spread small jobs; a fold takes it whole, to leave less.
  const Index slice = fold != nullptr ? tile : std::min(tile, tile * tile / 4 >> shift);
  const Index stripes = ceil_divide(Index{1} << shift, Index{limits.side} * limits.side);
  const Index down = ceil_divide(program.rows, tile) * stripes;
  const Index across = ceil_divide(program.cols, tile) * ceil_divide(width, slice);
  const bool by_row = fold != nullptr && fold->by_row;
  Block partial = fold != nullptr
                      ? backend.allocate(by_row ? program.rows : down, across, Packing::Full)
                      : *target;

  const Work work = work_of(program, target, fold, backend.real_bytes());
  const Index groups = down * across;
  const double launches = std::ceil(backend.seconds_for(work) / OpenClBackend::kSecondsPerLaunch);
  const Index at_once =
      std::max(4 * limits.compute_units,
               ceil_divide(groups, std::max<Index>(1, static_cast<Index>(launches))));
  for (Index first = 0; first < groups; first += at_once) {
    Launch launch(backend, "evaluate",
                  {"core/special_functions.h", "core/distributions.h", "core/tails.h",
                   "core/cell_functions.h", "core/reductions.h", "core/evaluate.cl"},
                  expression_source(program, fold));
    launch << Domain{program.rows,
                     program.cols,
                     first,
                     static_cast<cl_short>(shift),
                     static_cast<cl_short>(width),
                     static_cast<cl_short>(slice),
                     static_cast<cl_short>(by_row)}
           << (target != nullptr ? *target : partial) << partial;
    for (const Block& operand : program.operands) launch << operand;
    for (const Index index : program.indices) launch << cl_long{index};
    for (const double scalar : program.scalars) launch << Real{scalar};
    const Index count = std::min(at_once, groups - first);
    const double share = static_cast<double>(count) / static_cast<double>(groups);
    launch.run(count, {work.label, share * work.flops, share * work.bytes});
  }
  return partial;
}

}  // namespace

Block OpenClBackend::evaluate(const Program& program, const Block* target, const Fold* fold) {
  Block partial;
  with_fitting_groups([&] { partial = run_program(*this, program, target, fold); });
  if (fold == nullptr) return {};
  const bool done = partial.cols() == 1 && (fold->by_row || partial.rows() == 1);
  return done ? partial : reduce(read(partial), *fold);
}

void OpenClBackend::scatter(const Block& target, const Block& cells) {
  const Index items = Index{limits().side} * limits().side;
  (Launch(*this, "scatter", {"core/scatter.cl"}) << cl_long{cells.rows()} << target << cells)
      .run(ceil_divide(cells.rows(), items), {"scatter"});
}

}  // namespace gpugp::opencl
