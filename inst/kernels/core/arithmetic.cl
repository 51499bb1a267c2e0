// Multiplies and adds in independent chains, to measure the device's rate of plain arithmetic.

KERNEL(GROUP) arithmetic(const int rounds, const real factor, __global real* never_written) {
  real chains[CHAINS];
  UNROLL for (int k = 0; k < CHAINS; ++k) chains[k] = get_local_id(0) + k;
  for (int round = 0; round < rounds; ++round) {
    UNROLL for (int k = 0; k < CHAINS; ++k) chains[k] = chains[k] * factor + factor;
  }
  real sum = 0;
  UNROLL for (int k = 0; k < CHAINS; ++k) sum += chains[k];
  if (sum < 0) *never_written = sum;
}
