#ifndef GPUGP_CORE_LOWERING_H
#define GPUGP_CORE_LOWERING_H

#include <optional>

#include "core/expression.h"

namespace gpugp {

struct Budget {
  size_t operands, arguments, visits;
};

// What one kernel can take: OpenCL promises only 1,024 bytes of arguments.
constexpr Budget kKernelBudget{8, 32, 160};

// What a pending expression may grow to. The rest is for the reduction or slice that consumes it.
constexpr Budget kPendingBudget{7, 24, 72};

// Flattens one or two expressions of one shape, or gives up as soon as they exceed the budget.
std::optional<Program> lower(const Expr& stored, const Expr& reduced, const Budget& budget);

}  // namespace gpugp

#endif
