#include "core/lowering.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

namespace gpugp {
namespace {

class Lowering {
 public:
  explicit Lowering(const Budget& budget) : budget_(budget) {}

  std::optional<Program> run(const Expr& stored, const Expr& reduced) {
    const Node& shape = stored ? *stored : *reduced;
    program_.rows = shape.rows;
    program_.cols = shape.cols;
    const Place cell{emit({Op::Row}), emit({Op::Column})};
    if (stored) program_.stored = value(*stored, cell);
    if (reduced) program_.reduced = value(*reduced, cell);
    if (over_budget()) return std::nullopt;
    return std::move(program_);
  }

 private:
  struct Place {
    int row, col;
  };

  bool over_budget() const {
    return visits_ > budget_.visits || program_.operands.size() > budget_.operands ||
           program_.scalars.size() + program_.indices.size() > budget_.arguments;
  }

  int emit(const Instruction& next) {
    auto& code = program_.code;
    const auto same = std::find_if(code.begin(), code.end(), [&](const Instruction& earlier) {
      return std::tie(earlier.op, earlier.a, earlier.b, earlier.c, earlier.detail) ==
             std::tie(next.op, next.a, next.b, next.c, next.detail);
    });
    if (same != code.end()) return static_cast<int>(same - code.begin());
    code.push_back(next);
    return static_cast<int>(code.size()) - 1;
  }

  int index(Index number) {
    program_.indices.push_back(number);
    return emit({Op::IndexArgument, 0, 0, 0, static_cast<int>(program_.indices.size()) - 1});
  }

  int scalar(double number) {
    program_.scalars.push_back(number);
    return emit({Op::ScalarArgument, 0, 0, 0, static_cast<int>(program_.scalars.size()) - 1});
  }

  int call(Function function, int a, int b, int c) {
    return emit({Op::Apply, a, b, c, static_cast<int>(function)});
  }

  int load(const Block& block, Place at) {
    if (block.is_transposed()) return load(block.t(), {at.col, at.row});
    auto& operands = program_.operands;
    const auto found = std::find_if(operands.begin(), operands.end(),
                                    [&](const Block& other) { return other.is_same(block); });
    const auto position = static_cast<int>(found - operands.begin());
    if (found == operands.end()) operands.push_back(block);
    return emit({Op::Load, at.row, at.col, 0, position});
  }

  int follow(const IndexMap& map, Place at) {
    int sum = Program::kNone;
    const auto add = [&](int term) {
      sum = sum == Program::kNone ? term : emit({Op::Add, sum, term});
    };
    for (const auto& [factor, along] : {std::pair{map.per_row, at.row}, {map.per_col, at.col}}) {
      if (factor != 0) add(factor == 1 ? along : emit({Op::Multiply, along, index(factor)}));
    }
    if (map.offset != 0) add(index(map.offset));
    if (sum == Program::kNone) sum = emit({Op::Zero});
    return map.table ? emit({Op::ToIndex, value(*map.table, {sum, emit({Op::Zero})})}) : sum;
  }

  // Zeros outside a view are exact, whatever sign arithmetic would have given them.
  int mask(View view, Place at, int inside) {
    if (view == View::Lower || view == View::Diagonal) {
      inside = emit({Op::KeepIfOrdered, at.col, at.row, inside});
    }
    if (view == View::Upper || view == View::Diagonal) {
      inside = emit({Op::KeepIfOrdered, at.row, at.col, inside});
    }
    return inside;
  }

  int applied(const Node& node, Place at) {
    std::vector<int> inputs;
    for (const Expr& input : node.inputs) inputs.push_back(value(*input, at));
    inputs.resize(3, inputs.front());
    return mask(node.view, at, call(node.function, inputs[0], inputs[1], inputs[2]));
  }

  int restricted(const Node& node, Place at) {
    const Node& input = *node.inputs[0];
    if (node.view != View::Symmetric) return mask(node.view, at, value(input, at));
    return value(input, {emit({Op::Max, at.row, at.col}), emit({Op::Min, at.row, at.col})});
  }

  int recycled(const Node& node, Place at) {
    const Node& input = *node.inputs[0];
    const int linear = follow({0, 1, node.rows}, at);
    const int source = emit({Op::Modulo, linear, index(input.rows * input.cols)});
    if (input.cols == 1) return value(input, {source, emit({Op::Zero})});
    const int rows = index(input.rows);
    return value(input, {emit({Op::Modulo, source, rows}), emit({Op::Divide, source, rows})});
  }

  // Both sides are evaluated for every cell, so the top is read at a cell that it has. Clamping by
  // min and max would do, but NVIDIA's compiler takes minutes over a few nested ones.
  int overlaid(const Node& node, Place at) {
    const Node& top = *node.inputs[1];
    const Place wanted{follow(node.row_map, at), follow(node.col_map, at)};
    const Place safe{emit({Op::Within, wanted.row, index(top.rows)}),
                     emit({Op::Within, wanted.col, index(top.cols)})};
    const int row_outside = emit({Op::Differ, wanted.row, safe.row});
    const int outside = emit({Op::Add, row_outside, emit({Op::Differ, wanted.col, safe.col})});
    const int above = value(top, safe);
    return emit({Op::Choose, outside, above, value(*node.inputs[0], at)});
  }

  int compute(const Node& node, Place at) {
    switch (node.kind) {
      case Kind::Stored:
        if (node.view != View::Diagonal) return load(node.block, at);
        return mask(node.view, at, load(node.block, {at.row, emit({Op::Zero})}));
      case Kind::Constant:
        return scalar(node.scalar);
      case Kind::Apply:
        return applied(node, at);
      case Kind::Restrict:
        return restricted(node, at);
      case Kind::Remap:
        return value(*node.inputs[0], {follow(node.row_map, at), follow(node.col_map, at)});
      case Kind::Recycle:
        return recycled(node, at);
      case Kind::Overlay:
        break;
    }
    return overlaid(node, at);
  }

  int value(const Node& node, Place at) {
    const auto key = std::make_tuple(&node, at.row, at.col);
    if (const auto known = values_.find(key); known != values_.end()) return known->second;
    ++visits_;
    if (over_budget()) return 0;
    const int result = compute(node, at);
    values_[key] = result;
    return result;
  }

  Budget budget_;
  Program program_;
  std::map<std::tuple<const Node*, int, int>, int> values_;
  size_t visits_ = 0;
};

}  // namespace

std::optional<Program> lower(const Expr& stored, const Expr& reduced, const Budget& budget) {
  return Lowering(budget).run(stored, reduced);
}

}  // namespace gpugp
