#include <algorithm>

#include "core/error.h"
#include "core/evaluate.h"
#include "opencl/launch.h"
#include "opencl/trials.h"

namespace gpugp::opencl {
namespace {

constexpr double kMostRepackedBytes = 1 << 28;

struct ProductArguments {
  cl_long rows, cols, depth;
  cl_int a_first, a_last, b_first, b_last;
  cl_int last_row_first, last_column_first, accumulate, unused;
};

// The kernel reads whole tiles, with the depth along their columns.
bool is_ready(const Block& block) {
  return !block.is_transposed() && !block.is_mirrored() && tiled(block).has_whole_tiles();
}

// A band's limits are whole tiles, or lie outside the block; rounding outwards suits both.
struct TileBand {
  TileBand(const Block& block, Index tile)
      : first(outwards(block.band().first, tile)), last(outwards(block.band().last, tile)) {}
  static Index outwards(Index limit, Index tile) {
    return limit < 0 ? -ceil_divide(-limit, tile) : ceil_divide(limit, tile);
  }
  Index first, last;
};

// The tiles of C that have work, and the products of two tiles that they take.
struct Load {
  Index tiles = 0, tile_products = 0;
};

Load count_work(const Product& product, Index tile) {
  const TileBand a(product.a, tile), b(product.b.t(), tile), c(product.c, tile);
  const Index across = ceil_divide(product.c.cols(), tile),
              deep = ceil_divide(product.depth(), tile);
  Load load;
  for (Index i = 0; i < ceil_divide(product.c.rows(), tile); ++i) {
    for (Index j = std::max<Index>(0, i + c.first); j <= std::min(across - 1, i + c.last); ++j) {
      const Index first = std::max({Index{0}, i + a.first, j + b.first});
      const Index last = std::min({deep - 1, i + a.last, j + b.last});
      load.tiles += last >= first ? 1 : 0;
      load.tile_products += std::max<Index>(0, last - first + 1);
    }
  }
  return load;
}

double flops_of(const Load& load, Index tile) {
  return 2 * cells(load.tile_products, tile) * cells(tile, tile);
}

}  // namespace

// The matrix-unit kernel rests on inline PTX, which a driver may refuse or get wrong.
int OpenClBackend::matrix_rows() {
  if (!matrix_rows_) {
    matrix_rows_ = is_single() ? 0 : limits().matrix_rows;
    try {
      if (*matrix_rows_ > 0 && !product_is_right()) matrix_rows_ = 0;
    } catch (const DeviceError&) {
      matrix_rows_ = 0;
    } catch (...) {
      matrix_rows_.reset();
      throw;
    }
  }
  return *matrix_rows_;
}

// Small whole numbers, so that the right answer is exact.
bool OpenClBackend::product_is_right() {
  const Index size = block_size(), depth = 12;
  std::vector<double> a(static_cast<size_t>(size * size));
  for (Index cell = 0; cell < size * depth; ++cell) a[cell] = static_cast<double>(cell * cell % 23);
  const Block operand = gpugp::upload(*this, a.data(), size, size)->block;
  const Block product = allocate(size, size, Packing::Full);
  multiply_block({product, operand, operand.t()});
  std::vector<double> rest = gpugp::download(read(product));
  for (Index cell = 0; cell < size * size; ++cell) {
    for (Index k = 0; k < depth; ++k)
      rest[cell] -= a[cell % size + k * size] * a[cell / size + k * size];
  }
  return std::all_of(rest.begin(), rest.end(), [](double cell) { return cell == 0; });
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

  const double most_flops = kSecondsPerLaunch * flops_per_second() * (matrix_rows() > 0 ? 3 : 1);
  const bool too_long = product.flops() > 6 * most_flops ||
                        (product.flops() > most_flops &&
                         flops_of(count_work(product, block_size()), block_size()) > most_flops);
  return too_long ? longest_side(product, true, true, true) : Cut::None;
}

void OpenClBackend::multiply_block(const Product& product) {
  const Block& c = product.c;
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
  if (is_ready(c)) return multiply_tiles(product, c, a, b_turned);
  const Block result = product.accumulate ? repacked(c) : whole_tiles(c);
  multiply_tiles(product, result, a, b_turned);
  assign(c, read(result));
}

// The product's own operands say where the zeros are, which repacked copies have forgotten.
void OpenClBackend::multiply_tiles(const Product& product, const Block& c, const Block& a,
                                   const Block& b_turned) {
  const Index tile = block_size();
  const TileBand a_band(product.a, tile), b_band(product.b.t(), tile);
  const Load load = count_work(product, tile);
  const auto narrow = [](Index count) { return static_cast<cl_int>(count); };
  const ProductArguments arguments{c.rows(),
                                   c.cols(),
                                   product.depth(),
                                   narrow(a_band.first),
                                   narrow(a_band.last),
                                   narrow(b_band.first),
                                   narrow(b_band.last),
                                   narrow(product.a.band().last < product.depth()),
                                   narrow(product.b.t().band().last < product.depth()),
                                   narrow(product.accumulate),
                                   0};

  // Whole tiles run fastest, but only quarters can keep the device busy when there are few.
  const int units = matrix_rows();
  const bool spills = units == 0 && !is_single() && tile > limits().product_block;
  const Index pieces = spills || (limits().is_gpu && load.tiles < limits().compute_units) ? 2 : 1;
  Launch launch(*this, "product",
                {"product.cl", units > 0 ? "product_matrix_units.cl" : "product_portable.cl"},
                define("BLOCK", tile / pieces) + define("MATRIX_ROWS", units));
  if (units == 0) launch.checked_by(trials::product(tile));
  launch << arguments << Real{product.alpha} << c << a << b_turned;
  launch.run(ceil_divide(c.rows(), tile) * ceil_divide(c.cols(), tile) * pieces * pieces,
             {pieces == 1 ? "product" : "product, small", flops_of(load, tile)});
}

}  // namespace gpugp::opencl
