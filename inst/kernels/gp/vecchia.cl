// The sums of VecchiaSums in src/core/vecchia.h. A team takes one set of points at a time.
// The data or the bars go under the set's covariance, so that factoring it solves for them too.
//
// Besides what vecchia_factor.cl needs, the host defines INPUTS, COLUMNS, JOB, SUMS,
// FIRST_ENTRY(leaf), and WORK, the reals that a team needs: in local memory, or else in `scratch`.
// LOADED counts the entries that read loadings. Their derivatives go to `by_member`, set by set,
// and the host adds them up by level. It adds up `diagonal` by point.

#define VALUE (JOB == 0)
#define GRADIENT (JOB == 1)
#define REGRESS (JOB == 2)
#define ADJOINT (JOB == 3)
#define KRIGE (JOB == 4)
#define DERIVES (GRADIENT || ADJOINT)

#define PAIRS (SIZE * (SIZE + 1) / 2)
#define FOR_EACH_ENTRY UNROLL for (int own = FIRST_ENTRY(leaf); own < FIRST_ENTRY(leaf + 1); ++own)
#define PAIRS_AT(at) pair_in(points, entry.column, at), pair_in(points, entry.partner, at)

// Each point meets those 0, 1, 2, ... places on, round a ring. An item keeps to one point, and in a
// small set several items share a point's steps.
#define SHARERS (ITEMS > SIZE ? ITEMS / SIZE : 1)
#define FOR_EACH_PAIR(one, step)  \
  SHARE_OUT(place, SHARERS* SIZE) \
  for (int one = place % SIZE, step = place / SIZE; step < steps_from(one); step += SHARERS)

FUNCTION int steps_from(int one) { return SIZE / 2 + (SIZE % 2 == 1 || one < SIZE / 2); }

FUNCTION int2 pair_at(int one, int step) {
  return (int2)(one, one + step < SIZE ? one + step : one + step - SIZE);
}

FUNCTION int pair_number(int2 at) {
  const int row = max(at.x, at.y);
  return row * (row + 1) / 2 + min(at.x, at.y);
}

INLINED Pair pair_in(const SPACE real* points, int column, int2 at) {
  return pair_of(points[SIZE * column + at.x], points[SIZE * column + at.y]);
}

INLINED real sum_terms(const __global real* table, const SPACE real* points, int2 at, int leaf) {
  real s = 0;
  FOR_EACH_ENTRY {
    const Entry entry = read_entry(table, leaf, own);
    s += term_value(entry, PAIRS_AT(at));
  }
  return s;
}

INLINED real covariance_at(const __global real* table, const SPACE real* points, int2 at) {
  EVALUATE_CELL(sum_terms(table, points, at, leaf));
  return value;
}

// This lets an item's own point stay in registers. Oclgrind cannot run it in an inlined function.
#if IS_GPU
#define APART restrict
#else
#define APART
#endif

// The first `absent` points get rows of the identity. `whole` comes with what each point adds to
// the diagonal, and leaves with the diagonal. For kriging, the last row is the target's, and ends
// in 0, so that its pivot is minus the variance explained.
INLINED void fill_matrix(SPACE real* APART matrix, SPACE real* APART whole,
                         const SPACE real* APART points, const __global real* table,
                         const __global real* target, int absent) {
  FOR_EACH_PAIR (one, step) {
    const int2 at = pair_at(one, step);
    const int row = max(at.x, at.y), col = min(at.x, at.y);
    if (KRIGE && row == LAST) continue;
    const real cell = covariance_at(table, points, at);
    matrix[packed(row, col)] = col < absent ? 0 : cell;
  }
  SHARE_OUT(col, SIZE) {
    if (KRIGE) {
      const real cell = covariance_at(target, points, (int2)(LAST, col));
      matrix[packed(LAST, col)] = col < absent || col == LAST ? 0 : cell;
      if (col == LAST) continue;
    }
    whole[col] = matrix[packed(col, col)] += col < absent ? 1 : whole[col];
  }
}

// `weights` gets the weight of s for each leaf with loadings, a packed half for each.
INLINED void add_adjoint(const __global real* table, const SPACE real* points, int2 at, real weight,
                         KEPT LeafSums* totals, KEPT real* sums, SPACE real* weights) {
  EVALUATE_CELL(sum_terms(table, points, at, leaf));
  FOR_EACH_LEAF {
    const real by_s = add_leaf_adjoint(&totals[leaf], weight * by_leaf[leaf],
                                       read_leaf(table, leaf).variance, profiles[leaf]);
    FOR_EACH_ENTRY {
      const Entry entry = read_entry(table, leaf, own);
      sums[FIRST_TERM + own] += add_entry_adjoint(&totals[leaf], by_s, entry, PAIRS_AT(at)).by_term;
    }
    if (FAMILY(leaf) == kLevels) {
      weights[pair_number(at)] = by_s;
      weights += PAIRS;
    }
  }
}

INLINED void store_by_loadings(const __global real* table, const SPACE real* points, int row,
                               const SPACE real* weights, __global real* result) {
  KEPT LeafSums unused = {0, 0, 0};
  FOR_EACH_LEAF {
    if (FAMILY(leaf) != kLevels) continue;
    for (int own = FIRST_ENTRY(leaf); own < FIRST_ENTRY(leaf + 1); ++own) {
      const Entry entry = read_entry(table, leaf, own);
      real sum = 0;
      for (int other = 0; other < SIZE; ++other) {
        const int2 at = (int2)(row, other);
        const real weight = weights[pair_number(at)];
        sum += add_entry_adjoint(&unused, row == other ? 2 * weight : weight, entry, PAIRS_AT(at))
                   .by_a;
      }
      *result++ = sum;
    }
    weights += PAIRS;
  }
}

INLINED real dot_with(const SPACE real* a, const SPACE real* b) {
  real sum = 0;
  for (int k = 0; k < COLUMNS; ++k) sum += a[k] * b[k];
  return sum;
}

// Every group has a set to start with. A team adds to its SUMS cells of `partial`, or stores its
// sets' rows there.
KERNEL(TEAMS* ITEMS)
vecchia(const int count, const long first, const int width, const real noise, const int has_shares,
        const __global real* restrict table, const __global real* restrict given,
        const __global real* restrict records, const __global int* restrict members,
        __global real* scratch, __global real* partial, __global real* by_member,
        const int wants_diagonal, __global real* diagonal) {
  const int place_in_group = TEAMS > 1 ? get_local_id(0) / ITEMS : 0;
  const int team = get_group_id(0) * TEAMS + place_in_group;
#if IN_LOCAL
  __local real room[TEAMS * WORK];
  __local real* work = room + place_in_group * WORK;
#else
  __global real* work = scratch + team * (size_t)WORK;
#endif
  SPACE real *matrix = work, *points = matrix + CELLS, *corner = points + SIZE * INPUTS;
  SPACE real *last_pivot = corner + PANEL * PANEL, *absent = last_pivot + 1, *whole = absent + 1;
  SPACE real* u = whole;
  const SPACE real *last_reciprocal = matrix + packed(LAST, LAST), *whitened = last_reciprocal + 1;
  __global real* result = partial + team * (size_t)SUMS;
#if DERIVES
  SPACE real *z = u + SIZE, *mixed = z + SIZE, *weights = mixed + COLUMNS;
  KEPT real sums[SUMS];
  KEPT LeafSums totals[LEAVES];
  UNROLL for (int k = 0; k < SUMS; ++k) sums[k] = 0;
  FOR_EACH_LEAF
    clear_sums(&totals[leaf]);
#endif

  int first_set = get_group_id(0) * TEAMS;
  do {
    // A team with no set left keeps step with the others on the last one, and gives nothing.
    const bool counts = TEAMS == 1 || first_set + place_in_group < count;
    const size_t start = min(first_set + place_in_group, count - 1) * (size_t)SIZE;
    SHARE_OUT(row, SIZE) {
      const int member = members[start + row];
      const __global real* record = records + max(member, 0) * (size_t)width;
      if (member >= 0 && (row == 0 || members[start + row - 1] < 0)) *absent = row;
      for (int k = 0; k < INPUTS; ++k) points[row + SIZE * k] = member >= 0 ? record[k] : 0;
      for (int k = 0; k < EXTRA; ++k) {
        const real cell = ADJOINT ? given[first + start + row] : record[INPUTS + k];
        matrix[packed(SIZE + k, row)] = member >= 0 ? cell : 0;
      }
      whole[row] = has_shares ? record[width - 1] * noise : record[width - 1] + noise;
    }
    SYNCHRONISE;
    fill_matrix(matrix, whole, points, table, given, (int)*absent);
    SYNCHRONISE;
    factor_set(matrix, whole, corner);
#if VALUE
    SHARE_OUT(k, counts ? SUMS : 0) {
      result[k] += k == 0 ? -2 * log(*last_reciprocal)
                          : whitened[(k - 1) % COLUMNS] * whitened[(k - 1) / COLUMNS];
    }
#else
#if GRADIENT
    SHARE_OUT(col, COLUMNS) {
      real sum = 0;
      for (int k = 0; k < COLUMNS; ++k) sum += given[k + COLUMNS * col] * whitened[k];
      mixed[col] = sum;
    }
    SYNCHRONISE;
#endif
    // The last place of z brings in the multiple of u.
    SHARE_OUT(row, SIZE) {
      u[row] = row < LAST ? 0 : GRADIENT ? *last_reciprocal : 1;
#if GRADIENT
      const real sum = dot_with(mixed, matrix + packed(SIZE, row));
      z[row] = row < LAST ? sum : (sum - 1) * *last_reciprocal / 2;
#elif ADJOINT
      z[row] = row < LAST                ? matrix[packed(SIZE, row)]
               : isnan(*last_reciprocal) ? NAN
                                         : given[first + start + LAST];
#endif
    }
    SYNCHRONISE;
    solve_backward(matrix, u, DERIVES ? 2 : 1);
#endif
#if DERIVES
    if (counts) {
      SHARE_OUT(row, SIZE) {
        const real share =
            has_shares ? records[(max(members[start + row], 0) + 1) * (size_t)width - 1] : 1;
        sums[0] += share * u[row] * z[row];
        if (wants_diagonal) diagonal[start + row] = u[row] * z[row];
      }
      FOR_EACH_PAIR (one, step) {
        const int2 at = pair_at(one, step);
        const real weight = u[at.x] * z[at.y] + z[at.x] * u[at.y];
        add_adjoint(table, points, at, step == 0 ? weight / 2 : weight, totals, sums, weights);
      }
    }
#if LOADED
    SYNCHRONISE;
    SHARE_OUT(row, counts ? SIZE : 0) {
      store_by_loadings(table, points, row, weights, by_member + (start + row) * LOADED);
    }
#endif
#elif REGRESS || KRIGE
    const real last = KRIGE ? -*last_pivot : isnan(*last_reciprocal) ? NAN : *last_pivot;
    SHARE_OUT(row, counts ? SIZE : 0) {
      partial[first + start + row] = row == LAST || isnan(last) ? last : -u[row];
    }
#endif
    SYNCHRONISE;
  } while ((first_set += get_num_groups(0) * TEAMS) < count);

#if DERIVES
  UNROLL for (int k = 1; k < FIRST_TERM; ++k) sums[k] = LEAF_SUM(totals, k);
  UNROLL for (int k = 0; k < SUMS; ++k) work[k * ITEMS + ITEM] = sums[k];
  SYNCHRONISE;
  SHARE_OUT(k, SUMS) {
    real sum = 0;
    for (int item = 0; item < ITEMS; ++item) sum += work[k * ITEMS + item];
    result[k] += sum;
  }
#endif
}
