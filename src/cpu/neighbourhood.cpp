#include "cpu/neighbourhood.h"

namespace gpugp::cpu {
namespace {

constexpr double kSetFlopsPerTask = 5e7;

using Vector = Eigen::Map<Eigen::VectorXd>;

template <class Body>
void for_each_chunk(Index count, Body body) {
  for (Index first = 0; first < count; first += CovarianceChunk::kMostRows) {
    body(Range{first, std::min(count, first + CovarianceChunk::kMostRows)});
  }
}

// The covariances between the first `count` points and point `other`.
void fill_covariances(CovarianceChunk& chunk, Index count, Index other, double* to) {
  for_each_chunk(count, [&](Range rows) {
    std::copy_n(chunk.evaluate(rows, other), rows.size(), to + rows.first);
  });
}

}  // namespace

Index sets_per_task(const Neighbourhoods& sets, const Covariance& covariance) {
  return 1 + static_cast<Index>(kSetFlopsPerTask / sets.flops(covariance));
}

std::vector<Range> kriging_tasks(const Neighbourhoods& sets, const Covariance& covariance) {
  const Index fresh = std::max<Index>(sets.size / 8, 1);
  const Index most = fresh * (1 + sets_per_task(sets, covariance));
  std::vector<Range> tasks;
  Index cost = most;
  for (Index set = 0; set < sets.count(); ++set) {
    const std::int32_t* own = &sets.members[set * sets.size];
    if (cost >= most) {
      tasks.push_back({set, set});
      cost = fresh;
    } else {
      cost += std::equal(own, own + sets.size - 1, own - sets.size) ? 1 : fresh;
    }
    ++tasks.back().end;
  }
  return tasks;
}

Neighbourhood::Neighbourhood(const Neighbourhoods& sets, const Covariance& covariance,
                             double noise_variance)
    : sets_(sets),
      covariance_(covariance),
      noise_variance_(noise_variance),
      points_(sets.size, sets.width()),
      factor_(sets.size, sets.size),
      chunk_(chunk_for(covariance)) {}

CovarianceChunk Neighbourhood::chunk_for(const Covariance& covariance) {
  const Cells points(points_.data(), points_.rows());
  return {covariance, points, points};
}

void Neighbourhood::load(Index set) {
  const std::int32_t* const before = members_;
  const Index had = neighbours_;
  members_ = &sets_.members[set * sets_.size];
  neighbours_ = sets_.size - 1;
  for (; *members_ == Neighbourhoods::kAbsent; ++members_) --neighbours_;
  const Index width = sets_.width();
  const bool is_same = had == neighbours_ && std::equal(members_, members_ + had, before);
  for (Index place = is_same ? neighbours_ : 0; place <= neighbours_; ++place) {
    const double* record = &sets_.records[members_[place] * width];
    for (Index k = 0; k < width; ++k) points_(place, k) = record[k];
  }
  if (is_same) return;
  for (Index col = 0; col < neighbours_; ++col) {
    fill_covariances(chunk_, col + 1, col, &factor_(0, col));
    factor_(col, col) += own_variance(col);
  }
  // Row by row, so that the dot products of a row do not wait for each other.
  for (Index row = 0; row < neighbours_; ++row) {
    const auto above = factor_.col(row).head(row);
    const double whole = factor_(row, row);
    const double reciprocal =
        1 / std::sqrt(formulas::sound_pivot(whole - above.squaredNorm(), whole));
    factor_(row, row) = reciprocal;
    for (Index col = row + 1; col < neighbours_; ++col) {
      factor_(row, col) = (factor_(row, col) - above.dot(factor_.col(col).head(row))) * reciprocal;
    }
  }
}

void Neighbourhood::forward(double* x) const {
  for (Index k = 0; k < neighbours_; ++k) {
    x[k] = (x[k] - factor_.col(k).head(k).dot(Vector(x, k))) * factor_(k, k);
  }
}

void Neighbourhood::backward(double* x) const {
  for (Index k = neighbours_ - 1; k >= 0; --k) {
    x[k] *= factor_(k, k);
    Vector(x, k) -= x[k] * factor_.col(k).head(k);
  }
}

void Neighbourhood::solve(Eigen::VectorXd& x) const {
  forward(x.data());
  backward(x.data());
}

double Neighbourhood::regress(CovarianceChunk& target, Eigen::VectorXd& weights) const {
  weights.resize(neighbours_ + 1);
  fill_covariances(target, neighbours_ + 1, neighbours_, weights.data());
  forward(weights.data());
  const double explained = weights.head(neighbours_).squaredNorm();
  backward(weights.data());
  return explained;
}

double Neighbourhood::whiten(Eigen::VectorXd& u) {
  const double explained = regress(chunk_, u);
  // regress() leaves the prior variance in the last place.
  const double whole = u[neighbours_] + own_variance(neighbours_);
  const double left = formulas::sound_pivot(whole - explained, whole);
  u[neighbours_] = -1;
  u *= -1 / std::sqrt(left);
  return left;
}

void Neighbourhood::add_adjoint(const Eigen::VectorXd& u, const Eigen::VectorXd& z, double* sums) {
  double weights[CovarianceChunk::kMostRows];
  if (covariance_.loadings) by_member_.setZero(neighbours_ + 1, covariance_.entry_count());
  const Cells by_member(by_member_.data(), by_member_.rows());
  for (Index col = 0; col <= neighbours_; ++col) {
    for_each_chunk(col + 1, [&](Range rows) {
      Vector(weights, rows.size()) =
          z[col] * u.segment(rows.first, rows.size()) + u[col] * z.segment(rows.first, rows.size());
      if (rows.end == col + 1) weights[rows.size() - 1] = u[col] * z[col];
      chunk_.evaluate(rows, col);
      if (covariance_.loadings) return chunk_.add_adjoint(weights, sums, by_member, by_member);
      chunk_.add_adjoint(weights, sums);
    });
  }
  const auto shares = points_.col(sets_.width() - 1).head(neighbours_ + 1);
  sums[CovarianceSums::kTrace] += sets_.has_shares ? u.cwiseProduct(shares).dot(z) : u.dot(z);
  CovarianceSums::add_by_loadings(covariance_, by_member_.rows(), points_, by_member_, sums);
}

}  // namespace gpugp::cpu
