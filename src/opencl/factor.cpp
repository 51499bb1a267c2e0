// The steps of the factorisations that are one tile wide.
#include "opencl/launch.h"
#include "opencl/trials.h"

namespace gpugp::opencl {
namespace {

struct Solve {
  cl_long rows;
  cl_int size, x_transposed, t_transposed, reversed, unit_diagonal, unused;
};

}  // namespace

void OpenClBackend::solve_block(const Block& x, const Block& t, Triangle part) {
  // Thin strips finish soonest while each has a compute unit to itself.
  const bool few = limits().is_gpu && x.rows() * layers() <= limits().side * limits().compute_units;
  const Index strip = Index{few ? 1 : 2} * limits().side;
  Launch launch(*this, "solve_tile", {"linalg/solve_tile.cl"}, define("STRIP", strip));
  launch.checked_by(trials::solve(block_size()));
  launch << Solve{x.rows(),
                  static_cast<cl_int>(t.rows()),
                  x.is_transposed(),
                  t.is_transposed(),
                  is_lower(part),
                  is_unit(part),
                  0}
         << x << t;
  launch.run(ceil_divide(x.rows(), strip), {"solve tile", cells(x.rows(), t.rows() * t.rows())});
}

void OpenClBackend::factor_block(const Block& a) {
  (Launch(*this, "factor_tile", {"linalg/factor_tile.cl"}) << static_cast<cl_int>(a.rows()) << a)
      .checked_by(trials::factor(block_size()))
      .run(1, {"factor tile", cells(a.rows(), a.rows() * a.rows()) / 3});
}

Block OpenClBackend::upper_twin(const Block& lower) {
  auto twin = std::make_shared<TiledStorage>(tiled(lower));
  twin->rows = twin->cols;
  twin->packing = Packing::Upper;
  return Block(twin);
}

void OpenClBackend::move(const Block& to, const Block& from) {
  const Index tile = block_size();
  const Index tiles = ceil_divide(from.rows(), tile) * ceil_divide(from.cols(), tile);
  Launch launch(*this, "move_tiles", {"core/move_tiles.cl"});
  launch.checked_by(trials::inverse(tile));
  launch << cl_long{from.rows()} << to << from;
  launch.run(tiles * tile / limits().side,
             {"move tiles", 0, 3 * cells(tiles * tile, tile * real_bytes())});
}

}  // namespace gpugp::opencl
