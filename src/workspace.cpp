// A workspace is an environment that is not saved. It stands in a fit or an objective as an ALTREP
// raw vector of one byte, which is read back with a new environment. That holds only `to_save`: the
// value of any such variable, or what it gave if it was a function.
#include "glue.h"

// clang-format off
#include <R_ext/Altrep.h>
// clang-format on

namespace {

R_altrep_class_t workspace_class;

SEXP new_workspace() {
  SEXP content = PROTECT(R_NewEnv(R_EmptyEnv, TRUE, 8));
  SEXP workspace = R_new_altrep(workspace_class, content, PROTECT(Rf_ScalarRaw(0)));
  UNPROTECT(2);
  return workspace;
}

SEXP state_of(SEXP workspace) {
  SEXP name = Rf_install("to_save");
  SEXP content = R_altrep_data1(workspace);
  if (R_existsVarInFrame(content, name) == FALSE) return R_NilValue;
  SEXP saved = Rf_eval(name, content);
  if (Rf_isFunction(saved) == FALSE) return saved;
  SEXP state = Rf_eval(PROTECT(Rf_lang1(saved)), R_BaseEnv);
  UNPROTECT(1);
  return state;
}

SEXP from_state(SEXP /*class*/, SEXP state) {
  SEXP workspace = PROTECT(new_workspace());
  if (state != R_NilValue) Rf_defineVar(Rf_install("to_save"), state, R_altrep_data1(workspace));
  UNPROTECT(1);
  return workspace;
}

}  // namespace

// [[Rcpp::init]]
void register_workspace_class(DllInfo* dll) {
  workspace_class = R_make_altraw_class("gp_workspace", "gpugp", dll);
  R_set_altrep_Length_method(workspace_class, [](SEXP) { return R_xlen_t{1}; });
  R_set_altvec_Dataptr_method(workspace_class,
                              [](SEXP x, Rboolean) -> void* { return RAW(R_altrep_data2(x)); });
  R_set_altrep_Duplicate_method(workspace_class, [](SEXP x, Rboolean) {
    return R_new_altrep(workspace_class, R_altrep_data1(x), R_altrep_data2(x));
  });
  R_set_altrep_Serialized_state_method(workspace_class, state_of);
  R_set_altrep_Unserialize_method(workspace_class, from_state);
}

// [[Rcpp::export(rng = false)]]
SEXP native_workspace() { return new_workspace(); }

// NULL for anything that is not a workspace.
// [[Rcpp::export(rng = false)]]
SEXP native_workspace_content(SEXP x) {
  const bool is_ours = ALTREP(x) != 0 && R_altrep_inherits(x, workspace_class) != FALSE;
  return is_ours ? R_altrep_data1(x) : R_NilValue;
}
