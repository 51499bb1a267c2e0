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

SEXP handle_of(SEXP matrix) {
  SEXP handle = Rf_getAttrib(matrix, Rf_install("handle"));
  if (ALTREP(handle) == 0 || R_altrep_inherits(handle, handle_class) == FALSE) {
    throw BadArgument(
        "this gpu_matrix has no data. Saving with `version = 2` loses them; use version 3.");
  }
  return handle;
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

Expr expr_of(SEXP matrix) {
  SEXP handle = handle_of(matrix);
  if (TYPEOF(content_of(handle)) == VECSXP) {
    const Rcpp::RObject restored = r_function("restore_matrix")(content_of(handle));
    SET_VECTOR_ELT(R_altrep_data1(handle), 0, content_of(handle_of(restored)));
  }
  Expr x = owned_by<Node>(content_of(handle));
  if (!x) throw BadArgument("this gpu_matrix has been freed, by gpu_free() or by unloading gpugp.");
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
