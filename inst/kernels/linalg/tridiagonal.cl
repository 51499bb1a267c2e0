// Column c of a panel on its way to tridiagonal form, in three launches. The matrix is
// A - U W' - W U', where the panel [U W U] has its first c columns of each.
//
//     multiply_column:  A x, U'x and W'x tile by tile, where x is column c under the diagonal
//     form_reflection:  adds the tiles' parts, and turns x into u, and y into A u, U'u and W'u
//     finish_column:    finds w from those, and then the next x
//
// Vectors are padded with zeros to whole tiles. In `parts` and y, U'u and W'u follow the padding.

#define STRIP (2 * SIDE)
#define LANES (GROUP / STRIP)

// Mirrors Column in src/opencl/spectral_steps.cpp.
typedef struct {
  int size, tiles, c, unused;
} Column;

// Every other column walks the tiles backwards, and starts with those that are still in the cache.
KERNEL(GROUP)
multiply_column(const Column column, MATRIX(a), MATRIX(panel), MATRIX(parts),
                const __global real* x) {
  __local real room[SIDE][TILE + 1];
  OPEN(a);
  OPEN(panel);
  OPEN(parts);
  const int group = column.c % 2 ? get_num_groups(0) - 1 - get_group_id(0) : get_group_id(0);
  const int item = get_local_id(0), slot = group - 2 * column.tiles;
  const int2 at = slot < 0 ? (int2)(group / 2, group % 2) : tile_in_slot(slot);
  const int i = at.x, j = at.y;
  const real2 products =
      multiply_both_ways(room, slot < 0 ? tile_at(panel, i, j) : tile_at(a, i, j),
                         slot >= 0 && i == j, x + i * TILE, x + j * TILE);
  if (item >= TILE) return;
  if (slot >= 0) *cell_at(parts, i, item, SPLIT(j)) = products.x;
  if (slot < 0 || i != j) {
    *cell_at(parts, slot < 0 ? column.tiles + j : j, item, SPLIT(i)) = products.y;
  }
}

// This item's share of the sum of the numbers that the strips left.
FUNCTION real share_of_strips(const Column column, const __global real* numbers) {
  real share = 0;
  for (int strip = get_local_id(0); strip < column.tiles * (TILE / STRIP); strip += GROUP) {
    share += numbers[strip];
  }
  return share;
}

// Adds up the LANES items that share a row of a strip.
INLINED real sum_along_row(const __local real* room) {
  real total = 0;
  UNROLL for (int lane = 0; lane < LANES; ++lane) {
    total += room[get_local_id(0) % STRIP + STRIP * lane];
  }
  return total;
}

// Takes each strip's part of x'x in `squares`, and leaves its part of u'A u in `products`.
KERNEL(GROUP)
form_reflection(const Column column, MATRIX(a), MATRIX(panel), MATRIX(parts), MATRIX(bands),
                const __global real* x, __global real* y, const __global real* squares,
                __global real* products) {
  __local real room[SUM_ROOM], lanes[GROUP];
  OPEN(a);
  OPEN(panel);
  OPEN(parts);
  OPEN(bands);
  const int item = get_local_id(0), row = get_group_id(0) * STRIP + item % STRIP;
  const int c = column.c, next = c + 1, beyond = row - column.tiles * TILE;
  const bool in_a = item < STRIP && row > c && row < column.size;
  const bool in_panel = item < STRIP && beyond >= 0 && beyond % TILE < c;
  const real first = x[next], own = in_a ? x[row] : 0;
  const real on_axis = in_a       ? load(a, SPLIT(row), SPLIT(next))
                       : in_panel ? load(panel, SPLIT(next), SPLIT(beyond))
                                  : 0;
  const real square = share_of_strips(column, squares);
  real share = 0;
  _Pragma("unroll 4") for (int j = item / STRIP; j < column.tiles; j += LANES) {
    share += *cell_at(parts, SPLIT(row), SPLIT(j));
  }
  lanes[item] = share;
  const real length = signed_length(group_sum(room, square), first);

  real u = 0, product = 0;
  if (length != 0 && (in_a || in_panel)) product = sum_along_row(lanes) / length + on_axis;
  if (length != 0 && in_a) {
    u = own / length + (row == next);
    *cell_at(panel, SPLIT(row), 0, c) = u;
    *cell_at(panel, SPLIT(row), 2, c) = u;
  }
  if (item < STRIP) y[row] = product;
  if (get_global_id(0) == 0) *cell_at(bands, 0, c, 0, 1) = -length;
  const real total = group_sum(room, u * product);
  if (item == 0) products[get_group_id(0)] = total;
}

// With c = -1, this only fetches the panel's first x.
KERNEL(GROUP)
finish_column(const Column column, MATRIX(a), MATRIX(panel), MATRIX(bands), __global real* x,
              const __global real* y, __global real* squares, const __global real* products) {
  __local real room[SUM_ROOM], to_y[GROUP], to_x[GROUP];
  __local real u_dots[TILE], w_dots[TILE], u_next[TILE], w_next[TILE];
  OPEN(a);
  OPEN(panel);
  OPEN(bands);
  const int item = get_local_id(0), row = get_group_id(0) * STRIP + item % STRIP;
  const int c = column.c, next = c + 1;
  const bool active = item < STRIP && row > c && row < column.size, has_next = next < TILE;
  const real lead = c < 0 ? 0 : load(panel, SPLIT(next), 0, c), y_next = c < 0 ? 0 : y[next];
  const real u = active && c >= 0 ? load(panel, SPLIT(row), 0, c) : 0;
  const real y_own = active && c >= 0 ? y[row] : 0;
  const real stored = active && has_next ? load(a, SPLIT(row), 0, next) : 0;

  real curvature = c < 0 ? 0 : share_of_strips(column, products), correction = 0;
  if (item < c) {
    u_dots[item] = y[column.tiles * TILE + item];
    w_dots[item] = y[(column.tiles + 1) * TILE + item];
    u_next[item] = load(panel, SPLIT(next), 0, item);
    w_next[item] = load(panel, SPLIT(next), 1, item);
    curvature -= 2 * u_dots[item] * w_dots[item];
    correction = u_next[item] * w_dots[item] + w_next[item] * u_dots[item];
  }
  curvature = group_sum(room, curvature);

  const __global real *u_row = cell_at(panel, SPLIT(row), 0, 0),
                      *w_row = cell_at(panel, SPLIT(row), 1, 0);
  real from_y = 0, from_x = 0;
  _Pragma("unroll 8") for (int k = item / STRIP; k < c; k += LANES) {
    const real u_cell = u_row[k * TILE], w_cell = w_row[k * TILE];
    from_y += u_cell * w_dots[k] + w_cell * u_dots[k];
    from_x += u_cell * w_next[k] + w_cell * u_next[k];
  }
  to_y[item] = from_y;
  to_x[item] = from_x;
  correction = group_sum(room, correction);

  // The reflection is I - u u' / lead.
  const real scale = lead == 0 ? 0 : 1 / lead, along_u = scale * curvature / 2;
  real cell = 0;
  if (active) {
    const real w = scale * (y_own - sum_along_row(to_y) - along_u * u);
    const real w_lead = scale * (y_next - correction - along_u * lead);
    if (c >= 0) *cell_at(panel, SPLIT(row), 1, c) = w;
    cell = stored - sum_along_row(to_x) - u * w_lead - w * lead;
    if (row == next && has_next) *cell_at(bands, 0, next, 0, 0) = cell;
    if (row == next) cell = 0;
  }
  if (item < STRIP) x[row] = cell;
  const real square = group_sum(room, cell * cell);
  if (item == 0) squares[get_group_id(0)] = square;
}
