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

// The logarithms of the chances between two limits, either of which may be infinite.
double logistic_between(double low, double high) {
  return formulas::log_logistic_below(high) + formulas::log_logistic_below(-low);  // and a constant
}

double normal_between(double low, double high) {
  if (low > -high) return normal_between(-high, -low);
  const double top = formulas::log_normal_below(high);
  return std::isinf(low) ? top : top + std::log(-std::expm1(formulas::log_normal_below(low) - top));
}

double extreme_between(double low, double high) {
  return -std::exp(low) +
         (std::isinf(high) ? 0 : log_cloglog(high + std::log(-std::expm1(low - high))));
}

auto ordinal_rows(std::vector<double> thresholds, double (*between)(double, double)) {
  thresholds.insert(thresholds.begin(), -INFINITY);
  thresholds.push_back(INFINITY);
  return [thresholds, between](double level, double) {
    const auto top = static_cast<size_t>(
        std::fmin(std::fmax(level, 1), static_cast<double>(thresholds.size() - 1)));
    return [between, low = thresholds[top - 1], high = thresholds[top]](double eta) {
      return between(low - eta, high - eta);
    };
  };
}

auto poisson_row(double given, double /*size*/) {
  const double count = std::round(given), peak = std::log(count);
  return [=](double eta) { return count > 0 ? count * below_peak(eta - peak) : -std::exp(eta); };
}

auto negbin_rows(double size) {
  return [size, origin = std::log(size)](double given, double) {
    return [=, count = std::round(given)](double eta) {
      return logistic_counts(count, size, eta - origin);
    };
  };
}

// At a count of zero, `counts` must have its constants. R/family-inflated.R says what the size is.
template <class Counts>
auto inflated_rows(double intercept, Counts counts) {
  return [=](double count, double size) {
    return [own = counts(count, 1), count, log_odds = intercept - std::log(size) / 2](double eta) {
      return count > 0.5 ? own(eta) : log_odds - formulas::log_logistic_below(log_odds - own(eta));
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
  if (is("poisson", 0)) return made(poisson_row);
  if (is("negbin", 1)) return made(negbin_rows(parameters[0]));
  if (is("inflated poisson", 1)) return made(inflated_rows(parameters[0], poisson_row));
  if (is("inflated negbin", 2))
    return made(inflated_rows(parameters[1], negbin_rows(parameters[0])));
  if (name == "ordinal logit") return made(ordinal_rows(parameters, logistic_between));
  if (name == "ordinal probit") return made(ordinal_rows(parameters, normal_between));
  if (name == "ordinal cloglog") return made(ordinal_rows(parameters, extreme_between));
  if (is("censored", 2)) {
    // R/family-censored.R says what the span is.
    return made([scale = parameters[0], open = parameters[1]](double value, double span) {
      const double low = span >= open ? value : span <= -open ? -INFINITY : value - span / 2;
      const double high = span >= open ? INFINITY : span <= -open ? value : value + span / 2;
      return [=](double eta) {
        const double z = (value - eta) / scale;
        return std::abs(span) < 1e-4 * scale
                   ? -z * z / 2
                   : normal_between((low - eta) / scale, (high - eta) / scale);
      };
    });
  }
  if (is("tweedie", 2)) {
    return made([fall = parameters[0] - 1, rise = 2 - parameters[0], phi = parameters[1]](
                    double amount, double size) {
      const double peak = std::log(amount),
                   height = size / phi * (amount > 0 ? std::pow(amount, rise) : 1);
      return [=](double eta) {
        return amount > 0 ? -height * (std::expm1(fall * (peak - eta)) / fall +
                                       std::expm1(rise * (eta - peak)) / rise)
                          : -height * std::exp(rise * eta) / rise;
      };
    });
  }
  if (is("beta", 1)) {
    return made([phi = parameters[0]](double share, double) {
      // In Loader's form, since the gamma functions would cancel for a large phi.
      return [=](double eta) {
        const double a = phi / (1 + std::exp(-eta)), b = phi / (1 + std::exp(eta));
        return formulas::log_poisson_term(a, phi * share) +
               formulas::log_poisson_term(b, phi * (1 - share)) +
               formulas::log_logistic_below(eta) + formulas::log_logistic_below(-eta);
      };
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
