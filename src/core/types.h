#ifndef GPUGP_CORE_TYPES_H
#define GPUGP_CORE_TYPES_H

#include <cstdint>

namespace gpugp {

using Index = std::int64_t;

// What a matrix is, as users see it.
enum class View { Full, Lower, Upper, Diagonal, Symmetric };

// Which of its cells are stored.
enum class Packing { Full, Lower, Upper };

enum class Precision { Double, Single };

constexpr Index ceil_divide(Index count, Index unit) { return (count + unit - 1) / unit; }
constexpr Index round_up(Index count, Index unit) { return ceil_divide(count, unit) * unit; }

// Where to cut `count` in two, on a multiple of `unit`.
constexpr Index halve(Index count, Index unit) { return ceil_divide(count, unit) / 2 * unit; }

constexpr double cells(Index rows, Index cols) {
  return static_cast<double>(rows) * static_cast<double>(cols);
}

}  // namespace gpugp

#endif
