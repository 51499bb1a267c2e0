// The launches of a product from 8-bit residues. inst/kernels/linalg/product/residues.cl draws the
// layout.
#include <algorithm>
#include <cmath>

#include "opencl/residue_constants.h"
#include "opencl/residue_cuts.h"
#include "opencl/warpgroup_program.h"

namespace gpugp::opencl {
namespace {

// A cell is declined if the product of its rows' norms is over 2^4 times the sum of its terms'
// sizes. Rows are scaled to a norm of about 2^54.
constexpr int kLeastTermBits = 2 * 54 - 4;

constexpr Index kWord = sizeof(cl_int);

struct Operand {
  cl_long rows, depth, tickets, scales, bytes;
  cl_int first, last, checks, magnitude_shift;
};

struct Places {
  cl_long tickets, a_scales, b_scales, a, b, c;
  cl_int checks, least_magnitude;
};

// Whether b' is the first rows of a, as in a Cholesky update, so that one conversion serves both.
bool shares_rows(const TileProduct& product) {
  const Index cols = product.c.cols();
  return cols <= product.c.rows() && product.a.rows_from(0, cols).is_same(product.b_turned) &&
         product.shape.a.rows_from(0, cols).is_same(product.shape.b.t());
}

class Workspace {
 public:
  Workspace(OpenClBackend& backend, ByteUnits units, const TileProduct& product,
            const ResidueCuts& cuts)
      : backend_(backend),
        units_(units),
        cuts_(cuts),
        planes_(residue_planes(product.shape.accuracy)),
        shares_rows_(shares_rows(product)),
        buffer_(backend.pool().take(static_cast<size_t>(cuts.bytes))) {
    // Magnitudes are in units that make a typical one about 20, so that few are cut off at 127.
    const double depth = std::max<double>(256, static_cast<double>(cuts.depth));
    magnitude_shift_ = 50 - static_cast<int>(std::ceil(std::log2(depth) / 2));
    places_.least_magnitude = 1 << (kLeastTermBits - 2 * magnitude_shift_);
    places_.checks = product.shape.accuracy == Accuracy::ByCell ? 1 : 0;

    places_.tickets = kWord * (cuts.rows / tile()) * (cuts.cols / tile());
    places_.a_scales = round_up(places_.tickets + kWord, 256);
    const Index after_a = places_.a_scales + kWord * round_up(product.c.rows(), tile());
    places_.b_scales = shares_rows_ ? places_.a_scales : after_a;
    places_.a = after_a + kWord * round_up(product.c.cols(), tile());
    places_.b = places_.a + planes_ * cuts.rows * cuts.depth;
    places_.c = places_.b + planes_ * cuts.cols * cuts.depth;
  }

  // The product is at most as deep as the cuts.
  void multiply_layer(const TileProduct& layer) {
    measure(layer.a, layer.shape.a, places_.a_scales);
    if (!shares_rows_) measure(layer.b_turned, layer.shape.b.t(), places_.b_scales);
    const Index rows = layer.c.rows(), cols = layer.c.cols();
    for (Index col = 0; col < cols; col += cuts_.cols) {
      const TileProduct panel = layer.cols_from(col, std::min(cuts_.cols, cols - col));
      Places places = places_;
      places.b_scales += kWord * col;
      if (panel.load().tiles > 0) {
        convert(panel.b_turned, panel.shape.b.t(), places.b_scales, places.b);
      }
      const Index first_shared = shares_rows_ ? col : 0;
      const Index after_shared = shares_rows_ ? std::min(rows, col + cuts_.cols) : 0;
      const Index end = std::min(after_shared, round_up(cols, tile()));
      multiply_strips(panel, places, 0, first_shared, false);
      multiply_strips(panel, places, first_shared, end, true);
      multiply_strips(panel, places, end, rows, false);
    }
  }

  // Of the last strip.
  bool declined_first_tile() const {
    cl_int flag = 0;
    check(backend_.device().queue().enqueueReadBuffer(as_buffer(buffer_), CL_TRUE, 0, kWord, &flag),
          "copying from it");
    return flag != 0;
  }

 private:
  Index tile() const { return backend_.block_size(); }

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

  Operand operand_of(const Block& shape, Index scales, Index bytes) const {
    const TileBand band(shape);
    return {shape.rows(), shape.cols(), places_.tickets, scales,          bytes,
            band.first,   band.last,    places_.checks,  magnitude_shift_};
  }

  void measure(const Block& block, const Block& shape, Index scales) {
    (launch("measure_rows", "linalg/product/residue_scales.cl")
     << operand_of(shape, scales, 0) << as_buffer(buffer_) << block)
        .run(round_up(block.rows(), tile()) / backend_.limits().side,
             {"8-bit, scales", 0, 8 * cells_in_band(shape)});
  }

  void convert(const Block& block, const Block& shape, Index scales, Index bytes) {
    const Index tiles = ceil_divide(block.rows(), tile()) * ceil_divide(block.cols(), tile());
    (launch("to_residues", "linalg/product/residue_convert.cl",
            define("BY_WHOLE_ROWS", units_ == ByteUnits::Warpgroups ? 1 : 0))
     << operand_of(shape, scales, bytes) << as_buffer(buffer_) << block)
        .run(tiles * groups_per_tile(),
             {"8-bit, from doubles", 0, static_cast<double>(8 + planes_) * cells_in_band(shape)});
  }

  // The panel's rows from `first` to `end`. If they are shared, they are all of b's.
  void multiply_strips(const TileProduct& panel, const Places& of_panel, Index first, Index end,
                       bool are_shared) {
    if (first == end) return;
    const Index height = even_part(end - first, static_cast<double>(cuts_.rows), tile());
    for (Index row = first; row < end; row += height) {
      const TileProduct strip = panel.rows_from(row, std::min(height, end - row));
      const Load load = strip.load();
      if (load.tiles == 0) {
        if (!strip.shape.accumulate) multiply_ordinary(backend_, strip, backend_.matrix_rows());
        continue;
      }
      Places places = of_panel;
      places.a_scales += kWord * row;
      if (are_shared) {
        places.a = places.b + planes_ * (row - first) * round_up(strip.shape.depth(), tile());
      } else {
        convert(strip.a, strip.shape.a, places.a_scales, places.a);
      }
      multiply_planes(strip, places, load);
      combine(strip, places, load);
      multiply_flagged(backend_, strip, as_buffer(buffer_));
    }
  }

  void multiply_planes(const TileProduct& strip, const Places& places, const Load& load) {
    const Index pairs =
        ceil_divide(strip.c.rows(), tile()) * ceil_divide(strip.c.cols(), 2 * tile());
    const auto run = [&](const char* file, const std::string& defines, Index groups) {
      (launch("multiply_residues", file, defines)
       << strip.arguments() << places << as_buffer(buffer_) << strip.c)
          .run(groups,
               {"product, 8-bit", load.flops, cells(load.tiles, planes_ * tile() * tile())});
    };
    switch (units_) {
      case ByteUnits::None:
        return run("linalg/product/residue_product_portable.cl", "",
                   planes_ * strip.tile_count() * groups_per_tile());
      case ByteUnits::Warpgroups:
        return run("linalg/product/residue_product_warpgroups.cl", warpgroup_definitions(),
                   std::min(planes_ * pairs, backend_.limits().compute_units));
      default:
        return run("linalg/product/residue_product_units.cl",
                   define("CAPABILITY", static_cast<Index>(units_)), planes_ * pairs);
    }
  }

  void combine(const TileProduct& strip, const Places& places, const Load& load) {
    const Index bytes_per_cell = planes_ + (strip.shape.accumulate ? 16 : 8);
    (launch("combine_residues", "linalg/product/residue_combine.cl")
     << strip.arguments() << places << Real{strip.shape.alpha} << as_buffer(buffer_) << strip.c)
        .run(strip.tile_count() * groups_per_tile(),
             {"8-bit, to doubles", 0, cells(load.tiles, bytes_per_cell * tile() * tile())});
  }

  OpenClBackend& backend_;
  ByteUnits units_;
  ResidueCuts cuts_;
  Index planes_;
  bool shares_rows_;
  int magnitude_shift_;
  Pool::Buffer buffer_;
  Places places_{};
};

}  // namespace

bool multiply_by_residues(OpenClBackend& backend, const TileProduct& product, ByteUnits units) {
  const std::optional<ResidueCuts> cuts = choose_residue_cuts(backend, product);
  if (!cuts) return false;
  Workspace workspace(backend, units, product, *cuts);
  const Index depth = product.shape.depth();
  for (Index first = 0; first < depth; first += cuts->depth) {
    workspace.multiply_layer(product.depth_from(first, std::min(cuts->depth, depth - first)));
  }
  return true;
}

// The tile is the farthest from the diagonal, where banded and decaying matrices are weakest.
bool residues_decline_corner(OpenClBackend& backend, const TileProduct& product, ByteUnits units) {
  const Index tile = backend.block_size(), row = (product.c.rows() / tile - 1) * tile;
  TileProduct corner = product.rows_from(row, tile).cols_from(0, tile);
  corner.c = corner.shape.c = backend.allocate(tile, tile, Packing::Full);
  corner.shape.accumulate = false;
  const std::optional<ResidueCuts> cuts = choose_residue_cuts(backend, corner);
  if (!cuts) return true;
  Workspace workspace(backend, units, corner, *cuts);
  workspace.multiply_layer(corner.depth_from(0, std::min(cuts->depth, corner.shape.depth())));
  return workspace.declined_first_tile();
}

}  // namespace gpugp::opencl
