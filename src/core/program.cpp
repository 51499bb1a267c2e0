#include "core/program.h"

#include <string_view>

#include "core/error.h"

namespace gpugp {
namespace {

template <double (*function)(double, double, double)>
void apply_to_cells(Index count, const double* a, const double* b, const double* c, double* out) {
  for (Index i = 0; i < count; ++i) out[i] = function(a[i], b[i], c[i]);
}

const std::vector<FunctionInfo>& functions() {
#define GPUGP_DESCRIBE(r_name, name, formula) \
  {r_name, "cell_" #name, apply_to_cells<formulas::cell_##name>},
  static const std::vector<FunctionInfo> table{CELL_FUNCTIONS(GPUGP_DESCRIBE)};
#undef GPUGP_DESCRIBE
  return table;
}

}  // namespace

const FunctionInfo& info(Function function) { return functions()[static_cast<size_t>(function)]; }

double flops_of(Function function) {
  const std::string_view name = info(function).r_name;
  for (const char* fraction : {"tail", "below", "log pt"}) {
    if (name.find(fraction) != std::string_view::npos) return 4000;
  }
  for (const char* series : {"gamma", "bessel", "norm", "beta", "binom", "choose", "log d"}) {
    if (name.find(series) != std::string_view::npos) return 1000;
  }
  const bool is_operator = name.find_first_not_of("+-*<=>!&|") == std::string_view::npos;
  return is_operator || name == "chain" || name == "negate" ? 4 : 100;
}

Function function_named(const std::string& r_name) {
  for (size_t i = 0; i < functions().size(); ++i) {
    if (r_name == functions()[i].r_name) return static_cast<Function>(i);
  }
  throw BadArgument("`" + r_name + "` is not supported for a gpu_matrix.");
}

}  // namespace gpugp
