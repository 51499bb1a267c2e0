#ifndef GPUGP_OPENCL_RESIDUE_CONSTANTS_H
#define GPUGP_OPENCL_RESIDUE_CONSTANTS_H

#include <array>
#include <string>

namespace gpugp::opencl {

// The largest coprime numbers that fit a byte. Their product is 2^110.16.
constexpr std::array<int, 14> kModuli{256, 255, 253, 251, 247, 241, 239,
                                      233, 229, 227, 223, 217, 211, 199};

// The definitions that residues.cl and residue_combine.cl expect.
const std::string& residue_constants();

}  // namespace gpugp::opencl

#endif
