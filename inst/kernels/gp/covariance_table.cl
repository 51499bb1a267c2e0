// How kernels read a covariance.
//
// The host generates LEAVES; FAMILY(leaf); READING(leaf) and OTHER_READING(leaf), the two that its
// entries may have; COMBINE_LEAVES, which sets `value` and `by_leaf[]` from `leaves[]`; and
// FORMULAS, which returns the profile of a custom `leaf` from `r` and its `numbers`.
// Parameters come in a table of reals:
//
//     for each leaf:    variance, shape, its log gamma, its digamma, first entry, entries
//     for each entry:   the fields that read_entry() names
//     then:             the loadings; the formulas' numbers, whose place is their leaf's shape
//     at multiples of TABLE_STEP: the tables between levels

#define FOR_EACH_LEAF UNROLL for (int leaf = 0; leaf < LEAVES; ++leaf)

// PoCL 3.1 loses local memory across barriers unless their function is inlined.
#define WITH_BARRIERS __attribute__((always_inline)) FUNCTION

// The layout of CovarianceSums in src/core/covariance.h.
#define FIRST_TERM (1 + kSumsPerLeaf * LEAVES)
#define LEAF_SUM(totals, row) leaf_sum(&totals[((row)-1) / kSumsPerLeaf], ((row)-1) % kSumsPerLeaf)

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

// With the family and readings constant, the compiler drops whatever they do not use.
FUNCTION Entry read_entry(const __global real* table, int leaf, int number) {
  const __global real* at = table + 6 * LEAVES + 11 * number;
  Entry entry;
  entry.metric = metric_of(FAMILY(leaf));
  entry.shape = read_leaf(table, leaf).shape.value;
  entry.reading = at[0] == READING(leaf) ? READING(leaf) : OTHER_READING(leaf);
  entry.column = (int)at[1];
  entry.inverse_lengthscale = at[2];
  entry.centre = at[3];
  entry.partner = (int)at[4];
  entry.partner_centre = at[5];
  entry.cosine = at[6];
  entry.sine = at[7];
  entry.turn = at[8];
  entry.levels = (int)at[9];
  entry.loadings = table + (int)at[10];
  entry.between_levels = table + (long)at[10] * TABLE_STEP;
  return entry;
}

FUNCTION Profile leaf_profile(const __global real* table, int leaf, real s, ShapeParameter shape) {
  if (FAMILY(leaf) == kCustom) {
    const __global real* numbers = table + (int)shape.value;
    const real r = sqrt(s < FARTHEST ? s : FARTHEST);
    FORMULAS
  }
  return profile_of(FAMILY(leaf), s, shape);
}

// Declares and fills, from the sums of terms s_of_leaf, profiles[leaf], value and by_leaf[leaf].
#define EVALUATE_CELL(s_of_leaf)                                      \
  Profile profiles[LEAVES];                                           \
  real leaves[LEAVES], by_leaf[LEAVES], value;                        \
  FOR_EACH_LEAF {                                                     \
    const Leaf own = read_leaf(table, leaf);                          \
    profiles[leaf] = leaf_profile(table, leaf, s_of_leaf, own.shape); \
    leaves[leaf] = own.variance * profiles[leaf].value;               \
  }                                                                   \
  COMBINE_LEAVES
