// The step of LU that is one tile wide.
#include "opencl/launch.h"

namespace gpugp::opencl {

void OpenClBackend::pivot_block(const Block& a, const Block& order, Index first, Index count) {
  const cl_long size = a.rows();
  const Index items = Index{limits().side} * limits().side;
  for (cl_long col = first; col < first + count; ++col) {
    const Index below = size - col - 1;
    (Launch(*this, "choose_pivot", {"pivot.cl"}) << size << col << a << order)
        .run(1, {"choose pivot"});
    (Launch(*this, "eliminate_column", {"pivot.cl"}) << size << col << a)
        .run(ceil_divide(below, items),
             {"eliminate column", 2 * cells(below, first + count - col)});
  }
}

}  // namespace gpugp::opencl
