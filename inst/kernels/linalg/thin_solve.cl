// X = inverse(M) X for a triangular M and a thin X, by substitution, in one launch.
//
//     step 0 | D              A step solves STEP rows: it takes off each earlier step's rows as
//     they step 1 | x D            appear in the mailbox, substitutes through its diagonal piece D,
//     and step 2 | x x D          posts its own. An upper M runs backwards.
//
// The mailbox starts with every bit set, which no posted number has, so a number is its own flag.
// Steps are taken by ticket, and need only earlier tickets, which are running or done. Where the
// device may starve a running group, one group takes them all, and so never waits.

#define RUN 8  // rows that one item substitutes between two updates
#define PACKED(r, c) ((r) * ((r) + 1) / 2 + (c))
#define EMPTY (~(BITS)0)

// Mirrors ThinSolve in src/opencl/thin_solve.cpp.
typedef struct {
  long size;
  int columns, steps_each;
  int x_transposed, m_transposed, reversed, unit_diagonal;
} ThinSolve;

FUNCTION real await(const volatile __global BITS* slot) {
  BITS bits = *slot;
  while (bits == EMPTY) bits = *slot;
  return FROM_BITS(bits);
}

// The lower `triangle` has the reciprocals of its diagonal.
WITH_BARRIERS void substitute(ThinRows x, const __local real* triangle) {
  const int item = get_local_id(0);
  _Pragma("unroll 1") for (int done = 0; done < STEP; done += RUN) {
    if (item < COLUMNS) {
      real own[RUN];
      UNROLL for (int r = 0; r < RUN; ++r) {
        const __local real* row = triangle + PACKED(done + r, done);
        own[r] = x[done + r][item];
        UNROLL for (int c = 0; c < RUN; ++c) {
          if (c < r) own[r] -= row[c] * own[c];
        }
        own[r] *= row[r];
      }
      UNROLL for (int r = 0; r < RUN; ++r) x[done + r][item] = own[r];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH_THIN_CELL {
      if (r < done + RUN) continue;
      real cell = x[r][k];
      UNROLL for (int c = 0; c < RUN; ++c) cell -= triangle[PACKED(r, done + c)] * x[done + c][k];
      x[r][k] = cell;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}

// The mailbox has COLUMNS x STEP numbers for each ticket, and then the last ticket given.
KERNEL(GROUP)
thin_solve(const ThinSolve solve, MATRIX(x), MATRIX(m), volatile __global BITS* mailbox) {
  __local real rows[STEP][PITCH] __attribute__((aligned(16))), triangle[PACKED(STEP, 0)];
  __local int message;
  OPEN(x);
  OPEN(m);
  const Place place = own_place(solve.m_transposed);
  const int steps = (solve.size + STEP - 1) / STEP, flip = solve.reversed ? STEP - 1 : 0;
  if (get_local_id(0) == 0) {
    message = atomic_inc((volatile __global int*)(mailbox + (long)steps * COLUMNS * STEP)) + 1;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  int ticket = message * solve.steps_each;
  const int end = ticket + solve.steps_each;

  do {
    const int own = solve.reversed ? steps - 1 - ticket : ticket;
    const long top = (long)own * STEP;
    const bool inside = top + place.out < solve.size;
    real cells[SHARE], sums[COLUMNS];
    fetch_piece(cells, m, place, solve.size, solve.size, own, own);
    real diagonal = 1;
    UNROLL for (int s = 0; s < SHARE; ++s) {
      const int r = place.out ^ flip, c = (place.lane + LANES * s) ^ flip;
      if (c < r) triangle[PACKED(r, c)] = cells[s];
      if (c == r && inside && !solve.unit_diagonal) diagonal = cells[s];
    }
    if (place.lane == place.out % LANES) {
      triangle[PACKED(place.out ^ flip, place.out ^ flip)] = 1 / diagonal;
    }
    FOR_EACH_COLUMN {
      const bool has_cell = inside && place.lane == 0 && k < solve.columns;
      sums[k] = has_cell ? *oriented(x, solve.x_transposed, top + place.out, k) : 0;
    }
    barrier(CLK_GLOBAL_MEM_FENCE);  // other items overwrite those cells

    for (int earlier = 0; earlier < ticket; ++earlier) {
      const int other = solve.reversed ? steps - 1 - earlier : earlier;
      const volatile __global BITS* posted = mailbox + (long)earlier * COLUMNS * STEP;
      fetch_piece(cells, m, place, solve.size, solve.size, own, other);
      // Groups with time to spare watch one number, which leaves the cache to those that are next.
      if (get_local_id(0) == 0 && ticket - earlier > 3) await(posted);
      barrier(CLK_LOCAL_MEM_FENCE);
      BITS seen[(COLUMNS + LANES - 1) / LANES];
      FOR_EACH_THIN_CELL seen[round] = posted[k * STEP + r];
      FOR_EACH_THIN_CELL {
        rows[r][k] = seen[round] == EMPTY ? await(posted + k * STEP + r) : FROM_BITS(seen[round]);
      }
      barrier(CLK_LOCAL_MEM_FENCE);
      add_piece(sums, -1, cells, place, rows);
    }

    gather_lanes(rows, place.out ^ flip, sums, place);
    substitute(rows, triangle);
    FOR_EACH_THIN_CELL {
      const real cell = rows[r ^ flip][k];
      mailbox[((long)ticket * COLUMNS + k) * STEP + r] = min(TO_BITS(cell), EMPTY - 1);
      if (top + r < solve.size && k < solve.columns) {
        *oriented(x, solve.x_transposed, top + r, k) = cell;
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  } while (++ticket < end);
}
