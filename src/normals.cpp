// Standard normals in bulk. R's own generator is one stream, and so cannot use threads.
#include <cmath>
#include <cstdint>
#include <random>

#include "glue.h"

using namespace gpugp;
using namespace gpugp::glue;

// By Marsaglia's polar method, from a Mersenne twister for each run of cells. The `seeds` alone
// decide them, whatever the platform and the number of threads.
// [[Rcpp::export(rng = false)]]
SEXP native_normals(int rows, int cols, Rcpp::IntegerVector seeds) {
  return guarded([&] {
    require(rows >= 0 && cols >= 0 && seeds.size() == 2, "normals must have a shape and two seeds");
    Rcpp::NumericMatrix normals(Rcpp::no_init(rows, cols));
    constexpr Index kCellsInRun = 1 << 15;
    const Index size = Index{rows} * cols, first_seed = seeds[0], second_seed = seeds[1];
    double* cells = normals.begin();
    parallel_runs(size, kCellsInRun, [&](Index first, Index end) {
      std::seed_seq sequence{first_seed, second_seed, first / kCellsInRun};
      std::mt19937_64 bits(sequence);
      // The middle of one of 2^52 equal steps from -1 to 1 is never 0.
      const auto uniform = [&] { return (static_cast<double>(bits() >> 12) + 0.5) * 0x1p-51 - 1; };
      for (Index k = first; k < end;) {
        const double u = uniform(), v = uniform(), square = u * u + v * v;
        if (square >= 1) continue;
        const double stretch = std::sqrt(-2 * std::log(square) / square);
        cells[k++] = u * stretch;
        if (k < end) cells[k++] = v * stretch;
      }
    });
    return normals;
  });
}
