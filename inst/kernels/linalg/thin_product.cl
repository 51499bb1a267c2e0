// A B for a thin B, as parts that add_parts.cl adds. A work-group takes STEP rows of A through one
// run of pieces.

// Mirrors ThinProduct in src/opencl/thin_product.cpp.
typedef struct {
  long rows, depth, padded_rows, layer_cells;
  long band_first, band_last;  // A(i, j) is not read unless band_first <= j - i <= band_last
  int columns, run, first_part;
  int a_transposed, b_transposed;
  int mirrors_diagonal;  // whether pieces on the diagonal of a lower half are read as symmetric
} ThinProduct;

KERNEL(GROUP) thin_product(const ThinProduct product, MATRIX(a), MATRIX(b), __global real* parts) {
  __local real x[STEP][PITCH] __attribute__((aligned(16)));
  OPEN(a);
  OPEN(b);
  const Place place = own_place(product.a_transposed);
  const uint down = (product.rows + STEP - 1) / STEP, group = get_group_id(0);
  const int i = group % down, part = group / down;
  const long top = (long)i * STEP, run = (long)product.run * STEP;
  const long first = max(part * run, top + product.band_first);
  const long end = min(min((part + 1) * run, product.depth), top + STEP + product.band_last);

  real sums[COLUMNS], cells[SHARE], terms[(COLUMNS + LANES - 1) / LANES];
  FOR_EACH_COLUMN sums[k] = 0;
  for (long left = first; left < end; left += STEP) {
    fetch_piece(cells, a, place, product.rows, product.depth, i, left / STEP);
    if (product.mirrors_diagonal && left == top + product.band_last) {
      UNROLL for (int s = 0; s < SHARE; ++s) {
        const long row = top + place.out, col = left + place.lane + LANES * s;
        if (row < product.rows && col < end) cells[s] = load_mirrored(a, SPLIT(row), SPLIT(col));
      }
    }
    FOR_EACH_THIN_CELL {
      const bool inside = left + r < end && k < product.columns;
      terms[round] = inside ? *oriented(b, product.b_transposed, left + r, k) : 0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH_THIN_CELL x[r][k] = terms[round];
    barrier(CLK_LOCAL_MEM_FENCE);
    add_piece(sums, 1, cells, place, x);
  }

  gather_lanes(x, place.out, sums, place);
  parts += LAYER * product.layer_cells;
  parts += (product.first_part + part) * product.padded_rows * product.columns + top;
  FOR_EACH_THIN_CELL {
    if (k < product.columns) parts[k * product.padded_rows + r] = x[r][k];
  }
}
