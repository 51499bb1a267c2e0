// The commonest functions of cells, whose slopes the record takes without going back to R. Their
// conventions are those of R/rule-cells.R, which has the rest and serves devices.
#ifndef GPUGP_TAPE_OPERATIONS_H
#define GPUGP_TAPE_OPERATIONS_H

#include <array>
#include <cmath>
#include <string_view>

#include "tape/record.h"

namespace gpugp::tape {

enum Argument { kFirst, kSecond, kResult, kNeither };

// The derivative by one operand is slope(u, v).
struct Partial {
  Slope slope = nullptr;
  Argument u = kNeither, v = kNeither;
};

struct Operation {
  std::string_view name;
  int operands;
  std::array<Partial, 2> partials;
};

namespace slopes {

inline double one(double /*u*/, double /*v*/) { return 1; }
inline double minus_one(double /*u*/, double /*v*/) { return -1; }
inline double itself(double u, double /*v*/) { return u; }
inline double reciprocal(double u, double /*v*/) { return 1 / u; }
inline double of_divisor(double result, double divisor) { return -result / divisor; }
inline double of_power(double result, double base) { return chain(result, std::log(base)); }
inline double of_root(double root, double /*v*/) { return root == 0 ? 0 : 0.5 / root; }
inline double of_abs(double x, double /*v*/) { return x > 0 ? 1 : x < 0 ? -1 : x; }
inline double of_log1p(double x, double /*v*/) { return 1 / (1 + x); }

inline double of_base(double base, double power) {
  if (power == 2) return 2 * base;
  return base == 0 && power < 1 ? 0 : power * std::pow(base, power - 1);
}

}  // namespace slopes

// Null for any other function.
inline const Operation* operation_named(std::string_view name, int operands) {
  using namespace slopes;
  static constexpr std::array<Operation, 11> kOperations{{
      {"*", 2, {{{itself, kSecond}, {itself, kFirst}}}},
      {"+", 2, {{{one}, {one}}}},
      {"-", 2, {{{one}, {minus_one}}}},
      {"/", 2, {{{reciprocal, kSecond}, {of_divisor, kResult, kSecond}}}},
      {"^", 2, {{{of_base, kFirst, kSecond}, {of_power, kResult, kFirst}}}},
      {"-", 1, {{{minus_one}}}},
      {"exp", 1, {{{itself, kResult}}}},
      {"log", 1, {{{reciprocal, kFirst}}}},
      {"sqrt", 1, {{{of_root, kResult}}}},
      {"abs", 1, {{{of_abs, kFirst}}}},
      {"log1p", 1, {{{of_log1p, kFirst}}}},
  }};
  for (const Operation& operation : kOperations) {
    if (operation.operands == operands && operation.name == name) return &operation;
  }
  return nullptr;
}

}  // namespace gpugp::tape

#endif
