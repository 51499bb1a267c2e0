// The host's side of the layout that inst/kernels/core/tiles.cl draws.
#ifndef GPUGP_OPENCL_TILED_STORAGE_H
#define GPUGP_OPENCL_TILED_STORAGE_H

#include <vector>

#include "core/block.h"
#include "opencl/device.h"

namespace gpugp::opencl {

// OpenCL lets one buffer be as small as a quarter of the device's memory.
constexpr size_t kMostParts = 5;

// Counts of tiles fit 32 bits, because R's dimensions do. Offsets in cells are 64-bit.
struct Layout {
  cl_long part_tiles;
  cl_int span, row, col, height_shift, width, packing;
};

// The smallest power of two that holds `rows`, up to a tile, as a shift.
inline int height_shift_for(Index rows, int tile_shift) {
  int shift = 0;
  while (shift < tile_shift && (Index{1} << shift) < rows) ++shift;
  return shift;
}

struct TiledStorage : Storage {
  TiledStorage(Backend& backend, Index rows, Index cols, Packing packing, int tile_shift);

  Index tile() const { return Index{1} << tile_shift; }
  Index height() const { return Index{1} << height_shift; }
  Index tile_cells() const { return height() * width; }
  bool has_whole_tiles() const { return height() == tile() && width == tile(); }
  Index tile_count() const;

  struct Position {
    Index i, j;
  };
  // The tile in the slot after that of `at`.
  Position next(Position at) const;

  int tile_shift, height_shift;
  Index width, span, part_tiles = 1;
  Index layer_cells = 0;  // from one layer to the next, or 0 if all are the same
  std::vector<Pool::Buffer> parts;
};

inline const TiledStorage& tiled(const Block& block) {
  return static_cast<const TiledStorage&>(*block.storage());
}

Layout layout_of(const Block& block);

}  // namespace gpugp::opencl

#endif
