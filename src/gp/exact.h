#ifndef GPUGP_GP_EXACT_H
#define GPUGP_GP_EXACT_H

#include <vector>

#include "core/expression.h"

namespace gpugp {

// The device's share of an exact likelihood. With K the covariance of the observations and
// D = [trend, y], it finds log det K and D' inverse(K) D; the rest is small, and the host's.
class Likelihood {
 public:
  // `epsilon` is that of the arithmetic, which says when a pivot is only rounding error.
  Likelihood(const Expr& points, double epsilon);

  // Gives D, and a vector for the diagonal of K. This comes before any factor.
  void observe(const Expr& data, const Expr& known_variance);

  struct Summary {
    double log_determinant;
    std::vector<double> cross_products;  // D' inverse(K) D
  };

  // K = L L'. Throws NotPositiveDefinite.
  Summary factor(const Covariance& covariance, double noise_variance);

  // The same, where the first rows are those of `earlier`, whose factor is reused.
  Summary extend(const Likelihood& earlier);

  Index size() const { return points_.rows(); }
  Index data_columns() const { return data_.cols(); }
  double epsilon() const { return epsilon_; }
  bool is_factored() const { return factored_; }
  bool is_inverted() const { return !inverse_.is_empty(); }

  // Replaces the factor by U = inverse(L)', unless that is done.
  void invert();

  struct Gradient {
    std::vector<double> sums, diagonal, by_points;
  };

  // The CovarianceSums for the weights (V V' - inverse(K)) / 2, where V = inverse(K) D mix, and on
  // request the diagonal of those weights and the derivatives by the points. It consumes the
  // factor.
  Gradient gradient(const Expr& mix, bool with_diagonal, bool with_points);

  // The same for (left right' - inverse(K)) / 2, which must be symmetric. It keeps the inverse.
  Gradient paired_gradient(const Block& left, const Block& right, bool with_diagonal,
                           bool with_points);

  // Gives up whatever was made for a gradient that has not been asked for.
  void rest() { ahead_ = {}; }

  // What predictions smooth, which stays on the device from one batch to the next.
  Expr weights;

  const Block& data() const { return data_; }
  const Block& inverse() const { return inverse_; }  // U, while it is inverted

  // These are valid while it is factored.
  const Covariance& covariance() const { return covariance_; }
  const Block& points() const { return points_; }
  Block lower() const { return work_.rows_from(0, size()); }
  Block whitened() const;  // (inverse(L) D)'

 private:
  void begin(const Covariance& covariance, double noise_variance);
  Summary factor_from(Index first);
  double log_determinant(const Block& least_squares) const;

  // Some optimisers follow every value with its gradient. Once that is plain, a device that has
  // time to spare starts on the gradient with the factor. The results have the same bits.
  struct Ahead {
    Block inverse, negated_precision;
  };

  Block points_, data_, known_variance_;
  Block work_;  // K, with D' under it: factoring the one whitens the other
  Block inverse_;
  Covariance covariance_;
  double epsilon_, noise_variance_ = 0;
  bool factored_ = false;
  Ahead ahead_;
  int gradients_in_a_row_ = 0;
  bool awaits_gradient_ = false;
};

// The sum of the squares in each row.
Expr row_squares(const Block& x);

// What the square of each pivot of K must be above, to be more than rounding error; and the
// logarithms of the pivots, which are not finite for one that is not.
Block least_pivot_squares(const Block& k, double epsilon);
Expr log_pivots(const Block& lower, const Block& least_squares);

}  // namespace gpugp

#endif
