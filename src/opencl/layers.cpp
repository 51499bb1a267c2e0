// Many small problems in the launches of one. A launch's second dimension is the layer.
#include <algorithm>
#include <utility>

#include "opencl/opencl_backend.h"

namespace gpugp::opencl {
namespace {

// Past these, one problem keeps a device busy, or gains more from the 8-bit product.
constexpr Index kMostLayeredTiles = 32, kMostLayeredRowsWithResidues = 512;

// More layers, or more memory for them, gain nothing.
constexpr double kMostLayers = 1024, kMostLayeredBytes = 6e9;

}  // namespace

Index OpenClBackend::most_layers(Index size) {
  const Index tile = block_size(), padded = round_up(size, tile);
  if (padded > kMostLayeredTiles * tile) return 1;
  if (size > kMostLayeredRowsWithResidues && prefers_residues()) return 1;
  // A likelihood has three such halves.
  const double half = cells(padded + 3 * tile, padded * real_bytes()) / 2;
  const MemoryUse memory = pool().use();
  const double bytes = std::min(kMostLayeredBytes, (memory.limit - memory.in_use) / 2);
  const double most = std::min(
      {kMostLayers, bytes / (3 * half), static_cast<double>(limits().buffer_bytes) / (2 * half),
       kSecondsPerLaunch * flops_per_second() / cells(padded, padded * padded)});
  return std::max<Index>(1, static_cast<Index>(most));
}

std::unique_ptr<Backend> OpenClBackend::with_layers(Index layers) {
  auto layered = std::make_unique<OpenClBackend>(device_, precision_, limits_);
  layered->layers_ = layers;
  layered->is_layered_ = true;
  layered->flops_per_second_ = flops_per_second_;
  layered->matrix_rows_ = matrix_rows();
  layered->streams_are_right_ = streams_tiles();
  layered->panels_are_right_ = uses_panels();
  return layered;
}

void OpenClBackend::with_few_layers(const std::function<void()>& body) {
  const Index usual = std::exchange(layers_, is_layered_ ? 2 : 1);
  try {
    body();
  } catch (...) {
    layers_ = usual;
    throw;
  }
  layers_ = usual;
}

}  // namespace gpugp::opencl
