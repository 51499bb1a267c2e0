// Steps on the host whose adjoints the record takes by itself. R computes the values, so that they
// are those of the plain function. Those that take tracked values give NULL for any unusual case.
#include <algorithm>
#include <array>
#include <optional>

#include "tape/operations.h"
#include "tracked.h"

using namespace gpugp;
using namespace gpugp::glue;

namespace {

struct StepInput {
  SEXP value;
  tape::Step step;
};

std::optional<StepInput> step_input(const std::shared_ptr<Tape>& tape, SEXP x,
                                    bool is_kept = true) {
  if (tape == nullptr) return std::nullopt;
  const StepInput input{value_of(x, is_kept), tape->step_of(x)};
  if (input.step < 0 || !is_plain(input.value)) return std::nullopt;
  return input;
}

// From 0, for a subscript of positive numbers or of `names`, all of which are there.
std::optional<std::vector<Index>> axis_positions(SEXP subscript, Index extent, SEXP names) {
  if (Rf_isObject(subscript) != FALSE || Rf_isMatrix(subscript) != FALSE) return std::nullopt;
  const bool is_text = TYPEOF(subscript) == STRSXP && TYPEOF(names) == STRSXP;
  const Rcpp::Shield<SEXP> numbers(is_text ? Rf_match(names, subscript, 0) : subscript);
  if (TYPEOF(numbers) != INTSXP && TYPEOF(numbers) != REALSXP) return std::nullopt;
  std::vector<Index> positions(static_cast<size_t>(XLENGTH(numbers)));
  for (Index k = 0; k < XLENGTH(numbers); ++k) {
    const double number =
        TYPEOF(numbers) == INTSXP ? INTEGER_ELT(numbers, k) : REAL_ELT(numbers, k);
    if (!(number >= 1 && number <= static_cast<double>(extent))) return std::nullopt;
    SEXP name = is_text ? STRING_ELT(subscript, k) : R_NilValue;
    if (name == NA_STRING || name == R_BlankString) return std::nullopt;
    positions[k] = static_cast<Index>(number) - 1;
  }
  return positions;
}

std::optional<std::vector<Index>> cell_positions(SEXP value, const Rcpp::List& subscripts) {
  if (subscripts.size() == 1) {
    return axis_positions(subscripts[0], XLENGTH(value), Rf_getAttrib(value, R_NamesSymbol));
  }
  SEXP dims = Rf_getAttrib(value, R_DimSymbol), labels = Rf_getAttrib(value, R_DimNamesSymbol);
  if (subscripts.size() == 0 || subscripts.size() != Rf_xlength(dims)) return std::nullopt;
  std::vector<Index> cells{0};
  Index stride = 1;
  for (Index axis = 0; axis < subscripts.size(); ++axis) {
    const Index extent = INTEGER_ELT(dims, axis);
    const auto own = axis_positions(subscripts[axis], extent,
                                    labels == R_NilValue ? labels : VECTOR_ELT(labels, axis));
    if (!own) return std::nullopt;
    std::vector<Index> wider;
    wider.reserve(cells.size() * own->size());
    for (const Index position : *own) {
      for (const Index cell : cells) wider.push_back(cell + position * stride);
    }
    cells = std::move(wider);
    stride *= extent;
  }
  return cells;
}

void add_copy(tape::Copied& copied, Index from, Index to) {
  if (!copied.runs.empty()) {
    tape::Run& last = copied.runs.back();
    if (last.from + last.count == from && last.to + last.count == to) {
      ++last.count;
      return;
    }
  }
  copied.runs.push_back({from, to, 1});
}

std::shared_ptr<Tape> tape_of_steps(const Rcpp::IntegerVector& steps, Index count) {
  auto tape = Tape::current();
  require(tape != nullptr && steps.size() == count, "each input must have a step");
  for (const int step : steps) {
    require(step >= 0 && step <= tape->record.steps() && tape->record.size(step) >= 0,
            "a step must be on the host");
  }
  return tape;
}

}  // namespace

// An operator or a function of tape/operations.h.
// [[Rcpp::export(rng = false)]]
SEXP native_operate(SEXP name, Rcpp::List operands) {
  const auto tape = Tape::current();
  const int count = static_cast<int>(operands.size());
  const tape::Operation* operation = tape::operation_named(CHAR(Rf_asChar(name)), count);
  if (operation == nullptr) return R_NilValue;
  const auto a = step_input(tape, operands[0]), b = step_input(tape, operands[count - 1]);
  if (!a || !b || a->step + b->step == 0) return R_NilValue;
  SEXP symbol = Rf_installChar(Rf_asChar(name));
  const Rcpp::Shield<SEXP> result(count == 1 ? tape->call(symbol, {a->value})
                                             : tape->call(symbol, {a->value, b->value}));
  const Rcpp::Shield<SEXP> x(tape->add_step(result, XLENGTH(result)));
  const auto numbers = [&](tape::Argument argument) {
    const std::array<SEXP, 3> values{a->value, b->value, result};
    return argument == tape::kNeither ? tape::Numbers{} : tape->keep_numbers(values.at(argument));
  };
  for (int k = 0; k < count; ++k) {
    const tape::Step input = k == 0 ? a->step : b->step;
    const auto& [slope, u, v] = operation->partials.at(k);
    if (input == 0) continue;
    tape->record.link(input, tape::ByCell{slope, numbers(u), numbers(v), XLENGTH(result)});
  }
  return x;
}

// x[...], or x[[...]] if `drop` is NULL.
// [[Rcpp::export(rng = false)]]
SEXP native_take(SEXP x, Rcpp::List subscripts, SEXP drop) {
  const auto tape = Tape::current();
  const auto input = step_input(tape, x, false);
  const auto at = input ? cell_positions(input->value, subscripts) : std::nullopt;
  const bool is_cell = drop == R_NilValue;
  if (!input || !at || (is_cell && at->size() != 1)) return R_NilValue;
  Rcpp::Armor<SEXP> arguments(is_cell ? R_NilValue : Rf_cons(drop, R_NilValue));
  if (!is_cell) SET_TAG(arguments, R_DropSymbol);
  for (Index k = subscripts.size(); k-- > 0;) arguments = Rf_cons(subscripts[k], arguments);
  SEXP value = tape->call(is_cell ? R_Bracket2Symbol : R_BracketSymbol, {input->value}, arguments);
  require(XLENGTH(value) == static_cast<Index>(at->size()), "a subscript must pick its cells");
  const Rcpp::Shield<SEXP> result(tape->add_step(value, XLENGTH(value)));
  tape::Copied copied;
  for (size_t k = 0; k < at->size(); ++k) add_copy(copied, (*at)[k], static_cast<Index>(k));
  tape->record.link(input->step, std::move(copied));
  return result;
}

// `[<-`(x, ..., value), where x is tracked.
// [[Rcpp::export(rng = false)]]
SEXP native_put(SEXP x, Rcpp::List subscripts, SEXP value) {
  const auto tape = Tape::current();
  const auto source = step_input(tape, value), target = step_input(tape, x, false);
  if (!source || !target || target->step == 0) return R_NilValue;
  auto at = cell_positions(target->value, subscripts);
  const Index given = XLENGTH(source->value), size = XLENGTH(target->value);
  if (!at || given == 0 || static_cast<Index>(at->size()) % given != 0) return R_NilValue;
  const Rcpp::Shield<SEXP> cells(Rf_coerceVector(source->value, REALSXP));
  const Rcpp::Shield<SEXP> result(tape->add_step(overwritten(x, *at, {REAL(cells), given}), size));
  tape->record.link(target->step, tape::Overwritten{std::move(*at), source->step});
  return result;
}

// x %*% y, where it is too thin or too small to gain from BLAS on the way back.
// [[Rcpp::export(rng = false)]]
SEXP native_multiply_tracked(SEXP x, SEXP y) {
  constexpr Index kSmallSide = 32;
  const auto tape = Tape::current();
  const auto a = step_input(tape, x), b = step_input(tape, y);
  if (!a || !b) return R_NilValue;
  const auto is_slight = [](SEXP value) {
    return Rf_isMatrix(value) == FALSE || std::min(Rf_nrows(value), Rf_ncols(value)) == 1 ||
           XLENGTH(value) <= kSmallSide * kSmallSide;
  };
  if (!is_slight(a->value) && !is_slight(b->value)) return R_NilValue;
  const Rcpp::Shield<SEXP> value(tape->call(Rf_install("%*%"), {a->value, b->value}));
  const Rcpp::Shield<SEXP> result(tape->add_step(value, XLENGTH(value)));
  const Index rows = Rf_nrows(value), cols = Rf_ncols(value);
  const Index inner = XLENGTH(a->value) / std::max<Index>(rows, 1);
  for (const bool is_left : {true, false}) {
    const tape::Step input = is_left ? a->step : b->step;
    if (input == 0) continue;
    const double* other = tape->keep_numbers(is_left ? b->value : a->value).data;
    tape->record.link(input, tape::Multiplied{is_left, other, rows, inner, cols});
  }
  return result;
}

// A `value` that depends on each input, cell by cell for `count` cells, by its `slopes`. All are
// recycled.
// [[Rcpp::export(rng = false)]]
SEXP native_add_sloped_step(SEXP value, Rcpp::IntegerVector steps, Rcpp::List slopes,
                            double count) {
  const auto tape = tape_of_steps(steps, slopes.size());
  const Rcpp::Shield<SEXP> x(tape->add_step(value, Rf_xlength(value)));
  for (Index k = 0; k < steps.size(); ++k) {
    if (steps[k] == 0) continue;
    require(is_plain(slopes[k]), "slopes must be numbers");
    const tape::Numbers given = tape->keep_numbers(slopes[k]);
    tape->record.link(steps[k],
                      tape::ByCell{tape::slopes::itself, given, {}, static_cast<Index>(count)});
  }
  return x;
}

// Each value, with its cells replaced by their positions among all of them.
// [[Rcpp::export(rng = false)]]
SEXP native_positions(Rcpp::List values) {
  const Rcpp::Shield<SEXP> all(Rf_shallow_duplicate(values));
  double position = 0;
  for (Index k = 0; k < values.size(); ++k) {
    SEXP value = values[k];
    if (value == R_NilValue) continue;
    SEXP own = SET_VECTOR_ELT(all, k, Rf_allocVector(REALSXP, Rf_xlength(value)));
    SHALLOW_DUPLICATE_ATTRIB(own, value);
    std::generate_n(REAL(own), XLENGTH(own), [&] { return ++position; });
  }
  return all;
}

// Puts back the cell for each of those positions. A zero or NA among them stands for itself.
// [[Rcpp::export(rng = false)]]
SEXP native_add_moved_step(Rcpp::NumericVector sources, Rcpp::IntegerVector steps,
                           Rcpp::List values) {
  const auto tape = tape_of_steps(steps, values.size());
  const Rcpp::List doubles(values.size());
  std::vector<Index> starts{0};
  std::vector<const double*> cells;
  for (Index k = 0; k < values.size(); ++k) {
    SEXP own = SET_VECTOR_ELT(doubles, k, Rf_coerceVector(values[k], REALSXP));
    require(steps[k] == 0 || tape->record.size(steps[k]) == XLENGTH(own), "a step has one size");
    starts.push_back(starts.back() + XLENGTH(own));
    cells.push_back(REAL(own));
  }
  const Rcpp::Shield<SEXP> value(Rf_allocVector(REALSXP, sources.size()));
  SHALLOW_DUPLICATE_ATTRIB(value, sources);
  double* moved = REAL(value);
  std::vector<tape::Copied> copies(cells.size());
  Index input = 0;
  for (Index to = 0; to < sources.size(); ++to) {
    moved[to] = sources[to];
    if (!(moved[to] >= 1 && moved[to] <= static_cast<double>(starts.back()))) continue;
    const auto position = static_cast<Index>(moved[to]) - 1;
    if (position < starts[input] || position >= starts[input + 1]) {
      input = std::upper_bound(starts.begin(), starts.end(), position) - starts.begin() - 1;
    }
    moved[to] = cells[input][position - starts[input]];
    if (steps[input] > 0) add_copy(copies[input], position - starts[input], to);
  }
  const Rcpp::Shield<SEXP> x(tape->add_step(value, sources.size()));
  for (Index k = 0; k < steps.size(); ++k) tape->record.link(steps[k], std::move(copies[k]));
  return x;
}
