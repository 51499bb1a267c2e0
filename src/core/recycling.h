// A loop over cell-wise operations fills a device's memory in less time than R takes to collect
// once. So when memory is short, a new value takes that of the oldest one that came from the same
// matrix, which goes back to being a pending expression. It is nearly always garbage; if not, it is
// computed again, to the same bits.
#ifndef GPUGP_CORE_RECYCLING_H
#define GPUGP_CORE_RECYCLING_H

#include <functional>

#include "core/expression.h"

namespace gpugp {

// Values are recycled only while one of these exists, and then must come from matrices that are
// never written to.
class Recycling {
 public:
  Recycling();
  Recycling(const Recycling&) = delete;
  Recycling& operator=(const Recycling&) = delete;
  ~Recycling();

  // Runs evaluate(), which stores the value of the pending x.
  static void around(const Expr& x, const std::function<void()>& evaluate);
};

}  // namespace gpugp

#endif
