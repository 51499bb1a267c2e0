// Runs a Program over chunks of cells that fit in cache, one instruction at a time.
#include <vector>

#include "core/parallel.h"
#include "cpu/cpu_backend.h"

namespace gpugp::cpu {
namespace {

using formulas::Accumulator;

constexpr Index kChunk = 256;
constexpr Index kCellsPerTask = Index{1} << 16;

class Interpreter {
 public:
  Interpreter(const Program& program, Index capacity)
      : program_(program),
        capacity_(capacity),
        indices_(program.code.size() * capacity),
        values_(program.code.size() * capacity) {
    // Arguments are the same in every chunk.
    for (size_t at = 0; at < program.code.size(); ++at) {
      const Instruction& next = program.code[at];
      const int own = static_cast<int>(at);
      if (next.op == Op::IndexArgument)
        std::fill_n(index(own), capacity, program.indices[next.detail]);
      if (next.op == Op::ScalarArgument)
        std::fill_n(value(own), capacity, program.scalars[next.detail]);
    }
  }

  // A program starts with its Row and Column instructions.
  Index* rows() { return index(0); }
  Index* cols() { return index(1); }
  double* value(int instruction) { return &values_[instruction * capacity_]; }

  void run(Index count) {
    for (size_t at = 0; at < program_.code.size(); ++at) {
      execute(program_.code[at], static_cast<int>(at), count);
    }
  }

 private:
  Index* index(int instruction) { return &indices_[instruction * capacity_]; }

  static void load(const Block& block, const Index* rows, const Index* cols, Index count,
                   double* out) {
    const Cells from(block);
    const Packing packing = block.storage()->packing;
    if (packing == Packing::Full) {
      for (Index k = 0; k < count; ++k) out[k] = from(rows[k], cols[k]);
      return;
    }
    const Index shift = block.first_row() - block.first_col();
    if (!block.is_mirrored()) {
      const Index sign = packing == Packing::Lower ? 1 : -1;
      for (Index k = 0; k < count; ++k) {
        out[k] = sign * (rows[k] + shift - cols[k]) >= 0 ? from(rows[k], cols[k]) : 0;
      }
      return;
    }
    for (Index k = 0; k < count; ++k) {
      out[k] = rows[k] + shift >= cols[k] ? from(rows[k], cols[k])
                                          : from(cols[k] - shift, rows[k] + shift);
    }
  }

  void execute(const Instruction& next, int own, Index count) {
    const Index *i = index(next.a), *j = index(next.b);
    const double *a = value(next.a), *b = value(next.b), *c = value(next.c);
    const auto each = [count](auto* out, auto formula) {
      for (Index k = 0; k < count; ++k) out[k] = formula(k);
    };
    switch (next.op) {
      case Op::Add:
        return each(index(own), [=](Index k) { return i[k] + j[k]; });
      case Op::Multiply:
        return each(index(own), [=](Index k) { return i[k] * j[k]; });
      case Op::Divide:
        return each(index(own), [=](Index k) { return i[k] / j[k]; });
      case Op::Modulo:
        return each(index(own), [=](Index k) { return i[k] % j[k]; });
      case Op::Min:
        return each(index(own), [=](Index k) { return std::min(i[k], j[k]); });
      case Op::Max:
        return each(index(own), [=](Index k) { return std::max(i[k], j[k]); });
      case Op::ToIndex:
        return each(index(own), [=](Index k) { return static_cast<Index>(a[k]); });
      case Op::Within:
        return each(index(own), [=](Index k) { return i[k] >= 0 && i[k] < j[k] ? i[k] : 0; });
      case Op::Differ:
        return each(index(own), [=](Index k) { return i[k] != j[k] ? 1 : 0; });
      case Op::Choose:
        return each(value(own), [=](Index k) { return i[k] == 0 ? b[k] : c[k]; });
      case Op::KeepIfOrdered:
        return each(value(own), [=](Index k) { return i[k] <= j[k] ? c[k] : 0.0; });
      case Op::Load:
        return load(program_.operands[next.detail], i, j, count, value(own));
      case Op::Apply:
        return info(static_cast<Function>(next.detail)).apply(count, a, b, c, value(own));
      default:
        return;
    }
  }

  const Program& program_;
  Index capacity_;
  std::vector<Index> indices_;
  std::vector<double> values_;
};

// Evaluates a rectangle, and folds it into totals[0], or into one total for each row.
void evaluate_rectangle(const Program& program, const Block* target, const Fold* fold, Range rows,
                        Range cols, Accumulator* totals) {
  const Index capacity = std::min(kChunk, rows.size() * cols.size());
  Interpreter interpreter(program, capacity);
  Index *const i = interpreter.rows(), *const j = interpreter.cols();
  const Band band = target != nullptr ? target->band() : Band{};
  Index count = 0;
  const auto flush = [&] {
    interpreter.run(count);
    if (target != nullptr) {
      const Cells to(*target);
      const double* stored = interpreter.value(program.stored);
      for (Index k = 0; k < count; ++k) {
        if (j[k] - i[k] >= band.first && j[k] - i[k] <= band.last) to(i[k], j[k]) = stored[k];
      }
    }
    for (Index k = 0; fold != nullptr && k < count; ++k) {
      Accumulator& total = totals[fold->by_row ? i[k] : 0];
      total = accumulate(fold->reduction, total, interpreter.value(program.reduced)[k]);
    }
    count = 0;
  };
  for (Index col = cols.first; col < cols.end; ++col) {
    const Range wanted = fold != nullptr ? rows : rows_inside(band, col, rows);
    for (Index row = wanted.first; row < wanted.end; ++row) {
      i[count] = row;
      j[count] = col;
      if (++count == capacity) flush();
    }
  }
  flush();
}

}  // namespace

// Tasks depend on the shape alone, so the number of threads does not change a sum's bits.
Block CpuBackend::evaluate(const Program& program, const Block* target, const Fold* fold) {
  const bool by_row = fold != nullptr && fold->by_row;
  const Index height = std::min(
      program.rows, by_row ? std::max(kChunk, kCellsPerTask / program.cols) : kCellsPerTask);
  const Index width = by_row ? program.cols : kCellsPerTask / height;
  const Index down = ceil_divide(program.rows, height);
  const Index tasks = down * ceil_divide(program.cols, width);
  const Accumulator start = start_reduction(fold != nullptr ? fold->reduction : formulas::kSum);
  std::vector<Accumulator> totals(static_cast<size_t>(by_row ? program.rows : tasks), start);

  parallel_for(tasks, [&](Index task) {
    const Index row = task % down * height, col = task / down * width;
    Accumulator own = start;
    evaluate_rectangle(program, target, fold, {row, std::min(program.rows, row + height)},
                       {col, std::min(program.cols, col + width)}, by_row ? totals.data() : &own);
    if (!by_row) totals[task] = own;
  });
  if (fold == nullptr) return {};

  if (!by_row) {
    Accumulator all = start;
    for (const Accumulator& part : totals) {
      all = accumulate(fold->reduction, all, finish_reduction(part));
    }
    totals = {all};
  }
  Block result = allocate(static_cast<Index>(totals.size()), 1, Packing::Full);
  std::transform(totals.begin(), totals.end(), Cells(result).data(), formulas::finish_reduction);
  return result;
}

}  // namespace gpugp::cpu
