#include "core/vecchia.h"

#include <algorithm>

#include "core/host.h"
#include "opencl/covariance_source.h"
#include "opencl/launch.h"
#include "opencl/trials.h"

namespace gpugp::opencl {
namespace {

constexpr Index kGroupsPerUnit = 32;
// A group adds in the device's precision, so its run of sets is kept short.
constexpr Index kSetsPerGroup = 64;

std::string first_entries(const Covariance& covariance) {
  std::string text = "#define FIRST_ENTRY(leaf) (";
  for (int leaf = 0; leaf < covariance.leaf_count(); ++leaf) {
    text += "(leaf) == " + std::to_string(leaf) + " ? " +
            std::to_string(covariance.leaves[leaf].first) + " : ";
  }
  return text + std::to_string(covariance.entries.size()) + ")\n";
}

// The device keeps the records, and then the members, if each takes under half of the free memory.
// What it does not keep is sent with every batch.
class DeviceSums final : public VecchiaSums {
 public:
  DeviceSums(OpenClBackend& backend, const Neighbourhoods& sets) : backend_(backend), sets_(sets) {
    const Index bytes = sets.points() * sets.width() * backend.real_bytes();
    if (bytes <= affordable(2)) records_ = backend.upload_reals(sets.records);
    const MemoryUse use = backend.pool().use();
    keeps_members_ = records_ && 2 * cells(sets.count(), member_bytes()) <= use.limit - use.in_use;
  }

  std::vector<double> value(const Covariance& covariance, double noise_variance) override {
    return sum(covariance, noise_variance, {}, 1 + sets_.columns * sets_.columns);
  }

  std::vector<double> gradient(const Covariance& covariance, double noise_variance,
                               const std::vector<double>& mixing) override {
    return sum(covariance, noise_variance, mixing, CovarianceSums::count(covariance));
  }

 private:
  struct Batch {
    Pool::Buffer records, members;
  };

  Index member_bytes() const { return sets_.size * static_cast<Index>(sizeof(cl_int)); }

  // The bytes of one buffer that takes at most 1 / parts of the free memory.
  Index affordable(double parts) const {
    const MemoryUse use = backend_.pool().use();
    return std::min(backend_.limits().buffer_bytes / 256 * 256,
                    static_cast<Index>((use.limit - use.in_use) / parts));
  }

  Index most_groups() const { return kGroupsPerUnit * backend_.limits().compute_units; }

  Index batch_size(const Covariance& covariance) const {
    const double in_time =
        OpenClBackend::kSecondsPerLaunch * backend_.flops_per_second() / sets_.flops(covariance);
    const Index bytes =
        records_ ? member_bytes() : 2 * sets_.size * sets_.width() * backend_.real_bytes();
    return std::max<Index>(1, std::min({kSetsPerGroup * most_groups(), affordable(4) / bytes,
                                        static_cast<Index>(in_time)}));
  }

  Pool::Buffer upload_members(const std::int32_t* members, Index count) const {
    const auto bytes = static_cast<size_t>(count * member_bytes());
    Pool::Buffer buffer = backend_.pool().take(bytes);
    check(
        backend_.device().queue().enqueueWriteBuffer(as_buffer(buffer), CL_TRUE, 0, bytes, members),
        "copying to it");
    return buffer;
  }

  Batch batch_at(Index first, Index count) {
    const std::int32_t* members = &sets_.members[first * sets_.size];
    if (keeps_members_) {
      const auto index = static_cast<size_t>(first / batch_size_);
      if (index == members_.size()) members_.push_back(upload_members(members, count));
      return {records_, members_[index]};
    }
    if (records_) return {records_, upload_members(members, count)};
    std::vector<std::int32_t> renumbered(members, members + count * sets_.size);
    std::vector<double> records;
    std::int32_t next = 0;
    for (std::int32_t& member : renumbered) {
      if (member == Neighbourhoods::kAbsent) continue;
      const double* record = &sets_.records[member * sets_.width()];
      records.insert(records.end(), record, record + sets_.width());
      member = next++;
    }
    return {backend_.upload_reals(records), upload_members(renumbered.data(), count)};
  }

  template <class Cell>
  void add_partial(const Pool::Buffer& partial, Index groups, std::vector<double>& total) const {
    std::vector<Cell> sums(groups * total.size());
    check(backend_.device().queue().enqueueReadBuffer(as_buffer(partial), CL_TRUE, 0,
                                                      sums.size() * sizeof(Cell), sums.data()),
          "reading a result");
    for (size_t first = 0; first < sums.size(); first += total.size()) {
      for (size_t k = 0; k < total.size(); ++k) total[k] += sums[first + k];
    }
  }

  // Without `mixing`, the sums of the value.
  std::vector<double> sum(const Covariance& covariance, double noise_variance,
                          const std::vector<double>& mixing, Index sums) {
    require_own_process();
    if (batch_size_ == 0) batch_size_ = batch_size(covariance);
    const bool is_gradient = !mixing.empty();
    const Index size = sets_.size, items = size <= 32 ? 32 : 64, bytes = backend_.real_bytes();
    const Index work =
        std::max(size * (size + 1) / 2 + size * (sets_.width() + 3) + 2 * sets_.columns,
                 is_gradient ? items * sums : 0);
    // The least local memory that Limits allows for each size of work-group.
    const bool in_local = work * bytes <= Index{backend_.limits().side == 16 ? 31 : 7} * 1024;
    const std::string source = define("ITEMS", items) + define("SIZE", size) +
                               define("INPUTS", sets_.inputs) + define("COLUMNS", sets_.columns) +
                               define("GRADIENT", is_gradient ? 1 : 0) + define("SUMS", sums) +
                               define("WORK", work) + define("IN_LOCAL", in_local ? 1 : 0) +
                               first_entries(covariance) + covariance_source(covariance);

    const Pool::Buffer table = backend_.table_for(covariance);
    const Pool::Buffer mixing_buffer = is_gradient ? backend_.upload_reals(mixing) : table;
    const Index group_bytes = (sums + (in_local ? 0 : work)) * bytes;
    const Index groups = std::clamp<Index>(affordable(8) / group_bytes, 1,
                                           std::min({most_groups(), batch_size_, sets_.count()}));
    const Pool::Buffer partial = backend_.pool().take(groups * sums * bytes);
    const Pool::Buffer scratch = backend_.pool().take(in_local ? 1 : groups * work * bytes);

    std::vector<double> total(sums);
    for (Index first = 0; first < sets_.count(); first += batch_size_) {
      const Index count = std::min(batch_size_, sets_.count() - first);
      const Batch batch = batch_at(first, count);
      Launch launch(
          backend_, "vecchia",
          {"special_functions.h", "covariance_formulas.h", "covariance_table.cl", "vecchia.cl"},
          source);
      launch.checked_by(trials::vecchia(covariance, sets_, is_gradient));
      launch << static_cast<cl_int>(count) << Real{noise_variance} << as_buffer(table)
             << as_buffer(mixing_buffer) << as_buffer(batch.records) << as_buffer(batch.members)
             << as_buffer(scratch) << as_buffer(partial);
      const Index used = std::min(groups, count);
      launch.run(used, {is_gradient ? "Vecchia gradient" : "Vecchia value",
                        static_cast<double>(count) * sets_.flops(covariance)});
      if (backend_.is_single()) {
        add_partial<float>(partial, used, total);
      } else {
        add_partial<double>(partial, used, total);
      }
      host::poll_interrupt();
    }
    return total;
  }

  OpenClBackend& backend_;
  const Neighbourhoods& sets_;
  Pool::Buffer records_;
  std::vector<Pool::Buffer> members_;  // one for each batch
  bool keeps_members_ = false;
  Index batch_size_ = 0;
};

}  // namespace

std::unique_ptr<VecchiaSums> OpenClBackend::vecchia(const Neighbourhoods& sets) {
  require_own_process();
  return std::make_unique<DeviceSums>(*this, sets);
}

}  // namespace gpugp::opencl
