// Products from 8-bit residues: how one is cut to fit a workspace, and the launches for each part.
// inst/kernels/linalg/product/residues.cl draws the layout.
#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "opencl/residue_constants.h"
#include "opencl/tile_product.h"

namespace gpugp::opencl {
namespace {

constexpr double kMostWorkspaceBytes = 384 << 20;
constexpr Index kMostResidueDepth = 4096;

// A cell is declined if the product of its rows' norms is over 2^4 times the sum of its terms'
// sizes. Rows are scaled to a norm of about 2^54.
constexpr int kLeastTermBits = 2 * 54 - 4;

struct Operand {
  cl_long rows, depth, scales, bytes;
  cl_int first, last, checks, magnitude_shift;
};

struct Places {
  cl_long a_scales, b_scales, a, b, c;
  cl_int checks, least_magnitude;
};

// The size of the fewest equal parts, each of whole tiles, that are no larger than `most`.
Index even_part(Index size, double most, Index tile) {
  const Index tiles = ceil_divide(size, tile);
  const auto most_tiles = static_cast<Index>(
      std::clamp(most / static_cast<double>(tile), 1.0, static_cast<double>(tiles)));
  return ceil_divide(tiles, ceil_divide(tiles, most_tiles)) * tile;
}

// How a product is cut. `cols` columns of b are converted and kept, and a passes by in strips.
struct Cuts {
  Index rows, cols, depth;
};

// A workspace takes a byte a cell for each plane, and a little for the scales and flags.
constexpr double kBytesPerCell = 1.01 * (kModuli.size() + 1);

double bytes_for(const Cuts& cuts) {
  return kBytesPerCell * (cells(cuts.rows + cuts.cols, cuts.depth) + cells(cuts.rows, cuts.cols));
}

// Follows the whole matrices rather than their blocks, so that one buffer serves a factorisation.
double wanted_bytes(OpenClBackend& backend, const TileProduct& product) {
  double largest = 0;
  for (const Block& block : {product.c, product.a, product.b_turned}) {
    largest = std::max(largest, cells(tiled(block).tile_count(), tiled(block).tile_cells()));
  }
  return std::min({kMostWorkspaceBytes, 6 * kBytesPerCell * largest,
                   backend.pool().use().limit / 16,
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

// Only the depth affects the result, so free memory and measured speed decide only the rest.
Cuts choose_cuts(OpenClBackend& backend, const Product& product, double wanted, double available) {
  const Index tile = backend.block_size();
  const double deepest =
      std::min<double>(kMostResidueDepth, 0.8 * std::sqrt(wanted / kBytesPerCell));
  const Index depth = even_part(product.depth(), deepest, tile);

  const double room = available / kBytesPerCell, deep = static_cast<double>(depth);
  const double in_time = most_flops(backend) / (2 * deep);  // should every tile be declined
  const auto beside = [&](Index other) {
    const auto size = static_cast<double>(other);
    return std::min((room - deep * size) / (deep + size), in_time / size);
  };
  const Index strip = even_part(product.c.rows(), std::sqrt(std::min(room, in_time)) / 5, tile);
  const Index cols = even_part(product.c.cols(), beside(strip), tile);
  return {even_part(product.c.rows(), beside(cols), tile), cols, depth};
}

class Workspace {
 public:
  Workspace(OpenClBackend& backend, int capability, const Cuts& cuts, double bytes,
            Accuracy accuracy)
      : backend_(backend),
        capability_(capability),
        buffer_(backend.pool().take(static_cast<size_t>(bytes))) {
    // Magnitudes are in units that make a typical one about 20, so that few are cut off at 127.
    const double depth = std::max<double>(256, static_cast<double>(cuts.depth));
    magnitude_shift_ = 50 - static_cast<int>(std::ceil(std::log2(depth) / 2));
    places_.least_magnitude = 1 << (kLeastTermBits - 2 * magnitude_shift_);
    places_.checks = accuracy == Accuracy::ByCell ? 1 : 0;

    const Index tile = backend.block_size(), word = sizeof(cl_int);
    places_.a_scales = round_up(word * (cuts.rows / tile) * (cuts.cols / tile), 256);
    places_.b_scales = places_.a_scales + word * cuts.rows;
    places_.a = places_.b_scales + word * cuts.cols;
    places_.b = places_.a + planes() * cuts.rows * cuts.depth;
    places_.c = places_.b + planes() * cuts.cols * cuts.depth;
  }

  void convert_b(const TileProduct& product) {
    convert(product.b_turned, product.shape.b.t(), places_.b_scales, places_.b);
  }

  // b has been converted.
  void multiply(const TileProduct& product) {
    const Load load = product.load();
    if (product.c.is_zero() || (load.tiles == 0 && product.shape.accumulate)) return;
    if (load.tiles == 0) return multiply_ordinary(backend_, product, backend_.matrix_rows());
    convert(product.a, product.shape.a, places_.a_scales, places_.a);
    multiply_planes(product, load);

    Launch combine = launch("combine_residues", "linalg/product/residue_combine.cl");
    combine << product.arguments() << places_ << Real{product.shape.alpha} << as_buffer(buffer_)
            << product.c;
    combine.run(product.tile_count() * groups_per_tile(),
                {"8-bit, to doubles", 0, cells(load.tiles, (planes() + 16) * tile() * tile())});
    multiply_flagged(backend_, product, as_buffer(buffer_));
  }

 private:
  Index tile() const { return backend_.block_size(); }
  Index planes() const { return static_cast<Index>(kModuli.size()) + places_.checks; }

  // Where an item takes a slot of 16 cells.
  Index groups_per_tile() const {
    return tile() * tile() / 16 / backend_.limits().side / backend_.limits().side;
  }

  Launch launch(const char* kernel, const char* file, const std::string& defines = "") const {
    return {backend_,
            kernel,
            {"linalg/product/product.cl", "linalg/product/residues.cl", file},
            defines + define("BLOCK", tile()) + residue_constants()};
  }

  void convert(const Block& block, const Block& shape, Index scales, Index bytes) {
    const TileBand band(shape);
    const Operand operand{block.rows(), block.cols(), scales,         bytes,
                          band.first,   band.last,    places_.checks, magnitude_shift_};
    const Index down = ceil_divide(block.rows(), tile());
    const double size = cells(block.rows(), block.cols());
    (launch("measure_rows", "linalg/product/residue_scales.cl")
     << operand << as_buffer(buffer_) << block)
        .run(down * tile() / backend_.limits().side, {"8-bit, scales", 0, 8 * size});
    (launch("to_residues", "linalg/product/residue_convert.cl")
     << operand << as_buffer(buffer_) << block)
        .run(down * ceil_divide(block.cols(), tile()) * groups_per_tile(),
             {"8-bit, from doubles", 0, static_cast<double>(8 + planes()) * size});
  }

  void multiply_planes(const TileProduct& product, const Load& load) {
    const bool on_units = capability_ > 0;
    Launch planes_of_c = launch("multiply_residues",
                                on_units ? "linalg/product/residue_product_units.cl"
                                         : "linalg/product/residue_product_portable.cl",
                                define("CAPABILITY", capability_));
    planes_of_c << product.arguments() << places_ << as_buffer(buffer_) << product.c;
    const Index pairs =
        ceil_divide(product.c.rows(), tile()) * ceil_divide(product.c.cols(), 2 * tile());
    planes_of_c.run(planes() * (on_units ? pairs : product.tile_count() * groups_per_tile()),
                    {"product, 8-bit", load.flops});
  }

  OpenClBackend& backend_;
  int capability_, magnitude_shift_;
  Pool::Buffer buffer_;
  Places places_{};
};

}  // namespace

bool multiply_by_residues(OpenClBackend& backend, const TileProduct& product, int capability) {
  const Index tile = backend.block_size();
  const double wanted = wanted_bytes(backend, product);
  if (wanted < bytes_for({tile, tile, tile})) return false;
  const double available = available_bytes(backend.pool(), wanted);
  const Cuts cuts = choose_cuts(backend, product.shape, wanted, available);
  if (bytes_for(cuts) > available) return false;

  Workspace workspace(backend, capability, cuts, available, product.shape.accuracy);
  const Index rows = product.c.rows(), cols = product.c.cols(), depth = product.shape.depth();
  for (Index first = 0; first < depth; first += cuts.depth) {
    const TileProduct layer = product.depth_from(first, std::min(cuts.depth, depth - first));
    for (Index col = 0; col < cols; col += cuts.cols) {
      const TileProduct panel = layer.cols_from(col, std::min(cuts.cols, cols - col));
      if (panel.load().tiles > 0) workspace.convert_b(panel);
      for (Index row = 0; row < rows; row += cuts.rows) {
        workspace.multiply(panel.rows_from(row, std::min(cuts.rows, rows - row)));
      }
    }
  }
  return true;
}

}  // namespace gpugp::opencl
