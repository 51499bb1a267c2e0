// What an expression can do to a cell, by R's rules. This file is both C++ and OpenCL C.
// Logical values are 0, 1 and NA. Each entry of the tables is X(R's name, our name, formula).
#ifndef GPUGP_CELL_FUNCTIONS_H
#define GPUGP_CELL_FUNCTIONS_H

// NA is the NaN whose low bits are 1954.
FUNCTION bool is_not_available(real a) { return isnan(a) && LOW_BITS(a) == 1954; }

// Hardware and maths libraries need not keep those bits, so a missing operand is passed on whole.
FUNCTION real keep_missing(real a, real result) { return isnan(a) ? a : result; }

FUNCTION real keep_either(real a, real b, real result) {
  return keep_missing(a, keep_missing(b, result));
}

FUNCTION real as_logical(real a, real b, bool truth) {
  return isnan(a) || isnan(b) ? NOT_AVAILABLE : (real)truth;
}

FUNCTION bool is_true(real a) { return a != 0 && !isnan(a); }

FUNCTION real r_power(real a, real b) {
  if (b == 2) return keep_missing(a, a * a);
  if (a == 1 || b == 0) return 1;
  if (a == 0 && !isnan(b)) return b > 0 ? 0 : INFINITY;
  if (a < 0 && (isinf(b) || b != floor(b))) return keep_missing(b, NAN);
  return keep_either(a, b, pow(a, b));
}

FUNCTION real r_modulo(real a, real b) {
  const real rest = fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest + 0;
}

FUNCTION real r_quotient(real a, real b) {
  const real ratio = a / b;
  if (!isfinite(ratio) || fabs(ratio) * REAL_EPSILON > 1) return ratio;
  if (fabs(ratio) < 1) return a != 0 && (a < 0) != (b < 0) ? -1 : 0;
  return rint((a - r_modulo(a, b)) / b);
}

FUNCTION real r_tanpi(real a) {
  return cos_of_pi_times(a) == 0 ? NAN : sin_of_pi_times(a) / cos_of_pi_times(a);
}

// In min() and max(), NA outranks NaN.
FUNCTION real r_extreme(real a, real b, bool take_b) {
  return is_not_available(b) ? b : keep_either(a, b, take_b ? b : a);
}

// clang-format off
#define NUMERIC_FUNCTIONS_OF_ONE(X)                                  \
  X("negate", negate, -a)                                            \
  X("abs", abs, fabs(a))                                             \
  X("sign", sign, (real)((a > 0) - (a < 0)))                         \
  X("sqrt", sqrt, sqrt(a))                                           \
  X("floor", floor, floor(a))                                        \
  X("ceiling", ceiling, ceil(a))                                     \
  X("trunc", trunc, trunc(a))                                        \
  X("exp", exp, exp(a))                                              \
  X("expm1", expm1, expm1(a))                                        \
  X("log", log, log(a))                                              \
  X("log2", log2, log2(a))                                           \
  X("log10", log10, log10(a))                                        \
  X("log1p", log1p, log1p(a))                                        \
  X("cos", cos, cos(a))                                              \
  X("sin", sin, sin(a))                                              \
  X("tan", tan, tan(a))                                              \
  X("cospi", cospi, cos_of_pi_times(a))                              \
  X("sinpi", sinpi, sin_of_pi_times(a))                              \
  X("tanpi", tanpi, r_tanpi(a))                                      \
  X("acos", acos, acos(a))                                           \
  X("asin", asin, asin(a))                                           \
  X("atan", atan, atan(a))                                           \
  X("cosh", cosh, cosh(a))                                           \
  X("sinh", sinh, sinh(a))                                           \
  X("tanh", tanh, tanh(a))                                           \
  X("acosh", acosh, acosh(a))                                        \
  X("asinh", asinh, asinh(a))                                        \
  X("atanh", atanh, atanh(a))                                        \
  X("gamma", gamma, is_gamma_pole(a) ? NAN : tgamma(a))              \
  X("lgamma", lgamma, is_gamma_pole(a) ? INFINITY : lgamma(a))       \
  X("digamma", digamma, digamma_of(a))                               \
  X("trigamma", trigamma, trigamma_of(a))                            \
  X("tetragamma", tetragamma, tetragamma_of(a))                      \
  X("pnorm", pnorm, normal_below(a))                                 \
  X("log pnorm", log_pnorm, log_normal_below(a))                     \
  X("qnorm", qnorm, normal_quantile(a))                              \
  X("qnorm of log", qnorm_of_log, normal_quantile_of_log(a))         \
  X("pcauchy", pcauchy, cauchy_below(a))                             \
  X("log pcauchy", log_pcauchy, log_cauchy_below(a))                 \
  X("plogis", plogis, 1 / (1 + exp(-a)))                             \
  X("log plogis", log_plogis, log_logistic_below(a))

#define NUMERIC_FUNCTIONS_OF_TWO(X)                                  \
  X("+", add, a + b)                                                 \
  X("-", subtract, a - b)                                            \
  X("*", multiply, a * b)                                            \
  X("/", divide, a / b)                                              \
  X("%/%", quotient, r_quotient(a, b))                               \
  X("round", round, round_to_places(a, floor(b + 0.5)))              \
  X("signif", signif, round_to_digits(a, floor(b + 0.5)))            \
  X("lbeta", lbeta, log_beta_function(a, b))                         \
  X("choose", choose, choose_of(a, b))                               \
  X("lchoose", lchoose, log_choose(a, b))                            \
  X("log pt", log_pt, log_student_below(a, b))                       \
  X("log dpois", log_dpois, log_poisson(a, b))                       \
  X("log dt", log_dt, log_student(a, b))

#define NUMERIC_FUNCTIONS_OF_THREE(X)                                \
  X("standardise", standardise, standardised(a, b, c))               \
  X("log dnorm", log_dnorm, log_normal(a, b, c))                     \
  X("log dbinom", log_dbinom, log_binomial(a, b, c))                 \
  X("log dgamma", log_dgamma, log_gamma_density(a, b, c))            \
  X("log dbeta", log_dbeta, log_beta_density(a, b, c))               \
  X("log df", log_df, log_f_density(a, b, c))                        \
  X("log dnbinom", log_dnbinom, log_failures_by_chance(a, b, c))     \
  X("log dnbinom by mean", by_mean, log_failures_by_mean(a, b, c))   \
  X("log dweibull", log_dweibull, log_weibull(a, b, c))              \
  X("log dlogis", log_dlogis, log_logistic(a, b, c))                 \
  X("log dcauchy", log_dcauchy, log_cauchy(a, b, c))                 \
  X("log gamma tail", log_gamma_tail, log_gamma_tail(a, b, c))       \
  X("log beta below", log_beta_below, log_beta_below(a, b, c))       \
  X("besselI", bessel_i, bessel_i(a, b, c != 0))                     \
  X("besselK", bessel_k, bessel_k(a, b, c != 0, false))              \
  X("besselK by nu", bessel_k_by_nu, bessel_k(a, b, c != 0, true))

// These treat missing values in their own way.
#define OTHER_FUNCTIONS(X)                                                               \
  X("^", power, r_power(a, b))                                                           \
  X("%%", modulo, b == 0 ? NAN : keep_either(a, b, r_modulo(a, b)))                      \
  X("==", equal, as_logical(a, b, a == b))                                               \
  X("!=", unequal, as_logical(a, b, a != b))                                             \
  X("<", less, as_logical(a, b, a < b))                                                  \
  X("<=", at_most, as_logical(a, b, a <= b))                                             \
  X(">", greater, as_logical(a, b, a > b))                                               \
  X(">=", at_least, as_logical(a, b, a >= b))                                            \
  X("&", both, a == 0 || b == 0 ? 0 : as_logical(a, b, true))                            \
  X("|", either, is_true(a) || is_true(b) ? 1 : as_logical(a, b, false))                 \
  X("!", opposite, as_logical(a, a, a == 0))                                             \
  X("is.na", is_na, isnan(a) ? 1 : 0)                                                    \
  X("is.nan", is_nan, isnan(a) && !is_not_available(a) ? 1 : 0)                          \
  X("is.finite", is_finite, isfinite(a) ? 1 : 0)                                         \
  X("is.infinite", is_infinite, isinf(a) ? 1 : 0)                                        \
  X("fails", fails, is_true(a) ? 0 : 1)                                                  \
  X("chain", chain, a == 0 || b == 0 ? 0 : a * b)                                        \
  X("ifelse", ifelse, isnan(a) ? NOT_AVAILABLE : a != 0 ? b : c)

#define CELL_FUNCTIONS(X) \
  NUMERIC_FUNCTIONS_OF_ONE(X) NUMERIC_FUNCTIONS_OF_TWO(X) NUMERIC_FUNCTIONS_OF_THREE(X) \
  OTHER_FUNCTIONS(X)

#define DEFINE_CELL(name, formula) \
  FUNCTION real name(real a, real b, real c) { (void)b, (void)c; return (formula); }
#define DEFINE_OF_ONE(r_name, name, formula) DEFINE_CELL(cell_##name, keep_missing(a, formula))
#define DEFINE_OF_TWO(r_name, name, formula) DEFINE_CELL(cell_##name, keep_either(a, b, formula))
#define DEFINE_OF_THREE(r_name, name, formula) \
  DEFINE_CELL(cell_##name, isnan(a) ? a : isnan(b) ? b : isnan(c) ? c : (formula))
#define DEFINE_OTHER(r_name, name, formula) DEFINE_CELL(cell_##name, formula)

NUMERIC_FUNCTIONS_OF_ONE(DEFINE_OF_ONE)
NUMERIC_FUNCTIONS_OF_TWO(DEFINE_OF_TWO)
NUMERIC_FUNCTIONS_OF_THREE(DEFINE_OF_THREE)
OTHER_FUNCTIONS(DEFINE_OTHER)
// clang-format on

#endif
