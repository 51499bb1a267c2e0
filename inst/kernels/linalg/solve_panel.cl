// X = X inverse(L)' for a lower L that is many tiles wide, in one launch on the matrix units. With
// `factors` set, L is the top of X itself, which makes this Cholesky's factorisation. The rows of
// an upper matrix may follow those of X: from the identity, they give inverse(L)' in the same pass.
//
//     X(i, j) = (X(i, j) - sum over k < j of X(i, k) L(j, k)') inverse(L(j, j))'
//
// A work-group makes one tile, and a warp keeps 16 rows of it in registers throughout. Each row of
// tiles has a count of its finished columns, which rises by STRIDE. A group adds whatever has been
// finished and waits for the rest, so the next tile's sum keeps pace with this one's substitution.
// The terms are added in the same order however they arrive, so timing never changes a bit.
//
// Groups take tiles by ticket, and need only the tiles of earlier tickets. Those are running or
// done, and NVIDIA's devices never starve a running group, so no wait is endless.

#define STRIDE 32
#define STEP 16  // columns that are substituted between two updates
#define WIDE (TILE + 4)
#define LOCAL_PAIR(at) (*(__local double2*)(at))

// Mirrors PanelArguments in src/opencl/panel.cpp.
typedef struct {
  long rows;
  int size;
  int x_first;  // tile (i, j) of X is zero unless j - i >= x_first
  int factors, unit_diagonal;
  int upper_tiles, upper_lag;  // its tickets come this many columns late
} Panel;

FUNCTION int read_count(const __global int* count) {
  int value;
  __asm__ volatile("ld.acquire.gpu.global.s32 %0, [%1];" : "=r"(value) : "l"(count) : "memory");
  return value;
}

// Waits until both counts reach `wanted`, and tells the whole group the smaller.
INLINED int await(const __global int* first, const __global int* second, int wanted,
                  __local int* message) {
  barrier(CLK_LOCAL_MEM_FENCE);
  const int item = get_local_id(0);
  if (item == 32 || item == 33) {
    int count = -1;
    while (count < wanted) count = read_count(item == 32 ? first : second);
    message[item - 32] = count;
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  return agreed(min(message[0], message[1]));
}

FUNCTION double from_lane(double value, int lane) {
  const int2 halves = as_int2(value);
  int low, high;
  __asm__ volatile("shfl.sync.idx.b32 %0, %1, %2, 31, -1;" : "=r"(low) : "r"(halves.x), "r"(lane));
  __asm__ volatile("shfl.sync.idx.b32 %0, %1, %2, 31, -1;" : "=r"(high) : "r"(halves.y), "r"(lane));
  return as_double((int2)(low, high));
}

// 1 / sqrt(x) to within a rounding, with no branch. It is NaN unless x is positive and finite.
FUNCTION double inverse_root(double x) {
  double rough;
  __asm__("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(rough) : "d"(x));
  const double error = fma(-x * rough, rough, 1.0);
  return fma(rough * error, fma(0.375, error, 0.5), rough);
}

// Eliminates STEP columns from one row of the diagonal tile, which is `below` rows under their
// pivots. Each warp also factors the pivots' block, a row to a lane, and so waits for no other.
// A pivot that is not positive leaves NaN on the diagonal, where the host finds it.
INLINED void eliminate(double row[STEP], int below, const __local double* negated_block,
                       __local double* columns) {
  const int lane = get_local_id(0) % STEP;
  double block[STEP];
  UNROLL for (int k = 0; k < STEP; ++k) block[k] = -negated_block[lane + k * WIDE];
  UNROLL for (int k = 0; k < STEP; ++k) {
    const double pivot = from_lane(block[k], k);
    columns[k * STEP + lane] = block[k];
    __asm__ volatile("bar.warp.sync -1;" ::: "memory");
    const double scale = inverse_root(pivot), cell = row[k] * scale;
    const double block_share = block[k] * scale * scale, share = cell * scale;
    UNROLLED_FROM (pair, (k + 1) / 2, STEP / 2) {
      const double2 column = LOCAL_PAIR(columns + k * STEP + 2 * pair);
      if (2 * pair > k)
        block[2 * pair] -= block_share * column.x, row[2 * pair] -= share * column.x;
      block[2 * pair + 1] -= block_share * column.y, row[2 * pair + 1] -= share * column.y;
    }
    row[k] = below == k ? fma(fma(-cell, cell, pivot), 0.5 * scale, cell) : cell;
  }
}

// The triangle has reciprocals on its diagonal.
INLINED void substitute(double row[STEP], const __local double* triangle) {
  UNROLL for (int k = 0; k < STEP; ++k) {
    row[k] *= triangle[k + k * WIDE];
    UNROLLED_FROM (pair, (k + 1) / 2, STEP / 2) {
      const double2 below = LOCAL_PAIR(triangle + 2 * pair + k * WIDE);
      if (2 * pair > k) row[2 * pair] -= row[k] * below.x;
      row[2 * pair + 1] -= row[k] * below.y;
    }
  }
}

FUNCTION void publish(__global int* count, int finished) {
  __asm__ volatile("st.release.gpu.global.s32 [%0], %1;" ::"l"(count), "r"(finished) : "memory");
}

// Reads past the compute unit's cache, which may hold cells from before they were finished.
FUNCTION double2 load_finished(const __global double* at) {
  double x, y;
  __asm__ volatile("ld.global.cg.v2.f64 {%0,%1}, [%2];" : "=d"(x), "=d"(y) : "l"(at) : "memory");
  return (double2)(x, y);
}

FUNCTION Tiles either(bool takes_first, const Tiles first, const Tiles second) {
  Tiles chosen;
  chosen.layout = takes_first ? first.layout : second.layout;
  UNROLL for (int part = 0; part < PARTS; ++part) {
    chosen.parts[part] = takes_first ? first.parts[part] : second.parts[part];
  }
  return chosen;
}

#if STREAMS
#define LEAST_STREAMED (3 * TILE)  // enough to pay for a trip through the tile
#define FOR_EACH_STREAMED UNROLL for (int q = 0; q < 8; ++q) UNROLL for (int p = 0; p < 4; ++p)
#define STREAMED_PAIR (corner + ROW_OF(p) + STREAM_COL_OF(q) * TILE)

// Takes the terms from column `done` on out of tile (i, j), while whole tiles of them are there to
// be had with no wait. Returns the column that it reached.
INLINED int subtract_finished(const Tiles x, int i, const Tiles l, int j, int done,
                              const __global int* x_count, const __global int* l_count,
                              __local double* ring, __local ulong* signals, __local int* message) {
  if (j * TILE - done < LEAST_STREAMED) return done;
  int ready = await(x_count, l_count, 0, message);
  if (ready - done < LEAST_STREAMED) return done;

  __global double* corner = tile_at(x, i, j) + stream_corner().x + stream_corner().y * TILE;
  double2 sums[4][8];
  FOR_EACH_STREAMED { sums[p][q] = -load_finished(STREAMED_PAIR); }
  do {
    const int depth = (ready & -TILE) - done;
    stream_products(sums, ring, signals, x, i, l, j, done / TILE, depth, 0);
    retire_signals(signals);
    done += depth;
    if (done < j * TILE) ready = await(x_count, l_count, 0, message);
  } while (ready - done >= TILE);
  FOR_EACH_STREAMED { *(__global double2*)STREAMED_PAIR = -sums[p][q]; }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  return done;
}
#endif

// `counts` starts at zero: the next ticket, and then one count for each row of tiles, by layer.
KERNEL(ITEMS)
solve_panel(const Panel panel, __global int* counts, MATRIX(top), MATRIX(l), MATRIX(upper)) {
  __local double ring[STAGES * STAGE] __attribute__((aligned(16)));
  __local int message[3];
  const int item = get_local_id(0), warp = item / 32, quad = item % 32 / 4, lane = item % 4;
  if (item == 0) message[2] = atomic_inc(counts);
  barrier(CLK_LOCAL_MEM_FENCE);
  const int top_tiles = count_tiles(panel.rows), down = top_tiles + panel.upper_tiles;
  const int ticket = agreed(message[2]), place = ticket % down;
  const bool is_top = place < top_tiles;
  const int layer = ticket / down % LAYERS;
  const int j = ticket / down / LAYERS - (is_top ? 0 : panel.upper_lag);
  counts += layer * down;
  OPEN_IN(top, layer);
  OPEN_IN(l, layer);
  OPEN_IN(upper, layer);
  const Tiles x = either(is_top, top, upper);
  const int i = is_top ? place : place - top_tiles;
  if (j < 0 || j * TILE >= panel.size || !has_tile(x, i, j)) return;

  const bool is_diagonal = panel.factors && place == j;
  const int cols = cells_in_tile(panel.size, j);
  const int rows = is_diagonal ? cols : cells_in_tile(is_top ? panel.rows : panel.size, i);
  // Warps w and w + 4 share a matrix unit, so they get a short and a long part of a triangle.
  const int warp_row = 16 * (warp < 4 ? warp : 11 - warp);
  const int width = warp_row >= rows ? 0 : is_diagonal ? warp_row + 16 : cols;
  __global int* own_count = counts + 1 + place;
  const __global int* l_count = panel.factors ? counts + 1 + j : own_count;
  __global double* tile = tile_at(x, i, j);

  int done = (is_top ? max(0, i + panel.x_first) : i) * TILE;
#if STREAMS
  __local ulong signals[SIGNALS];
  if (!is_diagonal && rows == TILE) {
    done = subtract_finished(x, i, l, j, done, own_count, l_count, ring, signals, message);
  }
#endif

  // The sums are kept negated, so that the matrix units add.
  double2 sums[1][ACROSS];
  UNROLL for (int q = 0; q < ACROSS; ++q) {
    sums[0][q] = -load_finished(tile + warp_row + 2 * quad + (4 * lane + COL_OF(q)) * TILE);
  }
  const Rows left = {x, i, 0, warp_row}, right = {l, j, 0, 0};
  while (done < j * TILE) {
    const int ready = min(j * TILE, await(own_count, l_count, done + STRIDE, message) & -STRIDE);
    if (is_diagonal || rows < TILE) {
      add_products(sums, ring, left, right, done, ready, width, 0);
    } else {
      add_products(sums, ring, left, right, done, ready, TILE, 0);
    }
    done = ready;
  }

  // STEP columns of this tile, and the same columns of L(j, j), take over the ring's memory.
  __local double *unsolved = ring, *triangle = ring + STEP * WIDE;
  __local double* solved = is_diagonal ? triangle : unsolved;
  const int copy_row = 2 * item % TILE, copy_col = 2 * item / TILE;
  const __global double* l_next = tile_at(l, j, j) + copy_row + copy_col * TILE;
  int l_ready = panel.factors && !is_diagonal ? j * TILE : INT_MAX;
  double2 l_share[STEP / COLUMNS_PER_COPY];
#define FETCH_TRIANGLE(first)                                                                 \
  if (l_ready <= j * TILE + (first)) l_ready = await(l_count, l_count, l_ready + 1, message); \
  if (!is_diagonal) {                                                                         \
    UNROLL for (int s = 0; s < STEP / COLUMNS_PER_COPY; ++s) {                                \
      l_share[s] = load_finished(l_next + ((first) + s * COLUMNS_PER_COPY) * TILE);           \
    }                                                                                         \
  }

  // The item that takes a row stores these columns of it, and zero in the others.
  const int own_row = item - TILE, below = tiles_below_diagonal(x, i, j);
  const int own_first = below == 0 && x.layout.packing == UPPER ? own_row : 0;
  const int own_end = own_row >= rows ? 0 : is_diagonal ? own_row + 1 : cols;

  FETCH_TRIANGLE(0);
  double2 leading[4] = {sums[0][0], sums[0][1], sums[0][2], sums[0][3]};
  _Pragma("unroll 1") for (int first = 0;; first += STEP) {
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int q = 0; q < 4; ++q) {
      LOCAL_PAIR(unsolved + warp_row + 2 * quad + (4 * lane + COL_OF(q)) * WIDE) = leading[q];
    }
    if (!is_diagonal) {
      UNROLL for (int s = 0; s < STEP / COLUMNS_PER_COPY; ++s) {
        LOCAL_PAIR(triangle + copy_row + (copy_col + s * COLUMNS_PER_COPY) * WIDE) = l_share[s];
      }
      const int k = ((copy_row - first) & -COLUMNS_PER_COPY) + copy_col;
      if (k >= 0 && k < STEP && (first + k) / 2 == copy_row / 2) {
        __local double* pivot = triangle + first + k + k * WIDE;
        *pivot = panel.unit_diagonal ? 1 : 1 / *pivot;
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (own_row >= 0) {
      double row[STEP];
      UNROLL for (int k = 0; k < STEP; ++k) row[k] = -unsolved[own_row + k * WIDE];
      if (is_diagonal) {
        eliminate(row, own_row - first, unsolved + first,
                  ring + 2 * STEP * WIDE + own_row / 32 * STEP * STEP);
      } else {
        substitute(row, triangle + first);
      }
      UNROLL for (int k = 0; k < STEP; ++k) {
        solved[own_row + k * WIDE] = row[k];
        tile[own_row + (first + k) * TILE] =
            first + k >= own_first && first + k < own_end ? row[k] : 0;
      }
    } else if (item == 0 && first > 0 && (is_diagonal || first % STRIDE == 0)) {
      publish(own_count, j * TILE + first);  // the wait for those stores hides behind this step
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (first + STEP >= cols) break;
    FETCH_TRIANGLE(first + STEP);

    double2 own[STEP / 4];
    UNROLL for (int k = 0; k < STEP / 4; ++k) {
      own[k] = LOCAL_PAIR(solved + warp_row + 2 * quad + (4 * k + lane) * WIDE);
    }
    UNROLL for (int q = 1; q < TILE / 16; ++q) {
      if (16 * q > first && 16 * q < width) {
        UNROLL for (int k = 0; k < STEP / 4; ++k) {
          const double2 column = LOCAL_PAIR(triangle + 16 * q + 2 * quad + (4 * k + lane) * WIDE);
          MULTIPLY_ADD_16(sums[0], 4 * q, own[k], column);
        }
        if (16 * q == first + STEP)
          UNROLL for (int e = 0; e < 4; ++e) leading[e] = sums[0][4 * q + e];
      }
    }
  }
  if (item == 0) publish(own_count, (j + 1) * TILE);
}
