#ifndef GPUGP_OPENCL_OPENCL_BACKEND_H
#define GPUGP_OPENCL_OPENCL_BACKEND_H

#include "core/blocked_backend.h"
#include "opencl/device.h"
#include "opencl/guard.h"
#include "opencl/tiled_storage.h"

namespace gpugp::opencl {

struct TileProduct;

// What multiplies planes of bytes: plain OpenCL C, or the instructions of a compute capability.
enum class ByteUnits { None = 0, Turing = 75, Ampere = 80, Warpgroups = 90 };

// Each group of methods is defined beside its launcher, in the file named.
class OpenClBackend final : public BlockedBackend {
 public:
  // fitting.cpp. A back end whose kernels fit the device, and whose speed has been measured.
  static std::unique_ptr<OpenClBackend> open(Device& device, Precision precision);

  OpenClBackend(Device& device, Precision precision, const Limits& limits)
      : device_(device), precision_(precision), limits_(limits), guard_(*this) {}

  std::string id() const override { return device_.id(); }
  Precision precision() const override { return precision_; }
  Index block_size() const override { return Index{1} << limits().tile_shift; }
  Pool& pool() override { return device_.pool(); }
  void wait() override { device_.wait(); }
  void start_profile() override { device_.start_profile(); }
  std::vector<KernelTime> finish_profile() override { return device_.finish_profile(); }
  Index programs_built() const override { return static_cast<Index>(device_.programs_built()); }

  Device& device() const { return device_; }
  const Limits& limits() const { return limits_; }
  Guard& guard() { return guard_; }
  bool only_builds() const { return only_builds_; }
  bool is_single() const { return precision_ == Precision::Single; }
  Index real_bytes() const { return is_single() ? sizeof(float) : sizeof(double); }

  // A cautious share of the measured rate of plain arithmetic. Launches are cut to
  // kSecondsPerLaunch by it, which keeps them under a display's watchdog.
  double flops_per_second() const { return flops_per_second_; }
  double seconds_for(const Work& work) const {
    return (work.flops + 4 * work.bytes) * static_cast<double>(layers_) / flops_per_second_;
  }
  static constexpr double kSecondsPerLaunch = 0.2;

  // fitting.cpp. Runs the body under other limits, which have the same tiles.
  void with_limits(const Limits& limits, const std::function<void()>& body);
  // Runs the body again in small work-groups if its kernel, which must come before any of its
  // effects, is too heavy for large ones.
  void with_fitting_groups(const std::function<void()>& body);

  // layers.cpp
  Index most_layers(Index size) override;
  std::unique_ptr<Backend> with_layers(Index layers) override;
  Index layers() const { return layers_; }
  bool is_layered() const { return is_layered_; }
  // Runs the body with so few layers that a trial takes little.
  void with_few_layers(const std::function<void()>& body);

  // memory.cpp
  Block allocate(Index rows, Index cols, Packing packing) override;
  Block lower_twin(const Block& full) override;
  Pool::Buffer take_reals(Index count) { return pool().take(count * real_bytes()); }

  // transfer.cpp
  bool upload(const Block& target, const double* from) override;
  void download(const Block& source, double* to) override;
  void upload_layers(const Block& target, const double* from) override;
  void download_layers(const Block& source, double* to) override;
  std::shared_ptr<void> staging(Index bytes);
  Pool::Buffer upload_reals(const std::vector<double>& numbers);
  void write_reals(const Pool::Buffer& buffer, const std::vector<double>& numbers);

  // evaluate.cpp
  Block evaluate(const Program& program, const Block* target, const Fold* fold) override;
  void scatter(const Block& target, const Block& cells) override;

  // reflections.cpp
  void reflect_columns(const Block& panel, const Block& leads) override;

  // spectral_steps.cpp
  std::unique_ptr<SpectralSteps> spectral_steps() override;

  // covariance.cpp
  void covariance(const Block& target, const CovarianceBlock& block, const Block& diagonal,
                  std::optional<Index> by_input) override;
  void covariance_adjoint(const CovarianceTotals& totals, const CovarianceBlock& block,
                          const CovarianceWeights& weights) override;
  void covariance_tangents(const Block& target, const Covariance& covariance, const Block& x,
                           const Block& vector) override;

  // covariance_table.cpp
  Pool::Buffer table_for(const Covariance& covariance, const Covariance* by_layer = nullptr);

  // vecchia.cpp
  std::unique_ptr<VecchiaSums> vecchia(const Neighbourhoods& sets) override;

  // sparse.cpp
  std::unique_ptr<SparseAlgebra> sparse_algebra() override;

  // inner_product.cpp
  int matrix_rows();           // of the matrix instruction in use, or 0 for the portable kernel
  bool streams_tiles();        // whether matrix_stream.cl works here
  std::string product_name();  // of the inner product that large products use
  PieceShape piece_shape(Index size) override;

 private:
  // fitting.cpp
  void build_heaviest_kernels();
  void measure_arithmetic();

  // inner_product.cpp
  bool uses_residues(const TileProduct& product);
  bool prefers_residues();  // for all but small products
  bool residues_win_when_large();
  bool residues_win(Index size, double gain);
  ByteUnits byte_units();

  // product.cpp
  Cut choose_cut(const Product& product) override;
  void multiply_block(const Product& product) override;

  // panel.cpp
  bool uses_panels();
  bool is_panel(const Block& a);
  bool idles_on(const Block& a) override;
  bool factor_panel(const Block& a) override;
  bool factor_and_solve_panel(const Block& a, const Block& upper) override;
  bool solve_panel(const Block& x, const Block& t, Triangle part) override;

  // thin_product.cpp
  bool multiply_thin(const Product& product) override;

  // thin_solve.cpp
  bool solve_thin(const Block& x, const Block& t, Triangle part) override;

  // pivot.cpp
  void pivot_block(const Block& a, const Block& order, Index first, Index count) override;

  // factor.cpp
  void solve_block(const Block& x, const Block& t, Triangle part) override;
  void factor_block(const Block& a) override;
  Block upper_twin(const Block& lower) override;
  void move(const Block& to, const Block& from) override;

  Device& device_;
  Precision precision_;
  Limits limits_;
  Guard guard_;
  Index layers_ = 1;
  bool is_layered_ = false;
  bool only_builds_ = false;           // kernels, and does not run them
  double flops_per_second_ = 1 << 30;  // the least that is believed
  std::optional<int> matrix_rows_;
  std::optional<ByteUnits> byte_units_;
  std::optional<bool> streams_are_right_, residues_win_when_small_, residues_win_when_large_,
      panels_are_right_;
  std::vector<double> table_numbers_;
  Pool::Buffer table_;
  std::shared_ptr<void> pinned_;
};

// Whether GPUGP_PRODUCT asks for the 8-bit product.
bool residues_are_forced();

}  // namespace gpugp::opencl

#endif
