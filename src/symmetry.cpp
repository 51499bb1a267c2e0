#include <cmath>

#include "glue.h"

using namespace gpugp;
using namespace gpugp::glue;

// The row and column of a cell that is not finite, or is further from its mirror image than this
// share of its diagonal cells' geometric mean; or nothing. R would make several copies to find one.
// [[Rcpp::export(rng = false)]]
SEXP native_unsymmetric_cell(Rcpp::NumericMatrix x, double share) {
  return guarded([&] {
    constexpr Index kSide = 64;
    const Index size = whole(x).nrow();
    require(x.ncol() == size, "a symmetric matrix must be square");
    const double* cell = x.begin();
    std::vector<double> roots(size);
    for (Index k = 0; k < size; ++k) roots[k] = std::sqrt(share * std::abs(cell[k * (size + 1)]));
    std::vector<Index> found(ceil_divide(size, kSide), -1);
    parallel_for(static_cast<Index>(found.size()), [&](Index task) {
      const Index left = task * kSide, right = std::min(size, left + kSide);
      for (Index top = left; top < size && found[task] < 0; top += kSide) {
        for (Index col = left; col < right; ++col) {
          for (Index row = std::max(top, col); row < std::min(size, top + kSide); ++row) {
            const double gap = std::abs(cell[row + col * size] - cell[col + row * size]);
            if (!(gap <= roots[row] * roots[col]) && found[task] < 0)
              found[task] = row + col * size;
          }
        }
      }
    });
    for (const Index at : found) {
      if (at >= 0)
        return std::vector<int>{static_cast<int>(at % size + 1), static_cast<int>(at / size + 1)};
    }
    return std::vector<int>{};
  });
}
