// Moves the rows that pivot.cl has chosen to the top of `a`, which starts at the panel's first row.
// Pivot k goes to row k. If it comes from under those rows, one of them that was never chosen takes
// its place. A work-group moves SIDE columns.

KERNEL(GROUP)
gather_pivots(const int count, const long cols, MATRIX(a), const __global int* indices) {
  OPEN(a);
  const int k = get_local_id(0) % TILE, pivot = k < count ? indices[k] : k;
  const long first = (long)get_group_id(0) * SIDE + get_local_id(0) / TILE;
  int displaced = k;
  while (pivot >= count && k < count && indices[TILE + displaced] >= 0) {
    displaced = indices[TILE + displaced];
  }
  real rising[SIDE * TILE / GROUP], sinking[SIDE * TILE / GROUP];
  UNROLL for (int s = 0; s < SIDE * TILE / GROUP; ++s) {
    const long col = first + s * (GROUP / TILE);
    if (col >= cols || pivot == k) continue;
    rising[s] = *cell_at(a, SPLIT(pivot), SPLIT(col));
    sinking[s] = *cell_at(a, 0, displaced, SPLIT(col));
  }
  barrier(CLK_GLOBAL_MEM_FENCE);
  UNROLL for (int s = 0; s < SIDE * TILE / GROUP; ++s) {
    const long col = first + s * (GROUP / TILE);
    if (col >= cols || pivot == k) continue;
    *cell_at(a, 0, k, SPLIT(col)) = rising[s];
    if (pivot >= count) *cell_at(a, SPLIT(pivot), SPLIT(col)) = sinking[s];
  }
}
