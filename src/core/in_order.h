#ifndef GPUGP_CORE_IN_ORDER_H
#define GPUGP_CORE_IN_ORDER_H

#include <algorithm>
#include <vector>

#include "core/parallel.h"

namespace gpugp {

// Calls use(make(task)) for each task in order, so that sums do not depend on the number of
// threads. The results are made in parallel, and at most `at_once` are held.
template <class Make, class Use>
void in_order(Index tasks, Index at_once, Make make, Use use) {
  std::vector<decltype(make(Index{0}))> results;
  for (Index first = 0; first < tasks; first += at_once) {
    results.clear();
    results.resize(std::min(at_once, tasks - first));
    parallel_for(static_cast<Index>(results.size()),
                 [&](Index own) { results[own] = make(first + own); });
    for (const auto& result : results) use(result);
  }
}

}  // namespace gpugp

#endif
