// Each column of `target` gains the sum of its own `run` columns of `partial`. A work-group takes
// SIDE rows of one column, and SIDE lanes share each row's run.

KERNEL(GROUP)
add_runs(const long rows, const int run, MATRIX(target), MATRIX(partial)) {
  __local real lanes[GROUP];
  OPEN(target);
  OPEN(partial);
  const int item = get_local_id(0), lane = item / SIDE;
  const long down = (rows + SIDE - 1) / SIDE;
  const long row = get_group_id(0) % down * SIDE + item % SIDE, col = get_group_id(0) / down;
  real sum = 0;
  for (long from = col * run + lane; row < rows && from < (col + 1) * run; from += SIDE) {
    sum += *cell_at(partial, SPLIT(row), SPLIT(from));
  }
  lanes[item] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (lane == 0 && row < rows) {
    real total = 0;
    UNROLL for (int k = 0; k < SIDE; ++k) total += lanes[item + k * SIDE];
    *cell_at(target, SPLIT(row), SPLIT(col)) += total;
  }
}
