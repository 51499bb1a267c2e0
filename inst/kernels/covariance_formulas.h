// Every covariance and its derivatives. This file is both C++ and OpenCL C.
//
// A covariance is sigma^2 f(s), where s adds up one term for each input column. The family's
// metric says what the term is (for most, the squared scaled difference), and its profile is f.
#ifndef GPUGP_COVARIANCE_FORMULAS_H
#define GPUGP_COVARIANCE_FORMULAS_H

// In the order of `covariance_families` in R/cov-constructors.R.
enum Family {
  kMatern52,
  kMatern32,
  kExponential,
  kGaussian,
  kMatern,
  kRational,
  kPeriodic,
  kLinear
};

// A family's one extra parameter (nu, alpha or the period), with what depends on it alone.
struct ShapeParameter {
  real value, log_gamma, digamma;
};

// f(s), and its derivatives by s and by the shape parameter.
struct Profile {
  real value, by_s, by_shape;
};

// A column's term is left * right. Each is inversely proportional to the length scale.
struct Term {
  real left, right;
};

struct Scaling {
  real inverse_lengthscale;
  real centre;  // what the host took off the column, which only kLinear feels
};

#ifndef __cplusplus
typedef struct ShapeParameter ShapeParameter;
typedef struct Profile Profile;
typedef struct Term Term;
typedef struct Scaling Scaling;
#endif

// Past this, every stationary profile is zero; stopping here keeps Inf * 0 out.
#define FARTHEST 1e30

FUNCTION Term term_of(enum Family family, real a, real b, Scaling scaling, real period) {
  Term term;
  if (family == kLinear) {
    term.left = (a + scaling.centre) * scaling.inverse_lengthscale;
    term.right = (b + scaling.centre) * scaling.inverse_lengthscale;
    return term;
  }
  // The difference comes before the scaling, so that a large offset costs no accuracy.
  const real gap = family == kPeriodic ? 2 * sin_of_pi_times((a - b) / period) : a - b;
  term.left = term.right = gap * scaling.inverse_lengthscale;
  return term;
}

// The derivative of a column's term by `a`.
FUNCTION real term_by_input(enum Family family, real a, real b, Scaling scaling, real period) {
  const real slope = term_of(family, a, b, scaling, period).right * scaling.inverse_lengthscale;
  if (family == kLinear) return slope;
  if (family == kPeriodic) return 4 * slope * cos_of_pi_times((a - b) / period) * PI_REAL / period;
  return 2 * slope;
}

FUNCTION real term_by_period(real a, real b, Scaling scaling, real period) {
  return term_by_input(kPeriodic, a, b, scaling, period) * (b - a) / period;
}

FUNCTION Profile matern52(real s) {
  const real r = sqrt(5 * s);
  const real decay = exp(-r);
  const Profile profile = {(1 + r + s * (5.0 / 3)) * decay, (-5.0 / 6) * (1 + r) * decay, 0};
  return profile;
}

FUNCTION Profile matern32(real s) {
  const real r = sqrt(3 * s);
  const real decay = exp(-r);
  const Profile profile = {(1 + r) * decay, -1.5 * decay, 0};
  return profile;
}

// At s = 0 the slope is unbounded, but only ever multiplies a term of zero.
FUNCTION Profile exponential(real s) {
  const real r = sqrt(s);
  const real decay = exp(-r);
  const Profile profile = {decay, r > 0 ? -0.5 * decay / r : 0, 0};
  return profile;
}

FUNCTION Profile gaussian(real s) {
  const real decay = exp(-0.5 * s);
  const Profile profile = {decay, -0.5 * decay, 0};
  return profile;
}

FUNCTION Profile rational(real s, real alpha) {
  const real u = s / (2 * alpha);
  if (isinf(u)) return gaussian(FARTHEST);
  const real value = exp(-alpha * log1p(u));
  const Profile profile = {value, -0.5 * value / (1 + u), value * (u / (1 + u) - log1p(u))};
  return profile;
}

// With q = nu s / 2, the Bessel form equals the integral over all t of
//     exp(nu t - e^t - q e^-t) / gamma(nu).
// The integrand is positive, has one peak and dies off doubly exponentially, so the trapezoid rule
// converges to rounding error in a few dozen steps, and the same steps give both derivatives.
FUNCTION Profile matern(real s, ShapeParameter nu) {
  const real q = 0.5 * nu.value * s;
  Profile profile = {1, 0, 0};
  if (q < 1e-30 && pow(q, fmin(nu.value, (real)0.9)) < REAL_EPSILON / 8) return profile;

  const real curvature = sqrt(nu.value * nu.value + 4 * q);
  const real peak = 0.5 * (nu.value + curvature);  // e^t there
  const real step = 1 / sqrt(2 * curvature + 20);
  const real height = exp(nu.value * log(peak) - curvature - nu.log_gamma) * step;
  if (!(height > 0)) return gaussian(FARTHEST);

  real sum = 1;
  real sum_by_q = q / peak;  // -q times the derivative
  real sum_by_nu = 0;
  for (int direction = -1; direction <= 1; direction += 2) {
    const real growth = exp(direction * step);
    const real shrinkage = 1 / growth;
    real rising = peak;
    real falling = q / peak;
    real weight = 1;
    for (int node = 1; weight > REAL_EPSILON / 16 && node < 4000; ++node) {
      const real t = direction * node * step;
      rising *= growth;
      falling *= shrinkage;
      weight = exp(nu.value * t + (curvature - rising - falling));
      sum += weight;
      sum_by_q += weight * falling;
      sum_by_nu += weight * t;
    }
  }
  profile.value = fmin(height * sum, (real)1);
  profile.by_s = -height * sum_by_q / s;
  profile.by_shape = height * (sum_by_nu + (log(peak) - nu.digamma) * sum - sum_by_q / nu.value);
  return profile;
}

FUNCTION Profile profile_of(enum Family family, real s, ShapeParameter shape) {
  const real bounded = s < FARTHEST ? s : FARTHEST;
  switch (family) {
    case kMatern52:
      return matern52(bounded);
    case kMatern32:
      return matern32(bounded);
    case kExponential:
      return exponential(bounded);
    case kGaussian:
    case kPeriodic:
      return gaussian(bounded);
    case kMatern:
      return matern(bounded, shape);
    case kRational:
      return rational(s, shape.value);
    case kLinear:
      break;
  }
  const Profile identity = {s, 1, 0};
  return identity;
}

// The variance that conditioning leaves of `whole`, or NaN if rounding alone could leave as much.
FUNCTION real sound_pivot(real left, real whole) {
  return left > 32 * REAL_EPSILON * whole ? left : NAN;
}

#endif
