// Allocation, and copies between column-major host memory and tiles.
#include <algorithm>

#include "core/error.h"
#include "core/host.h"
#include "opencl/launch.h"

namespace gpugp::opencl {
namespace {

constexpr Index kStagingCells = Index{1} << 21;

double to_double(double value) { return value; }

double to_double(float value) {
  const auto low_bits = formulas::same_bits<std::uint32_t>(value) & 0xFFFFU;
  return std::isnan(value) && low_bits == 1954 ? NOT_AVAILABLE : value;
}

// A run of tiles that lie together in one buffer.
struct Run {
  const cl::Buffer& buffer;
  Index first_cell, cells;
  TiledStorage::Position first_tile;
};

template <class Body>
void for_each_run(const TiledStorage& storage, Body body) {
  TiledStorage::Position at{0, 0};
  for (Index slot = 0; slot < storage.tile_count();) {
    const Index within = slot % storage.part_tiles;
    const Index tiles = std::min({kStagingCells / storage.tile_cells(), storage.part_tiles - within,
                                  storage.tile_count() - slot});
    body(Run{as_buffer(storage.parts[slot / storage.part_tiles]), within * storage.tile_cells(),
             tiles * storage.tile_cells(), at});
    for (const Index end = slot + tiles; slot < end; ++slot) at = storage.next(at);
    host::poll_interrupt();
  }
}

// Calls copy(offset in the run, offset on the host, count) for each piece of a column in the run.
template <class Copy>
void for_each_segment(const Block& whole, const Run& run, Copy copy) {
  const TiledStorage& storage = tiled(whole);
  const Band band = whole.band();
  TiledStorage::Position at = run.first_tile;
  for (Index start = 0; start < run.cells; start += storage.tile_cells(), at = storage.next(at)) {
    const Index top = at.i * storage.tile(), left = at.j * storage.tile();
    for (Index col = left; col < std::min(whole.cols(), left + storage.width); ++col) {
      const Index first = std::max(top, col - band.last);
      const Index end = std::min({top + storage.height(), whole.rows(), col - band.first + 1});
      if (first >= end) continue;
      copy(start + first - top + (col - left) * storage.height(), first + col * whole.rows(),
           end - first);
    }
  }
}

template <class Cell>
void write_cells(const Device& device, const cl::Buffer& buffer, Index first,
                 const std::vector<Cell>& cells) {
  check(device.queue().enqueueWriteBuffer(buffer, CL_TRUE, first * sizeof(Cell),
                                          cells.size() * sizeof(Cell), cells.data()),
        "copying to it");
}

template <class Cell>
void write_tiles(const Device& device, const Block& whole, const double* from) {
  std::vector<Cell> staging;
  for_each_run(tiled(whole), [&](const Run& run) {
    staging.assign(static_cast<size_t>(run.cells), 0);
    for_each_segment(whole, run, [&](Index staged, Index own, Index count) {
      if constexpr (std::is_same_v<Cell, float>) {
        std::transform(from + own, from + own + count, &staging[staged], to_single);
      } else {
        std::copy_n(from + own, count, &staging[staged]);
      }
    });
    write_cells(device, run.buffer, run.first_cell, staging);
  });
}

template <class Cell>
void read_tiles(const Device& device, const Block& whole, double* to) {
  std::vector<Cell> staging;
  for_each_run(tiled(whole), [&](const Run& run) {
    staging.resize(static_cast<size_t>(run.cells));
    check(device.queue().enqueueReadBuffer(run.buffer, CL_TRUE, run.first_cell * sizeof(Cell),
                                           run.cells * sizeof(Cell), staging.data()),
          "reading a result");
    for_each_segment(whole, run, [&](Index staged, Index own, Index count) {
      const Cell* first = &staging[staged];
      std::transform(first, first + count, to + own, [](Cell cell) { return to_double(cell); });
    });
  });
}

}  // namespace

Block OpenClBackend::allocate(Index rows, Index cols, Packing packing) {
  require_own_process();
  auto storage = std::make_shared<TiledStorage>(*this, rows, cols, packing, limits().tile_shift);
  const Index tile_bytes = storage->tile_cells() * real_bytes(), tiles = storage->tile_count();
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

void OpenClBackend::upload(const Block& target, const double* from) {
  (is_single() ? write_tiles<float> : write_tiles<double>)(device_, target, from);
}

void OpenClBackend::download(const Block& source, double* to) {
  if (!source.is_dense()) std::fill_n(to, source.rows() * source.cols(), 0.0);
  (is_single() ? read_tiles<float> : read_tiles<double>)(device_, source, to);
}

Pool::Buffer OpenClBackend::upload_reals(const std::vector<double>& numbers) {
  Pool::Buffer buffer = pool().take(numbers.size() * real_bytes());
  if (is_single()) {
    write_cells(device_, as_buffer(buffer), 0, std::vector<float>(numbers.begin(), numbers.end()));
  } else {
    write_cells(device_, as_buffer(buffer), 0, numbers);
  }
  return buffer;
}

}  // namespace gpugp::opencl
