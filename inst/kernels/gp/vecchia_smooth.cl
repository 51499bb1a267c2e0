// Applies the kriging weights that vecchia.cl leaves in `rows` to the neighbours' data. `result`
// has a row for each set, and a column for each of the data's and for the variance explained.
KERNEL(64)
vecchia_smooth(const int count, const int size, const int inputs, const int columns,
               const __global real* restrict records, const __global int* restrict members,
               const __global real* restrict rows, __global real* restrict result) {
  const size_t set = get_global_id(0) / (columns + 1), width = inputs + columns + 1;
  const int col = get_global_id(0) % (columns + 1);
  if (set >= count) return;
  members += set * size;
  rows += set * size;
  real sum = 0;
  for (int k = 0; k < size - 1; ++k) {
    if (members[k] >= 0) sum += rows[k] * records[members[k] * width + inputs + col];
  }
  result[set + col * (size_t)count] = col < columns ? sum : rows[size - 1];
}
