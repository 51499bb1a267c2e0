// The small jobs by which the guard checks kernels. Each has its own tame data and parameters, so
// that it is well conditioned and uses every term, whatever the user's job is like.
#ifndef GPUGP_OPENCL_TRIALS_H
#define GPUGP_OPENCL_TRIALS_H

#include <optional>

#include "core/backend.h"
#include "opencl/guard.h"

namespace gpugp::opencl::trials {

// In the order of the jobs in vecchia.cl.
enum class VecchiaJob { Value, Gradient, Regress, Adjoint, Krige };

Trial factor(Index tile);
Trial panel(Index tile);
Trial solve(Index tile);
Trial product(Index tile);
Trial inverse(Index tile);
Trial thin_solve(Index tile, Index columns);
Trial thin_product(Index tile, Index columns, bool is_symmetric);
Trial lu(Index tile);
Trial reflections(Index tile);

// These keep the form of their arguments, which must outlive them.
Trial covariance(const CovarianceBlock& like, std::optional<Index> by_input);
Trial covariance_adjoint(const CovarianceBlock& like, bool by_points);
Trial covariance_tangents(const Covariance& form, Index inputs);
Trial vecchia(const Covariance& form, const Neighbourhoods& like, VecchiaJob job);

}  // namespace gpugp::opencl::trials

#endif
