// One column of the QR of a panel that is at most a tile wide. A reflection needs the column's
// products with all later columns, which are sums over every work-group. So stage c + 1 finishes
// column c from the sums that the stage before it left, and leaves those of column c + 1.
//
//     sums: | group 0 | group 1 | ... | row c itself |      each TILE numbers long
//
// A stage reads one half of `both_sums`, and writes the other.

#define STRIP (4 * SIDE)
#define SHARE (TILE / SIDE)
#define LANES (GROUP / TILE)

KERNEL(GROUP)
reflect_column(const Relay relay, __global int* counts, const long rows, const int cols, MATRIX(a),
               MATRIX(leads), __global real* both_sums) {
  __local real room[SIDE][TILE + 1], shares[TILE];
  __local int message;
  OPEN(a);
  OPEN(leads);
  const int item = get_local_id(0), down = item % SIDE, across = item / SIDE;
  const Turn turn = take_turn(relay, counts, &message);
  const int group = turn.group, groups = relay.groups, c = turn.stage - 1;
  const __global real* sums = both_sums + (turn.stage + 1) % 2 * (groups + 1) * TILE;
  __global real* next_sums = both_sums + turn.stage % 2 * (groups + 1) * TILE;
  const __global real* own_row = sums + groups * TILE;

  real sum = 0;
  if (c >= 0 && item % TILE >= c) {
    _Pragma("unroll 16") for (int other = item / TILE; other < groups; other += LANES) {
      sum += sums[other * TILE + item % TILE];
    }
  }
  room[item / TILE][item % TILE] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  real square = 0, product = 0;
  UNROLL for (int lane = 0; lane < LANES; ++lane) {
    square += room[lane][max(c, 0)];
    product += room[lane][item % TILE];
  }
  const real first = c < 0 ? 0 : own_row[c], length = signed_length(square, first);
  const real scale = length == 0 ? 0 : 1 / length, lead = length == 0 ? 0 : 1 + first * scale;
  if (item < TILE) {
    const bool changes = length != 0 && item > c && item < cols;
    shares[item] = changes ? (product * scale + own_row[item]) / lead : 0;
  }
  if (c >= 0 && group == 0 && item == 0) *cell_at(leads, 0, c, 0, 0) = lead;
  barrier(CLK_LOCAL_MEM_FENCE);

  real products[SHARE];
  UNROLL for (int q = 0; q < SHARE; ++q) products[q] = 0;
  for (long top = (long)group * STRIP; top < rows; top += (long)groups * STRIP) {
    __global real* strip = cell_at(a, SPLIT(top), 0, 0) + down;
    real u[4], next[4], cells[4][SHARE];
    UNROLL for (int p = 0; p < 4; ++p) {
      const long row = top + down + SIDE * p;
      const bool active = row >= c && row < rows;
      u[p] = active && c >= 0 ? strip[in_tile(a, SIDE * p, c)] : 0;
      next[p] = active && row > c && c + 1 < cols ? strip[in_tile(a, SIDE * p, c + 1)] : 0;
      UNROLL for (int q = 0; q < SHARE; ++q) {
        const int col = across + SIDE * q;
        cells[p][q] = active && col > c && col < cols ? strip[in_tile(a, SIDE * p, col)] : 0;
      }
    }
    barrier(CLK_GLOBAL_MEM_FENCE);  // columns c and c + 1 are about to change
    UNROLL for (int p = 0; p < 4; ++p) {
      const long row = top + down + SIDE * p;
      if (row >= c && row < rows) {
        u[p] = row == c ? lead : u[p] * scale;
        if (row > c && c + 1 < cols) next[p] -= u[p] * shares[c + 1];
        UNROLL for (int q = 0; q < SHARE; ++q) {
          const int col = across + SIDE * q;
          real cell = cells[p][q] - u[p] * shares[col];
          products[q] += next[p] * cell;
          if (row == c + 1) next_sums[groups * TILE + col] = cell;
          if (col == c) cell = row == c ? -length : u[p];
          if (c >= 0 && col >= c && col < cols) strip[in_tile(a, SIDE * p, col)] = cell;
        }
      }
    }
  }

  UNROLL for (int q = 0; q < SHARE; ++q) room[down][across + SIDE * q] = products[q];
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item < TILE) {
    real total = 0;
    UNROLL for (int k = 0; k < SIDE; ++k) total += room[k][item];
    next_sums[group * TILE + item] = total;
  }
  pass_on(relay, counts, turn);
}
