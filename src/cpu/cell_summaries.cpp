#include "cpu/cell_summaries.h"

#include <cfloat>
#include <cmath>
#include <limits>

#include "cpu/covariance_chunk.h"

namespace gpugp::cpu {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// As shares of the prior variance: the rounding in a difference of covariances; and how precise
// merging may make a cell, so that it does not undo a jitter.
constexpr double kRounding = 8 * DBL_EPSILON, kMostPrecise = 1e-9;
// A cell over which the process varies by more than this share of its variance is incoherent.
constexpr double kMostSpread = 0.5;
// An average stands for its cell unless a part of that has this many times its precision.
constexpr double kMostBlur = 4;

// What is needed of a cell only until the tree is summarised.
struct Totals {
  double precision;       // of its observations
  double least_variance;  // of any of them
  double spread;          // the mean of var(f(x) - f(c)) over them
};

}  // namespace

class CellSummaries::Merger {
 public:
  Merger(CellSummaries& all, const Covariance& covariance, std::vector<Totals>& totals)
      : all_(all),
        tree_(all.tree()),
        totals_(totals),
        three_(3 * all.inputs_),
        chunk_(covariance, Cells(three_.data(), 3), Cells(three_.data(), 3)) {}

  void merge(Cell cell) {
    const Cell a = tree_.lower(cell), b = a + 1;
    const double precision = totals_[a].precision + totals_[b].precision;
    const double share = precision > 0 ? totals_[b].precision / precision : 0.5;
    place(cell, share);
    const Three k = covariances(cell);

    const double least = std::min(totals_[a].least_variance, totals_[b].least_variance);
    const double variance = average(a, k);
    all_.variances_[cell] = std::max(variance, std::min(least, kMostPrecise * k.cc));
    const double spread =
        (1 - share) * (totals_[a].spread + std::max(k.aa + k.cc - 2 * k.ac, 0.0)) +
        share * (totals_[b].spread + std::max(k.bb + k.cc - 2 * k.bc, 0.0));
    totals_[cell] = {precision, least, spread};

    const bool is_coherent = spread <= kMostSpread * k.cc;
    const double width = is_coherent ? tree_.diameter(cell) * all_.unit_ : kInfinity;
    all_.grades_[cell] = {static_cast<float>(std::min(precision * spread, 1e30)),
                          static_cast<float>(width), stand_in(cell), a};
  }

 private:
  // The covariances between the halves' points and the cell's.
  struct Three {
    double aa, ab, bb, ac, bc, cc;
  };

  // The upper half has the given share of the weight.
  void place(Cell cell, double share) {
    const double *a = all_.point(tree_.lower(cell)), *b = all_.point(tree_.upper(cell));
    double* c = &all_.points_[cell * all_.inputs_];
    for (Index input = 0; input < all_.inputs_; ++input) {
      const double period = all_.periods_[input], gap = b[input] - a[input];
      if (std::isnan(period)) {
        c[input] = share > 0.5 + 1e-9 ? b[input] : a[input];
      } else {
        c[input] = a[input] + share * (period > 0 ? std::remainder(gap, period) : gap);
      }
    }
  }

  Three covariances(Cell cell) {
    const Cell rows[] = {tree_.lower(cell), tree_.upper(cell), cell};
    for (Index input = 0; input < all_.inputs_; ++input) {
      for (int row = 0; row < 3; ++row) three_[3 * input + row] = all_.point(rows[row])[input];
    }
    const double aa = chunk_.evaluate({0, 1}, 0)[0];
    const double* to_b = chunk_.evaluate({0, 2}, 1);
    const double ab = to_b[0], bb = to_b[1];
    const double* to_c = chunk_.evaluate({0, 3}, 2);
    return {aa, ab, bb, to_c[0], to_c[1], to_c[2]};
  }

  // Sets the shares of halves a and a + 1 in the average of their data that is nearest to f(c), and
  // returns its error variance.
  double average(Cell a, const Three& k) {
    const double left_a = std::max(k.aa + k.cc - 2 * k.ac, 0.0);
    const double left_b = std::max(k.bb + k.cc - 2 * k.bc, 0.0);
    const double most = std::sqrt(left_a) * std::sqrt(left_b);
    const double shared = std::min(std::max(k.ab + k.cc - k.ac - k.bc, -most), most);
    const double error_a = left_a + kRounding * k.aa + all_.variances_[a];
    const double error_b = left_b + kRounding * k.bb + all_.variances_[a + 1];
    const double by_a = std::max(error_b - shared, 0.0), by_b = std::max(error_a - shared, 0.0);
    const double total = by_a + by_b;
    if (!std::isfinite(total)) {
      all_.shares_[error_a < error_b ? a : a + 1] = 1;
      return std::min(error_a, error_b);
    }
    const double of_a = all_.shares_[a] = total > 0 ? by_a / total : 0.5;
    const double of_b = all_.shares_[a + 1] = total > 0 ? by_b / total : 0.5;
    return of_a * of_a * error_a + of_b * of_b * error_b + 2 * of_a * of_b * shared;
  }

  // With little noise, one observation says more than an average that is blurred.
  Cell stand_in(Cell cell) const {
    const auto variance = [&](Cell own) {
      return own == kNothing ? kInfinity : all_.variance(own);
    };
    const Cell a = all_.grade(tree_.lower(cell)).stand_in,
               b = all_.grade(tree_.upper(cell)).stand_in;
    const Cell best = variance(b) < variance(a) / (1 + 1e-6) ? b : a;
    if (variance(cell) <= kMostBlur * variance(best)) {
      return variance(cell) < kInfinity ? cell : kNothing;
    }
    return best;
  }

  CellSummaries& all_;
  const CellTree& tree_;
  std::vector<Totals>& totals_;
  std::vector<double> three_;
  CovarianceChunk chunk_;
};

CellSummaries::CellSummaries(std::shared_ptr<const CellTree> tree, const double* points,
                             std::vector<double> periods, const double* variances,
                             const Covariance& covariance)
    : tree_(std::move(tree)),
      inputs_(static_cast<Index>(periods.size())),
      unit_(1 / std::max(tree_->diameter(CellTree::kRoot), 1e-100)),
      periods_(std::move(periods)),
      points_(tree_->cells() * inputs_),
      variances_(tree_->cells()),
      shares_(tree_->cells()),
      grades_(tree_->cells()) {
  std::vector<Totals> totals(tree_->cells());
  const auto observe = [&](Cell leaf) {
    const Index own = tree_->point_in(leaf);
    for (Index input = 0; input < inputs_; ++input) {
      points_[leaf * inputs_ + input] = points[own + input * tree_->points()];
    }
    variances_[leaf] = variances[own];
    totals[leaf] = {std::min(1 / variances[own], 1e290), variances[own], 0};
    grades_[leaf] = {0, 0, variances[own] < kInfinity ? leaf : kNothing, 0};
  };
  tree_->upwards([&](const std::vector<Cell>& cells) {
    Merger merger(*this, covariance, totals);
    for (const Cell cell : cells) tree_->is_leaf(cell) ? observe(cell) : merger.merge(cell);
  });
}

void CellSummaries::set_data(const double* data, Index columns) {
  data_.resize(tree_->cells() * columns);
  columns_ = columns;
  tree_->upwards([&](const std::vector<Cell>& cells) {
    for (const Cell cell : cells) {
      double* own = data_.data() + cell * columns;
      const Cell a = grades_[cell].lower;
      for (Index col = 0; col < columns; ++col) {
        if (a == 0) {
          const bool counts = grades_[cell].stand_in == cell;
          own[col] = counts ? data[tree_->point_in(cell) + col * tree_->points()] : 0;
        } else {
          own[col] = shares_[a] * this->data(a)[col] + shares_[a + 1] * this->data(a + 1)[col];
        }
      }
    }
  });
}

}  // namespace gpugp::cpu
