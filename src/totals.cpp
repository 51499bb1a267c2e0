// Sums over joint draws of many cells, for R/fit-total-draws.R. No matrix of the cells' amounts is
// ever made.
#include <array>
#include <optional>
#include <vector>

#include "core/program.h"
#include "quantiles.h"

using namespace gpugp;
using namespace gpugp::glue;

namespace {

constexpr Index kDrawsInTask = 16;

using CachedCells = std::array<double, QuantileTable::kRowsInCache>;

// One part's mean response in each cell and draw: what drawn_factor() gives.
class DrawnFactor {
 public:
  DrawnFactor(const Rcpp::List& given, Index rows, Index draws)
      : rows_(rows), scores_(numbers_in(given, "scores", rows * draws)) {
    if (!given.containsElementNamed("quantiles")) return;
    table_.emplace(Rcpp::List(given["quantiles"]));
    require(table_->rows() == rows, "each cell must have a marginal");
    const auto name = Rcpp::as<std::string>(given["mean"]);
    if (name != "identity") mean_ = &info(function_named(name));
  }

  void multiply(Index first, Index count, Index draw, CachedCells& amounts) const {
    const double* own = scores_ + draw * rows_ + first;
    CachedCells means;
    if (table_) {
      for (Index k = 0; k < count; ++k) means[k] = table_->at(first + k, own[k]);
      own = means.data();
    }
    if (mean_ != nullptr) mean_->apply(count, own, own, own, means.data());
    for (Index k = 0; k < count; ++k) amounts[k] *= own[k];
  }

 private:
  Index rows_;
  const double* scores_;
  std::optional<QuantileTable> table_;
  const FunctionInfo* mean_ = nullptr;
};

}  // namespace

// A cell's amount is its `weight` times the factors. For each group and draw, this gives the sum of
// the amounts, and that of their squared departures from their `mean`.
// [[Rcpp::export(rng = false)]]
SEXP native_drawn_sums(Rcpp::List factors, Rcpp::List cells, Rcpp::IntegerVector of, int groups,
                       int draws) {
  return guarded([&] {
    const Index rows = of.size();
    const int* group = of.begin();
    const auto is_known = [&](int own) { return own >= 1 && own <= groups; };
    require(groups >= 0 && draws >= 0 && std::all_of(group, group + rows, is_known),
            "each cell must have a group");
    const double* weights = numbers_in(cells, "weight", rows);
    const double* means = numbers_in(cells, "mean", rows);
    std::vector<DrawnFactor> parts;
    for (SEXP factor : factors) parts.emplace_back(Rcpp::List(factor), rows, draws);

    Rcpp::NumericMatrix sums(groups, draws), squares(groups, draws);
    double *to_sums = sums.begin(), *to_squares = squares.begin();
    parallel_runs(draws, kDrawsInTask, [&](Index first_draw, Index end) {
      CachedCells amounts;
      for (Index first = 0; first < rows; first += QuantileTable::kRowsInCache) {
        const Index count = std::min(QuantileTable::kRowsInCache, rows - first);
        for (Index draw = first_draw; draw < end; ++draw) {
          std::copy_n(weights + first, count, amounts.begin());
          for (const DrawnFactor& part : parts) part.multiply(first, count, draw, amounts);
          for (Index k = 0; k < count;) {
            const int own = group[first + k];
            double sum = 0, square = 0;
            for (; k < count && group[first + k] == own; ++k) {
              const double departure = amounts[k] - means[first + k];
              sum += amounts[k];
              square += departure * departure;
            }
            to_sums[draw * groups + own - 1] += sum;
            to_squares[draw * groups + own - 1] += square;
          }
        }
      }
    });
    return Rcpp::List::create(Rcpp::Named("sums") = sums, Rcpp::Named("squares") = squares);
  });
}
