#ifndef GPUGP_CORE_PARALLEL_H
#define GPUGP_CORE_PARALLEL_H

#include <functional>
#include <memory>

#include "core/types.h"

namespace gpugp {

// Runs task(0) to task(count - 1), in any order, and lets the user interrupt between tasks.
void parallel_for(Index count, const std::function<void(Index)>& task);

// The same for task(first, end), over `count` things in runs of `each`.
void parallel_runs(Index count, Index each, const std::function<void(Index, Index)>& task);

// How many threads it would use for many tasks.
int thread_count();

// While one exists, parallel_for() keeps its threads from one use to the next. Each call from R has
// one of its own: threads that outlived that (OpenMP's too) would hang a forked child.
class ThreadScope {
 public:
  ThreadScope();
  ThreadScope(const ThreadScope&) = delete;
  ThreadScope& operator=(const ThreadScope&) = delete;
  ~ThreadScope();

  struct State;

 private:
  // On the heap, so that it is still valid if an error in R jumps over the destructor.
  std::unique_ptr<State> state_;
};

}  // namespace gpugp

#endif
