#include "opencl/tile_product.h"

#include <algorithm>

namespace gpugp::opencl {
namespace {

cl_int outwards(Index limit, Index tile) {
  return static_cast<cl_int>(limit < 0 ? -ceil_divide(-limit, tile) : ceil_divide(limit, tile));
}

}  // namespace

bool is_ready(const Block& block) {
  return !block.is_transposed() && !block.is_mirrored() && tiled(block).has_whole_tiles();
}

TileBand::TileBand(const Block& block)
    : first(outwards(block.band().first, tiled(block).tile())),
      last(outwards(block.band().last, tiled(block).tile())) {}

double cells_in_band(const Block& block) {
  const Index tile = tiled(block).tile(), across = ceil_divide(block.cols(), tile);
  const TileBand band(block);
  Index tiles = 0;
  for (Index i = 0; i < ceil_divide(block.rows(), tile); ++i) {
    const Index first = std::max<Index>(0, i + band.first);
    tiles += std::max<Index>(0, std::min(across, i + band.last + 1) - first);
  }
  return cells(tiles, tile * tile);
}

TileProduct TileProduct::rows_from(Index row, Index rows) const {
  TileProduct part = *this;
  for (Block* block : {&part.shape.c, &part.shape.a, &part.c, &part.a}) {
    *block = block->rows_from(row, rows);
  }
  return part;
}

TileProduct TileProduct::cols_from(Index col, Index cols) const {
  TileProduct part = *this;
  for (Block* block : {&part.shape.c, &part.shape.b, &part.c}) *block = block->cols_from(col, cols);
  part.b_turned = b_turned.rows_from(col, cols);
  return part;
}

TileProduct TileProduct::depth_from(Index first, Index depth) const {
  TileProduct part = *this;
  for (Block* block : {&part.shape.a, &part.a, &part.b_turned}) {
    *block = block->cols_from(first, depth);
  }
  part.shape.b = shape.b.rows_from(first, depth);
  part.shape.accumulate = shape.accumulate || first > 0;
  return part;
}

Index TileProduct::tile_count() const {
  return ceil_divide(c.rows(), tiled(c).tile()) * ceil_divide(c.cols(), tiled(c).tile());
}

Load TileProduct::load() const {
  const Index tile = tiled(c).tile();
  const TileBand in_a(shape.a), in_b(shape.b.t()), in_c(shape.c);
  const Index across = ceil_divide(c.cols(), tile), deep = ceil_divide(shape.depth(), tile);
  Index tiles = 0, tile_products = 0;
  for (Index i = 0; i < ceil_divide(c.rows(), tile); ++i) {
    const Index last_j = std::min(across - 1, i + in_c.last);
    for (Index j = std::max<Index>(0, i + in_c.first); j <= last_j; ++j) {
      const Index first = std::max({Index{0}, i + in_a.first, j + in_b.first});
      const Index last = std::min({deep - 1, i + in_a.last, j + in_b.last});
      tiles += last >= first ? 1 : 0;
      tile_products += std::max<Index>(0, last - first + 1);
    }
  }
  return {tiles, 2 * cells(tile_products, tile) * cells(tile, tile)};
}

ProductArguments TileProduct::arguments() const {
  const TileBand in_a(shape.a), in_b(shape.b.t());
  return {c.rows(),
          c.cols(),
          shape.depth(),
          in_a.first,
          in_a.last,
          in_b.first,
          in_b.last,
          cl_int{shape.a.band().last < shape.depth()},
          cl_int{shape.b.t().band().last < shape.depth()},
          cl_int{shape.accumulate},
          0};
}

}  // namespace gpugp::opencl
