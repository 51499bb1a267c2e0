// Starting a tape, the steps that R has the rules for, and the sweep back.
#include <algorithm>

#include "tracked.h"

using namespace gpugp;
using namespace gpugp::glue;

namespace {

Tape& tape_with(tape::Step step) {
  const auto& tape = Tape::current();
  require(tape != nullptr && step >= 0 && step <= tape->record.steps(),
          "a step must be on the tape");
  return *tape;
}

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP native_start_tape(SEXP blank) { return Tape::start(blank); }

// With NULL, no tape is in use. Steps can be added only to one that is open.
// [[Rcpp::export(rng = false)]]
void native_use_tape(SEXP owner, bool is_open) {
  Tape::current() = owned_by<Tape>(owner);
  if (Tape::current() != nullptr) Tape::current()->is_open = is_open;
}

// [[Rcpp::export(rng = false)]]
void native_end_tape(SEXP owner) {
  const auto tape = owned_by<Tape>(owner);
  if (tape == nullptr) return;
  if (tape == Tape::current()) Tape::current().reset();
  tape->clear();
  release(owner);
}

// [[Rcpp::export(rng = false)]]
SEXP native_value_of(SEXP x, bool is_kept) { return value_of(x, is_kept); }

// [[Rcpp::export(rng = false)]]
SEXP native_values_of(Rcpp::List inputs) {
  const Rcpp::Shield<SEXP> values(Rf_shallow_duplicate(inputs));
  for (Index k = 0; k < inputs.size(); ++k) SET_VECTOR_ELT(values, k, value_of(inputs[k]));
  return values;
}

// [[Rcpp::export(rng = false)]]
bool native_are_plain(Rcpp::List values) {
  return std::all_of(values.begin(), values.end(),
                     [](SEXP x) { return x == R_NilValue || is_plain(x); });
}

// As Tape::step_of().
// [[Rcpp::export(rng = false)]]
SEXP native_steps_of(Rcpp::List inputs) {
  const auto& tape = Tape::current();
  const Rcpp::Shield<SEXP> steps(Rf_allocVector(INTSXP, inputs.size()));
  for (Index k = 0; k < inputs.size(); ++k) {
    SEXP x = inputs[k];
    INTEGER(steps)[k] = tape != nullptr ? tape->step_of(x) : is_tracked(x) ? Tape::kEnded : 0;
  }
  return steps;
}

// A step that depends on nothing, or on what its `rule` says. One on a device needs a rule even so,
// which will hold its adjoint.
// [[Rcpp::export(rng = false)]]
SEXP native_add_step(SEXP value, SEXP rule, bool is_leaf) {
  Tape& tape = tape_with(0);
  const bool is_on_device = TYPEOF(value) == S4SXP;
  const Rcpp::Shield<SEXP> x(
      tape.add_step(value, is_on_device ? tape::Record::kOnDevice : Rf_xlength(value)));
  if (is_on_device || !is_leaf) tape.set_rule(tape.record.steps(), rule);
  if (!is_leaf) tape.record.link(0, tape::Ruled{});
  return x;
}

// The number of its cells for a step on the host, and otherwise its rule.
// [[Rcpp::export(rng = false)]]
SEXP native_step(int step) {
  const Tape& tape = tape_with(step);
  const Index size = tape.record.size(step);
  return size < 0 ? tape.rule(step) : Rf_ScalarReal(static_cast<double>(size));
}

// A longer `bar` is wrapped round, since the value was recycled.
// [[Rcpp::export(rng = false)]]
void native_add_adjoint(int step, Rcpp::NumericVector bar) {
  std::vector<double>& sums = tape_with(step).record.adjoint(step);
  const auto size = static_cast<Index>(sums.size());
  for (Index start = 0; size > 0 && start < bar.size(); start += size) {
    const Index count = std::min(size, bar.size() - start);
    for (Index k = 0; k < count; ++k) sums[k] += bar[start + k];
  }
}

// [[Rcpp::export(rng = false)]]
SEXP native_adjoint(int step) { return Rcpp::wrap(tape_with(step).record.adjoint(step)); }

// The next rule to apply and its adjoint, unless that is on a device. NULL when none is left.
// [[Rcpp::export(rng = false)]]
SEXP native_sweep_back() {
  Tape& tape = tape_with(0);
  const tape::Step step = tape.record.sweep();
  if (step == 0) return R_NilValue;
  const Rcpp::List found = Rcpp::List::create(tape.rule(step), tape.record.adjoint(step));
  tape.drop_rule(step);
  return found;
}
