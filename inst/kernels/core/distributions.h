// Log densities, distribution functions and a Bessel function, with R's values at the edges of
// their domains. This file is both C++ and OpenCL C.
#ifndef GPUGP_DISTRIBUTIONS_H
#define GPUGP_DISTRIBUTIONS_H

#define LOG_ROOT_TWO_PI 0.918938533204672741780

// Large counts take the saddle-point form of the densities (Loader 2000), in which nothing cancels.
#define LARGE_COUNT 15

FUNCTION bool is_fraction(real x) { return fabs(x - rint(x)) > 1e-7 * fmax(fabs(x), (real)1); }

// log(n!), less Stirling's approximation to it.
FUNCTION real stirling_rest(real n) {
  if (n < LARGE_COUNT) return lgamma(n + 1) - (n + 0.5) * log(n) + n - LOG_ROOT_TWO_PI;
  const real w = 1 / (n * n);
  return (1.0 / 12 - w * (1.0 / 360 - w * (1.0 / 1260 - w * (1.0 / 1680 - w / 1188)))) / n;
}

// x log(x / mean) + mean - x.
FUNCTION real half_deviance(real x, real mean) {
  const real v = (x - mean) / (x + mean);
  if (!(fabs(v) < 0.1)) return x * log(x / mean) + mean - x;
  real series = 0;
  for (int odd = 17; odd >= 3; odd -= 2) series = (series + (real)1 / (real)odd) * v * v;
  return (x - mean) * v + 2 * x * v * series;
}

// Any x >= 0 will do.
FUNCTION real log_poisson_term(real x, real mean) {
  if (x == 0) return -mean;
  if (mean == 0 || isinf(mean) || isinf(x)) return -INFINITY;
  if (x < LARGE_COUNT) return x * log(mean) - mean - lgamma(x + 1);
  return -stirling_rest(x) - half_deviance(x, mean) - LOG_ROOT_TWO_PI - 0.5 * log(x);
}

FUNCTION real log_poisson(real x, real mean) {
  if (mean < 0) return NAN;
  return x < 0 || is_fraction(x) ? -INFINITY : log_poisson_term(rint(x), mean);
}

FUNCTION real log_binomial(real x, real size, real p) {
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

FUNCTION real log_student(real x, real df) {
  if (df <= 0) return NAN;
  if (isinf(df) || isinf(x)) return log_normal(x, 0, 1);
  const real h = df / 2, z = fabs(x) / sqrt(df);
  const real peak =
      h * log1p(0.5 / h) - 0.5 + stirling_rest(h + 0.5) - stirling_rest(h) - LOG_ROOT_TWO_PI;
  return peak - (h + 0.5) * (z > 1e9 ? 2 * log(z) : log1p(z * z));
}

// A scale of zero is a point mass.
FUNCTION real standardised(real x, real centre, real scale) {
  if (scale < 0 || (isinf(x) && x == centre)) return NAN;
  if (scale == 0 || isinf(x - centre)) return x < centre ? -INFINITY : INFINITY;
  return (x - centre) / scale;
}

FUNCTION real normal_below(real z) { return 0.5 * erfc(-z * (real)ROOT_HALF); }

// Far out, the tail is the density over a continued fraction.
FUNCTION real log_normal_below(real z) {
  if (z > 0) return log1p(-normal_below(-z));
  if (z > -10) return log(normal_below(z));
  real fraction = -z;
  for (int k = 16; k > 0; --k) fraction = (real)k / fraction - z;
  return log_normal(z, 0, 1) - log(fraction);
}

FUNCTION real log_logistic_below(real z) { return fmin(z, (real)0) - log1p(exp(-fabs(z))); }

// exp(x) K(x, nu) is the integral over t > 0 of exp(this) (1 + exp(-2 nu t)) / 2.
FUNCTION real bessel_exponent(real t, real x, real nu) {
  const real half_sine = sinh(t / 2);
  return nu * t - 2 * (x * half_sine) * half_sine;
}

// K, or its derivative by the order, from the trapezium rule, which converges geometrically here.
// The sum starts at the integrand's peak and goes outwards until its terms no longer count.
FUNCTION real bessel_k(real x, real order, bool scaled, bool by_order) {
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

#endif
