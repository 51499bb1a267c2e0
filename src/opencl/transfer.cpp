// Copies between column-major host memory and tiles. Threads rearrange the cells in a staging area,
// which the device then copies whole.
#include <algorithm>
#include <atomic>

#include "core/parallel.h"
#include "opencl/launch.h"

namespace gpugp::opencl {
namespace {

constexpr Index kStagingBytes = Index{1} << 25, kTaskCells = Index{1} << 18;

// Pinned memory copies several times as fast, but takes a while to set up.
constexpr Index kLeastPinnedBytes = Index{1} << 22;

double to_double(double value) { return value; }

double to_double(float value) {
  const auto low_bits = formulas::same_bits<std::uint32_t>(value) & 0xFFFFU;
  return std::isnan(value) && low_bits == 1954 ? NOT_AVAILABLE : value;
}

// Tiles that follow one another in one buffer.
struct Run {
  Index first_cell, cells;
  TiledStorage::Position first_tile;
};

// What one copy moves. Its tasks count their cells from its start.
struct Batch {
  const cl::Buffer& buffer;
  Index first_cell, cells;
  std::vector<Run> tasks;
};

template <class Body>
void for_each_batch(const TiledStorage& storage, Index most_cells, Body body) {
  const Index each = storage.tile_cells(), task_tiles = kTaskCells / each;
  TiledStorage::Position at{0, 0};
  for (Index slot = 0; slot < storage.tile_count();) {
    const Index within = slot % storage.part_tiles;
    const Index tiles =
        std::min({most_cells / each, storage.part_tiles - within, storage.tile_count() - slot});
    Batch batch{
        as_buffer(storage.parts[slot / storage.part_tiles]), within * each, tiles * each, {}};
    for (Index done = 0; done < tiles; ++done, ++slot, at = storage.next(at)) {
      if (done % task_tiles != 0) continue;
      batch.tasks.push_back({done * each, std::min(task_tiles, tiles - done) * each, at});
    }
    body(batch);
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
Cell to_cell(double value) {
  if constexpr (std::is_same_v<Cell, float>) return to_single(value);
  return static_cast<Cell>(value);
}

template <class Cell>
void write_cells(OpenClBackend& backend, const cl::Buffer& buffer, Index first, Index count,
                 const Cell* cells) {
  backend.device().write(buffer, first * sizeof(Cell), count * sizeof(Cell), cells);
}

template <class Cell>
bool write_tiles(OpenClBackend& backend, const Block& whole, const double* from) {
  std::atomic<bool> is_finite{true};
  for_each_batch(tiled(whole), kStagingBytes / sizeof(Cell), [&](const Batch& batch) {
    const auto staging =
        std::static_pointer_cast<Cell>(backend.staging(batch.cells * sizeof(Cell)));
    parallel_for(static_cast<Index>(batch.tasks.size()), [&](Index task) {
      const Run& run = batch.tasks[task];
      Cell *const first = staging.get() + run.first_cell, *filled = first;
      for_each_segment(whole, run, [&](Index staged, Index own, Index count) {
        std::fill(filled, first + staged, 0);
        filled = std::transform(from + own, from + own + count, first + staged, to_cell<Cell>);
        if (!std::all_of(first + staged, filled, [](Cell cell) { return std::isfinite(cell); })) {
          is_finite = false;
        }
      });
      std::fill(filled, first + run.cells, 0);
    });
    write_cells(backend, batch.buffer, batch.first_cell, batch.cells, staging.get());
  });
  return is_finite;
}

template <class Cell>
void read_tiles(OpenClBackend& backend, const Block& whole, double* to) {
  for_each_batch(tiled(whole), kStagingBytes / sizeof(Cell), [&](const Batch& batch) {
    const auto staging =
        std::static_pointer_cast<Cell>(backend.staging(batch.cells * sizeof(Cell)));
    check(backend.device().queue().enqueueReadBuffer(batch.buffer, CL_TRUE,
                                                     batch.first_cell * sizeof(Cell),
                                                     batch.cells * sizeof(Cell), staging.get()),
          "reading a result");
    parallel_for(static_cast<Index>(batch.tasks.size()), [&](Index task) {
      const Run& run = batch.tasks[task];
      for_each_segment(whole, run, [&](Index staged, Index own, Index count) {
        const Cell* first = staging.get() + run.first_cell + staged;
        std::transform(first, first + count, to + own, [](Cell cell) { return to_double(cell); });
      });
    });
  });
}

// Layers hold only small matrices that are copied. `step` is from one's cells on the host to the
// next's.
template <class Cell>
void write_layers(OpenClBackend& backend, const Block& whole, const double* from, Index step) {
  const Index each = tiled(whole).layer_cells;
  std::vector<Cell> staged(static_cast<size_t>(backend.layers() * each));
  for_each_segment(whole, {0, each, {0, 0}}, [&](Index at, Index own, Index count) {
    for (Index layer = 0; layer < backend.layers(); ++layer) {
      const double* first = from + layer * step + own;
      std::transform(first, first + count, &staged[layer * each + at], to_cell<Cell>);
    }
  });
  write_cells(backend, as_buffer(tiled(whole).parts[0]), 0, backend.layers() * each, staged.data());
}

template <class Cell>
void read_layers(OpenClBackend& backend, const Block& whole, double* to, Index step) {
  const Index each = tiled(whole).layer_cells;
  std::vector<Cell> staged(static_cast<size_t>(backend.layers() * each));
  check(backend.device().queue().enqueueReadBuffer(as_buffer(tiled(whole).parts[0]), CL_TRUE, 0,
                                                   staged.size() * sizeof(Cell), staged.data()),
        "reading a result");
  for_each_segment(whole, {0, each, {0, 0}}, [&](Index at, Index own, Index count) {
    for (Index layer = 0; layer < backend.layers(); ++layer) {
      const Cell* first = &staged[layer * each + at];
      std::transform(first, first + count, to + layer * step + own,
                     [](Cell cell) { return to_double(cell); });
    }
  });
}

// A buffer in the host's memory, mapped for as long as it lives.
std::shared_ptr<void> pin(const cl::CommandQueue& queue) {
  cl_int status = CL_SUCCESS;
  const auto buffer = std::make_shared<cl::Buffer>(queue.getInfo<CL_QUEUE_CONTEXT>(),
                                                   CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR,
                                                   kStagingBytes, nullptr, &status);
  check(status, "preparing a copy");
  void* cells = queue.enqueueMapBuffer(*buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                                       kStagingBytes, nullptr, nullptr, &status);
  check(status, "preparing a copy");
  return {cells, [queue, buffer](void* mapped) { queue.enqueueUnmapMemObject(*buffer, mapped); }};
}

}  // namespace

// A handler of an interrupt may copy too, so the pinned area is lent to one user at a time.
std::shared_ptr<void> OpenClBackend::staging(Index bytes) {
  if (bytes < kLeastPinnedBytes || pinned_.use_count() > 1) {
    return std::shared_ptr<double[]>(new double[ceil_divide(bytes, sizeof(double))]);
  }
  const cl::CommandQueue& queue = device_.queue();  // which refuses a forked child
  if (!pinned_) pinned_ = pin(queue);
  return pinned_;
}

bool OpenClBackend::upload(const Block& target, const double* from) {
  if (!is_layered()) {
    return (is_single() ? write_tiles<float> : write_tiles<double>)(*this, target, from);
  }
  (is_single() ? write_layers<float> : write_layers<double>)(*this, target, from, 0);
  return false;
}

void OpenClBackend::upload_layers(const Block& target, const double* from) {
  const Index step = target.rows() * target.cols();
  (is_single() ? write_layers<float> : write_layers<double>)(*this, target, from, step);
}

void OpenClBackend::download_layers(const Block& source, double* to) {
  const Index step = source.rows() * source.cols();
  (is_single() ? read_layers<float> : read_layers<double>)(*this, source, to, step);
}

void OpenClBackend::download(const Block& source, double* to) {
  const Index count = source.is_dense() ? 0 : source.rows() * source.cols();
  parallel_for(ceil_divide(count, kTaskCells), [&](Index task) {
    std::fill(to + task * kTaskCells, to + std::min(count, (task + 1) * kTaskCells), 0.0);
  });
  if (is_layered())
    return (is_single() ? read_layers<float> : read_layers<double>)(*this, source, to, 0);
  (is_single() ? read_tiles<float> : read_tiles<double>)(*this, source, to);
}

Pool::Buffer OpenClBackend::upload_reals(const std::vector<double>& numbers) {
  Pool::Buffer buffer = take_reals(static_cast<Index>(numbers.size()));
  write_reals(buffer, numbers);
  return buffer;
}

void OpenClBackend::write_reals(const Pool::Buffer& buffer, const std::vector<double>& numbers) {
  const auto count = static_cast<Index>(numbers.size());
  if (is_single()) {
    const std::vector<float> rounded(numbers.begin(), numbers.end());
    write_cells(*this, as_buffer(buffer), 0, count, rounded.data());
  } else {
    write_cells(*this, as_buffer(buffer), 0, count, numbers.data());
  }
}

}  // namespace gpugp::opencl
