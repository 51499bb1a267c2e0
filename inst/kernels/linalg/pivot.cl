// LU with partial pivoting of a panel that is at most a tile wide. Rows stay where they are until
// the panel is done, and `chosen_at` has the column for which each became the pivot, or -1.
//
// Stage c + 1 takes the best of the strips' candidates as the pivot of column c. Each work-group
// then updates the open rows of its strip, and finds its candidate for the next column.
//
// `indices` has the pivots' rows (TILE), `chosen_at` (padded to strips), and the candidates' rows.
// A stage reads one half of the candidates and writes the other.

#define STRIP (TILE / 2)
#define LANES (GROUP / STRIP)
#define SHARE (TILE / LANES)

typedef struct {
  real size;
  int row;
} Candidate;

FUNCTION Candidate better(Candidate best, real size, int row) {
  if (size > best.size || (size == best.size && row < best.row)) best.size = size, best.row = row;
  return best;
}

// The best of the first STRIP items' candidates, for every item.
WITH_BARRIERS Candidate best_of(__local real* sizes, __local int* rows, Candidate best) {
  const int item = get_local_id(0);
  if (item < STRIP) sizes[item] = best.size, rows[item] = best.row;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item < 8) {
    UNROLL for (int k = 8; k < STRIP; k += 8) best = better(best, sizes[item + k], rows[item + k]);
    sizes[STRIP + item] = best.size, rows[STRIP + item] = best.row;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  best.size = -2;
  UNROLL for (int k = STRIP; k < STRIP + 8; ++k) best = better(best, sizes[k], rows[k]);
  return best;
}

KERNEL(GROUP)
eliminate_column(const Relay relay, __global int* counts, const int rows, const int cols, MATRIX(a),
                 __global int* indices, __global real* sizes) {
  __local real size_room[2][STRIP + 8], pivot_row[TILE];
  __local int row_room[2][STRIP + 8], message;
  OPEN(a);
  const Turn turn = take_turn(relay, counts, &message);
  const int item = get_local_id(0), lane = item / STRIP, c = turn.stage - 1, strips = relay.groups;
  const int row = turn.group * STRIP + item % STRIP;
  __global int *chosen_at = indices + TILE, *candidates = chosen_at + strips * STRIP;

  Candidate best = {-1, 0};
  const int earlier = (turn.stage + 1) % 2 * strips, next = turn.stage % 2 * strips + turn.group;
  for (int strip = item; c >= 0 && item < STRIP && strip < strips; strip += STRIP) {
    best = better(best, sizes[earlier + strip], candidates[earlier + strip]);
  }
  __global real* own = cell_at(a, SPLIT(row), 0, 0);
  const bool was_open = row < rows && (c < 0 || chosen_at[row] < 0);
  const int count = !was_open ? 0 : c < 0 ? 1 - lane : cols - c - 1 - lane;
  const real leading = was_open && c >= 0 ? own[in_tile(a, 0, c)] : 0;
  __global real* later = own + in_tile(a, 0, c + 1 + lane);
  real cells[SHARE];
  UNROLL for (int s = 0; s < SHARE; ++s) {
    cells[s] = LANES * s < count ? later[in_tile(a, 0, LANES * s)] : 0;
  }

  const int chosen = best_of(size_room[0], row_room[0], best).row;
  if (c >= 0 && item >= c && item < cols) pivot_row[item] = *cell_at(a, SPLIT(chosen), 0, item);
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  const bool is_open = was_open && (c < 0 || row != chosen);
  if (lane == 0 && (c < 0 || row == chosen)) chosen_at[row] = c;
  if (lane == 0 && c >= 0 && row == chosen) indices[c] = row;
  if (c >= 0 && is_open && pivot_row[c] != 0) {
    const real multiplier = leading / pivot_row[c];
    if (lane == 0) own[in_tile(a, 0, c)] = multiplier;
    UNROLL for (int s = 0; s < SHARE; ++s) {
      if (LANES * s >= count) continue;
      cells[s] -= multiplier * pivot_row[c + 1 + lane + LANES * s];
      later[in_tile(a, 0, LANES * s)] = cells[s];
    }
  }

  // Overflow may have left NaN, and an open row must be chosen all the same.
  const Candidate mine = {!is_open ? -1 : isnan(cells[0]) ? INFINITY : fabs(cells[0]), row};
  best = best_of(size_room[1], row_room[1], mine);
  if (item == 0) sizes[next] = best.size, candidates[next] = best.row;
  pass_on(relay, counts, turn);
}
