#include "core/pool.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/error.h"
#include "core/host.h"

namespace gpugp {
namespace {

constexpr const char* kAdvice = "Free matrices with gpu_free(), or work on fewer rows.";

}  // namespace

Pool::Pool(double capacity, bool is_host_memory, Allocate allocate)
    : capacity_(capacity),
      comfortable_(is_host_memory ? capacity / 8 : capacity),
      allocate_(std::move(allocate)) {}

double Pool::limit() const { return std::min(capacity_, host::memory_limit()); }

void Pool::reserve(double bytes) {
  const double most = limit();
  const double trigger = std::min(most, std::max(comfortable_, 2 * live_after_collection_));
  if (bytes <= most && in_use_ + bytes > trigger && in_use_ > 0) {
    // A partial collection is far cheaper, and most garbage is young.
    const double before = in_use_;
    host::collect_garbage(false);
    if (in_use_ + bytes > trigger || in_use_ > 0.85 * before + 0.15 * live_after_collection_) {
      host::collect_garbage(true);
      live_after_collection_ = in_use_ + bytes;
    }
  }
  if (in_use_ + bytes > most) throw OutOfMemory(bytes, std::max(0.0, most - in_use_), kAdvice);
}

void Pool::shrink_to(double pooled) {
  while (pooled_ > pooled && !idle_.empty()) {
    const auto largest = std::prev(idle_.end());
    pooled_ -= static_cast<double>(largest->first);
    idle_.erase(largest);
  }
}

Pool::Buffer Pool::allocate_new(std::size_t bytes) {
  const auto size = static_cast<double>(bytes);
  shrink_to(std::min(comfortable_, limit() - in_use_ - size));
  Buffer buffer = allocate_(bytes);
  if (!buffer) {
    host::collect_garbage(true);
    release_idle();
    buffer = allocate_(bytes);
  }
  if (!buffer) {
    throw OutOfMemory(size, limit() - in_use_,
                      "The device refused them all the same: other programs may hold its memory.");
  }
  ++allocations_;
  return buffer;
}

Pool::Buffer Pool::take(std::size_t bytes) {
  bytes = static_cast<std::size_t>(round_up(std::max<Index>(static_cast<Index>(bytes), 1), 256));
  reserve(static_cast<double>(bytes));
  Buffer buffer;
  const auto found = idle_.lower_bound(bytes);
  if (found != idle_.end() && found->first <= bytes + bytes / 4 &&
      in_use_ + static_cast<double>(found->first) <= limit()) {
    bytes = found->first;
    buffer = std::move(found->second);
    pooled_ -= static_cast<double>(bytes);
    idle_.erase(found);
  } else {
    buffer = allocate_new(bytes);
  }
  in_use_ += static_cast<double>(bytes);
  peak_ = std::max(peak_, in_use_ + pooled_);
  return {buffer.get(), [this, buffer, bytes](void*) {
            in_use_ -= static_cast<double>(bytes);
            pooled_ += static_cast<double>(bytes);
            live_after_collection_ = std::min(live_after_collection_, in_use_);
            idle_.emplace(bytes, buffer);
          }};
}

}  // namespace gpugp
