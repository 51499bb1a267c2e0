// Integrals over a family's log density, for R/bundles.R. Rows and bundles count from 0.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/parallel.h"
#include "family/corrected.h"
#include "family/sweep.h"
#include "family/tilted.h"
#include "glue.h"

using namespace gpugp;
using namespace gpugp::glue;
using Rcpp::Named;

namespace {

// A function in R of some rows, counted from 1, and an eta for each.
class DensityInR final : public family::Density {
 public:
  explicit DensityInR(SEXP function) : function_(function) {}

  void evaluate(const std::vector<Run>& runs, std::vector<double>& etas) const override {
    Rcpp::IntegerVector rows = Rcpp::no_init(static_cast<R_xlen_t>(etas.size()));
    int* next = rows.begin();
    for (const Run& run : runs) next = std::fill_n(next, run.count, run.row + 1);
    const Rcpp::NumericVector values = function_(rows, etas);
    require(values.size() == rows.size(), "a density must have a value for each eta");
    std::copy(values.begin(), values.end(), etas.begin());
  }
  bool is_thread_safe() const override { return false; }

 private:
  Rcpp::Function function_;
};

// These point into the list, which converts nothing.
Rcpp::IntegerVector indices_in(const Rcpp::List& list, const char* name, Index end) {
  SEXP field = list[name];
  require(TYPEOF(field) == INTSXP, "rows and bundles must be named by integers");
  Rcpp::IntegerVector indices(field);
  require(std::all_of(indices.begin(), indices.end(), [end](int k) { return k >= 0 && k < end; }),
          "rows and bundles must exist");
  return indices;
}

// Where each of some runs begins among `total` members, and then that total.
Rcpp::IntegerVector starts_in(const Rcpp::List& list, Index total) {
  Rcpp::IntegerVector starts = indices_in(list, "starts", total + 1);
  require(starts.size() > 0 && starts[0] == 0 && starts[starts.size() - 1] == total &&
              std::is_sorted(starts.begin(), starts.end()),
          "runs must cover their members");
  return starts;
}

// What native_bundles() makes in R/bundles.R.
class GivenBundles {
 public:
  explicit GivenBundles(const Rcpp::List& given)
      : rows(Rf_xlength(given["eta"])),
        members_(indices_in(given, "members", rows)),
        starts_(starts_in(given, members_.size())),
        density_(density_of(given)),
        bundles{*density_,
                Rcpp::as<bool>(given["is_concave"]),
                starts_.size() - 1,
                starts_.begin(),
                members_.begin(),
                numbers_in(given, "eta", rows),
                numbers_in(given, "weight", rows),
                numbers_in(given, "peak", rows),
                numbers_in(given, "width", rows),
                numbers_in(given, "step", rows)} {
    require(std::adjacent_find(starts_.begin(), starts_.end()) == starts_.end(),
            "each bundle must have a row");
    require(std::all_of(bundles.widths, bundles.widths + rows, [](double x) { return x > 0; }),
            "each peak must have a width");
  }

  const Index rows;

 private:
  std::unique_ptr<family::Density> density_of(const Rcpp::List& given) const {
    SEXP density = given["density"];
    if (Rf_isFunction(density) != FALSE) return std::make_unique<DensityInR>(density);
    const Rcpp::List compiled(density);
    return family::compiled_density(compiled["name"], numbers_in(given, "y", rows),
                                    numbers_in(given, "row_size", rows), compiled["parameters"]);
  }

  Rcpp::IntegerVector members_, starts_;
  std::unique_ptr<family::Density> density_;

 public:
  const family::Bundles bundles;
};

// The nodes that have mass, law after law, with each law's count of them and its quantiles.
Rcpp::List laws_to_r(const std::vector<family::Law>& laws,
                     const std::vector<std::vector<double>>& quantiles) {
  const auto has_mass = [](double mass) { return mass > 0; };
  std::vector<int> counts;
  counts.reserve(laws.size());
  for (const family::Law& law : laws) {
    counts.push_back(
        static_cast<int>(std::count_if(law.masses.begin(), law.masses.end(), has_mass)));
  }
  const R_xlen_t total = std::accumulate(counts.begin(), counts.end(), R_xlen_t{0});
  const Rcpp::NumericVector at = Rcpp::no_init(total), masses = Rcpp::no_init(total);
  double *next_at = REAL(at), *next_mass = REAL(masses);
  for (const family::Law& law : laws) {
    for (size_t k = 0; k < law.at.size(); ++k) {
      if (!has_mass(law.masses[k])) continue;
      *next_at++ = law.at[k];
      *next_mass++ = law.masses[k];
    }
  }
  std::vector<double> every_quantile;
  for (const auto& own : quantiles) {
    every_quantile.insert(every_quantile.end(), own.begin(), own.end());
  }
  return Rcpp::List::create(Named("at") = at, Named("masses") = masses, Named("counts") = counts,
                            Named("quantiles") = every_quantile);
}

}  // namespace

// Each row's log density at its eta, times its weight.
// [[Rcpp::export(rng = false)]]
SEXP native_row_densities(Rcpp::List given) {
  return guarded([&] {
    const GivenBundles own(given);
    const std::vector<double> no_shift{0};
    std::vector<double> found(own.rows);
    family::Requests requests(own.bundles);
    for (Index row = 0; row < own.rows; ++row) {
      if (own.bundles.weights[row] > 0) requests.add_row(row, no_shift, &found[row]);
    }
    requests.finish();
    return found;
  });
}

// As family::sweep().
// [[Rcpp::export(rng = false)]]
SEXP native_sweep(Rcpp::List given, Rcpp::List cavities, bool splits) {
  return guarded([&] {
    const GivenBundles own(given);
    const Index count = own.bundles.count;
    const family::Sweep found =
        sweep(own.bundles, own.rows, numbers_in(cavities, "variance", count),
              numbers_in(cavities, "spread", count), splits);
    return Rcpp::List::create(Named("value") = found.values, Named("variance") = found.variances,
                              Named("skewness") = found.skewnesses,
                              Named("kurtosis") = found.kurtoses,
                              Named("undefined_at") = found.undefined_at,
                              Named("first") = found.slopes, Named("curvature") = found.curvatures);
  });
}

// The tilted laws of the `wanted` bundles, with their quantiles at some chances.
// [[Rcpp::export(rng = false)]]
SEXP native_tilted_laws(Rcpp::List given, Rcpp::List cavities, Rcpp::List wanted, double growth,
                        std::vector<double> chances) {
  return guarded([&] {
    const GivenBundles own(given);
    const Rcpp::IntegerVector named = indices_in(wanted, "bundles", own.bundles.count);
    const std::vector<std::int32_t> chosen(named.begin(), named.end());
    const double* variances = numbers_in(cavities, "variance", own.bundles.count);
    const double* spreads = numbers_in(cavities, "spread", own.bundles.count);
    std::vector<family::Law> laws(chosen.size());
    std::vector<std::vector<double>> quantiles(chosen.size());
    for_each_batch(own.bundles, chosen, [&](Index first, Index end) {
      const auto find = [&](family::TiltedLaw::Wishes wishes) {
        return tilted_laws(own.bundles, &chosen[first], end - first, variances, spreads, wishes);
      };
      Index next = first;
      for (const auto& tilted : find({growth, false})) laws[next++] = tilted.law();
      if (chances.empty()) return;
      next = first;
      for (const auto& tilted : find({0, true}))
        quantiles[next++] = tilted.law().quantiles(chances);
    });
    return laws_to_r(laws, quantiles);
  });
}

// As family::corrected_laws(), in the same form.
// [[Rcpp::export(rng = false)]]
SEXP native_corrected_laws(Rcpp::List given, Rcpp::List normals, Rcpp::List wanted, double step,
                           double growth, std::vector<double> chances) {
  return guarded([&] {
    const GivenBundles own(given);
    const Index bundles = own.bundles.count;
    const Rcpp::IntegerVector named = indices_in(wanted, "bundles", bundles);
    const Rcpp::IntegerVector starts = starts_in(wanted, named.size());
    const Index count = starts.size() - 1;
    const auto finite = [](const Rcpp::List& list, const char* name, Index size) {
      const double* cells = numbers_in(list, name, size);
      require(std::all_of(cells, cells + size, [](double x) { return std::isfinite(x); }),
              "a posterior's moments must be finite");
      return cells;
    };
    require(step > 0 && std::isfinite(growth), "a law must have a step");
    const std::vector<family::Law> laws =
        corrected_laws(own.bundles,
                       {finite(normals, "spread", bundles), finite(normals, "slope", bundles),
                        finite(normals, "curvature", bundles)},
                       {count, finite(wanted, "mean", count), finite(wanted, "spread", count),
                        finite(wanted, "joint_mean", count), finite(wanted, "joint_spread", count),
                        starts.begin(), named.begin(), finite(wanted, "correlation", named.size()),
                        finite(wanted, "power", named.size())},
                       {step, growth});
    std::vector<std::vector<double>> quantiles(chances.empty() ? 0 : count);
    constexpr Index kLawsInTask = 64;
    parallel_runs(static_cast<Index>(quantiles.size()), kLawsInTask, [&](Index first, Index end) {
      for (Index k = first; k < end; ++k) quantiles[k] = laws[k].quantiles(chances);
    });
    return laws_to_r(laws, quantiles);
  });
}

// The sums of runs of the values, which have these lengths.
// [[Rcpp::export(rng = false)]]
SEXP native_run_sums(Rcpp::NumericVector values, Rcpp::IntegerVector counts) {
  return guarded([&] {
    std::vector<double> sums;
    const double* next = values.begin();
    for (const int count : counts) {
      require(count >= 0 && count <= values.end() - next, "runs must lie among the values");
      sums.push_back(std::accumulate(next, next + count, 0.0));
      next += count;
    }
    return sums;
  });
}
