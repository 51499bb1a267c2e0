// Moves whole tiles out of a matrix and leaves zero there, for the inverse that is built in their
// place. A work-group moves SIDE columns.

KERNEL(GROUP) move_tiles(const long rows, MATRIX(to), MATRIX(from)) {
  OPEN(to);
  OPEN(from);
  const int down = count_tiles(rows), tile = get_group_id(0) / (TILE / SIDE);
  const int i = tile % down, j = tile / down;
  if (!has_tile(from, i, j)) return;
  __global real* source = tile_at(from, i, j);
  __global real* target = tile_at(to, i, j);
  const int first = get_group_id(0) % (TILE / SIDE) * SIDE * TILE + get_local_id(0);

  real cells[TILE / SIDE];
  UNROLL for (int s = 0; s < TILE / SIDE; ++s) cells[s] = source[first + s * GROUP];
  UNROLL for (int s = 0; s < TILE / SIDE; ++s) {
    target[first + s * GROUP] = cells[s];
    source[first + s * GROUP] = 0;
  }
}
