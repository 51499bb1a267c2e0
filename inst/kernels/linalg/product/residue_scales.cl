// Finds for each row the power of two that brings its norm into [2^53.5, 2^54.5). A work-group
// takes SIDE rows. A sum of squares is a float beside its own exponent, so it cannot overflow.

// The sum is squares * 4^(exponent - 1023). The exponent may be a ROW_HAS code instead.
typedef struct {
  int exponent;
  float squares;
} Norm;

FUNCTION float two_to_the_minus(int power) { return as_float(max(0, 127 - power) << 23); }

FUNCTION Norm add_norms(const Norm x, const Norm y) {
  const int exponent = max(x.exponent, y.exponent);
  const Norm sum = {exponent, x.squares * two_to_the_minus(2 * (exponent - x.exponent)) +
                                  y.squares * two_to_the_minus(2 * (exponent - y.exponent))};
  return sum;
}

// A subnormal number counts as somewhat larger than it is.
FUNCTION Norm norm_of(ulong bits) {
  const int exponent = (int)(bits >> 52) & 0x7FF;
  const float mantissa = as_float(0x3F800000 | (int)(bits >> 29) & 0x7FFFFF);
  Norm norm = {max(exponent, 1), bits << 1 == 0 ? 0 : mantissa * mantissa};
  if (exponent == 0x7FF) {
    norm.exponent = bits << 12 == 0 ? ROW_HAS_INF : (uint)bits == 1954 ? ROW_HAS_NA : ROW_HAS_NAN;
  }
  return norm;
}

// The exponent of the greatest power of two that is at most x.
FUNCTION int floor_log2(float x) { return (as_int(x) >> 23) - 127; }

KERNEL(GROUP) measure_rows(const Operand operand, __global char* workspace, MATRIX(a)) {
  __local Norm parts[GROUP];
  OPEN(a);
  const int item = get_local_id(0), row = get_group_id(0) * SIDE + item % SIDE, i = row / TILE;
  const int end =
      row < operand.rows ? min((int)count_tiles(operand.depth), i + operand.last + 1) : 0;

  if (get_global_id(0) == 0) *(__global int*)(workspace + operand.tickets) = 0;

  Norm norm = {0, 0};
  _Pragma("unroll 2") for (int k = max(0, i + operand.first); k < end; ++k) {
    const __global ulong* cells = (const __global ulong*)cell_at(a, i, row % TILE, k, item / SIDE);
    ulong bits[TILE / SIDE];
    const int cols = cells_in_tile(operand.depth, k) - item / SIDE;
    UNROLL for (int s = 0; s < TILE / SIDE; ++s) bits[s] =
        s * SIDE < cols ? cells[s * SIDE * TILE] : 0;
    UNROLL for (int s = 0; s < TILE / SIDE; ++s) norm = add_norms(norm, norm_of(bits[s]));
  }
  parts[item] = norm;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item >= SIDE) return;
  UNROLL for (int part = 1; part < SIDE; ++part) norm = add_norms(norm, parts[item + SIDE * part]);

  // The product of the moduli is 2^110.16, which leaves room for the rounding of the squares.
  const int scale = ((108 - floor_log2(norm.squares)) >> 1) + 1023 - norm.exponent;
  ((__global int*)(workspace + operand.scales))[row] = norm.exponent > ROW_IS_ZERO ? norm.exponent
                                                       : norm.squares == 0         ? ROW_IS_ZERO
                                                                                   : scale;
}
