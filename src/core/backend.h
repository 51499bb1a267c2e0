#ifndef GPUGP_CORE_BACKEND_H
#define GPUGP_CORE_BACKEND_H

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/block.h"
#include "core/covariance.h"
#include "core/pool.h"
#include "core/program.h"
#include "core/spectral_steps.h"

namespace gpugp {

struct Neighbourhoods;
class SparseAlgebra;
class VecchiaSums;

// What a solve reads of its square block.
enum class Triangle { Lower, Upper, UnitLower, UnitUpper };

constexpr bool is_lower(Triangle part) {
  return part == Triangle::Lower || part == Triangle::UnitLower;
}
constexpr bool is_unit(Triangle part) {
  return part == Triangle::UnitLower || part == Triangle::UnitUpper;
}

// What the rounding error of a cell of a b must be small beside: the sum of the sizes of that
// cell's terms, or only the norm of its row of a times that of its column of b.
enum class Accuracy { ByCell, ByRow };

// c = alpha a b, or c += alpha a b.
struct Product {
  Block c, a, b;
  double alpha = 1;
  bool accumulate = false;
  Accuracy accuracy = Accuracy::ByCell;

  Index depth() const { return a.cols(); }
  double flops() const { return 2 * cells(c.rows(), c.cols()) * static_cast<double>(depth()); }
};

// The covariances between the rows of x and those of x2.
struct CovarianceBlock {
  const Covariance& covariance;
  Block x, x2;
  // In a back end with layers, this may have each one's own parameters for that covariance.
  const Covariance* by_layer = nullptr;
};

// A cell's weight is bar + v v2'. Where bar is a lower half, the diagonal's weight is halved.
struct CovarianceWeights {
  Block bar, v, v2;  // v and v2 may have no columns
};

// What an adjoint adds to. `sums` is a vector, laid out as CovarianceSums says. The others are
// empty, or have a row for each point and a column for each entry: the derivative by what that
// reads.
struct CovarianceTotals {
  Block sums, by_x, by_x2;
};

struct KernelTime {
  std::string kernel;
  double launches = 0, seconds = 0, flops = 0, bytes = 0;
};

// One device at one precision. Operations may return before they are done, and run in order.
// Blocks that are written to are never mirrored.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  virtual std::string id() const = 0;
  virtual Precision precision() const = 0;
  virtual Index block_size() const = 0;
  virtual Pool& pool() = 0;
  virtual void wait() = 0;
  virtual void start_profile() {}
  virtual std::vector<KernelTime> finish_profile() { return {}; }
  virtual Index programs_built() const { return 0; }

  // What is too large to hold twice passes through a scratch matrix, piece by piece. This is its
  // shape, for a square of this size. Unless they are the size, both sides are whole blocks.
  struct PieceShape {
    Index length, width;
  };
  virtual PieceShape piece_shape(Index size) = 0;

  // The cells are undefined until written.
  virtual Block allocate(Index rows, Index cols, Packing packing) = 0;

  // Likewise, but in the memory of a whole, full matrix of the same shape, which is no wider than
  // it is tall and at least a block wide.
  virtual Block lower_twin(const Block& full) = 0;

  // Copy a whole storage from and to column-major memory. upload() returns whether every stored
  // cell is known to be finite.
  virtual bool upload(const Block& target, const double* from) = 0;
  virtual void download(const Block& source, double* to) = 0;

  // How many square problems of this size are worth doing in step, and fit.
  virtual Index most_layers(Index /*size*/) { return 1; }

  // A back end whose matrices have so many layers, and whose operations apply to each. It may read
  // this one's matrices, which are then the same in every layer. Its upload() fills every layer
  // alike, and its download() reads the last.
  virtual std::unique_ptr<Backend> with_layers(Index /*layers*/) { return nullptr; }

  // The same copies, for one layer after another.
  virtual void upload_layers(const Block& target, const double* from) { upload(target, from); }
  virtual void download_layers(const Block& source, double* to) { download(source, to); }

  // Writes the program's stored value to the target, if there is one, and returns its folded
  // value, if there is a fold. The target may be an operand, if each cell reads only itself.
  virtual Block evaluate(const Program& program, const Block* target, const Fold* fold) = 0;

  // Each row of `cells` holds a row index, a column index and the value to put there.
  virtual void scatter(const Block& target, const Block& cells) = 0;

  virtual void multiply(const Product& product) = 0;

  // x = x inverse(t).
  virtual void solve_right(const Block& x, const Block& t, Triangle part) = 0;

  // Replaces a lower half by its Cholesky factor L, and any rows under it, which start on a
  // block, by those rows times inverse(L)'. A failure throws NotPositiveDefinite, or leaves NaN
  // at the failing place on the diagonal.
  virtual void cholesky(const Block& a) = 0;

  // The same, and returns inverse(L)' if making that alongside costs little; or else nothing. Its
  // bits are those of invert_transposed().
  virtual Block cholesky_with_inverse(const Block& a) = 0;

  // Returns inverse(lower)', which takes over the storage of `lower`: that is not to be used again.
  virtual Block invert_transposed(const Block& lower) = 0;

  // LU with partial pivoting. The vector `order` has its rows swapped as those of `a` are.
  virtual void lu(const Block& a, const Block& order) = 0;

  // QR of a full, upright panel at most one block wide, in the form of Householder in
  // linalg/reflections.h. `leads` is zero on entry.
  virtual void reflect_columns(const Block& panel, const Block& leads) = 0;

  // Null where eigenvalues are left to the host's LAPACK.
  virtual std::unique_ptr<SpectralSteps> spectral_steps() { return nullptr; }

  // Writes the covariances, plus `diagonal` on the diagonal unless that is empty. With `by_input`,
  // writes their derivatives by that column of x.
  virtual void covariance(const Block& target, const CovarianceBlock& block, const Block& diagonal,
                          std::optional<Index> by_input) = 0;

  virtual void covariance_adjoint(const CovarianceTotals& totals, const CovarianceBlock& block,
                                  const CovarianceWeights& weights) = 0;

  // Each of the CovarianceSums is a weighted sum over a symmetric matrix, a derivative of the
  // covariance of x. Adds that matrix times `vector` to the sum's column of `target`.
  virtual void covariance_tangents(const Block& target, const Covariance& covariance,
                                   const Block& x, const Block& vector) = 0;

  // Readies the device to sum over the neighbourhoods, which must outlive the result.
  virtual std::unique_ptr<VecchiaSums> vecchia(const Neighbourhoods& sets) = 0;

  // Needs double precision.
  virtual std::unique_ptr<SparseAlgebra> sparse_algebra() = 0;
};

}  // namespace gpugp

#endif
