#include "opencl/residue_constants.h"

#include <cstdint>

namespace gpugp::opencl {
namespace {

using Word = std::uint64_t;

// The first 72 bits of q / modulus, where q inverts the product of the other moduli.
std::string weight_of(int modulus) {
  int others = 1, inverse = 1;
  for (const int other : kModuli) others = other == modulus ? others : others * other % modulus;
  while (inverse * others % modulus != 1) ++inverse;

  std::string parts;
  auto rest = static_cast<Word>(inverse);
  for (const int bits : {32, 20, 20}) {
    rest <<= bits;
    parts += std::to_string(rest / modulus) + "U,";
    rest %= modulus;
  }
  return "{" + parts + "},";
}

Word product_over_2_to_48() {
  Word high = 0, low = 1;
  for (const int modulus : kModuli) {
    low *= modulus;
    high = high * modulus + (low >> 48);
    low &= (Word{1} << 48) - 1;
  }
  return high + (low >> 47);
}

std::string definitions() {
  std::string moduli, reciprocals, weights;
  for (const int modulus : kModuli) {
    moduli += std::to_string(modulus) + ",";
    reciprocals += std::to_string(((Word{1} << 39) - 1) / modulus + 1) + "U,";
    weights += weight_of(modulus);
  }
  return "#define MODULI " + std::to_string(kModuli.size()) + "\n#define MODULUS_LIST " + moduli +
         "\n#define RECIPROCAL_LIST " + reciprocals + "\n#define WEIGHT_LIST " + weights +
         "\n#define PRODUCT_OVER_2_TO_48 " + std::to_string(product_over_2_to_48()) + "L\n";
}

}  // namespace

const std::string& residue_constants() {
  static const std::string text = definitions();
  return text;
}

}  // namespace gpugp::opencl
