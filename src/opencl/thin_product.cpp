// Products with a few rows or columns, which are bound by memory.
#include <algorithm>

#include "core/evaluate.h"
#include "opencl/launch.h"
#include "opencl/thin.h"
#include "opencl/trials.h"

namespace gpugp::opencl {
namespace {

// Many short work-groups finish together, but each leaves a part to be added.
constexpr Index kGroupsPerUnit = 32, kShortestRun = 4, kMostRuns = 512;

struct ThinProduct {
  cl_long rows, depth, padded_rows, layer_cells, band_first, band_last;
  cl_int columns, run, first_part, a_transposed, b_transposed, mirrors_diagonal;
};

struct Parts {
  cl_long rows, cols, padded_rows;
  cl_int count, c_transposed, accumulate, unused;
};

// Terms that add up to a product, each with its rows padded to whole tiles.
struct Terms {
  Pool::Buffer cells;
  Index count;
};

Work thin_work(const OpenClBackend& backend, const Block& a, Index columns) {
  const double read = cells(a.rows(), a.cols()) * (a.is_dense() ? 1 : 0.5);
  return {"thin product", 2 * read * static_cast<double>(columns),
          read * static_cast<double>(backend.real_bytes())};
}

Terms by_pieces(OpenClBackend& backend, const Block& a, const Block& b) {
  const Index step = thin_step(backend), padded = round_up(a.rows(), backend.block_size());
  const Index down = ceil_divide(a.rows(), step), deep = ceil_divide(a.cols(), step);
  const Index run = std::max({kShortestRun, ceil_divide(deep, kMostRuns),
                              down * deep / (kGroupsPerUnit * backend.limits().compute_units)});
  const Index runs = ceil_divide(deep, run), columns = thin_columns(backend, b.cols());
  const Index count = a.is_mirrored() ? 2 * runs : runs;
  Terms terms{backend.take_reals(backend.layers() * count * padded * b.cols()), count};
  const auto add = [&](const Block& half, Band band, Index first_part) {
    Launch launch(backend, "thin_product", {"linalg/thin.cl", "linalg/thin_product.cl"},
                  define("COLUMNS", columns));
    launch.checked_by(trials::thin_product(backend.block_size(), columns, columns > 1));
    launch << ThinProduct{a.rows(),
                          a.cols(),
                          padded,
                          count * padded * b.cols(),
                          band.first,
                          band.last,
                          static_cast<cl_int>(b.cols()),
                          static_cast<cl_int>(run),
                          static_cast<cl_int>(first_part),
                          half.is_transposed(),
                          b.is_transposed(),
                          a.is_mirrored() && first_part == 0}
           << half << b << as_buffer(terms.cells);
    launch.run(down * runs, thin_work(backend, half, columns));
  };
  // Outside the block, a band's limits need not fall on a piece.
  const Block stored = a.mirrored(false);
  add(stored, {stored.band().first > -a.rows() ? stored.band().first : -padded, stored.band().last},
      0);
  if (a.is_mirrored()) {
    const Block image = a.t().mirrored(false).t();
    add(image, {image.band().first + step, image.band().last}, runs);
  }
  return terms;
}

Terms by_symmetry(OpenClBackend& backend, const Block& a, const Block& b) {
  const Index tile = backend.block_size(), tiles = ceil_divide(a.rows(), tile);
  const bool is_contiguous = !b.is_transposed() && tiled(b).width == 1;
  const Block x = is_contiguous ? b : copy_of(read(b), Packing::Full);
  Terms terms{backend.take_reals(tiles * tiles * tile), tiles};
  Launch launch(backend, "symmetric_product",
                {"linalg/both_ways.cl", "linalg/symmetric_product.cl"});
  launch.checked_by(trials::thin_product(tile, 1, true));
  launch << static_cast<cl_int>(tiles) << a << x << as_buffer(terms.cells);
  launch.run(tiles * (tiles + 1) / 2, thin_work(backend, a.mirrored(false), 2));
  return terms;
}

void add_terms(OpenClBackend& backend, const Product& product, const Terms& terms) {
  const Block& c = product.c;
  const Index tile = backend.block_size(), side = backend.limits().side;
  const Index padded = round_up(c.rows(), tile);
  Launch launch(backend, "add_parts", {"linalg/add_parts.cl"});
  launch << Parts{c.rows(),          c.cols(),           padded, static_cast<cl_int>(terms.count),
                  c.is_transposed(), product.accumulate, 0}
         << Real{product.alpha} << c << as_buffer(terms.cells);
  launch.run(padded / tile * ceil_divide(tiled(c).tile_cells(), side * side),
             {"add parts", 0, cells(terms.count * padded, c.cols() * backend.real_bytes())});
}

// c is thin and upright, though it may be stored transposed.
void multiply_upright(OpenClBackend& backend, const Product& product) {
  const Block &a = product.a, &b = product.b;
  const Index tile = backend.block_size();
  const Work work = thin_work(backend, a, thin_columns(backend, b.cols()));
  const bool too_long = backend.seconds_for(work) > OpenClBackend::kSecondsPerLaunch;
  const bool too_tall =
      8 * a.rows() * b.cols() * backend.real_bytes() > backend.limits().buffer_bytes;
  if ((too_long || too_tall) && std::max(a.rows(), too_long ? a.cols() : 0) > tile) {
    const bool by_rows = a.rows() >= a.cols() || !too_long;
    const Index size = by_rows ? a.rows() : a.cols(), middle = halve(size, tile);
    for (const auto& [from, count] : {std::pair{Index{0}, middle}, {middle, size - middle}}) {
      Product half = product;
      half.a = by_rows ? a.rows_from(from, count) : a.cols_from(from, count);
      if (by_rows) half.c = product.c.rows_from(from, count);
      if (!by_rows) half.b = b.rows_from(from, count), half.accumulate |= from > 0;
      multiply_upright(backend, half);
    }
    return;
  }
  const bool is_symmetric = !backend.is_layered() && a.is_mirrored() && a.is_same(a.t()) &&
                            b.cols() == 1 && a.rows() > tile;
  add_terms(backend, product, (is_symmetric ? by_symmetry : by_pieces)(backend, a, b));
}

// For a product with one cell, or one term in each.
Expr as_expression(const Product& product) {
  const Expr a = read(product.a), b_turned = read(product.b.t());
  if (product.depth() > 1) return read(reduce(a * b_turned, {formulas::kSum, true}));
  return as_columns(a, product.c.cols()) * as_rows(b_turned, product.c.rows());
}

}  // namespace

bool OpenClBackend::multiply_thin(const Product& product) {
  const Block& c = product.c;
  if (product.depth() == 1 || (c.rows() == 1 && c.cols() == 1)) {
    const Expr value = product.alpha * as_expression(product);
    assign(c, product.accumulate ? read(c) + value : value);
    return true;
  }
  if (thin_columns(*this, std::min(c.rows(), c.cols())) == 0) return false;
  Product upright = product;
  if (c.rows() < c.cols()) upright.c = c.t(), upright.a = product.b.t(), upright.b = product.a.t();
  if (!upright.b.is_dense() || upright.b.is_mirrored()) {
    upright.b = copy_of(read(upright.b), Packing::Full);
  }
  multiply_upright(*this, upright);
  return true;
}

}  // namespace gpugp::opencl
