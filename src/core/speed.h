// Short measurements of a device, by which it is ranked and its launches are sized.
#ifndef GPUGP_CORE_SPEED_H
#define GPUGP_CORE_SPEED_H

#include <functional>

#include "core/backend.h"

namespace gpugp {

// The seconds that the back end takes over the work. Compiling and other programs only ever slow it
// down, so a run that takes `enough` is repeated, and the best one counts.
double time_work(Backend& backend, double enough, const std::function<void()>& work);

// Flops a second in the largest product of square matrices that takes a few hundredths of a second.
double measure_products(Backend& backend);

}  // namespace gpugp

#endif
