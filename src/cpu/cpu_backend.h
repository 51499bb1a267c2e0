#ifndef GPUGP_CPU_CPU_BACKEND_H
#define GPUGP_CPU_CPU_BACKEND_H

#include <algorithm>
#include <utility>

#include "core/blocked_backend.h"

namespace gpugp::cpu {

// Column-major, as LAPACK wants it. A packed matrix keeps zeros in its other half.
struct DenseStorage : Storage {
  DenseStorage(Backend& backend, Index rows, Index cols, Packing packing, Pool::Buffer memory)
      : Storage(backend, rows, cols, packing), memory(std::move(memory)), stride(rows) {}

  Pool::Buffer memory;
  Index stride;
};

// A block's memory, before any transposition.
class Cells {
 public:
  explicit Cells(const Block& block)
      : stride_(static_cast<const DenseStorage&>(*block.storage()).stride),
        data_(
            static_cast<double*>(static_cast<const DenseStorage&>(*block.storage()).memory.get()) +
            block.first_row() + block.first_col() * stride_) {}
  Cells(double* data, Index stride) : stride_(stride), data_(data) {}

  double& operator()(Index row, Index col) const { return data_[row + col * stride_]; }
  double* data() const { return data_; }
  Index stride() const { return stride_; }

 private:
  Index stride_;
  double* data_;
};

struct Range {
  Index first, end;
  Index size() const { return std::max<Index>(0, end - first); }
};

// The rows of one column, among `rows`, that lie inside a band.
inline Range rows_inside(Band band, Index col, Range rows) {
  return {std::max(rows.first, col - band.last), std::min(rows.end, col - band.first + 1)};
}

// R's BLAS has no single precision, so both precisions compute in double.
class CpuBackend final : public BlockedBackend {
 public:
  static CpuBackend& instance(Precision precision);

  std::string id() const override { return "cpu"; }
  Precision precision() const override { return precision_; }
  Index block_size() const override { return 128; }
  Pool& pool() override;
  void wait() override {}

  Block allocate(Index rows, Index cols, Packing packing) override;
  bool upload(const Block& target, const double* from) override;
  void download(const Block& source, double* to) override;
  Block evaluate(const Program& program, const Block* target, const Fold* fold) override;
  void scatter(const Block& target, const Block& cells) override;
  void reflect_columns(const Block& panel, const Block& leads) override;
  void covariance(const Block& target, const CovarianceBlock& block, const Block& diagonal,
                  std::optional<Index> by_input) override;
  void covariance_adjoint(const CovarianceTotals& totals, const CovarianceBlock& block,
                          const CovarianceWeights& weights) override;
  void covariance_tangents(const Block& target, const Covariance& covariance, const Block& x,
                           const Block& vector) override;
  std::unique_ptr<VecchiaSums> vecchia(const Neighbourhoods& sets) override;
  std::unique_ptr<SparseAlgebra> sparse_algebra() override;

 private:
  explicit CpuBackend(Precision precision) : precision_(precision) {}

  Cut choose_cut(const Product& product) override;
  void multiply_block(const Product& product) override;
  void solve_block(const Block& x, const Block& t, Triangle part) override;
  void factor_block(const Block& a) override;
  void pivot_block(const Block& a, const Block& order, Index first, Index count) override;
  Block upper_twin(const Block& lower) override;
  void set_identity(const Block& square) override;
  void move(const Block& to, const Block& from) override;

  Precision precision_;
};

}  // namespace gpugp::cpu

#endif
