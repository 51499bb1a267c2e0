// Which of the three inner products a device uses.
#include <algorithm>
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

// Residues must win by so much that noise cannot change the choice, and with it the last bits.
constexpr double kLeastGain = 1.5;
constexpr Index kTimedSize = 1024;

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

// The compute capability whose 8-bit instructions work here, or 0.
int OpenClBackend::residue_capability() {
  if (!residue_capability_) {
    const int capability = limits().capability >= 80 ? 80 : limits().capability >= 75 ? 75 : 0;
    bool had_memory = true;
    const auto multiply = [&](const TileProduct& trial) {
      had_memory = multiply_by_residues(*this, trial, capability);
    };
    const auto is_right = [&] { return multiplies_exactly(*this, 2 * block_size(), multiply); };
    const bool works = capability > 0 && passes(device_, is_right);
    if (!had_memory) return 0;
    residue_capability_ = works ? capability : 0;
  }
  return *residue_capability_;
}

// Double-precision matrix units leave residues no chance, and the portable residues have none.
bool OpenClBackend::residues_are_faster() {
  if (residues_are_faster_) return *residues_are_faster_;
  if (limits().capability < 75 || matrix_rows() > 0) return false;
  const int capability = residue_capability();
  residues_are_faster_ =
      capability > 0 && passes(device_, [&] {
        const TileProduct trial = trial_product(*this, kTimedSize, kTimedSize);
        bool had_memory = true;
        const double by_residues = time_work(
            *this, 0, [&] { had_memory = multiply_by_residues(*this, trial, capability); });
        return had_memory && kLeastGain * by_residues <
                                 time_work(
                                     *this, 0, [&] { multiply_ordinary(*this, trial, 0); });
      });
  return *residues_are_faster_;
}

bool OpenClBackend::prefers_residues() {
  const Setting wanted = setting();
  if (is_single() || wanted == Setting::Ordinary) return false;
  return wanted == Setting::Residues || residues_are_faster();
}

bool OpenClBackend::uses_residues(const Product& product) {
  const bool is_large = residues_are_forced() || product.flops() >= kLeastResidueFlops;
  return product.depth() >= kLeastResidueDepth && is_large && prefers_residues();
}

std::string OpenClBackend::product_name() {
  return prefers_residues() ? "8-bit" : matrix_rows() > 0 ? "matrix units" : "portable";
}

}  // namespace gpugp::opencl
