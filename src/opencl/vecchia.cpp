#include "core/vecchia.h"

#include <algorithm>
#include <cmath>

#include "core/host.h"
#include "opencl/covariance_source.h"
#include "opencl/launch.h"
#include "opencl/trials.h"

namespace gpugp::opencl {
namespace {

using Job = trials::VecchiaJob;

constexpr Index kGroupsPerUnit = 32;
// A group adds in the device's precision, so its run of sets is kept short.
constexpr Index kSetsPerGroup = 64;

std::string form_of(const Covariance& covariance) {
  std::vector<int> firsts;
  for (const Covariance::Leaf& leaf : covariance.leaves) firsts.push_back(leaf.first);
  firsts.push_back(covariance.entry_count());
  return define_by_leaf("FIRST_ENTRY", firsts) + covariance_source(covariance);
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
  DeviceSums(OpenClBackend& backend, const Neighbourhoods& sets)
      : VecchiaSums(sets), backend_(backend) {
    const Index bytes = sets.points() * sets.width() * backend.real_bytes();
    keeps_records_ = bytes <= affordable(2);
    if (keeps_records_) records_ = backend.upload_reals(sets.records);
    const MemoryUse use = backend.pool().use();
    keeps_members_ = records_ && 2 * cells(sets.count(), member_bytes()) <= use.limit - use.in_use;
  }

  void forget_records() override { records_.reset(); }

  std::vector<double> value(const Covariance& covariance, double noise_variance) override {
    return sum(Job::Value, covariance, noise_variance, nullptr);
  }

  std::vector<double> gradient(const Covariance& covariance, double noise_variance,
                               const std::vector<double>& mixing, bool diagonal) override {
    return sum(Job::Gradient, covariance, noise_variance, backend_.upload_reals(mixing), diagonal);
  }

  void regress(const Covariance& covariance, double noise_variance,
               const Pool::Buffer& rows) override {
    const Pass pass = prepare(Job::Regress, covariance, noise_variance, nullptr);
    for_each_batch([&](const Batch& batch) { launch(pass, batch, rows, batch.first); });
  }

  void regress_in_runs(const Covariance& covariance, double noise_variance,
                       const UseRows& use) override {
    const Pass pass = prepare(Job::Regress, covariance, noise_variance, nullptr);
    const Pool::Buffer rows = take_for_batch(sets_.size);
    for_each_batch([&](const Batch& batch) {
      launch(pass, batch, rows, 0);
      use(batch.first, batch.count, read_reals(rows, batch.count * sets_.size).data());
    });
  }

  Pool::Buffer upload_rows(const std::vector<double>& rows) override {
    return backend_.upload_reals(rows);
  }

  std::vector<double> adjoint(const Covariance& covariance, double noise_variance,
                              const Pool::Buffer& bars) override {
    return sum(Job::Adjoint, covariance, noise_variance, bars);
  }

  std::vector<double> krige(const Covariance& covariance, const Covariance& target) override {
    if (form_of(target) != form_of(covariance)) {
      throw BadArgument("the covariance to predict must have the form of the model's.");
    }
    const Pass pass =
        prepare(Job::Krige, covariance, 0, backend_.upload_reals(covariance_table(target)));
    const Index cols = sets_.columns + 1;
    const Pool::Buffer rows = take_for_batch(sets_.size), kriged = take_for_batch(cols);
    std::vector<double> result(sets_.count() * cols);
    for_each_batch([&](const Batch& batch) {
      launch(pass, batch, rows, 0);
      Launch smooth(backend_, "vecchia_smooth", {"vecchia_smooth.cl"});
      smooth.checked_by(trials::vecchia(covariance, sets_, Job::Krige));
      smooth << static_cast<cl_int>(batch.count) << static_cast<cl_int>(sets_.size)
             << static_cast<cl_int>(sets_.inputs) << static_cast<cl_int>(sets_.columns)
             << as_buffer(batch.records) << as_buffer(batch.members) << as_buffer(rows)
             << as_buffer(kriged);
      smooth.run(ceil_divide(batch.count * cols, 64),
                 {"Vecchia smoothing", 8 * cells(batch.count * cols, sets_.size)});
      const std::vector<double> found = read_reals(kriged, batch.count * cols);
      for (Index col = 0; col < cols; ++col) {
        std::copy_n(&found[col * batch.count], batch.count,
                    &result[batch.first + col * sets_.count()]);
      }
    });
    for (Index set = 0; set < sets_.count(); ++set) {
      if (std::isnan(result[set + sets_.columns * sets_.count()]))
        throw NotPositiveDefinite(set + 1);
    }
    return result;
  }

 private:
  struct Batch {
    Index first, count;
    Pool::Buffer records, members;
  };

  // What every launch of one call shares. `given` is the mixing, the bars or the target's table.
  struct Pass {
    Job job;
    const Covariance& covariance;
    double noise_variance;
    Pool::Buffer table, given;
    Index sums = 0, by_each = 0, groups = 0;
    std::string source = {};
    Pool::Buffer scratch = {}, by_member = {}, diagonal = {};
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
    const Index reals = (records_ ? 1 : 2 * sets_.width()) + 2 * Loaded(covariance).entries;
    const Index bytes = (reals * sets_.size + sets_.columns + 1) * backend_.real_bytes();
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
      return {first, count, records_, members_[index]};
    }
    if (records_) return {first, count, records_, upload_members(members, count)};
    std::vector<std::int32_t> renumbered(members, members + count * sets_.size);
    std::vector<double> records;
    std::int32_t next = 0;
    for (std::int32_t& member : renumbered) {
      if (member == Neighbourhoods::kAbsent) continue;
      const double* record = &sets_.records[member * sets_.width()];
      records.insert(records.end(), record, record + sets_.width());
      member = next++;
    }
    return {first, count, backend_.upload_reals(records), upload_members(renumbered.data(), count)};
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

  Pool::Buffer take_for_batch(Index reals_per_set) const {
    return backend_.take_reals(std::min(batch_size_, sets_.count()) * reals_per_set);
  }

  template <class Body>
  void for_each_batch(Body body) {
    for (Index first = 0; first < sets_.count(); first += batch_size_) {
      body(batch_at(first, std::min(batch_size_, sets_.count() - first)));
      host::poll_interrupt();
    }
  }

  Pass prepare(Job job, const Covariance& covariance, double noise_variance,
               const Pool::Buffer& given) {
    require_own_process();
    if (keeps_records_ && !records_) records_ = backend_.upload_reals(sets_.records);
    if (batch_size_ == 0) batch_size_ = batch_size(covariance);
    const Pool::Buffer table = backend_.table_for(covariance);
    Pass pass{job, covariance, noise_variance, table, given ? given : table};
    const bool derives = job == Job::Gradient || job == Job::Adjoint;
    const Index columns = job == Job::Value || job == Job::Gradient ? sets_.columns : 0;
    const Index size = sets_.size, items = size <= 32 ? 32 : 64, bytes = backend_.real_bytes();
    const Loaded loaded(covariance);
    const Index halves = 1 + (derives ? loaded.leaves : 0);
    pass.by_each = derives ? loaded.entries : 0;
    pass.sums = derives ? CovarianceSums::count(covariance) : 1 + columns * columns;
    const Index work =
        std::max(halves * size * (size + 1) / 2 + size * (sets_.inputs + columns + 4) + 2 * columns,
                 derives ? items * pass.sums : 0);
    // The least local memory that Limits allows for each size of work-group.
    const bool in_local = work * bytes <= Index{backend_.limits().side == 16 ? 31 : 7} * 1024;
    pass.source = define("ITEMS", items) + define("SIZE", size) + define("INPUTS", sets_.inputs) +
                  define("COLUMNS", columns) + define("JOB", static_cast<Index>(job)) +
                  define("SUMS", pass.sums) + define("WORK", work) +
                  define("IN_LOCAL", in_local ? 1 : 0) + define("LOADED", pass.by_each) +
                  form_of(covariance);
    const Index group_bytes = (pass.sums + (in_local ? 0 : work)) * bytes;
    pass.groups = std::max<Index>(
        1, std::min({affordable(8) / group_bytes, most_groups(), batch_size_, sets_.count()}));
    pass.scratch = backend_.take_reals(in_local ? 1 : pass.groups * work);
    pass.by_member = pass.by_each > 0 ? take_for_batch(size * pass.by_each) : pass.scratch;
    return pass;
  }

  // The batch's rows of `result`, or of the bars, start at that of set `first`.
  void launch(const Pass& pass, const Batch& batch, const Pool::Buffer& result, Index first) {
    static constexpr const char* kLabels[] = {"Vecchia value", "Vecchia gradient",
                                              "Vecchia regressions", "Vecchia adjoint",
                                              "Vecchia kriging"};
    Launch launch(backend_, "vecchia",
                  {"special_functions.h", "covariance_formulas.h", "covariance_terms.h",
                   "covariance_table.cl", "vecchia.cl"},
                  pass.source);
    launch.checked_by(trials::vecchia(pass.covariance, sets_, pass.job));
    launch << static_cast<cl_int>(batch.count) << cl_long{first * sets_.size}
           << static_cast<cl_int>(sets_.width()) << Real{pass.noise_variance}
           << as_buffer(pass.table) << as_buffer(pass.given) << as_buffer(batch.records)
           << as_buffer(batch.members) << as_buffer(pass.scratch) << as_buffer(result)
           << as_buffer(pass.by_member) << cl_int{pass.diagonal != nullptr}
           << as_buffer(pass.diagonal ? pass.diagonal : pass.scratch);
    launch.run(std::min(pass.groups, batch.count),
               {kLabels[static_cast<int>(pass.job)],
                static_cast<double>(batch.count) * sets_.flops(pass.covariance)});
  }

  std::vector<double> sum(Job job, const Covariance& covariance, double noise_variance,
                          const Pool::Buffer& given, bool diagonal = false) {
    Pass pass = prepare(job, covariance, noise_variance, given);
    if (diagonal) pass.diagonal = take_for_batch(sets_.size);
    const Pool::Buffer partial = backend_.take_reals(pass.groups * pass.sums);
    const Index count = pass.sums + (job == Job::Value ? 0 : covariance.loading_count());
    std::vector<double> total(count + (diagonal ? sets_.points() : 0));
    for_each_batch([&](const Batch& batch) {
      launch(pass, batch, partial, batch.first);
      const Index used = std::min(pass.groups, batch.count);
      const std::vector<double> parts = read_reals(partial, used * pass.sums);
      for (Index group = 0; group < used; ++group) {
        for (Index k = 0; k < pass.sums; ++k) total[k] += parts[group * pass.sums + k];
      }
      if (diagonal) {
        const std::vector<double> cells = read_reals(pass.diagonal, batch.count * sets_.size);
        sets_.add_by_point(batch.first, batch.count, cells.data(), &total[count]);
      }
      if (pass.by_each == 0) return;
      add_by_loadings(covariance, pass.by_member, batch.first, batch.count, total.data());
    });
    return total;
  }

  OpenClBackend& backend_;
  Pool::Buffer records_;
  std::vector<Pool::Buffer> members_;  // one for each batch
  bool keeps_records_ = false, keeps_members_ = false;
  Index batch_size_ = 0;
};

}  // namespace

std::unique_ptr<VecchiaSums> OpenClBackend::vecchia(const Neighbourhoods& sets) {
  require_own_process();
  return std::make_unique<DeviceSums>(*this, sets);
}

}  // namespace gpugp::opencl
