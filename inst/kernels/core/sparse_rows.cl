// The dense steps of SparseAlgebra in src/core/sparse.h, on cells that lie row after row.

typedef struct {
  real by_column[32];
} Factors;

// For `cols` columns from `first` on, which have `size` cells.
KERNEL(GROUP)
rows_plus(const long size, const int width, const int first, const int cols,
          const __global real* restrict x, const Factors times, const __global real* restrict y,
          __global real* restrict result) {
  // Indexing the argument itself would have every item copy it.
  __local real shared[32];
  if (get_local_id(0) == 0) UNROLL for (int k = 0; k < 32; ++k) shared[k] = times.by_column[k];
  barrier(CLK_LOCAL_MEM_FENCE);
  const long own = get_global_id(0), cell = own / cols * width + first + own % cols;
  if (own < size) result[cell] = x[cell] + shared[own % cols] * y[cell];
}

// A group has `across` columns and every `shares`th run of rows, and gives a sum for each column.
KERNEL(GROUP)
column_dots(const int rows, const int width, const int across, const int shares,
            const __global real* restrict x, const __global real* restrict y,
            __global real* restrict partial) {
  __local real parts[GROUP];
  const int item = get_local_id(0), share = get_group_id(0) % shares, run = GROUP / across;
  const int col = get_group_id(0) / shares * across + item % across;
  real sum = 0;
  for (long row = share * run + item / across; row < rows && col < width; row += shares * run) {
    sum += x[row * width + col] * y[row * width + col];
  }
  parts[item] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item < across && col < width) {
    real total = 0;
    for (int k = 0; k < run; ++k) total += parts[item + k * across];
    partial[share * width + col] = total;
  }
}

KERNEL(GROUP)
sampled_product(const long entries, const int per_row, const int width, const int has_before,
                const int has_absent, const __global int* restrict columns,
                const __global real* left, const __global real* right, const __global real* before,
                const __global real* absent, __global real* result) {
  const long entry = get_global_id(0);
  if (entry >= entries) return;
  const long row = entry / per_row, column = columns[entry];
  real sum = column < 0 && has_absent ? absent[row] : 0;
  for (int col = 0; col < width && column >= 0; ++col) {
    sum += left[row * width + col] * right[column * width + col];
  }
  result[entry] = has_before ? before[entry] + sum : sum;
}
