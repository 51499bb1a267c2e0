// Every covariance's profile and its derivatives. This file is both C++ and OpenCL C.
//
// A covariance is sigma^2 f(s), where s adds up the terms of covariance_terms.h (for most families,
// the squared scaled difference in each input), and f is the family's profile.
#ifndef GPUGP_COVARIANCE_FORMULAS_H
#define GPUGP_COVARIANCE_FORMULAS_H

// In the order of `covariance_traits` in R/cov-families.R.
enum Family {
  kMatern52,
  kMatern32,
  kExponential,
  kGaussian,
  kMatern,
  kRational,
  kPeriodic,
  kLinear,
  kSpherical,
  kGroup,
  kLevels,
  kDistance,
  kKnown,
  kCar,
  kBym2,
  kAr1,
  kCustom,  // whose profile is a Formula of src/core/covariance.h
  kFamilyCount
};

// These read a table between a factor's levels.
FUNCTION bool is_tabled(enum Family family) { return family >= kKnown && family <= kBym2; }

// A family's one extra parameter (such as nu or the period), with what depends on it alone.
struct ShapeParameter {
  real value, log_gamma, digamma;
};

// f(s), and its derivatives by s and by the shape parameter.
struct Profile {
  real value, by_s, by_shape;
};

#ifndef __cplusplus
typedef struct ShapeParameter ShapeParameter;
typedef struct Profile Profile;
#endif

// Past this, every stationary profile is zero; stopping here keeps Inf * 0 out.
#define FARTHEST 1e30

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

FUNCTION Profile spherical(real s) {
  const real r = sqrt(s), left = r < 1 ? 1 - r : 0;
  const Profile profile = {left * left * (1 + 0.5 * r), r > 0 ? -0.75 * left * (1 + r) / r : 0, 0};
  return profile;
}

FUNCTION Profile same_group(real s) {
  const Profile profile = {(real)(s == 0), 0, 0};
  return profile;
}

// No covariance, but the same kernels serve.
FUNCTION Profile plain_distance(real s) {
  const real r = sqrt(s);
  const Profile profile = {r, r > 0 ? 0.5 / r : 0, 0};
  return profile;
}

// rho^lag. Between whole lags a negative rho gives a damped cosine, which is a covariance too.
FUNCTION Profile autoregressive(real s, real rho) {
  const real lag = sqrt(s), sign = rho < 0 ? cos_of_pi_times(lag) : 1;
  Profile profile = {1, 0, 0};
  if (s == 0) return profile;
  const real earlier = sign * pow(fabs(rho), lag - 1);
  profile.value = rho == 0 ? 0 : earlier * fabs(rho);
  profile.by_shape = rho == 0 && lag < 1 ? 0 : lag * (rho < 0 ? -earlier : earlier);
  return profile;
}

// From a correlation of the distance r, with its derivative by that. At r = 0 a formula is often
// 0 / 0, so there it is `at_zero`.
FUNCTION Profile by_distance(real r, real at_zero, real value, real by_r, real by_shape) {
  const Profile profile = {r > 0 ? value : at_zero, r > 0 ? 0.5 * by_r / r : 0,
                           r > 0 ? by_shape : 0};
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
    case kSpherical:
      return spherical(bounded);
    case kGroup:
      return same_group(s);
    case kDistance:
      return plain_distance(s);
    case kAr1:
      return autoregressive(bounded, shape.value);
    case kKnown:
    case kCar:
    case kBym2:
    case kCustom:
    case kLinear:
    case kLevels:
    case kFamilyCount:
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
