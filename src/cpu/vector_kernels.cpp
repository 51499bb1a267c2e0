#include "cpu/vector_kernels.h"

#define GPUGP_UNROLLED _Pragma("GCC unroll 8")

namespace gpugp::cpu {
namespace {

// Aligned as a double is, since a patch may start anywhere and Windows does not align the stack.
using Two [[gnu::vector_size(16), gnu::aligned(8), gnu::may_alias]] = double;
using Four [[gnu::vector_size(32), gnu::aligned(8), gnu::may_alias]] = double;
using Eight [[gnu::vector_size(64), gnu::aligned(8), gnu::may_alias]] = double;

// A template's argument would lose those attributes.
struct ByTwos {
  using Vector = Two;
};
struct ByFours {
  using Vector = Four;
};
struct ByEights {
  using Vector = Eight;
};

// It is always inlined, and so takes its caller's instruction set.
template <class By, int kDown, int kCols>
struct Patch {
  using Vector = typename By::Vector;
  static constexpr Index kLanes = sizeof(Vector) / sizeof(double), kRows = kDown * kLanes;
  static_assert(kRows * kCols <= VectorKernels::kMostPatchCells);

  [[gnu::always_inline]] static Vector& at(double* column, int down) {
    return *reinterpret_cast<Vector*>(column + down * kLanes);
  }

  [[gnu::always_inline]] static void multiply(Index depth, const double* strip, const double* slab,
                                              double* patch, Index stride, bool accumulate) {
    Vector sums[kCols][kDown];
    GPUGP_UNROLLED for (int col = 0; col < kCols; ++col) {
      __builtin_prefetch(patch + col * stride);
      __builtin_prefetch(patch + col * stride + kRows - 1);
      GPUGP_UNROLLED for (int down = 0; down < kDown; ++down) sums[col][down] = Vector{};
    }
    for (Index k = 0; k < depth; ++k, strip += kRows, slab += kCols) {
      GPUGP_UNROLLED for (int col = 0; col < kCols; ++col) {
        GPUGP_UNROLLED for (int down = 0; down < kDown; ++down) {
          sums[col][down] += *reinterpret_cast<const Vector*>(strip + down * kLanes) * slab[col];
        }
      }
    }
    GPUGP_UNROLLED for (int col = 0; col < kCols; ++col) {
      GPUGP_UNROLLED for (int down = 0; down < kDown; ++down) {
        if (accumulate) sums[col][down] += at(patch + col * stride, down);
        at(patch + col * stride, down) = sums[col][down];
      }
    }
  }

  // Forward substitution, a patch at a time.
  [[gnu::always_inline]] static void solve(Index size, double* strip, const double* slabs) {
    for (Index first = 0; first < size; first += kCols, slabs += size * kCols) {
      double* patch = strip + first * kRows;
      multiply(first, strip, slabs, patch, kRows, true);
      const double* corner = slabs + first * kCols;
      for (Index col = 0; col < kCols; ++col) {
        GPUGP_UNROLLED for (int down = 0; down < kDown; ++down) {
          Vector sum = at(patch + col * kRows, down);
          for (Index k = 0; k < col; ++k)
            sum += at(patch + k * kRows, down) * corner[k * kCols + col];
          at(patch + col * kRows, down) = sum / corner[col * kCols + col];
        }
      }
    }
  }
};

// An attribute cannot depend on a template's argument.
#define GPUGP_KERNELS(name, attribute, By, down, cols)                                     \
  [] {                                                                                     \
    using Own = Patch<By, down, cols>;                                                     \
    struct Compiled {                                                                      \
      attribute static void multiply(Index depth, const double* strip, const double* slab, \
                                     double* patch, Index stride, bool accumulate) {       \
        Own::multiply(depth, strip, slab, patch, stride, accumulate);                      \
      }                                                                                    \
      attribute static void solve(Index size, double* strip, const double* slabs) {        \
        Own::solve(size, strip, slabs);                                                    \
      }                                                                                    \
    };                                                                                     \
    return VectorKernels{name, Own::kRows, cols, Compiled::multiply, Compiled::solve};     \
  }()

// A patch takes three quarters of the registers: there are 32 with AVX-512 and NEON, or else 16.
std::vector<VectorKernels> find_kernels() {
  std::vector<VectorKernels> found;
// GCC on Windows cannot align wide vectors on the stack, where they are if it does not optimise.
#if defined(__x86_64__) && (defined(__OPTIMIZE__) || !defined(_WIN32))
  if (__builtin_cpu_supports("avx512f")) {
    found.push_back(GPUGP_KERNELS("AVX-512", [[gnu::target("avx512f")]], ByEights, 3, 8));
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    found.push_back(GPUGP_KERNELS("AVX2", [[gnu::target("avx2,fma")]], ByFours, 2, 6));
  }
#elif defined(__aarch64__)
  found.push_back(GPUGP_KERNELS("NEON", , ByTwos, 4, 6));
#endif
  found.push_back(GPUGP_KERNELS("portable", , ByTwos, 2, 4));
  return found;
}

}  // namespace

const std::vector<VectorKernels>& usable_kernels() {
  static const std::vector<VectorKernels> kernels = find_kernels();
  return kernels;
}

}  // namespace gpugp::cpu

#undef GPUGP_KERNELS
#undef GPUGP_UNROLLED
