// Moves whole tiles out of a matrix, for the inverse that is built in their place. A work-group
// moves SIDE columns. Tile (i, j) of `to` comes from tile (i, j) of `from` and leaves zero there;
// with `diagonal` set it comes from tile (i, i), and leaves the identity.

KERNEL(GROUP) move_tiles(const long rows, const int diagonal, MATRIX(to), MATRIX(from)) {
  OPEN(to);
  OPEN(from);
  const int down = count_tiles(rows), tile = get_group_id(0) / (TILE / SIDE);
  const int i = tile % down, j = tile / down, size = cells_in_tile(rows, i);
  __global real* source = tile_at(from, i, diagonal ? i : j);
  __global real* target = tile_at(to, i, j);
  const int first = get_group_id(0) % (TILE / SIDE) * SIDE * TILE + get_local_id(0);

  real cells[TILE / SIDE];
  UNROLL for (int s = 0; s < TILE / SIDE; ++s) cells[s] = source[first + s * GROUP];
  UNROLL for (int s = 0; s < TILE / SIDE; ++s) {
    const int cell = first + s * GROUP, r = cell % TILE;
    target[cell] = cells[s];
    source[cell] = diagonal && r == cell / TILE && r < size;
  }
}
