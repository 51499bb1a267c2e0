// Functions that R has and C lacks. This file is both C++ and OpenCL C.
#ifndef GPUGP_SPECIAL_FUNCTIONS_H
#define GPUGP_SPECIAL_FUNCTIONS_H

#define PI_REAL 3.141592653589793238463
#define ROOT_HALF 0.70710678118654752440

// The argument is reduced before it meets pi, so whole and half turns are exact.
FUNCTION real sin_of_pi_times(real x) {
  const real whole = rint(x);
  const real value = sin(PI_REAL * (x - whole));
  return whole == 2 * rint(whole / 2) ? value : 0 - value;
}

FUNCTION real cos_of_pi_times(real x) { return sin_of_pi_times(0.5 - fabs(x - 2 * rint(x / 2))); }

FUNCTION bool is_gamma_pole(real x) { return x <= 0 && x == floor(x); }

// The polygamma functions reflect to x > 0, recur up to x >= 12 and end on the asymptotic series.
LONG_FUNCTION real digamma_of(real x) {
  if (is_gamma_pole(x)) return NAN;
  real sum = 0;
  if (x < 0) {
    sum = -PI_REAL * cos_of_pi_times(x) / sin_of_pi_times(x);
    x = 1 - x;
  }
  while (x < 12) {
    sum -= 1 / x;
    x += 1;
  }
  const real w = 1 / (x * x);
  const real tail = 1.0 / 240 - w * (1.0 / 132 - w * (691.0 / 32760 - w / 12));
  return sum + log(x) - 0.5 / x - w * (1.0 / 12 - w * (1.0 / 120 - w * (1.0 / 252 - w * tail)));
}

LONG_FUNCTION real trigamma_of(real x) {
  if (is_gamma_pole(x)) return INFINITY;
  const bool reflected = x < 0;
  const real cosecant = reflected ? PI_REAL / sin_of_pi_times(x) : 0;
  if (reflected) x = 1 - x;
  real sum = 0;
  while (x < 12) {
    sum += 1 / (x * x);
    x += 1;
  }
  const real w = 1 / (x * x);
  const real tail = 1.0 / 30 - w * (5.0 / 66 - w * (691.0 / 2730 - w * 7 / 6));
  sum += (1 + 0.5 / x + w * (1.0 / 6 - w * (1.0 / 30 - w * (1.0 / 42 - w * tail)))) / x;
  return reflected ? cosecant * cosecant - sum : sum;
}

LONG_FUNCTION real tetragamma_of(real x) {
  if (is_gamma_pole(x)) return NAN;
  real sum = 0;
  if (x < 0) {
    const real cosecant = PI_REAL / sin_of_pi_times(x);
    sum = -2 * cosecant * cosecant * cosecant * cos_of_pi_times(x);
    x = 1 - x;
  }
  while (x < 12) {
    sum -= 2 / (x * x * x);
    x += 1;
  }
  const real w = 1 / (x * x);
  const real tail = 3.0 / 10 - w * (5.0 / 6 - w * (691.0 / 210 - w * 35 / 2));
  return sum - w * (1 + 1 / x + w * (0.5 - w * (1.0 / 6 - w * (1.0 / 6 - w * tail))));
}

// By squaring, which is exact as far as the powers are representable; pow() need not be.
FUNCTION real power_of_ten(int exponent) {
  real power = 1;
  real base = 10;
  for (int rest = exponent < 0 ? -exponent : exponent; rest > 0; rest /= 2) {
    if (rest % 2 == 1) power *= base;
    base *= base;
  }
  return exponent < 0 ? 1 / power : power;
}

// As in R, the nearer of the two neighbouring decimals as they are represented, or the even one.
FUNCTION real round_to_places(real x, real places) {
  const real size = fabs(x);
  if (places == 0) return rint(x);
  if (places < -REAL_MAX_10_EXP && isfinite(x)) return 0;
  if (!isfinite(x) || x == 0 || !(places <= REAL_MAX_10_EXP) ||
      places + (logb(size) + 0.5) * 0.30102999566398120 > REAL_DIGITS) {
    return x;
  }
  const real scale = power_of_ten((int)places);
  const real whole = floor(size * scale);
  const real below = whole / scale;
  const real above = ceil(size * scale) / scale;
  const bool even = whole == 2 * floor(whole / 2);
  const bool down = size - below < above - size || (size - below == above - size && even);
  return copysign(down ? below : above, x);
}

FUNCTION real round_to_digits(real x, real digits) {
  if (!isfinite(x) || x == 0 || digits > 22) return x;
  const int places = (int)(fmax(digits, (real)1) - 1 - floor(log10(fabs(x))));
  if (places < 0) return rint(x / power_of_ten(-places)) * power_of_ten(-places);
  // Tiny numbers need more places than one power can hold.
  const int excess = places > REAL_MAX_10_EXP ? places - REAL_MAX_10_EXP : 0;
  const real scale = power_of_ten(places - excess);
  return rint(x * scale * power_of_ten(excess)) / scale / power_of_ten(excess);
}

#endif
