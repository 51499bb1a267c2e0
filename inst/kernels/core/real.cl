// The number type, and what the headers shared with C++ expect (src/core/real.h is the twin).
// The host defines SINGLE, IS_GPU, SIDE (a work-group is SIDE x SIDE items), TILE_SHIFT, PARTS and
// LAYERED.

#if SINGLE
typedef float real;
typedef float2 real2;
#define REAL_EPSILON FLT_EPSILON
#define REAL_DIGITS FLT_DIG
#define REAL_MAX_10_EXP FLT_MAX_10_EXP
#define BITS uint
#define TO_BITS as_uint
#define FROM_BITS as_float
#define NOT_AVAILABLE as_float(0x7FC007A2U)
#define LOW_BITS(x) (as_uint(x) & 0xFFFFU)
#else
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double real;
typedef double2 real2;
#define REAL_EPSILON DBL_EPSILON
#define REAL_DIGITS DBL_DIG
#define REAL_MAX_10_EXP DBL_MAX_10_EXP
#define BITS ulong
#define TO_BITS as_ulong
#define FROM_BITS as_double
#define NOT_AVAILABLE as_double(0x7FF80000000007A2UL)
#define LOW_BITS(x) ((uint)as_ulong(x))
#endif

#define FUNCTION static inline
// An expression may call one sixteen times over. Inlined, that takes NVIDIA's compiler seconds.
#define LONG_FUNCTION __attribute__((noinline, unused)) static
// Any function that is given local memory must be inlined. Otherwise the optimiser may name the
// kernel's array inside it, and PoCL 3 then crashes when it turns that array into an argument.
#define INLINED __attribute__((always_inline)) FUNCTION
#define WITH_BARRIERS INLINED
#define UNROLL _Pragma("unroll")
// A loop from `first` to a constant. Its own bounds are constant, so that it unrolls inside another
// unrolled loop and its arrays stay in registers.
#define UNROLLED_FROM(index, first, end) \
  UNROLL for (int index = 0; index < (end); ++index) if (index >= (first))
#define GROUP (SIDE * SIDE)
#define KERNEL(items) __kernel __attribute__((reqd_work_group_size(items, 1, 1))) void
