#ifndef GPUGP_CORE_VECCHIA_H
#define GPUGP_CORE_VECCHIA_H

#include <cstdint>
#include <functional>
#include <vector>

#include "core/covariance.h"
#include "core/pool.h"

namespace gpugp {

// Small sets of points. Each is a point's neighbours and then the point itself.
struct Neighbourhoods {
  static constexpr std::int32_t kAbsent = -1;  // pads a short set, at its front

  Index inputs = 0, columns = 0, size = 1;
  std::vector<double> records;        // for each point: inputs, columns of data, known variance
  std::vector<std::int32_t> members;  // for each set: `size` numbers of records

  // If set, a record ends not in a variance to add to the noise's, but in its share of that.
  bool has_shares = false;

  Index width() const { return inputs + columns + 1; }
  Index points() const { return static_cast<Index>(records.size()) / width(); }
  Index count() const { return static_cast<Index>(members.size()) / size; }

  // Adds a number for each member of a run of sets to the total of that member's point.
  void add_by_point(Index first, Index sets, const double* numbers, double* totals) const {
    const std::int32_t* own = members.data() + first * size;
    for (Index k = 0; k < sets * size; ++k) {
      if (own[k] != kAbsent) totals[own[k]] += numbers[k];
    }
  }

  // Roughly the arithmetic for one set, for sizing pieces of work.
  double flops(const Covariance& covariance) const {
    return cells(size, size) * (covariance.flops() + static_cast<double>(size));
  }
};

// Vecchia's approximation has inverse(K) = sum of u u' over the sets, where u is the last row of
// the inverse of a set's Cholesky factor. A set that cannot be factored makes the sums NaN.
class VecchiaSums {
 public:
  explicit VecchiaSums(const Neighbourhoods& sets) : sets_(sets) {}
  VecchiaSums(const VecchiaSums&) = delete;
  VecchiaSums& operator=(const VecchiaSums&) = delete;
  virtual ~VecchiaSums() = default;

  const Neighbourhoods& sets() const { return sets_; }

  // Says that the numbers in the sets' records have changed.
  virtual void forget_records() {}

  // log det K, and then D' inverse(K) D for the data D.
  virtual std::vector<double> value(const Covariance& covariance, double noise_variance) = 0;

  // The CovarianceSums of -(log det K + trace(D' inverse(K) D mixing)) / 2, for a symmetric
  // `mixing`. With a = D'u, v = D mixing a, and w the neighbours' inverse covariance times v, a
  // set's weights are (u z' + z u') / 2, where z = w + (a' mixing a - 1) u / 2. If `diagonal`, the
  // derivative by each point's known variance follows the sums.
  virtual std::vector<double> gradient(const Covariance& covariance, double noise_variance,
                                       const std::vector<double>& mixing, bool diagonal) = 0;

  // For each set, `size` reals: the coefficients b of its last point on its neighbours, in their
  // places (0 where absent), and in the last place the variance d that is left. All are NaN where a
  // set cannot be factored. `rows` comes from this back end's pool, and holds count * size reals,
  // set after set. Nothing is read back.
  virtual void regress(const Covariance& covariance, double noise_variance,
                       const Pool::Buffer& rows) = 0;

  // The same on the host, for one run of sets after another.
  using UseRows = std::function<void(Index first, Index count, const double* rows)>;
  virtual void regress_in_runs(const Covariance& covariance, double noise_variance,
                               const UseRows& use) = 0;

  // The same on the host, all at once.
  std::vector<double> regressions(const Covariance& covariance, double noise_variance) {
    std::vector<double> all;
    all.reserve(sets_.members.size());
    regress_in_runs(covariance, noise_variance, [&](Index, Index count, const double* rows) {
      all.insert(all.end(), rows, rows + count * sets_.size);
    });
    return all;
  }

  // Numbers from the host, in a buffer such as adjoint() takes.
  virtual Pool::Buffer upload_rows(const std::vector<double>& rows) = 0;

  // The CovarianceSums (with loadings) of any function whose derivatives by b and d are `bars`,
  // laid out as `rows`. With t = (-b, 1), a set's weights are the symmetric part of
  // (inverse(K_NN) b_bar + d_bar t) t'. What `bars` holds at absent places is ignored.
  virtual std::vector<double> adjoint(const Covariance& covariance, double noise_variance,
                                      const Pool::Buffer& bars) = 0;

  // A column-major matrix with a row for each set: the neighbours' data kriged to the last point,
  // and then the variance explained. `target` is the part of the covariance that is predicted, and
  // has the same form. Throws NotPositiveDefinite if some neighbours cannot be factored.
  virtual std::vector<double> krige(const Covariance& covariance, const Covariance& target) = 0;

 protected:
  const Neighbourhoods& sets_;
};

}  // namespace gpugp

#endif
