// Which of the three inner products a device uses.
#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "core/evaluate.h"
#include "core/speed.h"
#include "opencl/passes.h"
#include "opencl/tile_product.h"

namespace gpugp::opencl {
namespace {

// Any shallower, and a product with the identity could be rounded instead of declined.
constexpr Index kLeastResidueDepth = 128;

// Under this, the slowest card's doubles take no longer than the launches for residues do.
constexpr double kLeastResidueFlops = 1 << 24;

// Residues are timed at two sizes. Where doubles are slow they win at the small one, and must do so
// by so much that noise cannot change the choice, and with it the last bits. Against
// double-precision matrix units only warpgroups win, and only at the large one.
constexpr Index kSmallTrial = 1024, kLargeTrial = 4096;
constexpr double kLeastSmallGain = 1.5;

// Conversions grow with a product's faces, and flops with its volume. So what counts is the
// harmonic mean of its sides, which must be this for a product to be large.
constexpr double kLeastLargeSide = 3000;

// A triangle passes through square pieces of a quarter of its side, up to this.
constexpr Index kLargestPiece = 8192;

enum class Setting { Auto, Ordinary, Residues };

Setting setting() {
  const char* found = std::getenv("GPUGP_PRODUCT");
  const std::string text = found == nullptr ? "" : found;
  if (text.empty() || text == "auto") return Setting::Auto;
  if (text == "ordinary") return Setting::Ordinary;
  if (text == "8-bit") return Setting::Residues;
  throw BadArgument(
      R"(the environment variable GPUGP_PRODUCT must be "auto", "ordinary" or "8-bit".)");
}

// Small whole numbers, so that products are exact.
double trial_cell(Index cell) { return static_cast<double>(cell * cell % 23 - 9); }

TileProduct trial_product(Backend& backend, Index size, Index depth) {
  std::vector<double> numbers(static_cast<size_t>(size * size));
  for (Index cell = 0; cell < size * depth; ++cell) numbers[cell] = trial_cell(cell);
  const Block a = upload(backend, numbers.data(), size, size)->block;
  const Block c = backend.allocate(size, size, Packing::Full);
  return {{c, a, a.t(), 1, false, Accuracy::ByRow}, c, a, a};
}

// Whole numbers too, but made on the device.
TileProduct timed_product(Backend& backend, Index size) {
  std::vector<double> numbers(static_cast<size_t>(2 * size));
  for (Index cell = 0; cell < 2 * size; ++cell) numbers[cell] = trial_cell(cell * cell % 1009);
  const Block thin = upload(backend, numbers.data(), size, 2)->block;
  const Block a = backend.allocate(size, size, Packing::Full);
  const Block c = backend.allocate(size, size, Packing::Full);
  backend.multiply({a, thin, thin.t()});
  return {{c, a, a.t(), 1, false, Accuracy::ByRow}, c, a, a};
}

template <class Multiply>
bool multiplies_exactly(Backend& backend, Index size, Multiply multiply) {
  const Index depth = 40;
  const TileProduct product = trial_product(backend, size, depth);
  multiply(product);
  std::vector<double> rest = download(read(product.c));
  std::vector<double> a(static_cast<size_t>(size * depth));
  for (Index cell = 0; cell < size * depth; ++cell) a[cell] = trial_cell(cell);
  for (Index cell = 0; cell < size * size; ++cell) {
    for (Index k = 0; k < depth; ++k) {
      rest[cell] -= a[cell % size + k * size] * a[cell / size + k * size];
    }
  }
  return std::all_of(rest.begin(), rest.end(), [](double cell) { return cell == 0; });
}

}  // namespace

bool residues_are_forced() { return setting() == Setting::Residues; }

int OpenClBackend::matrix_rows() {
  if (!matrix_rows_) {
    const int rows = is_single() ? 0 : limits().matrix_rows;
    const auto multiply = [&](const TileProduct& trial) { multiply_ordinary(*this, trial, rows); };
    const auto is_right = [&] { return multiplies_exactly(*this, block_size(), multiply); };
    matrix_rows_ = rows > 0 && passes(device_, is_right) ? rows : 0;
  }
  return *matrix_rows_;
}

bool OpenClBackend::streams_tiles() {
  if (!streams_are_right_) {
    const auto multiply = [&](const TileProduct& trial) { multiply_streamed(*this, trial); };
    const auto is_right = [&] { return multiplies_exactly(*this, block_size(), multiply); };
    streams_are_right_ = matrix_rows() == 16 && passes(device_, is_right);
  }
  return *streams_are_right_;
}

// The latest that work here.
ByteUnits OpenClBackend::byte_units() {
  if (byte_units_) return *byte_units_;
  for (const ByteUnits units : {ByteUnits::Warpgroups, ByteUnits::Ampere, ByteUnits::Turing}) {
    const int needed = static_cast<int>(units), found = limits().capability;
    if (units == ByteUnits::Warpgroups ? found != needed : found < needed) continue;
    bool had_memory = true;
    const auto multiply = [&](const TileProduct& trial) {
      had_memory = multiply_by_residues(*this, trial, units);
    };
    const auto is_right = [&] { return multiplies_exactly(*this, 3 * block_size(), multiply); };
    if (passes(device_, is_right)) return byte_units_.emplace(units);
    if (!had_memory) return ByteUnits::None;
  }
  return byte_units_.emplace(ByteUnits::None);
}

// Also holds the two results against each other, which covers deep products and many jobs.
bool OpenClBackend::residues_win(Index size, double gain) {
  const ByteUnits units = byte_units();
  return units != ByteUnits::None && passes(device_, [&] {
           const TileProduct trial = timed_product(*this, size);
           TileProduct ordinary = trial;
           ordinary.c = ordinary.shape.c = allocate(size, size, Packing::Full);
           bool had_memory = true;
           const double by_residues =
               time_work(*this, 0, [&] { had_memory = multiply_by_residues(*this, trial, units); });
           const double by_doubles =
               time_work(*this, 0, [&] { multiply_ordinary(*this, ordinary, matrix_rows()); });
           const Expr gap = read(trial.c) - read(ordinary.c);
           return had_memory && gain * by_residues < by_doubles &&
                  reduce_to_number(gap * gap, formulas::kSum) == 0;
         });
}

bool OpenClBackend::prefers_residues() {
  const Setting wanted = setting();
  if (is_single() || is_layered() || wanted == Setting::Ordinary) return false;
  if (wanted == Setting::Residues) return true;
  if (!residues_win_when_small_) {
    residues_win_when_small_ = matrix_rows() == 0 && residues_win(kSmallTrial, kLeastSmallGain);
  }
  return *residues_win_when_small_;
}

bool OpenClBackend::residues_win_when_large() {
  if (is_single() || is_layered() || setting() == Setting::Ordinary) return false;
  if (!residues_win_when_large_) {
    residues_win_when_large_ = limits().capability == static_cast<int>(ByteUnits::Warpgroups) &&
                               byte_units() == ByteUnits::Warpgroups &&
                               residues_win(kLargeTrial, 1);
  }
  return *residues_win_when_large_;
}

bool OpenClBackend::uses_residues(const TileProduct& tiles) {
  const Product& product = tiles.shape;
  if (product.depth() < kLeastResidueDepth) return false;
  if (!residues_are_forced() && product.flops() < kLeastResidueFlops) return false;
  if (prefers_residues()) return true;

  double reciprocals = 0;
  for (const Index side : {product.c.rows(), product.c.cols(), product.depth()}) {
    reciprocals += 1 / static_cast<double>(side);
  }
  if (3 / reciprocals < kLeastLargeSide) return false;
  // Triangles have fewer flops for the same conversions.
  if (tiles.load().flops < 2 * std::pow(kLeastLargeSide, 3)) return false;
  if (product.accuracy == Accuracy::ByRow) return residues_win_when_large();
  // Here a declined tile costs more than an accepted one saves, and triangles have many.
  return product.a.is_dense() && product.b.is_dense() && residues_win_when_large() &&
         !residues_decline_corner(*this, tiles, byte_units());
}

// Square pieces need the fewest conversions.
Backend::PieceShape OpenClBackend::piece_shape(Index size) {
  const Index tile = block_size();
  if (size <= 32 * tile) return {size, size};
  const Index side = std::min<Index>(kLargestPiece, round_up(ceil_divide(size, 4), tile));
  const bool is_square =
      prefers_residues() ? side >= 16 * tile : side >= kLeastLargeSide && residues_win_when_large();
  return is_square ? PieceShape{side, side}
                   : PieceShape{round_up(ceil_divide(size, 2), tile), 16 * tile};
}

std::string OpenClBackend::product_name() {
  return prefers_residues() ? "8-bit" : matrix_rows() > 0 ? "matrix units" : "portable";
}

}  // namespace gpugp::opencl
