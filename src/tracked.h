// Tracked values, and the tape that they are on, as R holds them.
#ifndef GPUGP_TRACKED_H
#define GPUGP_TRACKED_H

#include <initializer_list>
#include <unordered_map>
#include <vector>

#include "glue.h"
#include "tape/record.h"

namespace gpugp::glue {

bool is_tracked(SEXP x);

// Numbers on the host, with no class.
bool is_plain(SEXP x);

// What a tracked value stands for, or else x itself. Only what is not `kept` may later be
// overwritten.
SEXP value_of(SEXP x, bool is_kept = true);

// What stands for x's value with the cells `at` overwritten by `source`, recycled. It takes over
// the old value's memory if it can, and leaves that with a note of how to undo the change (Baker's
// shallow binding).
SEXP overwritten(SEXP x, const std::vector<Index>& at, tape::Numbers source);

class Tape {
 public:
  static constexpr tape::Step kEnded = -1, kClosed = -2;

  // Gives the owner of a new tape, whose tracked values are copies of `blank`.
  static SEXP start(SEXP blank);

  // Null outside an evaluation.
  static std::shared_ptr<Tape>& current();

  // Lets go of all that it keeps.
  void clear();

  // 0 for a constant, and kEnded or kClosed for a tracked value that cannot be used now.
  tape::Step step_of(SEXP x) const;

  // Adds a step of `size` cells, and gives its tracked value.
  SEXP add_step(SEXP value, Index size);

  // The cells of a plain value, for as long as the tape lasts.
  tape::Numbers keep_numbers(SEXP value);

  // R's own answer from the function of this name, for one or two values and other `arguments`.
  SEXP call(SEXP name, std::initializer_list<SEXP> values, SEXP arguments = R_NilValue) const;

  // What R knows of a step that it has the rule for.
  void set_rule(tape::Step step, SEXP rule) { rules_[step] = keep(rule); }
  SEXP rule(tape::Step step) const;
  void drop_rule(tape::Step step);

  tape::Record record;
  bool is_open = false;

 private:
  // Gives the cell of the list that holds it.
  SEXP keep(SEXP x);

  SEXP owner_ = nullptr, kept_ = nullptr, blank_ = nullptr, frame_ = nullptr;
  std::unordered_map<tape::Step, SEXP> rules_;
};

}  // namespace gpugp::glue

#endif
