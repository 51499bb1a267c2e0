// Reads the list that describe_covariance() in R/cov-describe.R makes. Whatever it holds, the
// result names only columns, levels and values that exist.
#include <map>

#include "glue.h"

using namespace gpugp;
using namespace gpugp::glue;

namespace {

using formulas::Family;

constexpr const char* kPartsMustAgree = "the parts of a covariance must agree in length";
constexpr const char* kMustHaveValues = "a covariance must have a value for each parameter";

// One R matrix gives one table for as long as any covariance holds that, so a device keeps its
// copy.
std::shared_ptr<const LevelTable> table_of(SEXP matrix, Index count) {
  static std::map<SEXP, std::weak_ptr<const LevelTable>> held;
  require(TYPEOF(matrix) == REALSXP && Rf_isMatrix(matrix) != FALSE,
          "a covariance must have its table");
  const Rcpp::NumericMatrix cells(matrix);
  require(whole(cells).nrow() > 0 && cells.ncol() == count * cells.nrow(),
          "a table must be square");
  for (auto at = held.begin(); at != held.end();) at = at->second.expired() ? held.erase(at) : ++at;
  auto table = held[matrix].lock();
  if (!table) {
    MARK_NOT_MUTABLE(matrix);
    held[matrix] = table = std::make_shared<const LevelTable>(
        LevelTable{cells.begin(), cells.nrow(), count, std::make_shared<Rcpp::RObject>(matrix)});
  }
  return table;
}

// Without its numbers.
Formula formula_of(SEXP description, Index count) {
  require(TYPEOF(description) == VECSXP, "a custom covariance must have its formula");
  const Rcpp::List parts(description);
  const Rcpp::CharacterVector functions = parts["functions"];
  const Rcpp::IntegerVector arguments = parts["arguments"], results = parts["results"];
  require(arguments.size() == 3 * functions.size() && results.size() == 4, kPartsMustAgree);
  Formula formula{std::vector<double>(Rf_xlength(parts["numbers"]) / count),
                  {},
                  results[0],
                  results[1],
                  results[2],
                  results[3],
                  50};
  const auto require_made = [&](int value) {
    require(value >= 0 && value < formula.first_step() + static_cast<int>(formula.steps.size()),
            "a formula's step must follow its arguments");
    return value;
  };
  for (R_xlen_t step = 0; step < functions.size(); ++step) {
    const Function function = function_named(std::string(functions[step]));
    const int* own = &arguments[3 * step];
    formula.steps.push_back(
        {function, require_made(own[0]), require_made(own[1]), require_made(own[2])});
    formula.flops += flops_of(function);
  }
  for (const int result : results) require_made(result);
  return formula;
}

// The first axis is at the leaf's angle, anticlockwise from the first column.
void rotate(const Covariance::Leaf& leaf, double angle, Covariance::Entry* entries) {
  require(leaf.entries == 2 && entries[0].reading == formulas::kNumber &&
              entries[1].reading == formulas::kNumber,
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

// The form is read once, and then filled with each of `count` sets of values.
class Description {
 public:
  Description(SEXP description, Index inputs, Index count) : parts_(description), count_(count) {
    read_leaves();
    read_entries(inputs);
    read_extras();
    read_steps(parts_["steps"]);
  }

  Covariance at(Index set) const {
    Covariance covariance = form_;
    for (int own = 0; own < form_.entry_count(); ++own) {
      covariance.entries[own].inverse_lengthscale = value(inverse_, set, own);
    }
    for (int own = 0; own < form_.leaf_count(); ++own) fill_leaf(covariance, set, own);
    fill_loadings(covariance, set);
    return covariance;
  }

 private:
  // A part that most covariances lack may be absent, and then has one value throughout.
  template <class Vector, class Value>
  Vector or_else(const char* name, R_xlen_t size, Value value) const {
    SEXP part = parts_.containsElementNamed(name) ? SEXP{parts_[name]} : R_NilValue;
    const Vector vector = Rf_isNull(part) != FALSE ? Vector(size, value) : Vector(part);
    require(vector.size() == size, kPartsMustAgree);
    return vector;
  }

  const double* of_set(const Rcpp::NumericVector& values, Index set) const {
    return values.begin() + set * (values.size() / count_);
  }

  double value(const Rcpp::NumericVector& values, Index set, int own) const {
    const double found = of_set(values, set)[own];
    require(!formulas::is_not_available(found), kMustHaveValues);
    return found;
  }

  void read_leaves() {
    const Rcpp::IntegerVector family = parts_["family"], entries = parts_["entries"];
    const R_xlen_t leaves = family.size(), entry_count = Rf_xlength(parts_["column"]);
    require(leaves > 0 && entries.size() == leaves, kPartsMustAgree);
    variance_ = or_else<Rcpp::NumericVector>("variance", leaves * count_, NA_REAL);
    shape_ = or_else<Rcpp::NumericVector>("shape", leaves * count_, NA_REAL);
    angle_ = or_else<Rcpp::NumericVector>("angle", leaves * count_, NA_REAL);
    inverse_ = or_else<Rcpp::NumericVector>("inverse_lengthscale", entry_count * count_, NA_REAL);
    int first = 0;
    for (int leaf = 0; leaf < leaves; first += entries[leaf++]) {
      require(family[leaf] >= 0 && family[leaf] < formulas::kFamilyCount,
              "a covariance must be of a known family");
      require(entries[leaf] > 0 && entries[leaf] <= entry_count - first,
              "each part of a covariance must have its columns");
      form_.leaves.push_back({static_cast<Family>(family[leaf]), 0, {}, first, entries[leaf]});
    }
    require(first == entry_count, "each column of a covariance must belong to one of its parts");
  }

  void read_entries(Index inputs) {
    const Rcpp::IntegerVector column = parts_["column"];
    const auto centre = or_else<Rcpp::NumericVector>("centre", column.size(), NA_REAL);
    const auto levels = or_else<Rcpp::IntegerVector>("levels", column.size(), 0);
    for (const Covariance::Leaf& leaf : form_.leaves) {
      for (int own = leaf.first; own < leaf.first + leaf.entries; ++own) {
        require(column[own] >= 0 && column[own] < inputs,
                "a covariance's columns must be among those of the points");
        require(std::isfinite(centre[own]), kMustHaveValues);
        const bool is_level = levels[own] > 0 || leaf.family == formulas::kGroup;
        Covariance::Entry entry{};
        entry.metric = metric_of(leaf.family);
        entry.reading = is_level ? formulas::kLevel : formulas::kNumber;
        entry.column = entry.partner = column[own];
        entry.centre = centre[own];
        entry.cosine = is_level ? 0 : 1;
        entry.levels = std::max(levels[own], 0);
        form_.entries.push_back(entry);
      }
    }
  }

  // A leaf's extra is its loadings, its table or its formula.
  void read_extras() {
    const auto extras = or_else<Rcpp::List>("extras", form_.leaf_count(), R_NilValue);
    const auto is_low_rank = or_else<Rcpp::LogicalVector>("is_low_rank", form_.leaf_count(), false);
    for (int own = 0; own < form_.leaf_count(); ++own) {
      Covariance::Leaf& leaf = form_.leaves[own];
      if (leaf.family == formulas::kLevels) {
        read_loadings(own, extras[own], is_low_rank[own] == TRUE);
      } else if (is_tabled(leaf.family)) {
        read_table(leaf, extras[own]);
      } else if (leaf.family == formulas::kCustom) {
        leaf.formula = std::make_shared<const Formula>(formula_of(extras[own], count_));
        const Rcpp::List formula(SEXP{extras[own]});
        numbers_[own] = SEXP{formula["numbers"]};
      }
    }
  }

  // They have a row for each level and a column for each entry. At low rank, the last column is
  // each level's own.
  void read_loadings(int own, SEXP loadings, bool is_low_rank) {
    const Covariance::Leaf& leaf = form_.leaves[own];
    require(Rf_isMatrix(loadings) != FALSE, "a covariance between levels must have loadings");
    const Rcpp::NumericMatrix matrix(loadings);
    require(whole(matrix).nrow() > 0 && matrix.ncol() == leaf.entries * count_,
            "a covariance between levels must have loadings for each level");
    numbers_[own] = loadings;
    for (int k = 0; k < leaf.entries; ++k) {
      Covariance::Entry& entry = form_.entries[leaf.first + k];
      entry.reading =
          is_low_rank && k == leaf.entries - 1 ? formulas::kOwnLoading : formulas::kLoading;
      entry.cosine = 0;
      entry.levels = matrix.nrow();
    }
  }

  void read_table(Covariance::Leaf& leaf, SEXP matrix) {
    require(leaf.entries == 1 && count_ == 1, "a table must be of one factor, for one set");
    const bool is_sloped = leaf.family == formulas::kCar;
    leaf.table = table_of(matrix, is_sloped ? 2 : 1);
    Covariance::Entry& entry = form_.entries[leaf.first];
    entry.reading = is_sloped                        ? formulas::kSlopedTable
                    : leaf.family == formulas::kBym2 ? formulas::kMixedTable
                                                     : formulas::kTable;
    entry.cosine = 0;
    entry.levels = static_cast<int>(leaf.table->levels);
    entry.between_levels = leaf.table->cells;
  }

  void read_steps(const Rcpp::IntegerVector& steps) {
    const R_xlen_t leaves = form_.leaf_count();
    require(steps.size() == 3 * (leaves - 1), kPartsMustAgree);
    std::vector<bool> is_used(2 * leaves);
    for (R_xlen_t at = 0; at < steps.size(); at += 3) {
      for (const int value : {steps[at + 1], steps[at + 2]}) {
        require(value >= 0 && value < leaves + at / 3 && !is_used[value],
                "a sum or product of covariances must follow its parts, and use each once");
        is_used[value] = true;
      }
      form_.steps.push_back({steps[at] != 0, steps[at + 1], steps[at + 2]});
    }
  }

  void fill_leaf(Covariance& covariance, Index set, int own) const {
    Covariance::Leaf& leaf = covariance.leaves[own];
    const double shape = value(shape_, set, own), angle = of_set(angle_, set)[own];
    leaf.variance = value(variance_, set, own);
    leaf.shape = {shape, 0, 0};
    if (leaf.family == formulas::kMatern)
      leaf.shape = {shape, std::lgamma(shape), formulas::digamma_of(shape)};
    for (int k = 0; k < leaf.entries; ++k) covariance.entries[leaf.first + k].shape = shape;
    if (!formulas::is_not_available(angle)) rotate(leaf, angle, &covariance.entries[leaf.first]);
    if (!leaf.formula) return;
    const auto formula = std::make_shared<Formula>(*leaf.formula);
    std::copy_n(of_set(numbers_.at(own), set), formula->numbers.size(), formula->numbers.begin());
    leaf.formula = formula;
  }

  void fill_loadings(Covariance& covariance, Index set) const {
    std::vector<double> values;
    for (const auto& [own, numbers] : numbers_) {
      if (form_.leaves[own].family != formulas::kLevels) continue;
      values.insert(values.end(), of_set(numbers, set), of_set(numbers, set + 1));
    }
    if (values.empty()) return;
    covariance.loadings = std::make_shared<const std::vector<double>>(std::move(values));
    const double* next = covariance.loadings->data();
    for (Covariance::Entry& entry : covariance.entries) {
      if (entry.reading != formulas::kLoading && entry.reading != formulas::kOwnLoading) continue;
      entry.loadings = next;
      next += entry.levels;
    }
  }

  Rcpp::List parts_;
  Index count_;
  Covariance form_;
  Rcpp::NumericVector variance_, shape_, angle_, inverse_;
  std::map<int, Rcpp::NumericVector> numbers_;  // the loadings, or the formula's, of each leaf
};

}  // namespace

Covariance glue::covariance_of(SEXP description, Index inputs) {
  return Description(description, inputs, 1).at(0);
}

std::vector<Covariance> glue::covariances_of(SEXP description, Index inputs, Index count) {
  const Description read(description, inputs, count);
  std::vector<Covariance> covariances;
  covariances.reserve(count);
  for (Index set = 0; set < count; ++set) covariances.push_back(read.at(set));
  return covariances;
}
