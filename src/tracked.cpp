#include "tracked.h"

#include <algorithm>
#include <array>
#include <string_view>

namespace gpugp::glue {
namespace {

struct SlotNames {
  SEXP value = Rf_install("value"), step = Rf_install("step"), tape = Rf_install("tape");
};

const SlotNames& slot_names() {
  static const SlotNames names;
  return names;
}

// A value that was assigned to is in a box, which is an external pointer. That protects either the
// numbers, or a list of the next version's box, the positions that changed and their old cells. Its
// tag is set once R may be keeping the numbers.
enum UndoField { kNextBox, kPositions, kOldCells, kUndoFields };

bool is_box(SEXP x) { return TYPEOF(x) == EXTPTRSXP; }

bool is_superseded(SEXP box) { return TYPEOF(R_ExternalPtrProtected(box)) == VECSXP; }

SEXP copy_as_doubles(SEXP x) {
  const Rcpp::Shield<SEXP> doubles(Rf_coerceVector(x, REALSXP));
  const Rcpp::Shield<SEXP> copy(Rf_allocVector(REALSXP, XLENGTH(x)));
  std::copy_n(REAL(doubles), XLENGTH(x), REAL(copy));
  SHALLOW_DUPLICATE_ATTRIB(copy, x);
  return copy;
}

void restore_version(SEXP box) {
  std::vector<SEXP> notes;
  SEXP latest = box;
  for (; is_superseded(latest); latest = VECTOR_ELT(notes.back(), kNextBox)) {
    notes.push_back(R_ExternalPtrProtected(latest));
  }
  const Rcpp::Shield<SEXP> value(copy_as_doubles(R_ExternalPtrProtected(latest)));
  for (auto note = notes.rbegin(); note != notes.rend(); ++note) {
    SEXP at = VECTOR_ELT(*note, kPositions);
    const double* old = REAL(VECTOR_ELT(*note, kOldCells));
    for (Index k = 0; k < XLENGTH(at); ++k) REAL(value)[static_cast<Index>(REAL(at)[k])] = old[k];
  }
  R_SetExternalPtrProtected(box, value);
}

void supersede(SEXP box, SEXP next, const std::vector<Index>& at) {
  const auto count = static_cast<Index>(at.size());
  const Rcpp::Shield<SEXP> note(Rf_allocVector(VECSXP, kUndoFields));
  SET_VECTOR_ELT(note, kNextBox, next);
  double* positions = REAL(SET_VECTOR_ELT(note, kPositions, Rf_allocVector(REALSXP, count)));
  double* old = REAL(SET_VECTOR_ELT(note, kOldCells, Rf_allocVector(REALSXP, count)));
  const double* cells = REAL(R_ExternalPtrProtected(box));
  for (Index k = 0; k < count; ++k) {
    positions[k] = static_cast<double>(at[k]);
    old[k] = cells[at[k]];
  }
  R_SetExternalPtrProtected(box, note);
}

}  // namespace

bool is_tracked(SEXP x) {
  return TYPEOF(x) == S4SXP && Rf_getAttrib(x, slot_names().step) != R_NilValue &&
         std::string_view(CHAR(Rf_asChar(Rf_getAttrib(x, R_ClassSymbol)))) == "gpu_tracked";
}

bool is_plain(SEXP x) {
  const auto type = TYPEOF(x);
  return (type == REALSXP || type == INTSXP || type == LGLSXP) && Rf_isObject(x) == FALSE;
}

SEXP value_of(SEXP x, bool is_kept) {
  if (!is_tracked(x)) return x;
  SEXP value = Rf_getAttrib(x, slot_names().value);
  if (!is_box(value)) return value;
  if (is_superseded(value)) restore_version(value);
  if (is_kept) R_SetExternalPtrTag(value, slot_names().value);
  return R_ExternalPtrProtected(value);
}

SEXP overwritten(SEXP x, const std::vector<Index>& at, tape::Numbers source) {
  SEXP old = value_of(x, false);
  SEXP box = Rf_getAttrib(x, slot_names().value);
  const bool is_free = is_box(box) && R_ExternalPtrTag(box) == R_NilValue;
  const Rcpp::Shield<SEXP> value(is_free ? old : copy_as_doubles(old));
  const Rcpp::Shield<SEXP> next(R_MakeExternalPtr(nullptr, R_NilValue, value));
  if (is_free) supersede(box, next, at);
  double* cells = REAL(value);
  for (size_t k = 0; k < at.size(); ++k) {
    cells[at[k]] = source.data[static_cast<Index>(k) % source.size];
  }
  return next;
}

// What a tape keeps may lead back to its owner. As the value of a weak reference it does not keep
// that alive, and is not saved with it.
SEXP Tape::start(SEXP blank) {
  const auto tape = std::make_shared<Tape>();
  const Rcpp::Shield<SEXP> owner(make_owner(tape));
  const Rcpp::Shield<SEXP> head(Rf_cons(R_NilValue, R_NilValue));
  tape->owner_ = owner;
  tape->kept_ = R_WeakRefValue(R_MakeWeakRef(owner, head, R_NilValue, FALSE));
  tape->blank_ = CAR(tape->keep(blank));
  tape->frame_ = CAR(tape->keep(R_NewEnv(R_BaseEnv, FALSE, 0)));
  return owner;
}

std::shared_ptr<Tape>& Tape::current() {
  static std::shared_ptr<Tape> tape;
  return tape;
}

void Tape::clear() { SETCDR(kept_, R_NilValue); }

SEXP Tape::keep(SEXP x) {
  SETCDR(kept_, Rf_cons(x, CDR(kept_)));
  return CDR(kept_);
}

tape::Step Tape::step_of(SEXP x) const {
  if (!is_tracked(x)) return 0;
  const tape::Step step = Rf_asInteger(Rf_getAttrib(x, slot_names().step));
  if (Rf_getAttrib(x, slot_names().tape) != owner_ || step < 1 || step > record.steps()) {
    return kEnded;
  }
  return is_open ? step : kClosed;
}

SEXP Tape::add_step(SEXP value, Index size) {
  const Rcpp::Shield<SEXP> held(value);
  const Rcpp::Shield<SEXP> x(Rf_shallow_duplicate(blank_));
  Rf_setAttrib(x, slot_names().value, value);
  Rf_setAttrib(x, slot_names().tape, owner_);
  Rf_setAttrib(x, slot_names().step, Rcpp::Shield<SEXP>(Rf_ScalarInteger(record.add_step(size))));
  return x;
}

tape::Numbers Tape::keep_numbers(SEXP value) {
  // The cells of an ALTREP object may move.
  const bool is_steady = TYPEOF(value) == REALSXP && ALTREP(value) == 0;
  SEXP kept = CAR(keep(is_steady ? value : copy_as_doubles(value)));
  return {REAL(kept), XLENGTH(kept)};
}

// The values go by name, which keeps them out of R's messages.
SEXP Tape::call(SEXP name, std::initializer_list<SEXP> values, SEXP arguments) const {
  static const std::array<SEXP, 2> names{Rf_install("x"), Rf_install("y")};
  const Rcpp::Shield<SEXP> rest(values.size() > 1 ? Rf_cons(names[1], arguments) : arguments);
  const Rcpp::Shield<SEXP> code(Rf_lcons(name, Rf_cons(names[0], rest)));
  size_t position = 0;
  for (SEXP value : values) Rf_defineVar(names.at(position++), value, frame_);
  return Rcpp::Rcpp_fast_eval(code, frame_);
}

SEXP Tape::rule(tape::Step step) const {
  const auto found = rules_.find(step);
  return found == rules_.end() ? R_NilValue : CAR(found->second);
}

void Tape::drop_rule(tape::Step step) {
  SETCAR(rules_.at(step), R_NilValue);
  rules_.erase(step);
}

}  // namespace gpugp::glue
