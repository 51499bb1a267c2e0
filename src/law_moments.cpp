// Expectations under the discrete laws that src/family.cpp gives. Each row has the law that it is
// `of`, and the rows' nodes come one row after another.
#include <numeric>
#include <vector>

#include "glue.h"

using namespace gpugp;
using namespace gpugp::glue;

namespace {

class RowLaws {
 public:
  RowLaws(const Rcpp::List& laws, const Rcpp::IntegerVector& of, const char* field)
      : of_(of), cells_(laws[field]) {
    for (const int count : Rcpp::IntegerVector(laws["counts"])) {
      require(count >= 0, "a law must have nodes");
      starts_.push_back(starts_.back() + count);
    }
    require(starts_.back() == cells_.size(), "the laws must fill their nodes");
    for (const int law : of) {
      require(law >= 1 && law < static_cast<Index>(starts_.size()), "each row must have a law");
      nodes_ += starts_[law] - starts_[law - 1];
    }
  }

  Index nodes() const { return nodes_; }

  // Calls use(row, its first node among all rows', its law's field, their count).
  template <class Use>
  void for_each(Use use) const {
    for (Index row = 0, first = 0; row < of_.size(); ++row) {
      const Index start = starts_[of_[row] - 1], count = starts_[of_[row]] - start;
      use(row, first, cells_.begin() + start, count);
      first += count;
    }
  }

 private:
  Rcpp::IntegerVector of_;
  Rcpp::NumericVector cells_;
  std::vector<Index> starts_{0};
  Index nodes_ = 0;
};

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP native_law_nodes(Rcpp::List laws, Rcpp::IntegerVector of, Rcpp::NumericVector means) {
  return guarded([&] {
    require(means.size() == of.size(), "each row must have a mean");
    const RowLaws rows(laws, of, "at");
    Rcpp::NumericVector nodes = Rcpp::no_init(rows.nodes());
    rows.for_each([&](Index row, Index first, const double* shifts, Index count) {
      for (Index k = 0; k < count; ++k) nodes[first + k] = means[row] + shifts[k];
    });
    return nodes;
  });
}

// Of a function that has these `values` at the nodes.
// [[Rcpp::export(rng = false)]]
SEXP native_law_moments(Rcpp::List laws, Rcpp::IntegerVector of, Rcpp::NumericVector values) {
  return guarded([&] {
    const RowLaws rows(laws, of, "masses");
    require(values.size() == rows.nodes(), "each node must have a value");
    Rcpp::NumericVector means(of.size()), variances(of.size());
    rows.for_each([&](Index row, Index first, const double* masses, Index count) {
      const double* own = values.begin() + first;
      // Dividing keeps a probability under 1.
      const double total = std::accumulate(masses, masses + count, 0.0);
      const double mean = std::inner_product(masses, masses + count, own, 0.0) / total;
      double squares = 0;
      for (Index k = 0; k < count; ++k) squares += masses[k] * ((own[k] - mean) * (own[k] - mean));
      means[row] = mean;
      variances[row] = squares / total;
    });
    return Rcpp::List::create(Rcpp::Named("mean") = means, Rcpp::Named("variance") = variances);
  });
}
