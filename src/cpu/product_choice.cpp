#include "cpu/product_choice.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <string>

#include "cpu/blas.h"

namespace gpugp::cpu {
namespace {

// Too small for a BLAS to gain by threads. Every patch's sides divide it.
constexpr int kTrialSide = 48;
constexpr int kTrialRounds = 20;

// On the same instructions no BLAS passes the kernels' peak, and whole jobs are faster with them. A
// BLAS that is this much faster has better units, and no chance of timing makes it seem so.
constexpr double kLeastGain = 1.5;

double seconds_for(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

bool is_blas_faster(const VectorKernels& kernels) {
  const int side = kTrialSide;
  const double one = 1, zero = 0;
  std::vector<double> given(size_t{kTrialSide} * kTrialSide, 0.3), result(given.size());
  const double* a = given.data();
  const auto by_blas = [&] {
    F77_CALL(dgemm)
    ("N", "T", &side, &side, &side, &one, a, &side, a, &side, &zero, result.data(),
     &side FCONE FCONE);
  };
  // Any cells will do for packed ones.
  const auto by_kernels = [&] {
    for (Index patch = 0; patch < Index{side} * side / (kernels.rows * kernels.cols); ++patch) {
      kernels.multiply(side, a, a, result.data(), side, false);
    }
  };
  double theirs = seconds_for(by_blas), ours = seconds_for(by_kernels);
  for (int round = 1; round < kTrialRounds; ++round) {
    theirs = std::min(theirs, seconds_for(by_blas));
    ours = std::min(ours, seconds_for(by_kernels));
  }
  return ours > kLeastGain * theirs;
}

}  // namespace

const VectorKernels* chosen_kernels() {
  const VectorKernels& widest = usable_kernels().front();
  const char* given = std::getenv("GPUGP_CPU_PRODUCT");
  if (given == nullptr || *given == '\0') {
    static const bool takes_blas = is_blas_faster(widest);
    return takes_blas ? nullptr : &widest;
  }
  const std::string wanted = given;
  if (wanted == "BLAS") return nullptr;
  if (wanted == "own") return &widest;
  std::string known = "\"BLAS\", \"own\"";
  for (const VectorKernels& kernels : usable_kernels()) {
    if (wanted == kernels.name) return &kernels;
    known += std::string(", \"") + kernels.name + "\"";
  }
  throw BadArgument("on this processor, GPUGP_CPU_PRODUCT must be one of " + known + ".");
}

}  // namespace gpugp::cpu
