// Ends a thin product: C = alpha (the sum of the parts), or C += that. Each part is column-major.
// An item has one cell of C's tiles, so that those past its edges get their zeros.

// Mirrors Parts in src/opencl/thin_product.cpp.
typedef struct {
  long rows, cols, padded_rows;  // of the product, which C may hold transposed
  int count, c_transposed, accumulate, unused;
} Parts;

KERNEL(GROUP) add_parts(const Parts sum, const real alpha, MATRIX(c), const __global real* parts) {
  OPEN(c);
  const long rows = sum.c_transposed ? sum.cols : sum.rows;
  const long cols = sum.c_transposed ? sum.rows : sum.cols;
  const uint tile_cells = c.layout.width << c.layout.height_shift, down = count_tiles(rows);
  const uint slices = (tile_cells + GROUP - 1) / GROUP, group = get_group_id(0);
  const int i = group / slices % down, j = group / slices / down;
  const int cell = group % slices * GROUP + get_local_id(0);
  const int r = cell & ((1 << c.layout.height_shift) - 1), q = cell >> c.layout.height_shift;
  if (cell >= tile_cells || !has_tile(c, i, j)) return;

  __global real* target = tile_at(c, i, j) + cell;
  const long row = (long)i * TILE + r, col = (long)j * TILE + q;
  real value = 0;
  if (row < rows && col < cols && has_cell(c, i, r, j, q)) {
    parts += LAYER * (sum.count * sum.padded_rows * sum.cols);
    parts += sum.c_transposed ? col + row * sum.padded_rows : row + col * sum.padded_rows;
    _Pragma("unroll 16") for (int part = 0; part < sum.count; ++part) {
      value += parts[part * sum.padded_rows * sum.cols];
    }
    value = sum.accumulate ? *target + alpha * value : alpha * value;
  }
  *target = value;
}
