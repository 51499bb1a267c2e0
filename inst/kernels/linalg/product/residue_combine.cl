// Turns the planes of C back into doubles. An item takes one slot.
//
// With P the product of the moduli, the Chinese remainder theorem makes cell / P the fractional
// part of sum(residue * weight). Fixed point takes that part by overflowing. A weight has 72 bits,
// in parts of 32, 20 and 20.

#define ROW_OF(p) 0
#define COL_OF(q) ((q) / 4 * 16 + (q) % 4)
#define DOWN 1
#define ACROSS 8

// The integer cell over 2^52. Rounding there drops the weights' own error, which keeps a product
// of small whole numbers exact.
FUNCTION long leading_bits(uint high, uint middle, uint low) {
  const long fraction = ((ulong)high << 32) + ((ulong)middle << 12) + (low >> 8);
  return (mul_hi(fraction, PRODUCT_OVER_2_TO_48) + 8) >> 4;
}

FUNCTION double unscaled(long cell, int a_scale, int b_scale) {
  const int code = max(a_scale, b_scale), exponent = 52 - a_scale - b_scale;
  if (code >= ROW_IS_ZERO)
    return code == ROW_HAS_NA ? NOT_AVAILABLE : code == ROW_HAS_NAN ? NAN : 0;
  if (exponent < -1022) return ldexp((double)cell, exponent);
  return cell == 0 ? 0 : as_double(as_long((double)cell) + ((long)exponent << 52));
}

// Whether this item finds a reason to leave the tile to the ordinary kernel: an infinity, a risk of
// overflow, or a cell whose terms are too small beside the norms of its rows.
FUNCTION bool declines(const Places places, const __global int* a_scales,
                       const __global int* b_scales, const __global uint4* verdicts) {
  const int item = get_local_id(0);
  bool is_declined = false;
  if (item < TILE) {
    is_declined = a_scales[item] == ROW_HAS_INF || b_scales[item] == ROW_HAS_INF;
    // Only rows whose norms pass 2^510 can make a cell overflow.
    is_declined |= min(a_scales[item], b_scales[item]) < 55 - 511;
  }
  if (places.checks) {
    for (int slot = item; slot < STEPS_PER_TILE * SLOTS; slot += GROUP) {
      const uint4 own = verdicts[slot];
      is_declined |= (own.x & own.y & own.z & own.w) != 0x01010101;
    }
  }
  return is_declined;
}

KERNEL(GROUP)
combine_residues(const Product product, const Places places, const real alpha,
                 __global char* workspace, MATRIX(c)) {
  __local int is_declined;
  OPEN(c);
  const int down = count_tiles(product.rows), steps = count_tiles(product.cols) * STEPS_PER_TILE;
  const int slot = get_global_id(0) % SLOTS, group = get_group_id(0) / (SLOTS / GROUP);
  const int step = group % steps, i = group / steps, j = step / STEPS_PER_TILE;
  const Piece piece = piece_at(product, c, i, j);
  const __global int* a_scales = (__global int*)(workspace + places.a_scales) + i * TILE;
  const __global int* b_scales = (__global int*)(workspace + places.b_scales) + j * TILE;
  const __global uint4* planes = plane_at(workspace + places.c, places.checks, product.cols, i, 0);

  if (get_global_id(0) == 0) *(__global int*)(workspace + places.tickets) = 0;

  // Every group of a tile looks at all of it, so they agree.
  if (get_local_id(0) == 0) is_declined = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (piece.depth > 0 && declines(places, a_scales, b_scales,
                                  planes + (MODULI * steps + j * STEPS_PER_TILE) * SLOTS)) {
    atomic_or(&is_declined, 1);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (slot == 0 && step % STEPS_PER_TILE == 0)
    ((__global int*)workspace)[i + j * down] = is_declined;
  if (is_declined || !piece.is_stored) return;

  const int row = SLOT_ROW(slot), col = step % STEPS_PER_TILE * 32 + SLOT_COL(slot, 0);
  double2 sums[DOWN][ACROSS];
  FOR_EACH_PAIR
    sums[p][q] = 0;
  if (piece.depth > 0) {
    const uint weights[MODULI][3] = {WEIGHT_LIST};
    uint4 bytes[MODULI];
    UNROLL for (int plane = 0; plane < MODULI; ++plane) {
      bytes[plane] = planes[(plane * steps + step) * SLOTS + slot];
    }
    UNROLL for (int byte = 0; byte < 16; ++byte) {
      uint parts[3] = {0, 0, 0};
      UNROLL for (int plane = 0; plane < MODULI; ++plane) {
        const uint2 pair = byte < 8 ? bytes[plane].xy : bytes[plane].zw;
        const uint residue = (byte / 4 % 2 ? pair.y : pair.x) >> 8 * (byte % 4) & 255;
        UNROLL for (int part = 0; part < 3; ++part) parts[part] += residue * weights[plane][part];
      }
      const int q = byte / 8 * 4 + byte % 4;
      const double cell = unscaled(leading_bits(parts[0], parts[1], parts[2]),
                                   a_scales[row + byte / 4 % 2], b_scales[col + COL_OF(q)]);
      if (byte / 4 % 2) {
        sums[0][q].y = cell;
      } else {
        sums[0][q].x = cell;
      }
    }
  }
  STORE_SUMS(row, col);
}
