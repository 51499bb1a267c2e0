// A x for a symmetric A and one contiguous vector, as a part for each column of tiles, which
// add_parts.cl adds.

KERNEL(GROUP) symmetric_product(const int tiles, MATRIX(a), MATRIX(x), __global real* parts) {
  __local real room[SIDE][TILE + 1];
  OPEN(a);
  OPEN(x);
  const int2 at = tile_in_slot(get_group_id(0));
  const int item = get_local_id(0), i = at.x, j = at.y;
  const real2 products =
      multiply_both_ways(room, tile_at(a, i, j), i == j, tile_at(x, i, 0), tile_at(x, j, 0));
  if (item < TILE) parts[((long)j * tiles + i) * TILE + item] = products.x;
  if (item < TILE && i != j) parts[((long)i * tiles + j) * TILE + item] = products.y;
}
