#ifndef GPUGP_CORE_PARALLEL_H
#define GPUGP_CORE_PARALLEL_H

#include <functional>

#include "core/types.h"

namespace gpugp {

// Runs task(0) to task(count - 1), in any order, and lets the user interrupt between tasks.
// Threads live for one call, because a pool (OpenMP's too) hangs in a forked child.
void parallel_for(Index count, const std::function<void(Index)>& task);

}  // namespace gpugp

#endif
