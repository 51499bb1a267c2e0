// The sums of VecchiaSums in src/core/vecchia.h. A work-group takes one set of points at a time,
// and factors its covariance as L diag(d) L', keeping L diag(d).
//
// The host defines ITEMS, SIZE, INPUTS, COLUMNS, JOB, SUMS, FIRST_ENTRY(leaf), and WORK, the
// reals that a group needs. Those are in local memory if IN_LOCAL, and otherwise in `scratch`.
// LOADED counts the entries that read loadings. Their derivatives go to `by_member`, set by set,
// and the host adds them up by level.

#define VALUE (JOB == 0)
#define GRADIENT (JOB == 1)
#define REGRESS (JOB == 2)
#define ADJOINT (JOB == 3)
#define KRIGE (JOB == 4)
#define DERIVES (GRADIENT || ADJOINT)

#define WIDTH (INPUTS + COLUMNS + 1)
#define LAST (SIZE - 1)
#define PAIRS (SIZE * (SIZE + 1) / 2)

#if IN_LOCAL
#define SPACE __local
#define SYNCHRONISE barrier(CLK_LOCAL_MEM_FENCE)
#else
#define SPACE __global
#define SYNCHRONISE barrier(CLK_GLOBAL_MEM_FENCE)
#endif

#define SHARE_OUT(index, end) for (int index = get_local_id(0); index < (end); index += ITEMS)
#define FOR_EACH_ENTRY UNROLL for (int own = FIRST_ENTRY(leaf); own < FIRST_ENTRY(leaf + 1); ++own)
#define PAIRS_AT(at) pair_in(points, entry.column, at), pair_in(points, entry.partner, at)

// The lower half, by columns.
FUNCTION int packed(int row, int col) { return col * (2 * SIZE - 1 - col) / 2 + row; }

// Each point meets those 0, 1, 2, ... places on, round a ring. The larger comes first.
FUNCTION int2 pair_at(int pair) {
  const int one = pair % SIZE, other = (one + pair / SIZE) % SIZE;
  return (int2)(max(one, other), min(one, other));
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

// An absent point has a negative variance, and a row of the identity.
INLINED real covariance_at(const __global real* table, const SPACE real* points, int2 at,
                           real noise) {
  const real known = points[SIZE * (WIDTH - 1) + at.y];
  EVALUATE_CELL(sum_terms(table, points, at, leaf));
  if (at.x == at.y) return known < 0 ? 1 : value + (known + noise);
  return known < 0 ? 0 : value;
}

// `weights` gets the weight of s for each leaf with loadings, a packed half for each.
INLINED void add_adjoint(const __global real* table, const SPACE real* points, int2 at, real weight,
                         KEPT LeafSums* totals, KEPT real* sums, SPACE real* weights) {
  EVALUATE_CELL(sum_terms(table, points, at, leaf));
  if (at.x == at.y) sums[0] += weight;
  FOR_EACH_LEAF {
    const real by_s = add_leaf_adjoint(&totals[leaf], weight * by_leaf[leaf],
                                       read_leaf(table, leaf).variance, profiles[leaf]);
    FOR_EACH_ENTRY {
      const Entry entry = read_entry(table, leaf, own);
      sums[FIRST_TERM + own] += add_entry_adjoint(&totals[leaf], by_s, entry, PAIRS_AT(at)).by_term;
    }
    if (FAMILY(leaf) == kLevels) {
      weights[packed(at.x, at.y)] = by_s;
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
        const real weight = weights[packed(max(row, other), min(row, other))];
        sum += add_entry_adjoint(&unused, row == other ? 2 * weight : weight, entry, PAIRS_AT(at))
                   .by_a;
      }
      *result++ = sum;
    }
    weights += PAIRS;
  }
}

// `inverse` gets 1 / d, or NaN from a failure on. `diagonal` is a copy of the matrix's.
WITH_BARRIERS void factor_set(SPACE real* matrix, const SPACE real* diagonal, SPACE real* inverse) {
  int col = 0;
  do {
    const SPACE real* column = matrix + packed(0, col);
    const real reciprocal = 1 / sound_pivot(column[col], diagonal[col]);
    if (get_local_id(0) == 0) inverse[col] = reciprocal;
    SHARE_OUT(row, SIZE) {
      const real multiple = row > col ? column[row] * reciprocal : 0;
      for (int next = col + 1; next <= row; ++next) {
        matrix[packed(row, next)] -= multiple * column[next];
      }
    }
    SYNCHRONISE;
  } while (++col < SIZE);
}

// x = inverse(L) x.
WITH_BARRIERS void solve_forward(const SPACE real* matrix, const SPACE real* inverse,
                                 SPACE real* x) {
  int col = 0;
  do {
    SHARE_OUT(row, SIZE) {
      if (row > col) x[row] -= matrix[packed(row, col)] * inverse[col] * x[col];
    }
    SYNCHRONISE;
  } while (++col < LAST);
}

// x = inverse(L)' x.
WITH_BARRIERS void solve_backward(const SPACE real* matrix, const SPACE real* inverse,
                                  SPACE real* x) {
  int row = LAST;
  do {
    SHARE_OUT(col, row) x[col] -= matrix[packed(row, col)] * inverse[col] * x[row];
    SYNCHRONISE;
  } while (--row > 0);
}

INLINED real dot_with(const SPACE real* a, const SPACE real* b, int stride, int count) {
  real sum = 0;
  for (int k = 0; k < count; ++k) sum += a[k] * b[k * stride];
  return sum;
}

// There are at most `count` groups, and each fills SUMS cells of `partial`.
KERNEL(ITEMS)
vecchia(const int count, const long first, const int width, const real noise,
        const __global real* restrict table, const __global real* restrict given,
        const __global real* restrict records, const __global int* restrict members,
        __global real* scratch, __global real* partial, __global real* by_member,
        const int wants_diagonal, __global real* diagonal) {
#if IN_LOCAL
  __local real work[WORK];
#else
  __global real* work = scratch + get_group_id(0) * (size_t)WORK;
#endif
  SPACE real *matrix = work, *points = matrix + PAIRS, *data = points + SIZE * INPUTS;
  SPACE real *inverse = points + SIZE * WIDTH, *u = inverse + SIZE, *z = u + SIZE;
  SPACE real *whitened = z + SIZE, *mixed = whitened + COLUMNS;
  __global real* result = partial + get_group_id(0) * (size_t)SUMS;
#if DERIVES
  SPACE real* weights = mixed + COLUMNS;
  KEPT real sums[SUMS];
  KEPT LeafSums totals[LEAVES];
  UNROLL for (int k = 0; k < SUMS; ++k) sums[k] = 0;
  FOR_EACH_LEAF
    clear_sums(&totals[leaf]);
#elif VALUE
  SHARE_OUT(k, SUMS) result[k] = 0;
#endif

  int set = get_group_id(0);
  do {
    SHARE_OUT(row, SIZE) {
      const int member = members[set * (size_t)SIZE + row];
      const __global real* record = records + max(member, 0) * (size_t)width;
      for (int k = 0; k < WIDTH - 1; ++k) points[row + SIZE * k] = member >= 0 ? record[k] : 0;
      points[row + SIZE * (WIDTH - 1)] = member >= 0 ? record[width - 1] : -1;
    }
    SYNCHRONISE;
    SHARE_OUT(pair, PAIRS) {
      const int2 at = pair_at(pair);
      // Kriging leaves minus the variance explained in the last cell.
      const real cell = KRIGE && at.y == LAST ? 0
                                              : covariance_at(KRIGE && at.x == LAST ? given : table,
                                                              points, at, noise);
      matrix[packed(at.x, at.y)] = cell;
      if (at.x == at.y) z[at.x] = cell;
    }
    SYNCHRONISE;
    factor_set(matrix, z, inverse);
    SHARE_OUT(row, SIZE) u[row] = row < LAST ? 0 : VALUE || GRADIENT ? sqrt(inverse[LAST]) : 1;
    SYNCHRONISE;
    solve_backward(matrix, inverse, u);
    SHARE_OUT(col, COLUMNS) whitened[col] = dot_with(u, data + SIZE * col, 1, SIZE);
    SYNCHRONISE;
#if DERIVES
#if ADJOINT
    const __global real* bars = given + first + set * (size_t)SIZE;
    SHARE_OUT(row, SIZE) z[row] = points[row + SIZE * (WIDTH - 1)] < 0 ? 0 : bars[row];
#else
    SHARE_OUT(col, COLUMNS) {
      real sum = 0;
      for (int k = 0; k < COLUMNS; ++k) sum += given[k + COLUMNS * col] * whitened[k];
      mixed[col] = sum;
    }
    SYNCHRONISE;
    SHARE_OUT(row, SIZE) z[row] = dot_with(mixed, data + row, SIZE, COLUMNS);
#endif
    SYNCHRONISE;
    solve_forward(matrix, inverse, z);
    // The last place brings in the multiple of u.
    SHARE_OUT(row, SIZE) {
#if ADJOINT
      z[row] = row < LAST ? z[row] * inverse[row] : isnan(inverse[LAST]) ? NAN : bars[LAST];
#else
      z[row] = row < LAST ? z[row] * inverse[row]
                          : (dot_with(mixed, whitened, 1, COLUMNS) - 1) * u[LAST] / 2;
#endif
    }
    SYNCHRONISE;
    solve_backward(matrix, inverse, z);
    if (wants_diagonal) SHARE_OUT(row, SIZE) diagonal[set * (size_t)SIZE + row] = u[row] * z[row];
    SHARE_OUT(pair, PAIRS) {
      const int2 at = pair_at(pair);
      const real weight = u[at.x] * z[at.y] + (at.x == at.y ? 0 : z[at.x] * u[at.y]);
      add_adjoint(table, points, at, weight, totals, sums, weights);
    }
#if LOADED
    SYNCHRONISE;
    SHARE_OUT(row, SIZE) {
      store_by_loadings(table, points, row, weights,
                        by_member + (set * (size_t)SIZE + row) * LOADED);
    }
#endif
#elif REGRESS || KRIGE
    const real last = KRIGE ? -matrix[PAIRS - 1] : isnan(inverse[LAST]) ? NAN : matrix[PAIRS - 1];
    SHARE_OUT(row, SIZE) {
      partial[first + set * (size_t)SIZE + row] = row == LAST || isnan(last) ? last : -u[row];
    }
#else
    SHARE_OUT(k, SUMS) {
      result[k] +=
          k == 0 ? -log(inverse[LAST]) : whitened[(k - 1) % COLUMNS] * whitened[(k - 1) / COLUMNS];
    }
#endif
    SYNCHRONISE;
  } while ((set += get_num_groups(0)) < count);

#if DERIVES
  UNROLL for (int k = 1; k < FIRST_TERM; ++k) sums[k] = LEAF_SUM(totals, k);
  UNROLL for (int k = 0; k < SUMS; ++k) work[k * ITEMS + get_local_id(0)] = sums[k];
  SYNCHRONISE;
  SHARE_OUT(k, SUMS) {
    real sum = 0;
    for (int item = 0; item < ITEMS; ++item) sum += work[k * ITEMS + item];
    result[k] = sum;
  }
#endif
}
