#include <algorithm>

#include "core/error.h"
#include "opencl/opencl_backend.h"

namespace gpugp::opencl {

Block OpenClBackend::allocate(Index rows, Index cols, Packing packing) {
  require_own_process();
  auto storage = std::make_shared<TiledStorage>(*this, rows, cols, packing, limits().tile_shift);
  const Index tile_bytes = storage->tile_cells() * real_bytes(), tiles = storage->tile_count();
  if (is_layered()) {
    storage->part_tiles = std::max<Index>(tiles, 1);
    storage->layer_cells = storage->part_tiles * storage->tile_cells();
    storage->parts.push_back(take_reals(layers() * storage->layer_cells));
    return Block(storage);
  }
  const double bytes = cells(tiles, tile_bytes);
  pool().reserve(bytes);

  // The pool rounds a request up to 256 bytes.
  storage->part_tiles = limits().buffer_bytes / 256 * 256 / tile_bytes;
  const Index most_tiles = static_cast<Index>(kMostParts) * storage->part_tiles;
  if (tiles > most_tiles) {
    throw OutOfMemory(bytes, cells(most_tiles, tile_bytes),
                      "That is all that one matrix can have, in five of this device's buffers.");
  }
  for (Index done = 0; done < std::max<Index>(tiles, 1); done += storage->part_tiles) {
    const Index own = std::min(storage->part_tiles, tiles - done);
    storage->parts.push_back(pool().take(static_cast<size_t>(own * tile_bytes)));
  }
  return Block(storage);
}

Block OpenClBackend::lower_twin(const Block& full) {
  auto twin = std::make_shared<TiledStorage>(*this, full.rows(), full.cols(), Packing::Lower,
                                             limits().tile_shift);
  twin->part_tiles = tiled(full).part_tiles;
  twin->layer_cells = tiled(full).layer_cells;
  twin->parts = tiled(full).parts;
  return Block(twin);
}

}  // namespace gpugp::opencl
