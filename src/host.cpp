#include "core/host.h"

#include <chrono>
#include <limits>

#include "glue.h"

namespace gpugp {

Rcpp::Function glue::r_function(const char* name) {
  return Rcpp::Environment::namespace_env("gpugp")[name];
}

namespace host {

void poll_interrupt() {
  using Clock = std::chrono::steady_clock;
  static Clock::time_point last;
  if (Clock::now() - last < std::chrono::milliseconds(20)) return;
  last = Clock::now();
  // Unlike Rcpp::checkUserInterrupt(), this lets the user's handlers and time limits work.
  Rcpp::unwindProtect(
      [](void*) {
        R_CheckUserInterrupt();
        return R_NilValue;
      },
      nullptr);
}

void collect_garbage(bool all) {
  Rcpp::Function("gc", R_BaseEnv)(Rcpp::Named("verbose") = false, Rcpp::Named("full") = all);
}

double memory_limit() {
  static SEXP name = Rf_install("gpugp.memory_limit");
  SEXP option = Rf_GetOption1(name);
  if (Rf_isNull(option) != FALSE || LiftedLimit::count > 0)
    return std::numeric_limits<double>::infinity();
  const double bytes =
      Rf_isNumeric(option) != FALSE && XLENGTH(option) == 1 ? Rf_asReal(option) : 0;
  if (!(bytes > 0)) throw BadArgument("the option gpugp.memory_limit must be a positive number.");
  return bytes;
}

int threads() { return Rcpp::as<int>(glue::r_function("cpu_threads")()); }

std::string kernel_file(const std::string& name) {
  return Rcpp::as<std::string>(glue::r_function("kernel_file")(name));
}

}  // namespace host
}  // namespace gpugp
