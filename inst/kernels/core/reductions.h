// Folding cells into one number. This file is both C++ and OpenCL C.
#ifndef GPUGP_REDUCTIONS_H
#define GPUGP_REDUCTIONS_H

enum Reduction { kSum, kProduct, kMinimum, kMaximum };

struct Accumulator {
  real value;
  real lost;  // what rounding has dropped from a sum
};
#ifndef __cplusplus
typedef struct Accumulator Accumulator;
#endif

FUNCTION Accumulator start_reduction(enum Reduction reduction) {
  Accumulator total = {0, 0};
  if (reduction == kProduct) total.value = 1;
  if (reduction == kMinimum) total.value = INFINITY;
  if (reduction == kMaximum) total.value = -INFINITY;
  return total;
}

FUNCTION real combine(enum Reduction reduction, real a, real b) {
  if (reduction == kSum) return cell_add(a, b, 0);
  if (reduction == kProduct) return cell_multiply(a, b, 0);
  return r_extreme(a, b, reduction == kMinimum ? b < a : b > a);
}

FUNCTION Accumulator accumulate(enum Reduction reduction, Accumulator total, real cell) {
  const real before = total.value;
  total.value = combine(reduction, before, cell);
  if (reduction == kSum) {
    const real added = total.value - before;
    total.lost += (before - (total.value - added)) + (cell - added);
  }
  return total;
}

FUNCTION real finish_reduction(Accumulator total) {
  return isfinite(total.value) && total.lost != 0 ? total.value + total.lost : total.value;
}

#endif
