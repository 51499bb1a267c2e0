// The terms that a covariance's s adds up, and the adjoint of one cell. This file is both C++ and
// OpenCL C.
//
// A leaf has an entry for each term. The entry's reading turns two points into a pair of numbers,
// and its metric turns that pair into the term.
#ifndef GPUGP_COVARIANCE_TERMS_H
#define GPUGP_COVARIANCE_TERMS_H

#ifdef __cplusplus
#define IN_TABLE
#else
#define IN_TABLE __global
#endif

// Intel's CPU runtime (2026.2) shares a value between items if it is made before a loop with
// barriers and first read after it.
#if defined(__cplusplus) || IS_GPU
#define KEPT
#else
#define KEPT volatile
#endif

enum Metric { kDifference, kWave, kDotProduct };

enum Reading {
  kNumber,
  kLevel,        // a factor's code, as the corner of a simplex whose edges have length 1
  kRotated,      // cosine times the column, plus sine times the partner
  kLoading,      // a number for each level
  kOwnLoading,   // the same, but only where the two levels are the same
  kTable,        // a number for each pair of levels
  kSlopedTable,  // the same, with a second table of its derivatives by the leaf's shape
  kMixedTable    // the leaf's shape is that table's share, and the rest is the identity's
};

struct Entry {
  enum Metric metric;
  enum Reading reading;
  int column, partner;
  real inverse_lengthscale, shape;
  real centre, partner_centre;  // what the host took off the columns
  real cosine, sine;            // the reading's derivatives by the two columns
  real turn;                    // 1 or -1: how the entry's angle follows the leaf's
  int levels;                   // of a factor, or 0 for numbers
  const IN_TABLE real* loadings;
  const IN_TABLE real* between_levels;
};

struct Pair {
  real a, b;
};

// A term is left * right. Each is inversely proportional to the length scale.
struct Term {
  real left, right;
};

// In the order of CovarianceSums in src/core/covariance.h.
enum { kSumsPerLeaf = 3 };
struct LeafSums {
  real by_variance, by_shape, by_angle;
};

// The weight of s times the term, and times the term's derivatives by the pair that it reads.
struct EntryAdjoint {
  real by_term, by_a, by_b;
};

#ifndef __cplusplus
typedef struct Entry Entry;
typedef struct Pair Pair;
typedef struct Term Term;
typedef struct LeafSums LeafSums;
typedef struct EntryAdjoint EntryAdjoint;
#endif

FUNCTION enum Metric metric_of(enum Family family) {
  if (family == kLinear || family == kLevels || is_tabled(family)) return kDotProduct;
  return family == kPeriodic ? kWave : kDifference;
}

FUNCTION Pair pair_of(real a, real b) {
  const Pair pair = {a, b};
  return pair;
}

// From 0. Whatever the code, it is inside the table.
FUNCTION int level_of(Entry entry, real code) {
  const real level = code + entry.centre - 0.5;
  if (!(level > 0)) return 0;
  return level < (real)entry.levels ? (int)level : entry.levels - 1;
}

// The host has each table whole, and a device the columns of its lower half.
FUNCTION real table_cell(Entry entry, Pair codes, int table) {
  const int a = level_of(entry, codes.a), b = level_of(entry, codes.b);
#ifdef __cplusplus
  return entry.between_levels[a + (b + std::int64_t{table} * entry.levels) * entry.levels];
#else
  const long size = entry.levels, col = min(a, b);
  return entry
      .between_levels[table * size * (size + 1) / 2 + col * (2 * size - col - 1) / 2 + max(a, b)];
#endif
}

// Differences come before anything else, so that a large offset costs no accuracy.
FUNCTION Pair along_axis(Entry entry, real cosine, real sine, Pair own, Pair partner) {
  if (entry.metric != kDotProduct) {
    return pair_of(cosine * (own.a - own.b) + sine * (partner.a - partner.b), 0);
  }
  return pair_of(cosine * (own.a + entry.centre) + sine * (partner.a + entry.partner_centre),
                 cosine * (own.b + entry.centre) + sine * (partner.b + entry.partner_centre));
}

FUNCTION Pair reading_of(Entry entry, Pair own, Pair partner) {
  if (entry.reading == kNumber) {
    return entry.metric == kDotProduct ? pair_of(own.a + entry.centre, own.b + entry.centre) : own;
  }
  if (entry.reading == kRotated) return along_axis(entry, entry.cosine, entry.sine, own, partner);
  if (entry.reading >= kTable) {
    const real cell = table_cell(entry, own, 0), identity = own.a == own.b ? 1 : 0;
    return pair_of(
        entry.reading == kMixedTable ? entry.shape * cell + (1 - entry.shape) * identity : cell, 1);
  }
  // A factor's code 0 is no level at all, and is not even the same as itself.
  const bool is_same = own.a == own.b && (own.a != 0 || entry.levels == 0);
  if (entry.reading == kLevel) {
    if (entry.metric == kDotProduct) return pair_of(is_same ? 0.5 : 0, 1);
    return pair_of(is_same ? 0 : entry.metric == kWave ? ROOT_HALF : 1, 0);
  }
  const Pair loadings =
      pair_of(entry.loadings[level_of(entry, own.a)], entry.loadings[level_of(entry, own.b)]);
  return entry.reading == kLoading || is_same ? loadings : pair_of(0, 0);
}

// Two corners of a simplex differ along two axes, and each carries a wave.
FUNCTION real scaling_of(Entry entry) {
  return entry.metric == kWave && entry.reading == kLevel
             ? entry.inverse_lengthscale * (2 * ROOT_HALF)
             : entry.inverse_lengthscale;
}

FUNCTION Term term_of(Entry entry, Pair pair) {
  const real scaling = scaling_of(entry);
  Term term = {pair.a * scaling, pair.b * scaling};
  if (entry.metric == kDotProduct) return term;
  const real gap = pair.a - pair.b;
  term.left = term.right =
      (entry.metric == kWave ? 2 * sin_of_pi_times(gap / entry.shape) : gap) * scaling;
  return term;
}

FUNCTION real term_value(Entry entry, Pair own, Pair partner) {
  const Term term = term_of(entry, reading_of(entry, own, partner));
  return term.left * term.right;
}

// The derivative of what an entry reads by one column of the points.
FUNCTION real share_of_input(Entry entry, int input) {
  return (entry.column == input ? entry.cosine : 0) + (entry.partner == input ? entry.sine : 0);
}

FUNCTION void clear_sums(KEPT LeafSums* sums) {
  sums->by_variance = 0;
  sums->by_shape = 0;
  sums->by_angle = 0;
}

FUNCTION real leaf_sum(const KEPT LeafSums* sums, int which) {
  return which == 0 ? sums->by_variance : which == 1 ? sums->by_shape : sums->by_angle;
}

// A cell's adjoint is this for each leaf, given the weight of the leaf's value. It returns the
// weight of s.
FUNCTION real add_leaf_adjoint(KEPT LeafSums* sums, real weight, real variance, Profile profile) {
  sums->by_variance += weight * profile.value;
  sums->by_shape += weight * variance * profile.by_shape;
  return weight * variance * profile.by_s;
}

// Then this for each of the leaf's entries. The weight is the first factor of every product, since
// it is zero where the others would overflow.
FUNCTION EntryAdjoint add_entry_adjoint(KEPT LeafSums* sums, real weight, Entry entry, Pair own,
                                        Pair partner) {
  const Pair pair = reading_of(entry, own, partner);
  const Term term = term_of(entry, pair);
  const real scaling = scaling_of(entry);
  EntryAdjoint adjoint = {weight * term.left * term.right, weight * term.right * scaling,
                          weight * term.left * scaling};
  if (entry.metric != kDotProduct) {
    adjoint.by_a *= 2;
    if (entry.metric == kWave) {
      const real turns = (pair.a - pair.b) / entry.shape;
      adjoint.by_a *= cos_of_pi_times(turns) * (2 * PI_REAL) / entry.shape;
      sums->by_shape -= adjoint.by_a * turns;
    }
    adjoint.by_b = -adjoint.by_a;
  }
  if (entry.reading == kSlopedTable) sums->by_shape += weight * table_cell(entry, own, 1);
  if (entry.reading == kMixedTable) {
    sums->by_shape += weight * (table_cell(entry, own, 0) - (own.a == own.b ? 1 : 0));
  }
  if (entry.reading == kRotated) {
    const Pair across = along_axis(entry, -entry.sine, entry.cosine, own, partner);
    sums->by_angle += entry.turn * (adjoint.by_a * across.a + adjoint.by_b * across.b);
  }
  return adjoint;
}

#endif
