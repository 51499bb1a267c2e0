// Sums across a work-group, in a fixed order.

// Squares below this have lost digits to underflow, and their vector counts as zero.
#if SINGLE
#define LEAST_SQUARE 1e-30f
#else
#define LEAST_SQUARE 1e-280
#endif

#define SUM_ROOM (GROUP + SIDE)

// Every item must call this, and gets the sum. The room can be used for the next sum at once.
WITH_BARRIERS real group_sum(__local real* room, real own) {
  const int item = get_local_id(0);
  room[item] = own;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item < SIDE) {
    real part = 0;
    UNROLL for (int k = 0; k < SIDE; ++k) part += room[item + SIDE * k];
    room[GROUP + item] = part;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  real total = 0;
  UNROLL for (int k = 0; k < SIDE; ++k) total += room[GROUP + k];
  return total;
}

// The reflection that takes x to -length times its first axis is u = x / length plus that axis.
// The sign keeps that sum from cancelling. Zero stands for no reflection.
FUNCTION real signed_length(real square, real first) {
  return square < LEAST_SQUARE ? 0 : first < 0 ? -sqrt(square) : sqrt(square);
}
