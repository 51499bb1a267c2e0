// Double-precision products from 8-bit ones (docs/kernels.md has the method and its errors).
//
//     A, B  --measure_rows-->  scales  --to_residues-->  planes of bytes
//           --multiply_residues-->  planes of bytes  --combine_residues-->  C
//
// Each row is scaled by a power of two and rounded to integers. There is one plane for each of
// MODULI coprime numbers, and with `checks` set one more, of the cells' rough magnitudes. Doubles
// are only touched in the last step, because a desktop card is slow at them.
//
// A matrix of bytes is [row of tiles][plane][step of 32 columns][slot], and a slot's 16 bytes are
// what one lane of a matrix instruction holds:
//
//     slot = 32 (row / 16) + 4 (row % 16 / 2) + col % 16 / 4
//     byte = 8 (col / 16) + 4 (row % 2) + col % 4
//
// Warpgroups read their operands otherwise, BY_WHOLE_ROWS. A slot then holds 16 columns of one row,
// and a tile's slots are [16 rows][row % 2][16 columns][row % 16 / 2].
//
// The host defines MODULI and their constants.

#define SLOTS (2 * TILE)
#define STEPS_PER_TILE (TILE / 32)
#define SLOT_ROW(slot) ((slot) / 4 * 2)
#define SLOT_COL(slot, byte) ((slot) % 4 * 4 + (byte) / 8 * 16 + (byte) % 4)

// A row's scale is the exponent of its multiplier, or one of these, in rising order of precedence.
#define ROW_IS_ZERO 4096
#define ROW_HAS_INF 4097
#define ROW_HAS_NAN 4098
#define ROW_HAS_NA 4099

// mul_hi(x, reciprocal) >> 7 is x / modulus for any x under 2^31. The magnitudes' plane has zeros.
__constant uint moduli[MODULI + 1] = {MODULUS_LIST}, reciprocals[MODULI + 1] = {RECIPROCAL_LIST};

// Mirrors Operand in src/opencl/residues.cpp. Offsets are in bytes from the workspace's start.
typedef struct {
  long rows, depth;
  long tickets, scales, bytes;
  int first, last;  // tile (i, k) is zero unless first <= k - i <= last
  int checks, magnitude_shift;
} Operand;

// Mirrors Places there. The workspace starts with a flag for each tile of C that is declined.
// `tickets` is a count for multiply_residues, which measuring and combining leave at zero.
typedef struct {
  long tickets, a_scales, b_scales, a, b, c;
  int checks, least_magnitude;
} Places;

FUNCTION __global uint4* plane_at(__global char* bytes, int checks, long cols, int i, int plane) {
  const long planes_before = (long)i * (MODULI + checks) + plane;
  return (__global uint4*)bytes + planes_before * count_tiles(cols) * STEPS_PER_TILE * SLOTS;
}

// Two tiles of C that lie side by side, or the last of a row twice. Both walk the depth of either,
// since an operand holds zeros for one tile outside its band.
typedef struct {
  Piece left, right;
  int k, tiles;
} Pair;

FUNCTION Pair pair_at(const Product product, const Tiles c, int i, int j) {
  Pair pair;
  pair.left = piece_at(product, c, i, j);
  pair.right = piece_at(product, c, i, min(j + 1, (int)count_tiles(product.cols) - 1));
  const Piece early = pair.left.depth > 0 ? pair.left : pair.right;
  const Piece late = pair.right.depth > 0 ? pair.right : pair.left;
  pair.k = early.k;
  pair.tiles = late.depth > 0 ? late.k - early.k + count_tiles(late.depth) : 0;
  return pair;
}

// Turns the sums of one plane into bytes: their residues, or whether they reach least_magnitude.
typedef struct {
  uint modulus, reciprocal, least;
} Reducer;

FUNCTION Reducer reducer_of(const Places places, int plane) {
  const Reducer reducer = {moduli[plane], reciprocals[plane], places.least_magnitude};
  return reducer;
}

// Sums start here, which keeps them positive for a depth of up to 32,768.
FUNCTION int first_sum(const Reducer reducer) { return reducer.modulus << 22; }

FUNCTION uint four_residues(const Reducer reducer, uint4 sums) {
#define RESIDUE(sum) ((sum) - (mul_hi(sum, reducer.reciprocal) >> 7) * reducer.modulus)
  return RESIDUE(sums.x) + (RESIDUE(sums.y) << 8) + (RESIDUE(sums.z) << 16) +
         (RESIDUE(sums.w) << 24);
}

FUNCTION uint four_verdicts(const Reducer reducer, uint4 sums) {
  return (sums.x >= reducer.least) | (sums.y >= reducer.least) << 8 |
         (sums.z >= reducer.least) << 16 | (sums.w >= reducer.least) << 24;
}
