// Brings a product's operands into whole tiles, and launches the ordinary kernel.
#include <algorithm>

#include "core/evaluate.h"
#include "opencl/tile_product.h"
#include "opencl/trials.h"

namespace gpugp::opencl {
namespace {

constexpr double kMostRepackedBytes = 1 << 28;

// One tile of this depth is short enough for a launch. Time alone never cuts the depth, since that
// would let a measured speed change the rounding.
constexpr Index kMostDepth = Index{1} << 15;

// How a work-group takes its cells.
enum class Piece { Quarter, Tile, StreamedTile };

void launch_product(OpenClBackend& backend, const TileProduct& product, int matrix_rows,
                    Piece piece, const cl::Buffer& chosen, const Work& work) {
  const Index tile = backend.block_size();
  const bool spills =
      matrix_rows == 0 && !backend.is_single() && tile > backend.limits().product_block;
  const Index block = piece == Piece::Quarter || spills ? tile / 2 : tile;
  std::vector<const char*> files{"linalg/product/product.cl", "linalg/product/product_portable.cl"};
  std::string defines = define("BLOCK", block) + define("MATRIX_ROWS", matrix_rows);
  if (matrix_rows > 0) {
    files = {"linalg/product/product.cl", "linalg/product/matrix_units.cl",
             "linalg/product/product_matrix_units.cl"};
    defines += define("WARP_ROWS", block / 2) + define("WARP_COLS", 32);
  }
  if (piece == Piece::StreamedTile) {
    files = {"linalg/product/product.cl", "linalg/product/matrix_units.cl",
             "linalg/product/matrix_stream.cl", "linalg/product/product_stream.cl"};
    defines += define("STREAMS", 1);
  }
  Launch launch(backend, "product", files, defines);
  if (matrix_rows == 0 || backend.is_layered()) launch.checked_by(trials::product(tile));
  launch << product.arguments() << Real{product.shape.alpha} << chosen << product.c << product.a
         << product.b_turned;
  launch.run(product.tile_count() * (tile / block) * (tile / block), work);
}

}  // namespace

double most_flops(OpenClBackend& backend) {
  return OpenClBackend::kSecondsPerLaunch * backend.flops_per_second() *
         (backend.limits().matrix_rows > 0 ? 3 : 1);
}

void multiply_ordinary(OpenClBackend& backend, const TileProduct& product, int matrix_rows) {
  if (product.c.is_zero()) return;
  const Load load = product.load();
  const Index rows = product.c.rows(), cols = product.c.cols();
  if (load.flops > most_flops(backend) && load.tiles > backend.limits().compute_units) {
    const Index size = std::max(rows, cols), middle = halve(size, backend.block_size());
    const auto part = rows > cols ? &TileProduct::rows_from : &TileProduct::cols_from;
    multiply_ordinary(backend, (product.*part)(0, middle), matrix_rows);
    return multiply_ordinary(backend, (product.*part)(middle, size - middle), matrix_rows);
  }
  // Whole tiles run fastest, but only quarters can keep the device busy when there are few.
  const bool few =
      backend.limits().is_gpu && load.tiles * backend.layers() < backend.limits().compute_units;
  if (!few && matrix_rows > 0 && backend.streams_tiles())
    return multiply_streamed(backend, product);
  launch_product(backend, product, matrix_rows, few ? Piece::Quarter : Piece::Tile, {},
                 {few ? "product, small" : "product", load.flops});
}

void multiply_streamed(OpenClBackend& backend, const TileProduct& product) {
  launch_product(backend, product, backend.matrix_rows(), Piece::StreamedTile, {},
                 {"product", product.load().flops});
}

// Where doubles are slow, quarters share out a few flagged tiles. Only the device knows whether
// there are any flops.
void multiply_flagged(OpenClBackend& backend, const TileProduct& product, const cl::Buffer& flags) {
  const bool streams = backend.matrix_rows() > 0 && backend.streams_tiles();
  const Piece usual = backend.limits().is_gpu ? Piece::Quarter : Piece::Tile;
  launch_product(backend, product, backend.matrix_rows(), streams ? Piece::StreamedTile : usual,
                 flags, {"product, tiles declined by 8-bit"});
}

OpenClBackend::Cut OpenClBackend::choose_cut(const Product& product) {
  const double most_bytes = std::min(
      {kMostRepackedBytes, pool().use().limit / 16, static_cast<double>(limits().buffer_bytes)});
  const auto too_large = [&](const Block& block) {
    const Index rows = round_up(block.rows(), block_size()),
                cols = round_up(block.cols(), block_size());
    return !is_ready(block) && cells(rows, cols * real_bytes()) > most_bytes;
  };
  const bool a = too_large(product.a), b = too_large(product.b.t()), c = too_large(product.c);
  if (a || b || c) return longest_side(product, a || c, b || c, a || b);
  return product.depth() > kMostDepth ? Cut::Depth : Cut::None;
}

void OpenClBackend::multiply_block(const Product& product) {
  const auto whole_tiles = [&](const Block& like) {
    const Index rows = std::max(like.rows(), block_size()),
                cols = std::max(like.cols(), block_size());
    return allocate(rows, cols, Packing::Full).sub(0, 0, like.rows(), like.cols());
  };
  const auto repacked = [&](const Block& block) {
    if (is_ready(block)) return block;
    Block copy = whole_tiles(block);
    assign(copy, read(block));
    return copy;
  };
  const Block a = repacked(product.a);
  const Block b_turned = product.a.is_same(product.b.t()) ? a : repacked(product.b.t());
  const bool is_direct = is_ready(product.c);
  const Block c = is_direct || product.accumulate ? repacked(product.c) : whole_tiles(product.c);
  const TileProduct tiles{product, c, a, b_turned};
  if (!uses_residues(tiles) || !multiply_by_residues(*this, tiles, byte_units())) {
    multiply_ordinary(*this, tiles, matrix_rows());
  }
  if (!is_direct) assign(product.c, read(c));
}

}  // namespace gpugp::opencl
