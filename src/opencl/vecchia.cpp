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
  std::vector<int> firsts;
  for (const Covariance::Leaf& leaf : covariance.leaves) firsts.push_back(leaf.first);
  firsts.push_back(covariance.entry_count());
  return define_by_leaf("FIRST_ENTRY", firsts);
}

// The leaves and entries that read loadings, and each entry's place among them.
struct Loaded {
  explicit Loaded(const Covariance& covariance) {
    for (const auto& leaf : covariance.leaves) leaves += leaf.family == formulas::kLevels ? 1 : 0;
    for (const Covariance::Entry& entry : covariance.entries) {
      place.push_back(entries);
      entries += entry.loadings != nullptr ? 1 : 0;
    }
  }

  Index leaves = 0, entries = 0;
  std::vector<Index> place;
};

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
    const Index reals = (records_ ? 0 : 2 * sets_.width()) + 2 * Loaded(covariance).entries;
    const Index bytes = std::max(member_bytes(), reals * sets_.size * backend_.real_bytes());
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
  std::vector<Cell> read_cells(const Pool::Buffer& buffer, Index count) const {
    std::vector<Cell> cells(count);
    check(backend_.device().queue().enqueueReadBuffer(as_buffer(buffer), CL_TRUE, 0,
                                                      cells.size() * sizeof(Cell), cells.data()),
          "reading a result");
    return cells;
  }

  std::vector<double> read_reals(const Pool::Buffer& buffer, Index count) const {
    if (!backend_.is_single()) return read_cells<double>(buffer, count);
    const std::vector<float> cells = read_cells<float>(buffer, count);
    return {cells.begin(), cells.end()};
  }

  // An absent member's derivatives are zero, so any record will do for it.
  void add_by_loadings(const Covariance& covariance, const Pool::Buffer& by_member, Index first,
                       Index count, double* total) const {
    const Loaded loaded(covariance);
    const std::vector<double> cells = read_reals(by_member, count * sets_.size * loaded.entries);
    const std::int32_t* members = &sets_.members[first * sets_.size];
    CovarianceSums::add_by_loadings(
        covariance, count * sets_.size,
        [&](Index row, Index col) {
          return sets_.records[std::max(members[row], 0) * sets_.width() + col];
        },
        [&](Index row, int entry) { return cells[row * loaded.entries + loaded.place[entry]]; },
        total);
  }

  // Without `mixing`, the sums of the value.
  std::vector<double> sum(const Covariance& covariance, double noise_variance,
                          const std::vector<double>& mixing, Index sums) {
    require_own_process();
    if (batch_size_ == 0) batch_size_ = batch_size(covariance);
    const bool is_gradient = !mixing.empty();
    const Index size = sets_.size, items = size <= 32 ? 32 : 64, bytes = backend_.real_bytes();
    const Loaded loaded(covariance);
    const Index halves = 1 + (is_gradient ? loaded.leaves : 0),
                by_each = is_gradient ? loaded.entries : 0;
    const Index work =
        std::max(halves * size * (size + 1) / 2 + size * (sets_.width() + 3) + 2 * sets_.columns,
                 is_gradient ? items * sums : 0);
    // The least local memory that Limits allows for each size of work-group.
    const bool in_local = work * bytes <= Index{backend_.limits().side == 16 ? 31 : 7} * 1024;
    const std::string source =
        define("ITEMS", items) + define("SIZE", size) + define("INPUTS", sets_.inputs) +
        define("COLUMNS", sets_.columns) + define("GRADIENT", is_gradient ? 1 : 0) +
        define("SUMS", sums) + define("WORK", work) + define("IN_LOCAL", in_local ? 1 : 0) +
        define("LOADED", by_each) + first_entries(covariance) + covariance_source(covariance);

    const Pool::Buffer table = backend_.table_for(covariance);
    const Pool::Buffer mixing_buffer = is_gradient ? backend_.upload_reals(mixing) : table;
    const Index group_bytes = (sums + (in_local ? 0 : work)) * bytes;
    const Index groups = std::clamp<Index>(affordable(8) / group_bytes, 1,
                                           std::min({most_groups(), batch_size_, sets_.count()}));
    const Pool::Buffer partial = backend_.pool().take(groups * sums * bytes);
    const Pool::Buffer scratch = backend_.pool().take(in_local ? 1 : groups * work * bytes);
    const Pool::Buffer by_member =
        by_each > 0
            ? backend_.pool().take(std::min(batch_size_, sets_.count()) * size * by_each * bytes)
            : scratch;

    std::vector<double> total(sums + (is_gradient ? covariance.loading_count() : 0));
    for (Index first = 0; first < sets_.count(); first += batch_size_) {
      const Index count = std::min(batch_size_, sets_.count() - first);
      const Batch batch = batch_at(first, count);
      Launch launch(backend_, "vecchia",
                    {"special_functions.h", "covariance_formulas.h", "covariance_terms.h",
                     "covariance_table.cl", "vecchia.cl"},
                    source);
      launch.checked_by(trials::vecchia(covariance, sets_, is_gradient));
      launch << static_cast<cl_int>(count) << Real{noise_variance} << as_buffer(table)
             << as_buffer(mixing_buffer) << as_buffer(batch.records) << as_buffer(batch.members)
             << as_buffer(scratch) << as_buffer(partial) << as_buffer(by_member);
      const Index used = std::min(groups, count);
      launch.run(used, {is_gradient ? "Vecchia gradient" : "Vecchia value",
                        static_cast<double>(count) * sets_.flops(covariance)});
      const std::vector<double> parts = read_reals(partial, used * sums);
      for (Index group = 0; group < used; ++group) {
        for (Index k = 0; k < sums; ++k) total[k] += parts[group * sums + k];
      }
      if (by_each > 0) add_by_loadings(covariance, by_member, first, count, total.data());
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
