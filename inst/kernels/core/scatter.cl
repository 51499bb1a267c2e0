// Writes single cells. Each row of `cells` holds a row index, a column index and a value.

KERNEL(GROUP) scatter(const long count, MATRIX(target), MATRIX(cells)) {
  OPEN(target);
  OPEN(cells);
  const long entry = get_global_id(0);
  if (entry >= count) return;
  const long row = load(cells, SPLIT(entry), 0, 0), col = load(cells, SPLIT(entry), 0, 1);
  *cell_at(target, SPLIT(row), SPLIT(col)) = load(cells, SPLIT(entry), 0, 2);
}
