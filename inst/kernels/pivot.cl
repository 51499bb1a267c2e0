// One column of LU with partial pivoting, in two launches.
//
//     choose_pivot:     finds the largest cell on or below the diagonal, and swaps the two whole
//                       rows, in the matrix and in the vector that records their order
//     eliminate_column: divides the column by the pivot and updates the panel's later columns

FUNCTION void swap_cells(const Tiles m, long row, long other, long col) {
  __global real* first = cell_at(m, SPLIT(row), SPLIT(col));
  __global real* second = cell_at(m, SPLIT(other), SPLIT(col));
  const real kept = *first;
  *first = *second;
  *second = kept;
}

KERNEL(GROUP) choose_pivot(const long size, const long col, MATRIX(a), MATRIX(order)) {
  __local real largest[GROUP];
  __local long rows[GROUP];
  OPEN(a);
  OPEN(order);
  const int item = get_local_id(0);
  largest[item] = -1;
  rows[item] = col;
  for (long row = col + item; row < size; row += GROUP) {
    const real magnitude = fabs(load(a, SPLIT(row), SPLIT(col)));
    if (magnitude > largest[item]) largest[item] = magnitude, rows[item] = row;
  }
  for (int stride = GROUP / 2; stride > 0; stride /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    const int other = item + stride;
    if (item < stride && (largest[other] > largest[item] ||
                          (largest[other] == largest[item] && rows[other] < rows[item]))) {
      largest[item] = largest[other], rows[item] = rows[other];
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  for (long j = item; j < size; j += GROUP) swap_cells(a, col, rows[0], j);
  if (item == 0) swap_cells(order, col, rows[0], 0);
}

KERNEL(GROUP) eliminate_column(const long size, const long col, MATRIX(a)) {
  OPEN(a);
  const long row = col + 1 + get_global_id(0);
  const int j = col >> TILE_SHIFT, c = col & (TILE - 1);
  const __global real* pivot_row = cell_at(a, SPLIT(col), j, 0);
  const real pivot = pivot_row[in_tile(a, 0, c)];
  if (row >= size || pivot == 0) return;
  __global real* own_row = cell_at(a, SPLIT(row), j, 0);
  const real multiplier = own_row[in_tile(a, 0, c)] / pivot;
  own_row[in_tile(a, 0, c)] = multiplier;
  for (int later = c + 1; later < cells_in_tile(size, j); ++later) {
    own_row[in_tile(a, 0, later)] -= multiplier * pivot_row[in_tile(a, 0, later)];
  }
}
