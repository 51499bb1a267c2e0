// A product in the form that the kernels take, and the two ways to run it.
#ifndef GPUGP_OPENCL_TILE_PRODUCT_H
#define GPUGP_OPENCL_TILE_PRODUCT_H

#include "opencl/launch.h"

namespace gpugp::opencl {

// The kernels read whole tiles, with the depth along their columns.
bool is_ready(const Block& block);

// A band in tiles. Its limits are whole tiles or lie outside the block, so they round outwards.
struct TileBand {
  explicit TileBand(const Block& block);
  cl_int first, last;
};

// The cells of the tiles that a block's band touches.
double cells_in_band(const Block& block);

// The tiles of C that have work, and that work.
struct Load {
  Index tiles = 0;
  double flops = 0;
};

struct ProductArguments {
  cl_long rows, cols, depth;
  cl_int a_first, a_last, b_first, b_last;
  cl_int last_row_first, last_column_first, accumulate, unused;
};

struct TileProduct {
  Product shape;  // says where the zeros are, which repacked copies have forgotten
  Block c, a, b_turned;

  TileProduct rows_from(Index row, Index rows) const;
  TileProduct cols_from(Index col, Index cols) const;
  TileProduct depth_from(Index first, Index depth) const;

  Index tile_count() const;
  Load load() const;
  ProductArguments arguments() const;
};

// The most flops for one launch of the ordinary kernel.
double most_flops(OpenClBackend& backend);

// In floating point, on the matrix units if `matrix_rows` is not 0.
void multiply_ordinary(OpenClBackend& backend, const TileProduct& product, int matrix_rows);

// The same in one launch of matrix_stream.cl.
void multiply_streamed(OpenClBackend& backend, const TileProduct& product);

// The same for the tiles that are flagged, in one launch.
void multiply_flagged(OpenClBackend& backend, const TileProduct& product, const cl::Buffer& flags);

// From 8-bit residues. Returns false, and does nothing, if there is no memory to work in.
bool multiply_by_residues(OpenClBackend& backend, const TileProduct& product, ByteUnits units);

// Whether that would leave a sample tile of a large product to the ordinary kernel. C is untouched.
bool residues_decline_corner(OpenClBackend& backend, const TileProduct& product, ByteUnits units);

}  // namespace gpugp::opencl

#endif
