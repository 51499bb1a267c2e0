// How kernels read a covariance.
//
// The host generates LEAVES, FAMILY(leaf) and COMBINE_LEAVES, which sets `value` and
// `by_leaf[]` from `leaves[]`. Parameters come in a table of reals:
//
//     for each leaf:    variance, shape, its log gamma, its digamma, first entry, entries
//     for each entry:   input column, inverse length scale, centre

#define FOR_EACH_LEAF UNROLL for (int leaf = 0; leaf < LEAVES; ++leaf)

typedef struct {
  real variance;
  ShapeParameter shape;
  int first, entries;
} Leaf;

FUNCTION Leaf read_leaf(const __global real* table, int leaf) {
  const __global real* at = table + 6 * leaf;
  const Leaf result = {at[0], {at[1], at[2], at[3]}, (int)at[4], (int)at[5]};
  return result;
}

FUNCTION int column_of(const __global real* table, int entry) {
  return (int)table[6 * LEAVES + 3 * entry];
}

FUNCTION Scaling scaling_of(const __global real* table, int entry) {
  const Scaling scaling = {table[6 * LEAVES + 3 * entry + 1], table[6 * LEAVES + 3 * entry + 2]};
  return scaling;
}

// Declares and fills, from the sums of terms s_of_leaf, profiles[leaf], value and by_leaf[leaf].
#define EVALUATE_CELL(s_of_leaf)                                     \
  Profile profiles[LEAVES];                                          \
  real leaves[LEAVES], by_leaf[LEAVES], value;                       \
  FOR_EACH_LEAF {                                                    \
    const Leaf own = read_leaf(table, leaf);                         \
    profiles[leaf] = profile_of(FAMILY(leaf), s_of_leaf, own.shape); \
    leaves[leaf] = own.variance * profiles[leaf].value;              \
  }                                                                  \
  COMBINE_LEAVES
