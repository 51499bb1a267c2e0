// For a kernel that runs in stages, each of which needs every work-group of the one before. A stage
// is a launch, unless RELAYS is set. Then one launch has all the stages' groups, which take their
// places by ticket and wait for the stage before. Its tickets are earlier, so it is running or
// done.

// Mirrors Relay in src/opencl/relay.cpp.
typedef struct {
  int first_stage, groups;
} Relay;

typedef struct {
  int stage, group;
} Turn;

// The tickets given, and then how many groups have finished each stage, a cache line apart.
#define COUNT_OF(stage) (counts + 32 * ((stage) + 1))

WITH_BARRIERS Turn take_turn(const Relay relay, __global int* counts, __local int* message) {
#if RELAYS
  if (get_local_id(0) == 0) {
    const int ticket = atomic_inc(counts), stage = ticket / relay.groups;
    for (int finished = 0; stage > 0 && finished < relay.groups;) {
      __asm__ volatile("ld.acquire.gpu.global.s32 %0, [%1];"
                       : "=r"(finished)
                       : "l"(COUNT_OF(stage - 1))
                       : "memory");
    }
    *message = ticket;
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  const Turn turn = {relay.first_stage + *message / relay.groups, *message % relay.groups};
#else
  const Turn turn = {relay.first_stage, get_group_id(0)};
#endif
  return turn;
}

WITH_BARRIERS void pass_on(const Relay relay, __global int* counts, const Turn turn) {
#if RELAYS
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  if (get_local_id(0) == 0) {
    __asm__ volatile(
        "red.release.gpu.global.add.s32 [%0], 1;" ::"l"(COUNT_OF(turn.stage - relay.first_stage))
        : "memory");
  }
#endif
}
