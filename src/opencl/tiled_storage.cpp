#include "opencl/tiled_storage.h"

#include <algorithm>

namespace gpugp::opencl {

TiledStorage::TiledStorage(Backend& backend, Index rows, Index cols, Packing packing,
                           int tile_shift)
    : Storage(backend, rows, cols, packing),
      tile_shift(tile_shift),
      height_shift(packing == Packing::Full ? height_shift_for(rows, tile_shift) : tile_shift),
      width(packing == Packing::Full ? std::clamp<Index>(cols, 1, tile()) : tile()),
      span(ceil_divide(packing == Packing::Full ? rows : cols, tile())) {}

Index TiledStorage::tile_count() const {
  if (packing == Packing::Full) return span * ceil_divide(cols, tile());
  return span * (span + 1) / 2 + (ceil_divide(rows, tile()) - span) * span;
}

TiledStorage::Position TiledStorage::next(Position at) const {
  const auto [i, j] = at;
  if (packing == Packing::Lower) {
    return j < std::min(i, span - 1) ? Position{i, j + 1} : Position{i + 1, 0};
  }
  const Index last = packing == Packing::Upper ? j : span - 1;
  return i < last ? Position{i + 1, j} : Position{0, j + 1};
}

Layout layout_of(const Block& block) {
  const TiledStorage& storage = tiled(block);
  return {storage.part_tiles,
          static_cast<cl_int>(storage.span),
          static_cast<cl_int>(block.first_row() >> storage.tile_shift),
          static_cast<cl_int>(block.first_col() >> storage.tile_shift),
          storage.height_shift,
          static_cast<cl_int>(storage.width),
          static_cast<cl_int>(storage.packing)};
}

}  // namespace gpugp::opencl
