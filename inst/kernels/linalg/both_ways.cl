// A symmetric matrix times a vector is bound by memory, so each tile is read once, for itself and
// for its mirror image.

#define PAIRS (TILE / SIDE / 2)

typedef __local real (*TileSums)[TILE + 1];

// The tile (i, j) in the given slot of a lower half.
FUNCTION int2 tile_in_slot(uint slot) {
  uint i = (sqrt(8.0f * slot + 1) - 1) / 2;
  i += (slot >= (i + 1) * (i + 2) / 2) - (slot < i * (i + 1) / 2);
  return (int2)(i, slot - i * (i + 1) / 2);
}

FUNCTION real sum_of_lanes(TileSums room, int place) {
  real total = 0;
  UNROLL for (int lane = 0; lane < SIDE; ++lane) total += room[lane][place];
  return total;
}

// Gives the first TILE items a cell each of T x_across and of T' x_down. A diagonal tile is read as
// symmetric, and only its first product counts. `room` has SIDE rows.
WITH_BARRIERS real2 multiply_both_ways(TileSums room, const __global real* tile, bool is_diagonal,
                                       const __global real* x_down, const __global real* x_across) {
  const int item = get_local_id(0), down = item % SIDE, across = item / SIDE;
  real2 by_row[PAIRS];
  real by_column[2 * PAIRS];
  UNROLL for (int p = 0; p < PAIRS; ++p) by_row[p] = 0;
  UNROLL for (int q = 0; q < 2 * PAIRS; ++q) by_column[q] = 0;
  if (is_diagonal) {
    _Pragma("unroll 4") for (int c = across; c < TILE; c += SIDE) {
      UNROLL for (int p = 0; p < PAIRS; ++p) {
        const int r = 2 * (down + SIDE * p);
        by_row[p].x += tile[max(r, c) + min(r, c) * TILE] * x_across[c];
        by_row[p].y += tile[max(r + 1, c) + min(r + 1, c) * TILE] * x_across[c];
      }
    }
  } else {
    const __global real2* pairs = (const __global real2*)(tile + across * TILE) + down;
    real2 own_x[PAIRS];
    UNROLL for (int p = 0; p < PAIRS; ++p) own_x[p] =
        ((const __global real2*)x_down)[down + SIDE * p];
    UNROLL for (int q = 0; q < 2 * PAIRS; ++q) {
      const real factor = x_across[across + SIDE * q];
      UNROLL for (int p = 0; p < PAIRS; ++p) {
        const real2 pair = pairs[SIDE * p + SIDE * q * (TILE / 2)];
        by_row[p] += pair * factor;
        by_column[q] += pair.x * own_x[p].x;
        by_column[q] += pair.y * own_x[p].y;
      }
    }
  }

  UNROLL for (int q = 0; q < 2 * PAIRS; ++q) room[down][across + SIDE * q] = by_column[q];
  barrier(CLK_LOCAL_MEM_FENCE);
  const real mirrored = item < TILE ? sum_of_lanes(room, item) : 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL for (int p = 0; p < PAIRS; ++p) {
    room[across][2 * (down + SIDE * p)] = by_row[p].x;
    room[across][2 * (down + SIDE * p) + 1] = by_row[p].y;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  return (real2)(item < TILE ? sum_of_lanes(room, item) : 0, mirrored);
}
