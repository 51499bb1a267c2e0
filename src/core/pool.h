#ifndef GPUGP_CORE_POOL_H
#define GPUGP_CORE_POOL_H

#include <cstddef>
#include <functional>
#include <map>
#include <memory>

namespace gpugp {

struct MemoryUse {
  double in_use, pooled, peak, limit;  // bytes; the peak counts pooled buffers too
  double allocations;                  // times that the device was asked for memory
};

// Counts and reuses one device's buffers. R's collector cannot see them, so the pool runs it when
// memory is tight. Work is queued in order, so a buffer can be reused before that work is done.
class Pool {
 public:
  using Buffer = std::shared_ptr<void>;
  using Allocate = std::function<Buffer(std::size_t bytes)>;  // null when the device refuses

  // Host memory has other users, so the pool collects and lets go of it well before the limit.
  Pool(double capacity, bool is_host_memory, Allocate allocate);

  // Makes room for several buffers that are about to be taken, or throws OutOfMemory.
  void reserve(double bytes);

  // The buffer comes back when its last copy is destroyed.
  Buffer take(std::size_t bytes);

  void release_idle() { shrink_to(0); }
  MemoryUse use() const { return {in_use_, pooled_, peak_, limit(), allocations_}; }
  void reset_peak() { peak_ = in_use_ + pooled_; }

 private:
  double limit() const;
  void shrink_to(double pooled);
  Buffer allocate_new(std::size_t bytes);

  double capacity_, comfortable_;
  Allocate allocate_;
  std::multimap<std::size_t, Buffer> idle_;
  double in_use_ = 0, pooled_ = 0, peak_ = 0, allocations_ = 0, live_after_collection_ = 0;
};

}  // namespace gpugp

#endif
