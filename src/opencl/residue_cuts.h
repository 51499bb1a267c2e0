// How a product from 8-bit residues is cut to fit a workspace.
#ifndef GPUGP_OPENCL_RESIDUE_CUTS_H
#define GPUGP_OPENCL_RESIDUE_CUTS_H

#include "opencl/tile_product.h"

namespace gpugp::opencl {

// In each layer of this depth, `cols` columns of b are converted and kept, and a passes by in
// strips of these rows.
struct ResidueCuts {
  Index rows, cols, depth;
  double bytes;  // of the workspace
};

// Nothing, if there is no memory to work in.
std::optional<ResidueCuts> choose_residue_cuts(OpenClBackend& backend, const TileProduct& product);

// One for each modulus, and one of magnitudes if each cell must be checked.
Index residue_planes(Accuracy accuracy);

// The size of the fewest equal parts, each of whole tiles, that are no larger than `most`.
Index even_part(Index size, double most, Index tile);

}  // namespace gpugp::opencl

#endif
