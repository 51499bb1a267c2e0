#ifndef GPUGP_CPU_CPU_BACKEND_H
#define GPUGP_CPU_CPU_BACKEND_H

#include "core/blocked_backend.h"
#include "cpu/column_storage.h"

namespace gpugp::cpu {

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
  Block lower_twin(const Block& full) override;
  PieceShape piece_shape(Index size) override;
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
  bool cut_between_slices(const Product& product);
  void move(const Block& to, const Block& from) override;

  Precision precision_;
};

}  // namespace gpugp::cpu

#endif
