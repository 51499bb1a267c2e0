// The step of QR that is one tile wide.
#include <algorithm>

#include "opencl/relay.h"
#include "opencl/trials.h"

namespace gpugp::opencl {

void OpenClBackend::reflect_columns(const Block& panel, const Block& leads) {
  const Index rows = panel.rows(), cols = panel.cols();
  const Index groups =
      std::min(ceil_divide(rows, Index{4} * limits().side), limits().compute_units);
  const Pool::Buffer sums = take_reals(2 * (groups + 1) * block_size());
  const auto add_arguments = [&](Launch& launch) {
    launch.checked_by(trials::reflections(block_size()));
    launch << cl_long{rows} << static_cast<cl_int>(cols) << panel << leads << as_buffer(sums);
  };
  run_stages(*this,
             {"reflect_column", {"core/group_sum.cl", "linalg/reflect_column.cl"}, add_arguments},
             1 + std::min(rows - 1, cols), groups,
             {"reflect column", 2 * cells(rows, cols), cells(rows, cols * real_bytes())});
}

}  // namespace gpugp::opencl
