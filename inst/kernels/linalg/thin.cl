// What the products and solves with at most COLUMNS columns share. They are bound by memory, so
// they read a matrix where it lies, in either orientation, one STEP x STEP piece at a time.
//
//     out 0 | lane 0 | lane 1 | ... | lane 0 | ...      An item sums every LANES-th term of one
//     out 1 | ...                                       row. Neighbouring items read neighbouring
//                                                       cells, whichever way the piece is stored.

#define STEP (TILE / 2)
#define LANES (GROUP / STEP)
#define SHARE (STEP / LANES)
#define PITCH (COLUMNS == 1 ? 1 : COLUMNS + 2)
#define FOR_EACH_COLUMN UNROLL for (int k = 0; k < COLUMNS; ++k)
// Deals out the cells (r, k) of STEP rows of the thin operand.
#define FOR_EACH_THIN_CELL                                                 \
  UNROLL for (int round = 0, r = own_item() % STEP, k = own_item() / STEP; \
              round < (COLUMNS + LANES - 1) / LANES; ++round, k += LANES) if (k < COLUMNS)

// Intel's CPU runtime (2026.2) vectorises that loop wrongly at 16 columns, unless this hides the
// item.
FUNCTION size_t own_item(void) {
#if IS_GPU
  return get_local_id(0);
#else
  volatile size_t item = get_local_id(0);
  return item;
#endif
}

typedef __local real (*ThinRows)[PITCH];

typedef struct {
  int out, lane, transposed;
} Place;

FUNCTION Place own_place(int transposed) {
  const int item = get_local_id(0);
  const Place place = {transposed ? item / LANES : item % STEP,
                       transposed ? item % LANES : item / STEP, transposed};
  return place;
}

// Cell (row, col) of a block that may be stored transposed.
FUNCTION __global real* oriented(const Tiles m, int transposed, long row, long col) {
  const long down = transposed ? col : row, across = transposed ? row : col;
  return cell_at(m, SPLIT(down), SPLIT(across));
}

// This item's cells of piece (i, j) of a matrix of the given size, with zeros past its edges.
FUNCTION void fetch_piece(real* cells, const Tiles m, const Place place, long rows, long cols,
                          int i, int j) {
  const long row = (long)i * STEP + place.out, col = (long)j * STEP + place.lane;
  const __global real* first = oriented(m, place.transposed, row, col);
  const int stride = place.transposed ? LANES : LANES << m.layout.height_shift;
  const int count = row < rows ? min(cols - col, (long)STEP) : 0;
  UNROLL for (int s = 0; s < SHARE; ++s) cells[s] = LANES * s < count ? first[s * stride] : 0;
}

FUNCTION void add_piece(real* sums, real sign, const real* cells, const Place place, ThinRows x) {
  UNROLL for (int s = 0; s < SHARE; ++s) {
    FOR_EACH_COLUMN sums[k] += sign * cells[s] * x[place.lane + LANES * s][k];
  }
}

// Adds up each row's lanes, in `row` of `totals`.
WITH_BARRIERS void gather_lanes(ThinRows totals, int row, const real* sums, const Place place) {
  UNROLL for (int lane = 0; lane < LANES; ++lane) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (place.lane == lane) {
      FOR_EACH_COLUMN totals[row][k] = lane == 0 ? sums[k] : totals[row][k] + sums[k];
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
}
