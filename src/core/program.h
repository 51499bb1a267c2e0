// A fused expression, flattened to straight-line code for one cell. The CPU interprets it and
// OpenCL compiles it. Numbers stay out of the code, so a form compiles once.
#ifndef GPUGP_CORE_PROGRAM_H
#define GPUGP_CORE_PROGRAM_H

#include <string>
#include <vector>

#include "core/block.h"
#include "core/real.h"

namespace gpugp {

using formulas::Reduction;

#define GPUGP_ENUMERATE(r_name, name, formula) cell_##name,
enum class Function { CELL_FUNCTIONS(GPUGP_ENUMERATE) };
#undef GPUGP_ENUMERATE

struct FunctionInfo {
  const char* r_name;
  const char* kernel_name;
  // Applies it to `count` cells.
  void (*apply)(Index count, const double* a, const double* b, const double* c, double* result);
};

const FunctionInfo& info(Function function);
Function function_named(const std::string& r_name);

// Roughly its arithmetic for one cell, for sizing launches.
double flops_of(Function function);

enum class Op {
  // These give an index.
  Row,
  Column,
  Zero,
  IndexArgument,  // indices[detail]
  Add,
  Multiply,
  Divide,
  Modulo,
  Min,
  Max,
  Within,  // a if 0 <= a < b, else zero
  Differ,  // 1 or 0
  ToIndex,
  // These give a value.
  ScalarArgument,  // scalars[detail]
  Load,            // operands[detail] at (a, b)
  Apply,           // Function(detail) of a, b and c
  Choose,          // b if index a is zero, else c
  KeepIfOrdered    // c if index a <= index b, else zero
};

constexpr bool gives_index(Op op) { return op <= Op::ToIndex; }

// a, b and c are the positions of earlier instructions.
struct Instruction {
  Op op;
  int a = 0, b = 0, c = 0, detail = 0;
};

struct Program {
  static constexpr int kNone = -1;

  Index rows = 0, cols = 0;
  std::vector<Instruction> code;
  std::vector<Block> operands;  // never transposed
  std::vector<double> scalars;
  std::vector<Index> indices;
  int stored = kNone, reduced = kNone;  // the instructions whose values are wanted
};

// How the reduced value is folded: to one cell, or to one for each row.
struct Fold {
  Reduction reduction;
  bool by_row;
};

}  // namespace gpugp

#endif
