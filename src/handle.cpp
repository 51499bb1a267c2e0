// A gpu_matrix's handle is an ALTREP raw vector, because R asks those for their state when it
// saves them. The first datum is a list of one: the node's owner, or the saved state until it is
// first used. The second is the vector's own bytes, which are unique so that identical() can tell
// matrices apart.
#include <array>
#include <chrono>
#include <cstring>

#include "core/host.h"
#include "glue.h"

// clang-format off
#include <R_ext/Altrep.h>
// clang-format on

namespace gpugp::glue {
namespace {

R_altrep_class_t handle_class;

SEXP new_handle(SEXP content) {
  static std::int64_t made = 0;
  const std::array<std::int64_t, 3> unique{
      ++made, host::process_id(), std::chrono::system_clock::now().time_since_epoch().count()};
  const Rcpp::Shield<SEXP> kept(content), box(Rf_allocVector(VECSXP, 1));
  const Rcpp::Shield<SEXP> bytes(Rf_allocVector(RAWSXP, sizeof unique));
  SET_VECTOR_ELT(box, 0, kept);
  std::memcpy(RAW(bytes), unique.data(), sizeof unique);
  return R_new_altrep(handle_class, box, bytes);
}

SEXP content_of(SEXP handle) { return VECTOR_ELT(R_altrep_data1(handle), 0); }

struct Slots {
  SEXP handle = Rf_install("handle"), labels = Rf_install("labels");
  SEXP is_logical = Rf_install("is_logical");
};

const Slots& slots() {
  static const Slots symbols;
  return symbols;
}

SEXP handle_of(SEXP matrix) {
  SEXP handle = Rf_getAttrib(matrix, slots().handle);
  if (ALTREP(handle) == 0 || R_altrep_inherits(handle, handle_class) == FALSE) {
    throw BadArgument(
        "this gpu_matrix has no data: it is damaged, or was saved with `version = 2`, which loses "
        "them. Use version 3.");
  }
  return handle;
}

bool says_anything(SEXP labels) {
  if (Rf_xlength(labels) == 0) return false;
  require(TYPEOF(labels) == VECSXP && XLENGTH(labels) == 2, "labels must be a list of two");
  return Rf_isNull(VECTOR_ELT(labels, 0)) == FALSE || Rf_isNull(VECTOR_ELT(labels, 1)) == FALSE ||
         Rf_isNull(Rf_getAttrib(labels, R_NamesSymbol)) == FALSE;
}

// The R code trusts the other slots once the handle has been used.
void check_slots(SEXP matrix, const Node& x) {
  SEXP flag = Rf_getAttrib(matrix, slots().is_logical), labels = labels_of(matrix);
  const auto names_fit = [labels](R_xlen_t axis, Index extent) {
    SEXP names = VECTOR_ELT(labels, axis);
    return Rf_isNull(names) != FALSE || (TYPEOF(names) == STRSXP && XLENGTH(names) == extent);
  };
  const auto require_slot = [](bool holds, const char* name) {
    if (!holds) throw BadArgument(std::string("this gpu_matrix is damaged: see its ") + name + ".");
  };
  require_slot(TYPEOF(matrix) == S4SXP && Rf_isS4(matrix) != FALSE, "type");
  require_slot(TYPEOF(flag) == LGLSXP && XLENGTH(flag) == 1 && LOGICAL(flag)[0] != NA_LOGICAL,
               "slot `is_logical`");
  require_slot(TYPEOF(labels) == VECSXP &&
                   (XLENGTH(labels) == 0 ||
                    (XLENGTH(labels) == 2 && names_fit(0, x.rows) && names_fit(1, x.cols))),
               "slot `labels`");
}

// R calls this from C, so an R error here must find no C++ object to skip.
SEXP saved_state(SEXP handle) {
  if (TYPEOF(content_of(handle)) != EXTPTRSXP) return content_of(handle);
  SEXP package = PROTECT(R_FindNamespace(PROTECT(Rf_mkString("gpugp"))));
  SEXP state = Rf_eval(PROTECT(Rf_lang2(Rf_install("save_matrix"), handle)), package);
  UNPROTECT(3);
  return state;
}

}  // namespace

SEXP make_handle(const Expr& x) { return new_handle(make_owner(x)); }

SEXP make_matrix(SEXP blank, SEXP handle, SEXP labels, bool is_logical) {
  require(TYPEOF(blank) == S4SXP, "a new matrix must start from a blank one");
  const Rcpp::Shield<SEXP> kept(handle), matrix(Rf_shallow_duplicate(blank));
  Rf_setAttrib(matrix, slots().handle, kept);
  if (says_anything(labels)) Rf_setAttrib(matrix, slots().labels, labels);
  Rf_setAttrib(matrix, slots().is_logical, Rf_ScalarLogical(static_cast<int>(is_logical)));
  return matrix;
}

SEXP labels_of(SEXP matrix) { return Rf_getAttrib(matrix, slots().labels); }

Expr expr_of(SEXP matrix) {
  SEXP handle = handle_of(matrix);
  if (TYPEOF(content_of(handle)) == VECSXP) {
    const Rcpp::RObject restored = r_function("restore_matrix")(content_of(handle));
    SET_VECTOR_ELT(R_altrep_data1(handle), 0, content_of(handle_of(restored)));
  }
  Expr x = owned_by<Node>(content_of(handle));
  if (!x) throw BadArgument("this gpu_matrix has been freed, by gpu_free() or by unloading gpugp.");
  check_slots(matrix, *x);
  return x;
}

}  // namespace gpugp::glue

using namespace gpugp::glue;

// [[Rcpp::init]]
void register_handle_class(DllInfo* dll) {
  handle_class = R_make_altraw_class("gpu_matrix_handle", "gpugp", dll);
  R_set_altrep_Length_method(handle_class, [](SEXP x) { return XLENGTH(R_altrep_data2(x)); });
  R_set_altvec_Dataptr_method(handle_class,
                              [](SEXP x, Rboolean) -> void* { return RAW(R_altrep_data2(x)); });
  R_set_altrep_Duplicate_method(handle_class, [](SEXP x, Rboolean) {
    return R_new_altrep(handle_class, R_altrep_data1(x), R_altrep_data2(x));
  });
  R_set_altrep_Serialized_state_method(handle_class, saved_state);
  R_set_altrep_Unserialize_method(handle_class, [](SEXP, SEXP state) { return new_handle(state); });
}

// [[Rcpp::export(rng = false)]]
SEXP native_matrix(SEXP blank, SEXP handle, SEXP labels, bool is_logical) {
  return guarded([&] { return make_matrix(blank, handle, labels, is_logical); });
}

// [[Rcpp::export(rng = false)]]
SEXP native_labels(SEXP x) {
  return guarded([&] {
    expr_of(x);
    return XLENGTH(labels_of(x)) > 0 ? labels_of(x) : R_NilValue;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_free(SEXP x) {
  return guarded([&] {
    SEXP handle = handle_of(x);
    release(content_of(handle));
    SET_VECTOR_ELT(R_altrep_data1(handle), 0, R_MakeExternalPtr(nullptr, R_NilValue, R_NilValue));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_is_freed(SEXP x) {
  return guarded([&] {
    SEXP content = content_of(handle_of(x));
    return TYPEOF(content) == EXTPTRSXP && held_by(content) == nullptr;
  });
}
