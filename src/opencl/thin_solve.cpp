// Triangular solves for a few vectors.
#include "opencl/relay.h"
#include "opencl/thin.h"
#include "opencl/trials.h"

namespace gpugp::opencl {
namespace {

// Where one work-group must do it all, larger triangles are halved.
constexpr Index kTilesForOneGroup = 4;

struct ThinSolve {
  cl_long size;
  cl_int columns, steps_each;
  cl_int x_transposed, m_transposed, reversed, unit_diagonal;
};

bool has_half(const Block& t, Triangle part) {
  return is_lower(part) ? t.band().first <= 1 - t.rows() : t.band().last >= t.cols() - 1;
}

}  // namespace

// The kernel solves t' x' = x'.
bool OpenClBackend::solve_thin(const Block& x, const Block& t, Triangle part) {
  const Index size = t.rows(), columns = thin_columns(*this, x.rows());
  const Work work{"thin solve", cells(size, size * columns), cells(size, size * real_bytes()) / 2};
  if (columns == 0 || is_layered() || size <= block_size() || !x.is_dense() || !has_half(t, part) ||
      t.is_mirrored() || (!limits().can_wait && size > kTilesForOneGroup * block_size()) ||
      seconds_for(work) > kSecondsPerLaunch) {
    return false;
  }
  const Index steps = ceil_divide(size, thin_step(*this)), groups = limits().can_wait ? steps : 1;
  const Pool::Buffer mailbox =
      take_filled(*this, (steps * thin_step(*this) * columns + 1) * real_bytes(), -1);
  Launch launch(*this, "thin_solve", {"linalg/thin.cl", "linalg/thin_solve.cl"},
                define("COLUMNS", columns));
  launch.checked_by(trials::thin_solve(block_size(), columns));
  launch << ThinSolve{size,
                      static_cast<cl_int>(x.rows()),
                      static_cast<cl_int>(steps / groups),
                      !x.is_transposed(),
                      !t.is_transposed(),
                      is_lower(part),
                      is_unit(part)}
         << x << t << as_buffer(mailbox);
  launch.run(groups, work);
  return true;
}

}  // namespace gpugp::opencl
