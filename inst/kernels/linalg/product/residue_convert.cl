// Writes the planes of an operand. An item makes one slot of each.

// A double times 2^scale, to the nearest integer. The result is under 2^55.
FUNCTION long scaled_integer(ulong bits, int scale) {
  const int exponent = (int)(bits >> 52) & 0x7FF;
  const ulong mantissa = bits & 0xFFFFFFFFFFFFFUL | (ulong)(exponent > 0) << 52;
  const long halves = mantissa << 3 >> clamp(1077 - max(exponent, 1) - scale, 0, 63);
  return (long)bits < 0 ? -((halves + 1) >> 1) : (halves + 1) >> 1;
}

KERNEL(GROUP) to_residues(const Operand operand, __global char* workspace, MATRIX(a)) {
  OPEN(a);
  const int slot = get_global_id(0) % SLOTS, steps = count_tiles(operand.depth) * STEPS_PER_TILE;
  const int step = get_global_id(0) / SLOTS % steps, i = get_global_id(0) / SLOTS / steps;
  const int k = step / STEPS_PER_TILE, cols = operand.depth - 32 * step;
  __global uint4* to = plane_at(workspace + operand.bytes, operand.checks, operand.depth, i, 0) +
                       step * SLOTS + slot;
  if (k - i < operand.first || k - i > operand.last) {
    for (int plane = 0; plane < MODULI + operand.checks; ++plane) to[plane * steps * SLOTS] = 0;
    return;
  }
  const int2 scales =
      *(__global int2*)(workspace + operand.scales + 4 * (i * TILE + SLOT_ROW(slot)));
  const __global real* corner = cell_at(a, i, SLOT_ROW(slot), k, step % STEPS_PER_TILE * 32);

  // Each integer in three parts of 20 bits, the last with the sign.
  int low[16], middle[16], high[16];
  uint magnitudes[4] = {0, 0, 0, 0};
  UNROLL for (int byte = 0; byte < 16; ++byte) {
    const ulong2 pair = *(const __global ulong2*)(corner + SLOT_COL(slot, byte) * TILE);
    const int scale = byte / 4 % 2 ? scales.y : scales.x;
    const bool counts = scale < ROW_IS_ZERO && SLOT_COL(slot, byte) < cols;
    const long value = counts ? scaled_integer(byte / 4 % 2 ? pair.y : pair.x, scale) : 0;
    low[byte] = value & 0xFFFFF, middle[byte] = value >> 20 & 0xFFFFF, high[byte] = value >> 40;
    // Products with a row of zeros are exact, so it counts as large.
    const int magnitude = (high[byte] ^ high[byte] >> 31) >> (operand.magnitude_shift - 40);
    magnitudes[byte / 4] |= (scale == ROW_IS_ZERO ? 127 : min(magnitude, 127)) << 8 * (byte % 4);
  }
  if (operand.checks) {
    to[MODULI * steps * SLOTS] =
        (uint4)(magnitudes[0], magnitudes[1], magnitudes[2], magnitudes[3]);
  }
  const uint known_moduli[MODULI] = {MODULUS_LIST};  // so that the constants below are folded
  UNROLL for (int plane = 0; plane < MODULI; ++plane) {
    const uint modulus = known_moduli[plane];
    const int by_middle = (1L << 20) % modulus, by_high = (1L << 40) % modulus;
    uint words[4] = {0, 0, 0, 0};
    UNROLL for (int byte = 0; byte < 16; ++byte) {
      // A multiple of the modulus keeps the sum positive, and 128 centres the residue on zero.
      const uint sum =
          low[byte] + middle[byte] * by_middle + high[byte] * by_high + (modulus << 16) + 128;
      const uint quotient = mul_hi(sum, (uint)(((1UL << 39) - 1) / modulus + 1)) >> 7;
      words[byte / 4] += (sum - quotient * modulus) << 8 * (byte % 4);
    }
    to[plane * steps * SLOTS] = (uint4)(words[0], words[1], words[2], words[3]) ^ 0x80808080U;
  }
}
