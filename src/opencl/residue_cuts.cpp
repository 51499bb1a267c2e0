#include "opencl/residue_cuts.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "opencl/residue_constants.h"

namespace gpugp::opencl {
namespace {

// Up to this size a workspace may hold all of a product. Beyond it, it is a share of the largest
// matrix: for a half, so much as leaves a likelihood in 0.8 n^2 cells.
constexpr double kModestWorkspaceBytes = 384 << 20, kShareOfHalf = 0.43;

// first_sum() in residues.cl allows for this.
constexpr double kMostResidueDepth = 16384;

// Of the side of a square that would fill the workspace: the depth of a layer, and how many strips
// of rows it is cut into. Both were tuned on an H100.
constexpr double kDepthShare = 0.8, kStripsInSquare = 5;

// A workspace takes a byte a cell for each plane, and a little for the flags.
double bytes_per_cell(Accuracy accuracy) {
  return 1.001 * static_cast<double>(residue_planes(accuracy));
}

// Follows the whole matrices rather than their blocks, so that one buffer serves a factorisation.
double wanted_bytes(OpenClBackend& backend, const TileProduct& product) {
  double wanted = 0;
  for (const Block& block : {product.c, product.a, product.b_turned}) {
    const double size = cells(tiled(block).tile_count(), tiled(block).tile_cells());
    const double share = tiled(block).packing == Packing::Full ? 1 : kShareOfHalf;
    wanted =
        std::max({wanted, share * size * sizeof(double),
                  std::min(kModestWorkspaceBytes, 6 * bytes_per_cell(Accuracy::ByCell) * size)});
  }
  return std::min({wanted, backend.pool().use().limit / 16,
                   static_cast<double>(backend.limits().buffer_bytes - 256)});
}

// Collects garbage only when memory is really short, because a factorisation asks many times.
double available_bytes(Pool& pool, double wanted) {
  try {
    pool.reserve(wanted / 8);
  } catch (const OutOfMemory&) {
    wanted /= 8;
  }
  return std::min(wanted, pool.use().limit - pool.use().in_use - 256);
}

}  // namespace

Index residue_planes(Accuracy accuracy) {
  return static_cast<Index>(kModuli.size()) + (accuracy == Accuracy::ByCell ? 1 : 0);
}

Index even_part(Index size, double most, Index tile) {
  const Index tiles = ceil_divide(size, tile);
  const auto most_tiles = static_cast<Index>(
      std::clamp(most / static_cast<double>(tile), 1.0, static_cast<double>(tiles)));
  return ceil_divide(tiles, ceil_divide(tiles, most_tiles)) * tile;
}

// Only the depth affects the result, so free memory and measured speed decide only the rest.
std::optional<ResidueCuts> choose_residue_cuts(OpenClBackend& backend, const TileProduct& product) {
  const Index tile = backend.block_size(), all_rows = product.c.rows(), all_cols = product.c.cols();
  const double per_cell = bytes_per_cell(product.shape.accuracy);
  // Every row and column has a scale, and a few loads run past the last plane.
  const double besides = cells(all_rows + all_cols + 2 * tile, sizeof(cl_int)) + cells(tile, tile);
  const double wanted = wanted_bytes(backend, product);
  if (wanted < besides + 3 * per_cell * cells(tile, tile)) return std::nullopt;
  const double deepest = std::min(kMostResidueDepth, kDepthShare * std::sqrt(wanted / per_cell));
  const Index depth = even_part(product.shape.depth(), deepest, tile);

  const double available = available_bytes(backend.pool(), wanted);
  const double room = std::max(0.0, available - besides) / per_cell;
  const auto deep = static_cast<double>(depth);
  const double in_time = most_flops(backend) / (2 * deep);  // should every tile be declined
  const auto beside = [&](Index other) {
    const auto size = static_cast<double>(other);
    return std::min((room - deep * size) / (deep + size), in_time / size);
  };
  const Index strip =
      even_part(all_rows, std::sqrt(std::min(room, in_time)) / kStripsInSquare, tile);
  const Index cols = even_part(all_cols, beside(strip), tile);
  const Index rows = even_part(all_rows, beside(cols), tile);
  if (cells(rows + cols, depth) + cells(rows, cols) > room) return std::nullopt;
  return ResidueCuts{rows, cols, depth, available};
}

}  // namespace gpugp::opencl
