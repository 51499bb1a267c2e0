// The step of LU that is one tile wide.
#include "opencl/relay.h"
#include "opencl/trials.h"

namespace gpugp::opencl {

void OpenClBackend::pivot_block(const Block& a, const Block& order, Index first, Index count) {
  const Index rows = a.rows() - first, strip = block_size() / 2, strips = ceil_divide(rows, strip);
  const Pool::Buffer indices = pool().take((block_size() + strips * (strip + 2)) * sizeof(cl_int));
  const Pool::Buffer sizes = take_reals(2 * strips);
  const auto add_arguments = [&](Launch& launch) {
    launch.checked_by(trials::lu(block_size()));
    launch << static_cast<cl_int>(rows) << static_cast<cl_int>(count)
           << a.sub(first, first, rows, count) << as_buffer(indices) << as_buffer(sizes);
  };
  run_stages(*this, {"eliminate_column", {"linalg/pivot.cl"}, add_arguments}, count + 1, strips,
             {"eliminate column", cells(rows, count), cells(rows, count * real_bytes())});

  for (const Block& moved : {a.rows_from(first, rows), order.rows_from(first, rows)}) {
    Launch launch(*this, "gather_pivots", {"linalg/gather_pivots.cl"});
    launch << static_cast<cl_int>(count) << cl_long{moved.cols()} << moved << as_buffer(indices);
    launch.run(ceil_divide(moved.cols(), limits().side),
               {"gather pivots", 0, 4 * cells(count, moved.cols() * real_bytes())});
  }
}

}  // namespace gpugp::opencl
