#include "spatial/parcel_summaries.h"

#include <cfloat>
#include <cmath>
#include <limits>

#include "cpu/covariance_chunk.h"

namespace gpugp::spatial {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// As shares of the prior variance: the rounding in a difference of covariances; and how precise
// merging may make a parcel, so that it does not undo a jitter.
constexpr double kRounding = 8 * DBL_EPSILON, kMostPrecise = 1e-9;
// A parcel over which the process varies by more than this share of its variance is incoherent.
constexpr double kMostSpread = 0.5;
// An average stands for its parcel unless a part of that has this many times its precision.
constexpr double kMostBlur = 4;

}  // namespace

// What is needed of a parcel only until the tree is summarised.
struct Totals {
  double precision;       // of its observations
  double least_variance;  // of any of them
  double spread;          // the mean of var(f(x) - f(c)) over them
};

class ParcelSummaries::Merger {
 public:
  Merger(ParcelSummaries& all, const Covariance& covariance, std::vector<Totals>& totals)
      : all_(all),
        tree_(all.tree()),
        totals_(totals),
        three_(3 * all.inputs_),
        chunk_(covariance, cpu::Cells(three_.data(), 3), cpu::Cells(three_.data(), 3)) {}

  void merge(Parcel parcel) {
    const Parcel a = tree_.lower(parcel), b = a + 1;
    const double precision = totals_[a].precision + totals_[b].precision;
    const double share = precision > 0 ? totals_[b].precision / precision : 0.5;
    place(parcel, share);
    const Three k = covariances(parcel);

    const double least = std::min(totals_[a].least_variance, totals_[b].least_variance);
    const double variance = average(a, k);
    all_.variances_[parcel] = std::max(variance, std::min(least, kMostPrecise * k.cc));
    const double spread =
        (1 - share) * (totals_[a].spread + std::max(k.aa + k.cc - 2 * k.ac, 0.0)) +
        share * (totals_[b].spread + std::max(k.bb + k.cc - 2 * k.bc, 0.0));
    totals_[parcel] = {precision, least, spread};

    const bool is_coherent = spread <= kMostSpread * k.cc;
    const double width = is_coherent ? tree_.diameter(parcel) * all_.unit_ : kInfinity;
    all_.grades_[parcel] = {static_cast<float>(std::min(precision * spread, 1e30)),
                            static_cast<float>(width), stand_in(parcel), a};
  }

 private:
  // The covariances between the halves' points and the parcel's.
  struct Three {
    double aa, ab, bb, ac, bc, cc;
  };

  // The upper half has the given share of the weight.
  void place(Parcel parcel, double share) {
    const double *a = all_.point(tree_.lower(parcel)), *b = all_.point(tree_.upper(parcel));
    double* c = &all_.points_[parcel * all_.inputs_];
    for (Index input = 0; input < all_.inputs_; ++input) {
      const double period = all_.periods_[input], gap = b[input] - a[input];
      if (std::isnan(period)) {
        c[input] = share > 0.5 + 1e-9 ? b[input] : a[input];
      } else {
        c[input] = a[input] + share * (period > 0 ? std::remainder(gap, period) : gap);
      }
    }
  }

  Three covariances(Parcel parcel) {
    const Parcel rows[] = {tree_.lower(parcel), tree_.upper(parcel), parcel};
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
  double average(Parcel a, const Three& k) {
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
  Parcel stand_in(Parcel parcel) const {
    const auto variance = [&](Parcel own) {
      return own == kNothing ? kInfinity : all_.variance(own);
    };
    const Parcel a = all_.grade(tree_.lower(parcel)).stand_in,
                 b = all_.grade(tree_.upper(parcel)).stand_in;
    const Parcel best = variance(b) < variance(a) / (1 + 1e-6) ? b : a;
    if (variance(parcel) <= kMostBlur * variance(best)) {
      return variance(parcel) < kInfinity ? parcel : kNothing;
    }
    return best;
  }

  ParcelSummaries& all_;
  const ParcelTree& tree_;
  std::vector<Totals>& totals_;
  std::vector<double> three_;
  cpu::CovarianceChunk chunk_;
};

ParcelSummaries::ParcelSummaries(std::shared_ptr<const ParcelTree> tree, const double* points,
                                 std::vector<double> periods, const double* variances,
                                 const Covariance& covariance)
    : tree_(std::move(tree)),
      inputs_(static_cast<Index>(periods.size())),
      unit_(1 / std::max(tree_->diameter(ParcelTree::kRoot), 1e-100)),
      periods_(std::move(periods)),
      points_(tree_->parcels() * inputs_),
      variances_(tree_->parcels()),
      shares_(tree_->parcels()),
      grades_(tree_->parcels()) {
  std::vector<Totals> totals(tree_->parcels());
  const auto observe = [&](Parcel leaf) {
    const Index own = tree_->point_in(leaf);
    for (Index input = 0; input < inputs_; ++input) {
      points_[leaf * inputs_ + input] = points[own + input * tree_->points()];
    }
    variances_[leaf] = variances[own];
    totals[leaf] = {std::min(1 / variances[own], 1e290), variances[own], 0};
    grades_[leaf] = {0, 0, variances[own] < kInfinity ? leaf : kNothing, 0};
  };
  tree_->upwards([&](const std::vector<Parcel>& parcels) {
    Merger merger(*this, covariance, totals);
    for (const Parcel parcel : parcels)
      tree_->is_leaf(parcel) ? observe(parcel) : merger.merge(parcel);
  });
}

void ParcelSummaries::set_data(const double* data, Index columns) {
  data_.resize(tree_->parcels() * columns);
  columns_ = columns;
  tree_->upwards([&](const std::vector<Parcel>& parcels) {
    for (const Parcel parcel : parcels) {
      double* own = data_.data() + parcel * columns;
      const Parcel a = grades_[parcel].lower;
      for (Index col = 0; col < columns; ++col) {
        if (a == 0) {
          const bool counts = grades_[parcel].stand_in == parcel;
          own[col] = counts ? data[tree_->point_in(parcel) + col * tree_->points()] : 0;
        } else {
          own[col] = shares_[a] * this->data(a)[col] + shares_[a + 1] * this->data(a + 1)[col];
        }
      }
    }
  });
}

}  // namespace gpugp::spatial
