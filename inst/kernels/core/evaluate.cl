// Evaluates a fused expression over one slice of a tile: stores it, reduces it, or both.
//
//     height  | item 0 | item h   | ...       An item stays on one row and strides along it,
//     rows    | item 1 | item h+1 | ...       BATCH cells at a time to keep loads in flight.
//
// The host generates ARGUMENTS, OPEN_OPERANDS, LOAD_EARLY (the loads that need no index
// arithmetic) and EXPRESSION, which sets `stored` and `reduced` from the cell's tile (i, j) and its
// place (r, c) there. A reduction leaves one partial result for each work-group, or for each row of
// it, and the host reduces those in turn: the order is fixed, so the same call gives the same bits.

#define BATCH (IS_GPU ? 4 : 1)

// Mirrors Domain in src/opencl/evaluate.cpp.
typedef struct {
  long rows, cols, first_group;
  short height_shift, width, slice, by_row;
} Domain;

KERNEL(GROUP) evaluate(const Domain domain, MATRIX(target), MATRIX(partial) ARGUMENTS) {
  OPEN(target);
  OPEN(partial);
  OPEN_OPERANDS
  const int item = get_local_id(0), height = 1 << domain.height_shift;
  // A work-group that is smaller than a tile is high takes one stripe of its rows.
  const uint stripes = GROUP < TILE ? max(1, height / GROUP) : 1;
  const uint down = count_tiles(domain.rows) * stripes;
  const uint group = domain.first_group + get_group_id(0), across = group / down;
  const uint slices = (domain.width + domain.slice - 1) / domain.slice;
  const int i = group % down / stripes, top = group % down % stripes * GROUP;
  const int j = across / slices, first = across % slices * domain.slice;
  const int rows = cells_in_tile(domain.rows, i), cols = cells_in_tile(domain.cols, j);
  const int row = top + (item & (height - 1)), r = min(row, rows - 1);
  const int step = max(1, GROUP >> domain.height_shift);
  const int end = min(first + domain.slice, (int)domain.width);
  const bool stores = STORES && has_tile(target, i, j);
  __global real* tile = stores ? tile_at(target, i, j) : 0;

#ifdef REDUCTION
  Accumulator total = start_reduction(REDUCTION);
#else
  if (!stores) return;
#endif
  for (int start = first + (item >> domain.height_shift); start < end; start += BATCH * step) {
    real to_store[BATCH], loaded[EARLY_LOADS + 1][BATCH];
    UNROLL for (int s = 0; s < BATCH; ++s) {
      // Items past the edge load nothing, since the cell at the edge may be changing.
      const int c = start + s * step;
      const bool inside = row < rows && c < min(cols, end);
      LOAD_EARLY
    }
    UNROLL for (int s = 0; s < BATCH; ++s) {
      const int col = start + s * step, c = min(col, cols - 1);
      real stored = 0, reduced = 0;
      EXPRESSION
      const bool inside = row < rows && col < min(cols, end);
      to_store[s] = inside && has_cell(target, i, row, j, col) ? stored : 0;
#ifdef REDUCTION
      total = accumulate(REDUCTION, total, inside ? reduced : start_reduction(REDUCTION).value);
#endif
    }
    UNROLL for (int s = 0; s < BATCH; ++s) {
      const int col = start + s * step;
      if (stores && col < end) tile[in_tile(target, row, col)] = to_store[s];
    }
  }

#ifdef REDUCTION
  __local real totals[GROUP];
  const int kept = domain.by_row ? min(height, GROUP) : 1;
  totals[item] = finish_reduction(total);
  for (int stride = GROUP / 2; stride >= kept; stride /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < stride) totals[item] = combine(REDUCTION, totals[item], totals[item + stride]);
  }
  if (item < kept && (row < rows || !domain.by_row)) {
    const long at = domain.by_row ? (long)i * TILE + row : group % down;
    *cell_at(partial, SPLIT(at), SPLIT(across)) = totals[item];
  }
#endif
}
