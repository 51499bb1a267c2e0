// R has its points in its own order, and matrices by columns. A Latent has them in Vecchia's order,
// and by rows.
#include "gp/latent.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "glue.h"
#include "vecchia_sets.h"

using namespace gpugp;
using namespace gpugp::glue;

namespace {

class OrderedLatent : public vecchia::Latent {
 public:
  OrderedLatent(Backend& backend, Neighbourhoods sets, vecchia::EffectDesign design,
                vecchia::Probes probes, Indices order)
      : Latent(backend, std::move(sets), std::move(design), std::move(probes)),
        order_(std::move(order)) {}

  Numbers in_order(const double* cells, Index width) const {
    const Index size = prior().size();
    Numbers rows(size * width);
    for (Index row = 0; row < size; ++row) {
      for (Index col = 0; col < width; ++col) {
        rows[row * width + col] = cells[col * size + order_[row]];
      }
    }
    return rows;
  }

  Rows by_point(const Rcpp::NumericMatrix& x) const {
    require(prior().is_regressed(), "a latent process must have its covariance");
    require(whole(x).nrow() == prior().size() && x.ncol() > 0, "each point must have a row");
    return algebra().upload(in_order(x.begin(), x.ncol()), x.ncol());
  }

  Rcpp::NumericMatrix as_given(const Numbers& rows) const {
    const Index size = prior().size(), width = static_cast<Index>(rows.size()) / size;
    Rcpp::NumericMatrix x = Rcpp::no_init(static_cast<int>(size), static_cast<int>(width));
    for (Index row = 0; row < size; ++row) {
      for (Index col = 0; col < width; ++col) x[col * size + order_[row]] = rows[row * width + col];
    }
    return x;
  }
  Rcpp::NumericMatrix as_given(const Rows& rows) const {
    return as_given(algebra().download(rows));
  }

 private:
  Indices order_;
};

std::shared_ptr<OrderedLatent> latent_of(SEXP owner) {
  auto latent = owned_by<OrderedLatent>(owner);
  if (!latent) throw BadArgument("the model's neighbours are no longer on the device.");
  return latent;
}

template <class Cells>
bool are_indices(const Cells& cells, Index end) {
  return std::all_of(cells.begin(), cells.end(), [end](int k) { return k >= 0 && k < end; });
}

bool are_invertible(const Rcpp::NumericVector& x) {
  return std::all_of(x.begin(), x.end(), [](double k) { return k != 0 && std::isfinite(k); });
}

void require_triangular(const Neighbourhoods& sets) {
  require(sets.count() == sets.points() && sets.count() > 0, "each point must have a set");
  for (Index row = 0; row < sets.count(); ++row) {
    const std::int32_t *first = &sets.members[row * sets.size], *own = first + sets.size - 1;
    require(*own == row && std::all_of(first, own, [row](int other) { return other < row; }),
            "a point's neighbours must come before it");
  }
}

}  // namespace

// All but `order` are in Vecchia's order. `effects` and `slopes` have a column for each point.
// [[Rcpp::export(rng = false)]]
SEXP native_latent(Rcpp::NumericMatrix records, int inputs, Rcpp::IntegerMatrix members,
                   Rcpp::IntegerVector order, Rcpp::IntegerMatrix effects,
                   Rcpp::NumericVector slopes, Rcpp::IntegerVector colours, int probes,
                   SEXP place) {
  return guarded([&] {
    Neighbourhoods sets = sets_of(records, inputs, members);
    require_triangular(sets);
    const Index size = sets.count(), levels = colours.size() - size;
    require(order.size() == size && are_indices(order, size), "the order must name the points");
    require(levels >= 0 && are_indices(colours, probes), "each unknown must have a probe");
    require(whole(effects).ncol() == size && slopes.size() == effects.size() &&
                are_indices(effects, levels),
            "each point must have a level and a slope for each effect");
    vecchia::EffectDesign design{levels,
                                 {size, effects.nrow(), {}, {effects.begin(), effects.end()}},
                                 {slopes.begin(), slopes.end()}};
    return make_owner(
        std::make_shared<OrderedLatent>(backend_at(place), std::move(sets), std::move(design),
                                        vecchia::Probes{probes, {colours.begin(), colours.end()}},
                                        Indices(order.begin(), order.end())));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_latent_regress(SEXP model, SEXP covariance, double nugget) {
  return guarded([&] {
    const auto latent = latent_of(model);
    latent->regress(covariance_of(covariance, latent->prior().inputs()), nugget);
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_latent_weigh(SEXP model, Rcpp::NumericVector precisions,
                         Rcpp::NumericVector effect_variances) {
  return guarded([&] {
    const auto latent = latent_of(model);
    require(
        precisions.size() == latent->prior().size() && effect_variances.size() == latent->levels(),
        "each point must have a precision, and each level a variance");
    if (!are_invertible(precisions) || !are_invertible(effect_variances)) {
      throw Error("not_positive_definite", "a variance overflows at these parameters.");
    }
    latent->weigh(latent->in_order(precisions.begin(), 1),
                  {effect_variances.begin(), effect_variances.end()});
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_latent_probe(SEXP model, int most_steps) {
  return guarded([&] {
    const auto latent = latent_of(model);
    const auto found = latent->probe(most_steps);
    return Rcpp::List::create(Rcpp::_["logarithm"] = found.logarithm,
                              Rcpp::_["by_noise"] = latent->as_given(found.by_noise),
                              Rcpp::_["by_effects"] = found.by_effects,
                              Rcpp::_["has_converged"] = found.has_converged);
  });
}

// `pull` may be empty. It and the `effects` have a column for each level.
// [[Rcpp::export(rng = false)]]
SEXP native_latent_solve(SEXP model, Rcpp::NumericMatrix data, Rcpp::NumericVector pull,
                         bool wants_process, double slack, int most_steps) {
  return guarded([&] {
    const auto latent = latent_of(model);
    const Rows columns = latent->by_point(data);
    require(pull.size() == 0 || pull.size() == latent->levels() * columns.width,
            "each level must have a pull");
    SparseAlgebra& algebra = latent->algebra();
    const auto found = latent->solve(
        columns, algebra.upload({pull.begin(), pull.end()}, columns.width), slack, most_steps);
    const Rows& process = found.solution.process;
    return Rcpp::List::create(
        Rcpp::_["solved"] = latent->as_given(latent->prior().precision_times(process)),
        Rcpp::_["process"] = wants_process ? latent->as_given(process) : Rcpp::NumericMatrix(),
        Rcpp::_["effects"] = algebra.download(found.solution.effects),
        Rcpp::_["has_converged"] = found.has_converged);
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_latent_multiply(SEXP model, Rcpp::NumericMatrix columns) {
  return guarded([&] {
    const auto latent = latent_of(model);
    const auto& prior = latent->prior();
    return latent->as_given(prior.other_half_times(prior.half_times(latent->by_point(columns))));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_latent_draw(SEXP model, Rcpp::NumericMatrix normals) {
  return guarded([&] {
    const auto latent = latent_of(model);
    return latent->as_given(latent->prior().draw(latent->by_point(normals)));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_latent_sums(SEXP model, Rcpp::NumericMatrix left, Rcpp::NumericMatrix right) {
  return guarded([&] {
    const auto latent = latent_of(model);
    require(left.ncol() == right.ncol(), "the two sides must have as many columns");
    return latent->sums(latent->by_point(left), latent->by_point(right));
  });
}

// Random signs that depend on `stream` alone.
// [[Rcpp::export(rng = false)]]
SEXP native_fixed_signs(double count, int stream) {
  return guarded([&] {
    require(count >= 0 && count < 1e15, "a count must not be negative");
    std::mt19937_64 generator(stream);
    return vecchia::tabulate(static_cast<Index>(count),
                             [&](Index) { return generator() % 2 == 0 ? 1 : -1; });
  });
}
