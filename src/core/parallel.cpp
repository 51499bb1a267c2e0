#include "core/parallel.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

#include "core/host.h"

namespace gpugp {

void parallel_for(Index count, const std::function<void(Index)>& task) {
  std::atomic<Index> next{0};
  std::vector<std::future<void>> helpers;
  try {
    const Index threads = count > 1 ? std::min<Index>(count, host::threads()) : 1;
    for (Index helper = 1; helper < threads; ++helper) {
      helpers.push_back(std::async(std::launch::async, [&] {
        for (Index own = next++; own < count; own = next++) task(own);
      }));
    }
    for (Index own = next++; own < count; own = next++) {
      task(own);
      host::poll_interrupt();
    }
    for (auto& helper : helpers) helper.get();
  } catch (...) {
    next = count;  // the helpers stop, and their futures wait for them
    throw;
  }
}

}  // namespace gpugp
