// Brings the headers that are shared with the kernels into C++ (inst/kernels/core/real.cl is the
// twin).
#ifndef GPUGP_CORE_REAL_H
#define GPUGP_CORE_REAL_H

#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cstring>

namespace gpugp::formulas {

using real = double;
using std::isfinite;
using std::isinf;
using std::isnan;

template <class To, class From>
To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

#define FUNCTION inline
#define LONG_FUNCTION inline
#define REAL_EPSILON DBL_EPSILON
#define REAL_DIGITS DBL_DIG
#define REAL_MAX_10_EXP DBL_MAX_10_EXP
#define NOT_AVAILABLE gpugp::formulas::same_bits<double>(UINT64_C(0x7FF80000000007A2))
#define LOW_BITS(x) static_cast<std::uint32_t>(same_bits<std::uint64_t>(x))

// Each of these builds on those before it.
// clang-format off
#include "kernels/core/special_functions.h"
#include "kernels/core/distributions.h"
#include "kernels/core/tails.h"
#include "kernels/core/cell_functions.h"
#include "kernels/core/reductions.h"
#include "kernels/gp/covariance_formulas.h"
#include "kernels/gp/covariance_terms.h"
// clang-format on

#undef FUNCTION
#undef LONG_FUNCTION

}  // namespace gpugp::formulas

#endif
