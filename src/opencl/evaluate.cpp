#include "core/evaluate.h"

#include <algorithm>

#include "opencl/expression_source.h"
#include "opencl/launch.h"

namespace gpugp::opencl {
namespace {

struct Domain {
  cl_long rows, cols;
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

}  // namespace

Block OpenClBackend::evaluate(const Program& program, const Block* target, const Fold* fold) {
  const Index tile = block_size();
  const int shift = target != nullptr ? tiled(*target).height_shift
                                      : height_shift_for(program.rows, limits().tile_shift);
  const Index width = target != nullptr ? tiled(*target).width : std::min(tile, program.cols);
  // A store takes a quarter of a tile, to spread small jobs; a fold takes it whole, to leave less.
  const Index slice = fold != nullptr ? tile : std::min(tile, tile * tile / 4 >> shift);
  const Index down = ceil_divide(program.rows, tile);
  const Index across = ceil_divide(program.cols, tile) * ceil_divide(width, slice);
  const bool by_row = fold != nullptr && fold->by_row;
  Block partial =
      fold != nullptr ? allocate(by_row ? program.rows : down, across, Packing::Full) : *target;

  Launch launch(*this, "evaluate",
                {"special_functions.h", "cell_functions.h", "reductions.h", "evaluate.cl"},
                expression_source(program, fold));
  launch << Domain{program.rows,
                   program.cols,
                   static_cast<cl_short>(shift),
                   static_cast<cl_short>(width),
                   static_cast<cl_short>(slice),
                   static_cast<cl_short>(by_row)}
         << (target != nullptr ? *target : partial) << partial;
  for (const Block& operand : program.operands) launch << operand;
  for (const Index index : program.indices) launch << cl_long{index};
  for (const double scalar : program.scalars) launch << Real{scalar};
  launch.run(down * across, {fold != nullptr ? "reduction" : "expression", 0,
                             bytes_moved(program, target, real_bytes())});

  if (fold == nullptr) return {};
  const bool done = across == 1 && (by_row || down == 1);
  return done ? partial : reduce(read(partial), *fold);
}

void OpenClBackend::scatter(const Block& target, const Block& cells) {
  const Index items = Index{limits().side} * limits().side;
  (Launch(*this, "scatter", {"scatter.cl"}) << cl_long{cells.rows()} << target << cells)
      .run(ceil_divide(cells.rows(), items), {"scatter"});
}

}  // namespace gpugp::opencl
