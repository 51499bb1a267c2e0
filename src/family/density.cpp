#include "family/density.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/error.h"
#include "core/real.h"

namespace gpugp::family {
namespace {

// `for_row(y, size)` gives that row's function of eta.
template <class ForRow>
class CompiledDensity final : public Density {
 public:
  CompiledDensity(const double* y, const double* sizes, ForRow for_row)
      : y_(y), sizes_(sizes), for_row_(for_row) {}

  void evaluate(const std::vector<Run>& runs, std::vector<double>& etas) const override {
    auto first = etas.begin();
    for (const Run& run : runs) {
      std::transform(first, first + run.count, first, for_row_(y_[run.row], sizes_[run.row]));
      first += run.count;
    }
  }
  bool is_thread_safe() const override { return true; }

 private:
  const double *y_, *sizes_;
  ForRow for_row_;
};

// Counts of two outcomes whose log odds are x.
double logistic_counts(double successes, double failures, double x) {
  return (x > 0 ? -failures : successes) * x -
         (successes + failures) * std::log1p(std::exp(-std::abs(x)));
}

// x - exp(x) + 1, which is exact near its peak however large a count multiplies it.
double below_peak(double x) { return x - std::expm1(x); }

double log_cloglog(double eta) {
  constexpr double kLinearBelow = -40;
  return eta < kLinearBelow ? eta : std::log(-std::expm1(-std::exp(eta)));
}

// An outcome that was not seen counts for nothing, even where it is impossible.
template <class Success, class Failure>
auto binomial_rows(Success success, Failure failure) {
  return [=](double y, double size) {
    return [=](double eta) {
      return size * ((y > 0 ? y * success(eta) : 0) + (y < 1 ? (1 - y) * failure(eta) : 0));
    };
  };
}

}  // namespace

std::unique_ptr<Density> compiled_density(const std::string& name, const double* y,
                                          const double* sizes, std::vector<double> parameters) {
  const auto made = [=](auto for_row) -> std::unique_ptr<Density> {
    return std::make_unique<CompiledDensity<decltype(for_row)>>(y, sizes, for_row);
  };
  const auto is = [&](const char* other, size_t count) {
    return name == other && parameters.size() == count;
  };
  if (is("logit", 0)) {
    return made([](double share, double size) {
      return [=](double eta) { return size * logistic_counts(share, 1 - share, eta); };
    });
  }
  if (is("probit", 0)) {
    return made(binomial_rows([](double eta) { return formulas::log_normal_below(eta); },
                              [](double eta) { return formulas::log_normal_below(-eta); }));
  }
  if (is("cloglog", 0)) {
    return made(binomial_rows(log_cloglog, [](double eta) { return -std::exp(eta); }));
  }
  if (is("poisson", 0)) {
    return made([](double given, double) {
      const double count = std::round(given), peak = std::log(count);
      return
          [=](double eta) { return count > 0 ? count * below_peak(eta - peak) : -std::exp(eta); };
    });
  }
  if (is("negbin", 1)) {
    return made([size = parameters[0], origin = std::log(parameters[0])](double given, double) {
      const double count = std::round(given);
      return [=](double eta) { return logistic_counts(count, size, eta - origin); };
    });
  }
  if (is("gamma", 1)) {
    return made([shape = parameters[0]](double amount, double size) {
      const double peak = std::log(amount);
      return [=](double eta) { return shape * size * below_peak(peak - eta); };
    });
  }
  if (is("student", 2)) {
    return made([df = parameters[0], scale = parameters[1]](double value, double size) {
      const double unit = std::sqrt(size / df) / scale;
      return [=](double eta) {
        const double distance = (value - eta) * unit;
        return -(df + 1) / 2 * std::log1p(distance * distance);
      };
    });
  }
  throw BadArgument("there is no compiled density of that name and those parameters.");
}

}  // namespace gpugp::family
