// The products of the planes in plain OpenCL C. It is slower than doubles on any device, and lets
// those without 8-bit matrix units test everything else. An item makes one slot of a plane of C.

FUNCTION int16 widen(uint4 bytes) { return convert_int16(as_char16(bytes)); }

FUNCTION int total(int4 low, int4 high) {
  const int4 sum = low + high;
  return sum.x + sum.y + sum.z + sum.w;
}

KERNEL(GROUP)
multiply_residues(const Product product, const Places places, __global char* workspace, MATRIX(c)) {
  OPEN(c);
  const int down = count_tiles(product.rows), steps = count_tiles(product.cols) * STEPS_PER_TILE;
  const int slot = get_global_id(0) % SLOTS, rest = get_global_id(0) / SLOTS;
  const int step = rest % steps, i = rest / steps % down, plane = rest / steps / down;
  const Piece piece = piece_at(product, c, i, step / STEPS_PER_TILE);
  if (piece.depth == 0) return;
  const __global uint4* a = plane_at(workspace + places.a, places.checks, product.depth, i, plane);
  const __global uint4* b =
      plane_at(workspace + places.b, places.checks, product.depth, piece.j, plane);
  const int first = piece.k * STEPS_PER_TILE, end = first + (piece.depth + 31) / 32;

  // Two rows of A meet two of B in each pair of slots: the same rows, and then crosswise.
  int sums[16];
  for (int byte = 0; byte < 16; byte += byte % 4 ? 6 : 2) {
    const int own_a = slot / 4 * 4, own_b = 2 * (step % STEPS_PER_TILE * 32 + SLOT_COL(slot, byte));
    int16 same = 0, crossed = 0;
    for (int k = first; k < end; ++k) UNROLL for (int lane = 0; lane < 4; ++lane) {
        const int16 left = widen(a[k * SLOTS + own_a + lane]);
        same += left * widen(b[k * SLOTS + own_b + lane]);
        crossed += left * widen(b[k * SLOTS + own_b + lane].yxwz);
      }
    sums[byte] = total(same.s0123, same.s89ab),
    sums[byte + 1] = total(crossed.s0123, crossed.s89ab);
    sums[byte + 4] = total(crossed.s4567, crossed.scdef);
    sums[byte + 5] = total(same.s4567, same.scdef);
  }
  const Reducer reducer = reducer_of(places, plane);
  uint words[4];
  for (int word = 0; word < 4; ++word) {
    const uint4 four = as_uint4(vload4(word, sums) + first_sum(reducer));
    words[word] = plane < MODULI ? four_residues(reducer, four) : four_verdicts(reducer, four);
  }
  plane_at(workspace + places.c, places.checks, product.cols, i, plane)[step * SLOTS + slot] =
      vload4(0, words);
}
