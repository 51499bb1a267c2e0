#include "cpu/product_choice.h"

#include <chrono>
#include <cstdlib>
#include <functional>
#include <string>

#include "cpu/blas.h"
#include "cpu/packed_product.h"

namespace gpugp::cpu {
namespace {

// Too small for any BLAS to start threads, whose delays would decide the trial.
constexpr int kTrialSide = 48;
constexpr int kTrialRounds = 20;

// A tuned BLAS is about as fast as the kernels, and the reference one several times slower. The
// line lies far from both, so that each process on a machine makes the same choice.
constexpr double kLeastGain = 2;

double seconds_for(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

bool beats_blas(const VectorKernels& kernels) {
  const int side = kTrialSide;
  const double one = 1, zero = 0;
  std::vector<double> given(size_t{kTrialSide} * kTrialSide, 0.3), result(given.size());
  const Strided a{given.data(), side, side, 1, side}, c{result.data(), side, side, 1, side};
  const auto by_blas = [&] {
    F77_CALL(dgemm)
    ("N", "T", &side, &side, &side, &one, a.data, &side, a.data, &side, &zero, c.data,
     &side FCONE FCONE);
  };
  const auto by_kernels = [&] { multiply_packed(kernels, {c, a, a.t()}); };
  double theirs = seconds_for(by_blas), ours = seconds_for(by_kernels);
  for (int round = 1; round < kTrialRounds; ++round) {
    theirs = std::min(theirs, seconds_for(by_blas));
    ours = std::min(ours, seconds_for(by_kernels));
  }
  return theirs > kLeastGain * ours;
}

}  // namespace

const VectorKernels* chosen_kernels() {
  const VectorKernels& widest = usable_kernels().front();
  const char* given = std::getenv("GPUGP_CPU_PRODUCT");
  if (given == nullptr || *given == '\0') {
    static const bool is_faster = beats_blas(widest);
    return is_faster ? &widest : nullptr;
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
