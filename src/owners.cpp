#include <set>

#include "glue.h"

namespace gpugp::glue {
namespace {

struct Share {
  std::shared_ptr<void> object;
  SEXP finalizer;
};

// Finalizers must all have run before this library is unloaded, so they are kept track of.
std::set<Share*>& shares() {
  static auto* const all = new std::set<Share*>();
  return *all;
}

void finalize(SEXP owner) {
  auto* share = static_cast<Share*>(R_ExternalPtrAddr(owner));
  R_ClearExternalPtr(owner);
  shares().erase(share);
  delete share;
}

}  // namespace

SEXP make_owner(std::shared_ptr<void> object) {
  const Rcpp::Shield<SEXP> owner(R_MakeExternalPtr(nullptr, R_NilValue, R_NilValue));
  SEXP finalizer = R_MakeWeakRefC(owner, R_NilValue, finalize, FALSE);
  auto* share = new Share{std::move(object), finalizer};
  shares().insert(share);
  R_SetExternalPtrAddr(owner, share);
  return owner;
}

std::shared_ptr<void> owned_by(SEXP owner) {
  if (TYPEOF(owner) != EXTPTRSXP) return nullptr;
  const auto* share = static_cast<Share*>(R_ExternalPtrAddr(owner));
  return share != nullptr ? share->object : nullptr;
}

void release(SEXP owner) {
  if (owned_by(owner)) static_cast<Share*>(R_ExternalPtrAddr(owner))->object.reset();
}

void release_everything() {
  while (!shares().empty()) R_RunWeakRefFinalizer((*shares().begin())->finalizer);
}

}  // namespace gpugp::glue
