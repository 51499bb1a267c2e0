// Distribution functions and the normal's quantile. This file is both C++ and OpenCL C.
#ifndef GPUGP_TAILS_H
#define GPUGP_TAILS_H

// A scale of zero is a point mass.
FUNCTION real standardised(real x, real centre, real scale) {
  if (scale < 0 || (isinf(x) && x == centre)) return NAN;
  if (scale == 0 || isinf(x - centre)) return x < centre ? -INFINITY : INFINITY;
  return (x - centre) / scale;
}

FUNCTION real normal_below(real z) { return 0.5 * erfc(-z * (real)ROOT_HALF); }

// Far out, the tail is the density over a continued fraction.
LONG_FUNCTION real log_normal_below(real z) {
  if (z > 0) return log1p(-normal_below(-z));
  if (z > -10) return log(normal_below(z));
  real fraction = -z;
  for (int k = 16; k > 0; --k) fraction = (real)k / fraction - z;
  return log_normal(z, 0, 1) - log(fraction);
}

FUNCTION real log_logistic_below(real z) { return fmin(z, (real)0) - log1p(exp(-fabs(z))); }

FUNCTION real cauchy_below(real z) { return atan2((real)1, -z) / PI_REAL; }

FUNCTION real log_cauchy_below(real z) {
  return z > 0 ? log1p(-cauchy_below(-z)) : log(cauchy_below(z));
}

// log(1 - p), from log(p).
FUNCTION real log_complement(real log_p) {
  return log_p > -1 ? log(-expm1(fmin(log_p, (real)0))) : log1p(-exp(log_p));
}

// The series of the lower tail up to the mean, and Legendre's continued fraction for the upper one
// beyond it, by Lentz's method. `side` is negative for the upper tail.
LONG_FUNCTION real log_gamma_tail(real x, real shape, real side) {
  if (shape < 0) return NAN;
  if (x <= 0 || (isinf(shape) && !isinf(x))) return side < 0 ? 0 : -INFINITY;
  if (isinf(x) || shape == 0) return side < 0 ? -INFINITY : 0;
  const bool is_low = x < shape + 1;
  real total = is_low ? 1 : x + 1 - shape, c = total, d = 0;
  int n = 1;
  for (; n < MOST_TERMS; ++n) {
    if (is_low) {
      c *= x / (shape + (real)n);
      total += c;
      if (c < total * REAL_EPSILON / 16) break;
    } else {
      const real top = (real)n * (shape - (real)n), bottom = x - shape + (real)(2 * n + 1);
      d = 1 / (bottom + top * d);
      c = bottom + top / c;
      total *= c * d;
      if (!(fabs(c * d - 1) > REAL_EPSILON)) break;
    }
  }
  if (n == MOST_TERMS) return NAN;
  const real log_tail = log_poisson_term(shape, x) + log(is_low ? total : shape / total);
  return is_low == (side > 0) ? log_tail : log_complement(log_tail);
}

// The continued fraction of DiDonato and Morris (1992), for the tail that does not hold the mean.
LONG_FUNCTION real log_beta_below(real odds, real first, real second) {
  if (first < 0 || second < 0 || odds < 0) return NAN;
  if (odds == 0 || isinf(odds)) return odds == 0 ? -INFINITY : 0;
  if (first == 0 || second == 0 || isinf(first) || isinf(second)) {
    if (first == second) return first == 0 ? log((real)0.5) : odds < 1 ? -INFINITY : 0;
    return first < second ? 0 : -INFINITY;
  }
  const bool is_low = odds < (first + 1) / (second + 1);
  const real a = is_low ? first : second, b = is_low ? second : first;
  const real x = (is_low ? odds : 1) / (1 + odds), y = (is_low ? 1 : odds) / (1 + odds);
  const real lead = a * y - b * x + 1;
  real total = a * lead / (a + 1), c = total, d = 0;
  int n = 1;
  for (; n < MOST_TERMS; ++n) {
    const real m = (real)n, below = a + (2 * m - 1), part = m * (b - m) * x / below;
    const real top = (a + (m - 1)) / below * (a + b + (m - 1)) * x * part;
    const real bottom = m + part + (a + m) / (below + 2) * (lead + m * (1 + y));
    d = 1 / (bottom + top * d);
    c = bottom + top / c;
    total *= c * d;
    if (!(fabs(c * d - 1) > REAL_EPSILON)) break;
  }
  if (n == MOST_TERMS) return NAN;
  const real log_tail = log_beta_term(x, y, a, b) - log(total);
  return is_low ? log_tail : log_complement(log_tail);
}

LONG_FUNCTION real log_student_below(real t, real df) {
  if (df <= 0) return NAN;
  if (isinf(df) || isinf(t)) return log_normal_below(t);
  // The square of t would overflow, and the tail is its leading term.
  const real log_both = fabs(t) > 1 / REAL_EPSILON && df < 1 / REAL_EPSILON
                            ? log_student(t, df) + log(2 * fabs(t) / df)
                            : log_beta_below(df / (t * t), df / 2, 0.5);
  return t < 0 ? log_both - log((real)2) : log1p(-exp(log_both) / 2);
}

// Newton's method, from formula 26.2.23 of Abramowitz and Stegun. The chance is at most a half, and
// `short_of_half` keeps its digits near the middle.
LONG_FUNCTION real lower_normal_quantile(real log_p, real short_of_half) {
  if (isinf(log_p)) return log_p;
  const real t = sqrt(-log_p) / (real)ROOT_HALF;
  if (t > 1 / REAL_EPSILON) return -t;
  real z = -t + (2.515517 + t * (0.802853 + t * 0.010328)) /
                    (1 + t * (1.432788 + t * (0.189269 + t * 0.001308)));
  if (short_of_half == 0) return 0;
  for (int step = 0; step < 4; ++step) {
    if (short_of_half < 0.25) {
      z -= (erf(z * (real)ROOT_HALF) / 2 + short_of_half) / exp(log_normal(z, 0, 1));
    } else {
      const real log_below = log_normal_below(z);
      z -= (log_below - log_p) / (z < -30 ? -z - 1 / z : exp(log_normal(z, 0, 1) - log_below));
    }
  }
  return z;
}

FUNCTION real normal_quantile(real p) {
  if (p < 0 || p > 1) return NAN;
  return (p > 0.5 ? -1 : 1) * lower_normal_quantile(log(fmin(p, 1 - p)), fabs(p - 0.5));
}

FUNCTION real normal_quantile_of_log(real log_p) {
  if (log_p > 0) return NAN;
  const real excess = exp(log_p) - 0.5;
  return (excess > 0 ? -1 : 1) *
         lower_normal_quantile(excess > 0 ? log_complement(log_p) : log_p, fabs(excess));
}

#endif
