// Reads the list that describe_covariance() in R/cov-describe.R makes. Whatever it holds, the
// result names only columns, levels and values that exist.
#include "glue.h"

using namespace gpugp;
using namespace gpugp::glue;

namespace {

using formulas::Family;

// A part that most covariances lack may be absent, and then has one value throughout.
template <class Vector, class Value>
Vector or_else(const Rcpp::List& parts, const char* name, R_xlen_t size, Value value) {
  SEXP part = parts.containsElementNamed(name) ? SEXP{parts[name]} : R_NilValue;
  const Vector vector = Rf_isNull(part) != FALSE ? Vector(size, value) : Vector(part);
  require(vector.size() == size, "the parts of a covariance must agree in length");
  return vector;
}

void read_leaves(const Rcpp::List& parts, Covariance& covariance, R_xlen_t entry_count) {
  const Rcpp::IntegerVector family = parts["family"], entries = parts["entries"];
  const Rcpp::NumericVector variance = parts["variance"], shape = parts["shape"];
  const R_xlen_t leaves = family.size();
  require(
      leaves > 0 && entries.size() == leaves && variance.size() == leaves && shape.size() == leaves,
      "the parts of a covariance must agree in length");
  int first = 0;
  for (int leaf = 0; leaf < leaves; first += entries[leaf++]) {
    require(family[leaf] >= 0 && family[leaf] < formulas::kFamilyCount,
            "a covariance must be of a known family");
    require(entries[leaf] > 0 && entries[leaf] <= entry_count - first,
            "each part of a covariance must have its columns");
    const double value = shape[leaf];
    require(!formulas::is_not_available(value) && !formulas::is_not_available(variance[leaf]),
            "a covariance must have a value for each parameter");
    covariance.leaves.push_back({static_cast<Family>(family[leaf]),
                                 variance[leaf],
                                 {value, std::lgamma(value), formulas::digamma_of(value)},
                                 first,
                                 entries[leaf]});
  }
  require(first == entry_count, "each column of a covariance must belong to one of its parts");
}

void read_entries(const Rcpp::List& parts, Covariance& covariance, Index inputs) {
  const Rcpp::IntegerVector column = parts["column"];
  const Rcpp::NumericVector inverse = parts["inverse_lengthscale"], centre = parts["centre"];
  const auto levels = or_else<Rcpp::IntegerVector>(parts, "levels", column.size(), 0);
  require(inverse.size() == column.size() && centre.size() == column.size(),
          "the parts of a covariance must agree in length");
  for (const Covariance::Leaf& leaf : covariance.leaves) {
    for (int own = leaf.first; own < leaf.first + leaf.entries; ++own) {
      require(column[own] >= 0 && column[own] < inputs,
              "a covariance's columns must be among those of the points");
      require(!formulas::is_not_available(inverse[own]) && std::isfinite(centre[own]),
              "a covariance must have a value for each parameter");
      const bool is_level = levels[own] > 0 || leaf.family == formulas::kGroup;
      Covariance::Entry entry{};
      entry.metric = metric_of(leaf.family);
      entry.reading = is_level ? formulas::kLevel : formulas::kNumber;
      entry.column = entry.partner = column[own];
      entry.inverse_lengthscale = inverse[own];
      entry.period = leaf.shape.value;
      entry.centre = centre[own];
      entry.cosine = is_level ? 0 : 1;
      entry.levels = std::max(levels[own], 0);
      covariance.entries.push_back(entry);
    }
  }
}

// The first axis is at the leaf's angle, anticlockwise from the first column.
void rotate(const Covariance::Leaf& leaf, double angle, Covariance::Entry* entries) {
  require(leaf.entries == 2 && entries[0].reading == formulas::kNumber &&
              entries[1].reading == formulas::kNumber && leaf.family != formulas::kLevels,
          "a rotated covariance must have two numeric columns");
  for (int axis = 0; axis < 2; ++axis) {
    Covariance::Entry& entry = entries[axis];
    entry.reading = formulas::kRotated;
    entry.partner = entries[1 - axis].column;
    entry.partner_centre = entries[1 - axis].centre;
    entry.turn = axis == 0 ? 1 : -1;
    entry.cosine = std::cos(angle);
    entry.sine = entry.turn * std::sin(angle);
  }
}

// Each leaf with loadings has a matrix of them, with a row for each level and a column for each
// entry. If it is of low rank, the last column is each level's own.
void read_loadings(const Rcpp::List& parts, Covariance& covariance) {
  const R_xlen_t leaves = covariance.leaf_count();
  const auto tables = or_else<Rcpp::List>(parts, "loadings", leaves, R_NilValue);
  const auto is_low_rank = or_else<Rcpp::LogicalVector>(parts, "is_low_rank", leaves, false);
  const auto values = std::make_shared<std::vector<double>>();
  for (int own = 0; own < leaves; ++own) {
    const Covariance::Leaf& leaf = covariance.leaves[own];
    if (leaf.family != formulas::kLevels) continue;
    require(Rf_isMatrix(tables[own]) != FALSE, "a covariance between levels must have loadings");
    const Rcpp::NumericMatrix table = tables[own];
    require(whole(table).nrow() > 0 && table.ncol() == leaf.entries,
            "a covariance between levels must have loadings for each level");
    values->insert(values->end(), table.begin(), table.end());
    for (int k = 0; k < leaf.entries; ++k) {
      Covariance::Entry& entry = covariance.entries[leaf.first + k];
      const bool is_own = is_low_rank[own] == TRUE && k == leaf.entries - 1;
      entry.reading = is_own ? formulas::kOwnLoading : formulas::kLoading;
      entry.cosine = 0;
      entry.levels = table.nrow();
    }
  }
  const double* next = values->data();
  for (Covariance::Entry& entry : covariance.entries) {
    if (entry.reading != formulas::kLoading && entry.reading != formulas::kOwnLoading) continue;
    entry.loadings = next;
    next += entry.levels;
  }
  if (!values->empty()) covariance.loadings = values;
}

void read_steps(const Rcpp::IntegerVector& steps, Covariance& covariance) {
  const R_xlen_t leaves = covariance.leaf_count();
  require(steps.size() == 3 * (leaves - 1), "the parts of a covariance must agree in length");
  std::vector<bool> is_used(2 * leaves);
  for (R_xlen_t at = 0; at < steps.size(); at += 3) {
    for (const int value : {steps[at + 1], steps[at + 2]}) {
      require(value >= 0 && value < leaves + at / 3 && !is_used[value],
              "a sum or product of covariances must follow its parts, and use each once");
      is_used[value] = true;
    }
    covariance.steps.push_back({steps[at] != 0, steps[at + 1], steps[at + 2]});
  }
}

}  // namespace

Covariance glue::covariance_of(SEXP description, Index inputs) {
  const Rcpp::List parts(description);
  Covariance covariance;
  read_leaves(parts, covariance, Rf_xlength(parts["column"]));
  read_entries(parts, covariance, inputs);
  const auto angle = or_else<Rcpp::NumericVector>(parts, "angle", covariance.leaf_count(), NA_REAL);
  for (int own = 0; own < covariance.leaf_count(); ++own) {
    const Covariance::Leaf& leaf = covariance.leaves[own];
    if (formulas::is_not_available(angle[own])) continue;
    rotate(leaf, angle[own], &covariance.entries[leaf.first]);
  }
  read_loadings(parts, covariance);
  read_steps(parts["steps"], covariance);
  return covariance;
}
