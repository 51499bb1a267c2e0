// Writes the planes of an operand. An item makes one slot of each.

// A double times 2^scale, to the nearest integer. The result is under 2^55.
FUNCTION long scaled_integer(ulong bits, int scale) {
  const int exponent = (int)(bits >> 52) & 0x7FF;
  const ulong mantissa = bits & 0xFFFFFFFFFFFFFUL | (ulong)(exponent > 0) << 52;
  const long halves = mantissa << 3 >> clamp(1077 - max(exponent, 1) - scale, 0, 63);
  return (long)bits < 0 ? -((halves + 1) >> 1) : (halves + 1) >> 1;
}

// The row and column of an item's byte within a step, and where its slot lies within a tile.
#if BY_WHOLE_ROWS
#define FIRST_ROW(slot) ((slot) % TILE)
#define IS_SECOND_ROW(byte) 0
#define BYTE_COL(slot, byte) ((slot) / TILE * 16 + (byte))
#define PLACE(step, slot) \
  (FIRST_ROW(slot) / 16 * TILE + (slot) % 2 * 64 + (step)*16 + (slot) / TILE * 8 + (slot) % 16 / 2)
#define ROWS_BITS(cell) (ulong2)(*(const __global ulong*)(cell))
#else
#define FIRST_ROW SLOT_ROW
#define IS_SECOND_ROW(byte) ((byte) / 4 % 2)
#define BYTE_COL SLOT_COL
#define PLACE(step, slot) ((step)*SLOTS + (slot))
#define ROWS_BITS(cell) (*(const __global ulong2*)(cell))
#endif

// The fractional part of halves / 2 / modulus, in 32 bits. Sums of these wrap round as residues do.
// Their errors add up to 2^-12, and residues are 2^-8 apart.
#define FRACTION(halves) ((uint)((((ulong)(halves) % (2 * modulus) << 31) + modulus / 2) / modulus))

KERNEL(GROUP) to_residues(const Operand operand, __global char* workspace, MATRIX(a)) {
  OPEN(a);
  const int slot = get_global_id(0) % SLOTS, steps = count_tiles(operand.depth) * STEPS_PER_TILE;
  const int step = get_global_id(0) / SLOTS % steps, i = get_global_id(0) / SLOTS / steps;
  const int k = step / STEPS_PER_TILE, cols = operand.depth - 32 * step;
  __global uint4* to = plane_at(workspace + operand.bytes, operand.checks, operand.depth, i, 0) +
                       k * STEPS_PER_TILE * SLOTS + PLACE(step % STEPS_PER_TILE, slot);
  if (k - i < operand.first || k - i > operand.last) {
    if (k - i + 1 < operand.first || k - i - 1 > operand.last) return;
    for (int plane = 0; plane < MODULI + operand.checks; ++plane) to[plane * steps * SLOTS] = 0;
    return;
  }
  const __global int* scales =
      (__global int*)(workspace + operand.scales) + i * TILE + FIRST_ROW(slot);
  const __global real* corner = cell_at(a, i, FIRST_ROW(slot), k, step % STEPS_PER_TILE * 32);

  // Each integer in three parts of 20 bits, the last with the sign.
  int low[16], middle[16], high[16];
  uint magnitudes[4] = {0, 0, 0, 0};
  UNROLL for (int byte = 0; byte < 16; ++byte) {
    const ulong2 pair = ROWS_BITS(corner + BYTE_COL(slot, byte) * TILE);
    const int scale = scales[IS_SECOND_ROW(byte)];
    const bool counts = scale < ROW_IS_ZERO && BYTE_COL(slot, byte) < cols;
    const long value = counts ? scaled_integer(IS_SECOND_ROW(byte) ? pair.y : pair.x, scale) : 0;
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
    uint words[4];
    UNROLL for (int word = 0; word < 4; ++word) {
      uchar residues[4];
      UNROLL for (int byte = 4 * word; byte < 4 * word + 4; ++byte) {
        // 128 centres the residue on zero, and a half keeps the fraction clear of its errors.
        const uint fraction = low[byte] * FRACTION(2) + middle[byte] * FRACTION(2UL << 20) +
                              high[byte] * FRACTION(2UL << 40) + FRACTION(2 * 128 + 1);
        residues[byte % 4] = (fraction >> 8) * modulus >> 24;
      }
      words[word] = as_uint((uchar4)(residues[0], residues[1], residues[2], residues[3]));
    }
    to[plane * steps * SLOTS] = (uint4)(words[0], words[1], words[2], words[3]) ^ 0x80808080U;
  }
}
