#include <unordered_map>

#include "glue.h"

namespace gpugp::glue {
namespace {

struct Share {
  std::any object;
  SEXP finalizer;
};

// By owner, so that no pointer's address is trusted. Finalizers must all have run before this
// library is unloaded.
std::unordered_map<SEXP, Share>& shares() {
  static auto* const all = new std::unordered_map<SEXP, Share>();
  return *all;
}

void finalize(SEXP owner) {
  R_ClearExternalPtr(owner);
  shares().erase(owner);
}

}  // namespace

SEXP own(std::any shared_object) {
  const Rcpp::Shield<SEXP> owner(R_MakeExternalPtr(nullptr, R_NilValue, R_NilValue));
  SEXP finalizer = R_MakeWeakRefC(owner, R_NilValue, finalize, FALSE);
  Share& share = shares()[owner] = {std::move(shared_object), finalizer};
  R_SetExternalPtrAddr(owner, &share);  // identical() compares addresses
  return owner;
}

const std::any* held_by(SEXP owner) {
  if (TYPEOF(owner) != EXTPTRSXP || R_ExternalPtrAddr(owner) == nullptr) return nullptr;
  const auto found = shares().find(owner);
  require(found != shares().end(), "an external pointer must be one of gpugp's");
  return found->second.object.has_value() ? &found->second.object : nullptr;
}

void release(SEXP owner) {
  if (held_by(owner) != nullptr) shares().at(owner).object.reset();
}

void release_everything() {
  while (!shares().empty()) R_RunWeakRefFinalizer(shares().begin()->second.finalizer);
}

}  // namespace gpugp::glue

using namespace gpugp::glue;

// [[Rcpp::export(rng = false)]]
bool native_is_held(SEXP owner) { return held_by(owner) != nullptr; }

// [[Rcpp::export(rng = false)]]
void native_release(SEXP owner) { release(owner); }

// A reference that does not keep its owner from being collected.
// [[Rcpp::export(rng = false)]]
SEXP native_weak_reference(SEXP owner) {
  require(TYPEOF(owner) == EXTPTRSXP || Rf_isNull(owner) != FALSE,
          "an owner must be an external pointer");
  return R_MakeWeakRef(owner, R_NilValue, R_NilValue, FALSE);
}

// NULL once the owner has been collected.
// [[Rcpp::export(rng = false)]]
SEXP native_referent(SEXP reference) {
  require(TYPEOF(reference) == WEAKREFSXP, "a reference must be a weak one");
  return R_WeakRefKey(reference);
}
