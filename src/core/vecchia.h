#ifndef GPUGP_CORE_VECCHIA_H
#define GPUGP_CORE_VECCHIA_H

#include <cstdint>
#include <vector>

#include "core/covariance.h"

namespace gpugp {

// Small sets of points. Each is a point's neighbours and then the point itself.
struct Neighbourhoods {
  static constexpr std::int32_t kAbsent = -1;  // pads a short set, at its front

  Index inputs = 0, columns = 0, size = 1;
  std::vector<double> records;        // for each point: inputs, columns of data, known variance
  std::vector<std::int32_t> members;  // for each set: `size` numbers of records

  Index width() const { return inputs + columns + 1; }
  Index points() const { return static_cast<Index>(records.size()) / width(); }
  Index count() const { return static_cast<Index>(members.size()) / size; }

  // Roughly the arithmetic for one set, for sizing pieces of work.
  double flops(const Covariance& covariance) const {
    return cells(size, size) * (covariance.flops() + static_cast<double>(size));
  }
};

// Vecchia's approximation has inverse(K) = sum of u u' over the sets, where u is the last row of
// the inverse of a set's Cholesky factor. A set that cannot be factored makes the sums NaN.
class VecchiaSums {
 public:
  VecchiaSums() = default;
  VecchiaSums(const VecchiaSums&) = delete;
  VecchiaSums& operator=(const VecchiaSums&) = delete;
  virtual ~VecchiaSums() = default;

  // log det K, and then D' inverse(K) D for the data D.
  virtual std::vector<double> value(const Covariance& covariance, double noise_variance) = 0;

  // The CovarianceSums of -(log det K + trace(D' inverse(K) D mixing)) / 2, for a symmetric
  // `mixing`. With a = D'u, v = D mixing a, and w the neighbours' inverse covariance times v, a
  // set's weights are (u z' + z u') / 2, where z = w + (a' mixing a - 1) u / 2.
  virtual std::vector<double> gradient(const Covariance& covariance, double noise_variance,
                                       const std::vector<double>& mixing) = 0;
};

}  // namespace gpugp

#endif
