#include "opencl/expression_source.h"

#include <sstream>

namespace gpugp::opencl {
namespace {

std::string name(int instruction) { return "v" + std::to_string(instruction); }

bool is_own_index(const Program& program, int instruction) {
  const Op op = program.code[instruction].op;
  return op == Op::Row || op == Op::Column || op == Op::Zero;
}

// The cell's own row and column are already split, so the compiler finds their tile only once.
std::string split_index(const Program& program, int instruction) {
  const Op op = program.code[instruction].op;
  if (op == Op::Zero) return "0, 0";
  if (op == Op::Row) return "i, r";
  return op == Op::Column ? "j, c" : "SPLIT(" + name(instruction) + ")";
}

std::string formula(const Program& program, const Instruction& next) {
  const std::string a = name(next.a), b = name(next.b), c = name(next.c);
  const std::string detail = std::to_string(next.detail);
  switch (next.op) {
    case Op::Row:
      return "(long)i * TILE + r";
    case Op::Column:
      return "(long)j * TILE + c";
    case Op::Zero:
      return "0";
    case Op::IndexArgument:
      return "index" + detail;
    case Op::Add:
      return a + " + " + b;
    case Op::Multiply:
      return a + " * " + b;
    case Op::Divide:
      return a + " / " + b;
    case Op::Modulo:
      return a + " % " + b;
    case Op::Min:
      return "min(" + a + ", " + b + ")";
    case Op::Max:
      return "max(" + a + ", " + b + ")";
    case Op::ToIndex:
      return "(long)" + a;
    case Op::ScalarArgument:
      return "scalar" + detail;
    case Op::Load:
      return (program.operands[next.detail].is_mirrored() ? "load_mirrored(m" : "load(m") + detail +
             ", " + split_index(program, next.a) + ", " + split_index(program, next.b) + ")";
    case Op::Apply:
      return info(static_cast<Function>(next.detail)).kernel_name + ("(" + a) + ", " + b + ", " +
             c + ")";
    case Op::Within:
      return a + " & -(long)((ulong)" + a + " < (ulong)" + b + ")";
    case Op::Differ:
      return a + " != " + b;
    case Op::Choose:
      return a + " == 0 ? " + b + " : " + c;
    case Op::KeepIfOrdered:
      break;
  }
  return a + " <= " + b + " ? " + c + " : 0";
}

}  // namespace

std::string expression_source(const Program& program, const Fold* fold) {
  std::ostringstream text;
  // Fusing must not change how a result is rounded.
  text << "#pragma OPENCL FP_CONTRACT OFF\n#define STORES " << (program.stored != Program::kNone);
  if (fold != nullptr) text << "\n#define REDUCTION " << static_cast<int>(fold->reduction);
  text << "\n#define ARGUMENTS";
  for (size_t k = 0; k < program.operands.size(); ++k) text << ", MATRIX(m" << k << ")";
  for (size_t k = 0; k < program.indices.size(); ++k) text << ", const long index" << k;
  for (size_t k = 0; k < program.scalars.size(); ++k) text << ", const real scalar" << k;
  text << "\n#define OPEN_OPERANDS";
  for (size_t k = 0; k < program.operands.size(); ++k) text << " OPEN(m" << k << ");";
  std::ostringstream early;
  text << "\n#define EXPRESSION";
  int position = 0, early_loads = 0;
  for (const Instruction& next : program.code) {
    std::string value = formula(program, next);
    if (next.op == Op::Load && is_own_index(program, next.a) && is_own_index(program, next.b)) {
      const std::string slot = "loaded[" + std::to_string(early_loads++) + "][s]";
      early << " " << slot << " = inside ? " << value << " : 0;";
      value = slot;
    }
    text << (gives_index(next.op) ? " const long " : " const real ") << name(position++) << " = "
         << value << ";";
  }
  if (program.stored != Program::kNone) text << " stored = " << name(program.stored) << ";";
  if (program.reduced != Program::kNone) text << " reduced = " << name(program.reduced) << ";";
  text << "\n#define EARLY_LOADS " << early_loads << "\n#define LOAD_EARLY" << early.str() << "\n";
  return text.str();
}

}  // namespace gpugp::opencl
