#ifndef GPUGP_CPU_RANGE_H
#define GPUGP_CPU_RANGE_H

#include <algorithm>

#include "core/block.h"

namespace gpugp::cpu {

struct Range {
  Index first, end;
  Index size() const { return std::max<Index>(0, end - first); }
};

// The rows of one column, among `rows`, that lie inside a band.
inline Range rows_inside(Band band, Index col, Range rows) {
  return {std::max(rows.first, col - band.last), std::min(rows.end, col - band.first + 1)};
}

}  // namespace gpugp::cpu

#endif
