// Log densities and special functions, with R's values at the edges of their domains.
// This file is both C++ and OpenCL C.
#ifndef GPUGP_DISTRIBUTIONS_H
#define GPUGP_DISTRIBUTIONS_H

#define LOG_ROOT_TWO_PI 0.918938533204672741780

// Large counts take the saddle-point form of the densities (Loader 2000), in which nothing cancels.
#define LARGE_COUNT 15

// A series needs about ten times the root of its largest parameter.
#define MOST_TERMS 1000000

FUNCTION bool is_fraction(real x) { return fabs(x - rint(x)) > 1e-7 * fmax(fabs(x), (real)1); }

// log(n!), less Stirling's approximation to it.
LONG_FUNCTION real stirling_rest(real n) {
  if (n < LARGE_COUNT) return lgamma(n + 1) - (n + 0.5) * log(n) + n - LOG_ROOT_TWO_PI;
  const real w = 1 / (n * n);
  return (1.0 / 12 - w * (1.0 / 360 - w * (1.0 / 1260 - w * (1.0 / 1680 - w / 1188)))) / n;
}

// x log(x / mean) + mean - x.
LONG_FUNCTION real half_deviance(real x, real mean) {
  const real v = (x - mean) / (x + mean);
  if (!(fabs(v) < 0.1)) return x * log(x / mean) + mean - x;
  real series = 0;
  for (int odd = 17; odd >= 3; odd -= 2) series = (series + (real)1 / (real)odd) * v * v;
  return (x - mean) * v + 2 * x * v * series;
}

// Any x >= 0 will do.
LONG_FUNCTION real log_poisson_term(real x, real mean) {
  if (x == 0) return -mean;
  if (mean == 0 || isinf(mean) || isinf(x)) return -INFINITY;
  if (x < LARGE_COUNT) return x * log(mean) - mean - lgamma(x + 1);
  return -stirling_rest(x) - half_deviance(x, mean) - LOG_ROOT_TWO_PI - 0.5 * log(x);
}

FUNCTION real log_poisson(real x, real mean) {
  if (mean < 0) return NAN;
  return x < 0 || is_fraction(x) ? -INFINITY : log_poisson_term(rint(x), mean);
}

LONG_FUNCTION real log_binomial(real x, real size, real p) {
  if (p < 0 || p > 1 || size < 0 || is_fraction(size)) return NAN;
  if (x < 0 || isinf(x) || is_fraction(x)) return -INFINITY;
  const real n = rint(size), hits = rint(x), misses = n - hits;
  if (misses < 0) return -INFINITY;
  if (hits == 0) return n == 0 || p == 0 ? 0 : n * log1p(-p);
  if (misses == 0) return n * log(p);
  if (p == 0 || p == 1) return -INFINITY;
  return stirling_rest(n) - stirling_rest(hits) - stirling_rest(misses) -
         half_deviance(hits, n * p) - half_deviance(misses, n * (1 - p)) - LOG_ROOT_TWO_PI -
         0.5 * log(hits * (misses / n));
}

FUNCTION real log_gamma_density(real x, real shape, real scale) {
  if (shape < 0 || scale <= 0) return NAN;
  if (x < 0 || (isinf(x) && isinf(scale))) return -INFINITY;
  if (x == 0 && shape != 1) return shape < 1 ? INFINITY : -INFINITY;
  if (shape >= 1) return log_poisson_term(shape - 1, x / scale) - log(scale);
  if (shape == 0 || isinf(x) || isinf(scale)) return -INFINITY;
  return log_poisson_term(shape, x / scale) + log(shape) - log(x);
}

FUNCTION real log_normal(real x, real mean, real sd) {
  if (sd < 0) return NAN;
  if (isinf(sd)) return -INFINITY;
  if (sd == 0) return x != mean ? -INFINITY : isinf(x) ? NAN : INFINITY;
  const real z = (x - mean) / sd;
  return -(LOG_ROOT_TWO_PI + 0.5 * z * z + log(sd));
}

LONG_FUNCTION real log_student(real x, real df) {
  if (df <= 0) return NAN;
  if (isinf(df) || isinf(x)) return log_normal(x, 0, 1);
  const real h = df / 2, z = fabs(x) / sqrt(df);
  const real peak =
      h * log1p(0.5 / h) - 0.5 + stirling_rest(h + 0.5) - stirling_rest(h) - LOG_ROOT_TWO_PI;
  return peak - (h + 0.5) * (z > 1e9 ? 2 * log(z) : log1p(z * z));
}

// log(x^a y^b / B(a, b)), where y = 1 - x, in the same saddle-point form.
LONG_FUNCTION real log_beta_term(real x, real y, real a, real b) {
  if (x == 0 || y == 0) return -INFINITY;
  const real n = a + b;
  return stirling_rest(n) - stirling_rest(a) - stirling_rest(b) - half_deviance(a, n * x) -
         half_deviance(b, n * y) - LOG_ROOT_TWO_PI + 0.5 * log(a * (b / n));
}

LONG_FUNCTION real log_beta_function(real a, real b) {
  const real p = fmin(a, b), q = fmax(a, b);
  if (p <= 0) return p < 0 ? NAN : INFINITY;
  if (isinf(q)) return -INFINITY;
  const real share = p / (p + q);
  return stirling_rest(p) + stirling_rest(q) - stirling_rest(p + q) + LOG_ROOT_TWO_PI +
         (p - 0.5) * log(share) + q * log1p(-share) - 0.5 * log(q);
}

// Of the size of n choose k, for any n.
LONG_FUNCTION real log_choose(real given, real count) {
  const real k = rint(count), n = given < 0 ? k - 1 - given : given;
  if (k <= 0) return k < 0 ? -INFINITY : 0;
  if (k == 1 || isinf(n)) return log(n);
  if (n < k && !is_fraction(n)) return -INFINITY;
  if (n < k - 1) return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1);
  return n == k ? 0 : -log(n + 1) - log_beta_function(n - k + 1, k + 1);
}

LONG_FUNCTION real choose_of(real n, real count) {
  const real size = exp(log_choose(n, count));
  const real negatives = fmax(rint(count) - fmax(floor(n) + 1, (real)0), (real)0);
  return (negatives == 2 * floor(negatives / 2) ? 1 : -1) * (is_fraction(n) ? size : rint(size));
}

LONG_FUNCTION real log_beta_density(real x, real a, real b) {
  if (a < 0 || b < 0) return NAN;
  if (x < 0 || x > 1) return -INFINITY;
  if (a == 0 || b == 0 || isinf(a) || isinf(b)) {
    const real place = a == b ? (a == 0 ? rint(x) : 0.5) : a < b ? 0 : 1;
    return x == place ? INFINITY : -INFINITY;
  }
  if (x == 0 || x == 1) {
    const real own = x == 0 ? a : b;
    return own == 1 ? log(x == 0 ? b : a) : own < 1 ? INFINITY : -INFINITY;
  }
  return log_beta_term(x, 1 - x, a, b) - log(x) - log1p(-x);
}

LONG_FUNCTION real log_f_density(real x, real m, real n) {
  if (m <= 0 || n <= 0) return NAN;
  if (x < 0 || isinf(x)) return -INFINITY;
  if (x == 0) return m == 2 ? 0 : m < 2 ? INFINITY : -INFINITY;
  if (isinf(m) && isinf(n)) return x == 1 ? INFINITY : -INFINITY;
  if (isinf(n)) return log_gamma_density(x, m / 2, 2 / m);
  if (isinf(m)) return log_gamma_density(1 / x, n / 2, 2 / n) - 2 * log(x);
  return log_beta_term(m * x / (n + m * x), n / (n + m * x), m / 2, n / 2) - log(x);
}

// `p` is the chance of a success, and `q` that of a failure.
LONG_FUNCTION real log_failures(real x, real size, real p, real q) {
  if (x < 0 || isinf(x) || is_fraction(x)) return -INFINITY;
  if (size == 0 || q == 0) return rint(x) == 0 ? 0 : -INFINITY;
  if (rint(x) == 0) return size * (p < q ? log(p) : log1p(-q));
  return isinf(size) ? -INFINITY : log_beta_term(p, q, size, rint(x)) - log(rint(x));
}

FUNCTION real log_failures_by_chance(real x, real size, real p) {
  return p <= 0 || p > 1 || size < 0 ? NAN : log_failures(x, size, p, 1 - p);
}

FUNCTION real log_failures_by_mean(real x, real size, real mean) {
  if (mean < 0 || size < 0) return NAN;
  if (isinf(size)) return log_poisson(x, mean);
  return log_failures(x, size, size / (size + mean), 1 / (1 + size / mean));
}

FUNCTION real log_weibull(real x, real shape, real scale) {
  if (shape <= 0 || scale <= 0) return NAN;
  if (x < 0 || isinf(x)) return -INFINITY;
  const real z = x / scale;
  return log(shape / scale) + (shape == 1 ? 0 : (shape - 1) * log(z)) - pow(z, shape);
}

FUNCTION real log_logistic(real x, real centre, real scale) {
  const real z = fabs((x - centre) / scale);
  return scale <= 0 ? NAN : -z - log(scale) - 2 * log1p(exp(-z));
}

FUNCTION real log_cauchy(real x, real centre, real scale) {
  const real z = (x - centre) / scale;
  return scale <= 0 ? NAN : -log(PI_REAL * scale) - log1p(z * z);
}

// exp(x) K(x, nu) is the integral over t > 0 of exp(this) (1 + exp(-2 nu t)) / 2.
FUNCTION real bessel_exponent(real t, real x, real nu) {
  const real half_sine = sinh(t / 2);
  return nu * t - 2 * (x * half_sine) * half_sine;
}

// K, or its derivative by the order, from the trapezium rule, which converges geometrically here.
// The sum starts at the integrand's peak and goes outwards until its terms no longer count.
LONG_FUNCTION real bessel_k(real x, real order, bool scaled, bool by_order) {
  if (x <= 0) return x < 0 ? NAN : INFINITY;
  if (isinf(x)) return 0;
  const real nu = fabs(order), radius = hypot(x, nu);
  const real step = fmin((real)0.2, (real)0.4 / sqrt(radius));
  const real first = rint((log(nu + radius) - log(x)) / step);
  const real peak = bessel_exponent(first * step, x, nu), size = scaled ? peak : peak - x;
  if (!(fabs(size) < 1000)) return size < 0 ? 0 : INFINITY;
  real sum = 0;
  for (int side = -1; side <= 1; side += 2) {
    for (int taken = side < 0 ? 1 : 0; taken < 8000; ++taken) {
      const real t = (first + (real)(side * taken)) * step;
      if (t < 0) break;
      const real height = exp(bessel_exponent(t, x, nu) - peak), fall = expm1(-2 * nu * t);
      sum += height * (by_order ? -t * fall : t == 0 ? 1 : 2 + fall);
      if (height < REAL_EPSILON / 1000) break;
    }
  }
  const real root = exp(size / 2);
  return (by_order && order < 0 ? -sum : sum) * step / 2 * root * root;
}

// The power series of I, whose terms times exp(-x) are products of two Poisson terms. It too is
// summed outwards from its peak.
LONG_FUNCTION real bessel_i(real x, real order, bool scaled) {
  if (x < 0) return NAN;
  if (isinf(x)) return scaled ? 0 : INFINITY;
  const real nu = fabs(order), h = x / 2, first = floor((hypot(x, nu) - nu) / 2);
  real sum = 1;
  for (int side = -1; side <= 1; side += 2) {
    real term = 1, k = first;
    for (int taken = 0; taken < MOST_TERMS && term > REAL_EPSILON / 16; ++taken) {
      term *= side < 0 ? (k == 0 ? 0 : k / h * (k + nu) / h) : h / (k + 1) * h / (k + 1 + nu);
      k += (real)side;
      sum += term;
    }
  }
  const real peak = log_poisson_term(first, h) + log_poisson_term(first + nu, h);
  const real root = exp((scaled ? peak : peak + x) / 2), sine = sin_of_pi_times(nu);
  if (order >= 0 || sine == 0) return sum * root * root;
  return sum * root * root +
         2 / PI_REAL * sine * bessel_k(x, nu, false, false) * (scaled ? exp(-x) : 1);
}

#endif
