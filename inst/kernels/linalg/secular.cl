// The device's steps in joining two halves of a tridiagonal matrix: see src/linalg/tridiagonal.cpp.

// A work-group finds one root, as an offset from the nearer pole, so that its distance from every
// pole is known to full precision. Halving the offset's bit pattern takes one step for each bit,
// however tiny the offset is, and cannot fail.
KERNEL(GROUP)
secular_root(const int count, const int first, const real reach, MATRIX(poles), MATRIX(weights),
             MATRIX(roots)) {
  __local real room[SUM_ROOM];
  OPEN(poles);
  OPEN(weights);
  OPEN(roots);
  const int root = first + get_group_id(0), after = min(root + 1, count - 1);
  const real left = load(poles, SPLIT(root), 0, 0), right = load(poles, SPLIT(after), 0, 0);
  real origin = left, direction = 1;
  BITS low = 0, high = TO_BITS(after == root ? reach : (right - left) / 2);
  // The first trial is half way between the poles, and says which is nearer.
  for (int step = 0; step < 8 * sizeof(real); ++step) {
    const BITS middle = step == 0 ? high : high - (high - low) / 2;
    const real offset = direction * FROM_BITS(middle);
    real share = 0;
    for (int pole = get_local_id(0); pole < count; pole += GROUP) {
      share +=
          load(weights, SPLIT(pole), 0, 0) / ((load(poles, SPLIT(pole), 0, 0) - origin) - offset);
    }
    const bool is_past = direction * (1 + group_sum(room, share)) >= 0;
    if (step == 0 && !is_past) origin = right, direction = -1;
    if (step > 0 && is_past) high = middle;
    if (step > 0 && !is_past) low = middle;
  }
  if (get_local_id(0) > 0) return;
  *cell_at(roots, SPLIT(root), 0, 0) = origin;
  *cell_at(roots, SPLIT(root), 0, 1) = direction * FROM_BITS(high);
}

// An item takes one row through all the rotations.
KERNEL(GROUP) rotate_columns(const int rows, const int count, MATRIX(x), MATRIX(rotations)) {
  OPEN(x);
  OPEN(rotations);
  const int row = get_global_id(0);
  if (row >= rows) return;
  for (int turn = 0; turn < count; ++turn) {
    const __global real* own = cell_at(rotations, 0, 0, SPLIT(turn));
    const int p = own[0], q = own[1];
    const real cosine = own[2], sine = own[3];
    __global real *first = cell_at(x, SPLIT(row), SPLIT(p)),
                  *second = cell_at(x, SPLIT(row), SPLIT(q));
    const real a = *first, b = *second;
    *first = cosine * a - sine * b;
    *second = sine * a + cosine * b;
  }
}
