// A process on a line, whose matrix K is a state space's covariance plus a diagonal.
//
// K = L D L', where L has the cells h' A w under a unit diagonal. The gains w and the pivots D come
// from a Kalman filter that tracks S, the state's covariance that earlier points explain. That is
// Cholesky's own arithmetic (Foreman-Mackey et al. 2017), so it needs no noise and no least gap.
//
// Threads take chunks of points. Each is run as if nothing came before it; the chunks' summaries
// are joined in order; and each is then corrected for as far as it remembers its start (Sarkka and
// Garcia-Fernandez 2021). Chunks depend on sizes alone, and so do the bits.
#ifndef GPUGP_STRUCTURE_SERIES_H
#define GPUGP_STRUCTURE_SERIES_H

#include <vector>

#include "structure/state_space.h"

namespace gpugp::structure {

// Columns in the order of time, two to a panel, which is as wide as any processor's vectors.
struct Panels {
  void resize(Index rows, Index cols);
  Index count() const { return ceil_divide(cols, 2); }
  auto at(Index panel, Index point) { return cells.col(panel * rows + point); }
  auto at(Index panel, Index point) const { return cells.col(panel * rows + point); }
  Eigen::MatrixXd rows_from(Index first, Index count) const;

  Index rows = 0, cols = 0;
  Eigen::Matrix2Xd cells;
};

// For weights W: their diagonal, and the derivatives of sum(W * K) by each state's cell of h and by
// the logarithms of its rate and frequency.
struct SeriesSums {
  Eigen::VectorXd by_h, by_rate, by_frequency;
  double trace = 0;
};

// Its arguments and results are column-major, in the caller's order of the points.
class Series {
 public:
  // `order` puts the times in rising order.
  Series(const double* times, std::vector<int> order);

  Index size() const { return static_cast<Index>(order_.size()); }
  const StateSpace& space() const { return space_; }
  bool is_factored() const { return is_factored_; }

  void describe(std::vector<Component> components);

  // The covariance alone times the columns.
  void multiply(const double* columns, Index count, double* product);

  // The logarithm of the determinant's size. An infinite noise leaves a point out. Throws
  // NotPositiveDefinite unless as many pivots as noises are negative.
  double factor(const double* noise, bool is_one_for_all);

  void solve(const double* columns, Index count, double* solved);

  // For W = left right', less inverse(K) if that is wanted. Any `diagonal` gets W's.
  SeriesSums sums(const double* left, const double* right, Index count, bool with_inverse,
                  bool with_slopes, double* diagonal);

  // At each point that was left out, the variance that the others explain of some components.
  void explain(const std::vector<bool>& components, double* explained);

  // Data D that stay here, for D' inverse(K) D, and then for the sums with both sides inverse(K) D
  // mix.
  void observe(const double* data, Index count);
  Index data_columns() const { return data_.cols; }
  Eigen::MatrixXd cross_products();
  SeriesSums data_sums(const Eigen::MatrixXd& mix, double* diagonal);

 private:
  template <int kSize>
  friend class Filter;

  // What a chunk does to a filter. S before it; its closed-loop transition, turned; and what it and
  // the later chunks tell of the state, before it and after it.
  struct Summary {
    Eigen::MatrixXd before, transition, own_information, later_information;
  };

  // A long chunk mostly forgets its start, and so needs little correction. But large states would
  // not fit a cache, and a short series would leave threads idle.
  static constexpr Index kShortChunk = 512, kLongChunk = 4096, kLeastLongChunks = 32;

  double gap(Index from, Index to) const;
  Index chunks() const { return ceil_divide(size(), chunk_size_); }
  template <class Body>
  void for_each_chunk(Body body) const;
  template <class Body>
  auto with_filter(Body body);
  void gather(const double* columns, Index count, Panels& panels) const;
  void scatter(const Panels& panels, double* columns) const;
  void whiten_data();

  std::vector<int> order_;
  Eigen::VectorXd times_, gaps_;  // in order; from the point before
  Index chunk_size_ = kShortChunk;
  StateSpace space_;
  Eigen::MatrixXd steps_, gains_;  // a column for each point
  Eigen::VectorXd inverse_pivots_;
  std::vector<Summary> summaries_;
  Panels data_, whitened_, work_;
  bool is_factored_ = false, is_whitened_ = false;
};

}  // namespace gpugp::structure

#endif
