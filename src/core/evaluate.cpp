#include "core/evaluate.h"

#include <algorithm>
#include <set>

#include "core/lowering.h"
#include "core/recycling.h"

namespace gpugp {
namespace {

constexpr Index kDownloadCells = Index{1} << 24;

bool is_pending(const Node& x) { return x.kind != Kind::Stored && x.kind != Kind::Constant; }

void collect_nodes(const Node& x, std::set<const Node*>& seen) {
  if (!seen.insert(&x).second) return;
  for (const Expr& input : x.inputs) collect_nodes(*input, seen);
}

// Evaluates the pending input with the largest recipe.
void materialise_an_input(const Node& x) {
  Expr largest;
  size_t most = 0;
  for (const Expr& input : x.inputs) {
    std::set<const Node*> nodes;
    collect_nodes(*input, nodes);
    if (is_pending(*input) && nodes.size() > most) largest = input, most = nodes.size();
  }
  materialise(largest);
}

// A node with nothing pending under it always fits.
Program fit(const Expr& stored, const Expr& reduced, const Budget& budget) {
  for (;;) {
    if (auto program = lower(stored, reduced, budget)) return *std::move(program);
    materialise_an_input(stored ? *stored : *reduced);
  }
}

Block allocate_for(const Node& x) {
  const bool half = x.view != View::Full;
  const Packing packing = x.view == View::Upper ? Packing::Upper : Packing::Lower;
  return x.backend->allocate(x.rows, x.cols, half ? packing : Packing::Full);
}

void adopt(Node& x, const Block& value) {
  x.block = value.mirrored(x.view == View::Symmetric);
  x.kind = Kind::Stored;
  x.inputs.clear();
  x.row_map = x.col_map = {};
}

Index first_nonzero(const Expr& vector) {
  const std::vector<double> cells = download(vector);
  return std::find_if(cells.begin(), cells.end(), [](double cell) { return cell != 0; }) -
         cells.begin();
}

// Runs only once a check has failed, so it may take a second pass.
Cell locate(const Expr& failures) {
  const Index col = first_nonzero(read(reduce(transpose(failures), {formulas::kMaximum, true})));
  return {first_nonzero(slice(failures, 0, col, failures->rows, 1)), col};
}

}  // namespace

Expr keep_small(Expr x) {
  if (!is_pending(*x)) return x;
  if (x->is_empty()) {
    adopt(*x, allocate_for(*x));  // nothing would ever shorten its recipe
  } else {
    fit(x, nullptr, kPendingBudget);
  }
  return x;
}

void assign(const Block& target, const Expr& x) {
  if (target.is_transposed()) return assign(target.t(), transpose(x));
  if (!target.is_zero())
    target.backend().evaluate(fit(x, nullptr, kKernelBudget), &target, nullptr);
}

void fill(const Block& target, double value) {
  assign(target, constant(target.backend(), target.rows(), target.cols(), value));
}

Block copy_of(const Expr& x, Packing packing) {
  Block copy = x->backend->allocate(x->rows, x->cols, packing);
  assign(copy, x);
  return copy;
}

void materialise(const Expr& x) {
  if (x->kind == Kind::Stored) return;
  if (x->view == View::Diagonal) {
    // Evaluating its parts may have grown x, and then taking its diagonal would come back here.
    return adopt(*x, copy_of(diagonal_of(keep_small(x)), Packing::Full));
  }
  if (x->is_empty()) return adopt(*x, allocate_for(*x));
  Recycling::around(x, [&] {
    // The inputs come first, or a long chain would hold a matrix for each of its links.
    const Program program = fit(x, nullptr, kKernelBudget);
    const Block value = allocate_for(*x);
    x->backend->evaluate(program, &value, nullptr);
    adopt(*x, value);
  });
}

Block as_block(const Expr& x) {
  if (x->view == View::Diagonal) return copy_of(x, Packing::Lower);
  if (x->is_transposition()) return as_block(x->inputs[0]).t();
  materialise(x);
  return x->block;
}

Block reduce(const Expr& x, Fold fold) {
  if (x->is_empty()) {
    const double identity = formulas::start_reduction(fold.reduction).value;
    return copy_of(constant(*x->backend, fold.by_row ? x->rows : 1, 1, identity), Packing::Full);
  }
  // A single row runs better standing up.
  if (x->rows == 1) fold.by_row = false;
  const Program program = fit(nullptr, x->rows == 1 ? transpose(x) : x, kKernelBudget);
  return x->backend->evaluate(program, nullptr, &fold);
}

double reduce_to_number(const Expr& x, Reduction reduction) {
  return download(read(reduce(x, {reduction, false}))).front();
}

bool is_finite(const Expr& x) {
  if (!x->known_finite) {
    x->known_finite = !materialise_and_check(x, apply(Function::cell_is_finite, {x}));
  }
  return x->known_finite;
}

std::optional<Cell> first_failure(const Expr& ok) {
  const Expr failures = apply(Function::cell_fails, {ok});
  if (ok->is_empty() || reduce_to_number(failures, formulas::kMaximum) == 0) return std::nullopt;
  return locate(failures);
}

std::optional<Cell> materialise_and_check(const Expr& x, const Expr& ok) {
  require_same_backend(*x->backend, *ok->backend);
  if (x->is_empty()) return std::nullopt;
  const Expr failures = apply(Function::cell_fails, {ok});
  const bool fusable = is_pending(*x) && x->view != View::Diagonal;
  std::optional<Program> program = fusable ? lower(x, failures, kKernelBudget) : std::nullopt;
  if (!program) {
    if (is_pending(*x)) materialise(x);
    return first_failure(ok);
  }
  const Block value = allocate_for(*x);
  const Fold any{formulas::kMaximum, false};
  const Block failed = x->backend->evaluate(*program, &value, &any);
  adopt(*x, value);
  if (download(read(failed)).front() == 0) return std::nullopt;
  return locate(failures);
}

Expr upload(Backend& backend, const double* from, Index rows, Index cols, View view) {
  auto x = std::make_shared<Node>(Kind::Stored, backend, rows, cols);
  x->view = view;
  if (view == View::Diagonal) {
    std::vector<double> diagonal(static_cast<size_t>(rows));
    for (Index i = 0; i < rows; ++i) diagonal[i] = from[i * (rows + 1)];
    const Expr column = upload(backend, diagonal.data(), rows, 1);
    x->known_finite = column->known_finite;
    adopt(*x, column->block);
  } else {
    const Block value = allocate_for(*x);
    x->known_finite = value.is_empty() || backend.upload(value, from);
    adopt(*x, value);
  }
  return x;
}

Block upload_vector(Backend& backend, const std::vector<double>& from) {
  return upload(backend, from.data(), static_cast<Index>(from.size()), 1)->block;
}

void download(const Expr& x, double* to) {
  if (x->is_empty()) return;
  if (x->kind == Kind::Stored && x->view != View::Diagonal &&
      x->block.is_same(Block(x->block.storage()))) {
    return x->backend->download(x->block, to);
  }
  // Panel by panel, so that looking at a matrix takes little device memory.
  const MemoryUse memory = x->backend->pool().use();
  const auto spare_cells = static_cast<Index>((memory.limit - memory.in_use) / 32);
  const Index width = std::max<Index>(1, std::min(kDownloadCells, spare_cells) / x->rows);
  for (Index col = 0; col < x->cols; col += width) {
    const Expr panel = slice(x, 0, col, x->rows, std::min(width, x->cols - col));
    x->backend->download(copy_of(panel, Packing::Full), to + col * x->rows);
  }
}

std::vector<double> download(const Expr& x) {
  std::vector<double> result(static_cast<size_t>(x->rows * x->cols));
  download(x, result.data());
  return result;
}

}  // namespace gpugp
