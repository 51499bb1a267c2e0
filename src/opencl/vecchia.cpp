#include "core/vecchia.h"

#include <algorithm>
#include <cmath>

#include "core/host.h"
#include "opencl/covariance_source.h"
#include "opencl/launch.h"
#include "opencl/trials.h"
#include "opencl/vecchia_layout.h"

namespace gpugp::opencl {
namespace {

using Job = trials::VecchiaJob;

// In single precision a team adds up one batch, so its run of sets is kept short.
constexpr Index kSetsPerTeam = 64;
// More teams share out a batch more evenly, but the host must read the sums of each.
constexpr Index kBytesOfSums = Index{4} << 20;

std::string form_of(const Covariance& covariance) {
  std::vector<int> firsts;
  for (const Covariance::Leaf& leaf : covariance.leaves) firsts.push_back(leaf.first);
  firsts.push_back(covariance.entry_count());
  return define_by_leaf("FIRST_ENTRY", firsts) + covariance_source(covariance);
}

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
    std::vector<double> found;
    for_each_batch([&](const Batch& batch) {
      launch(pass, batch, rows, 0);
      read_reals(rows, batch.count * sets_.size, found);
      use(batch.first, batch.count, found.data());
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
    std::vector<double> result(sets_.count() * cols), found;
    for_each_batch([&](const Batch& batch) {
      launch(pass, batch, rows, 0);
      Launch smooth(backend_, "vecchia_smooth", {"gp/vecchia_smooth.cl"});
      smooth.checked_by(trials::vecchia(covariance, sets_, Job::Krige));
      smooth << static_cast<cl_int>(batch.count) << static_cast<cl_int>(sets_.size)
             << static_cast<cl_int>(sets_.inputs) << static_cast<cl_int>(sets_.columns)
             << as_buffer(batch.records) << as_buffer(batch.members) << as_buffer(rows)
             << as_buffer(kriged);
      smooth.run(ceil_divide(batch.count * cols, 64),
                 {"Vecchia smoothing", 8 * cells(batch.count * cols, sets_.size)});
      read_reals(kriged, batch.count * cols, found);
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
    VecchiaLayout layout;
    Index groups = 0;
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

  Index least_teams() const { return kVecchiaGroupsPerUnit * backend_.limits().compute_units; }

  Index batch_size(const Covariance& covariance) const {
    const double in_time =
        OpenClBackend::kSecondsPerLaunch * backend_.flops_per_second() / sets_.flops(covariance);
    const Index reals = (records_ ? 1 : 2 * sets_.width()) + 2 * LoadedEntries(covariance).entries;
    const Index bytes = (reals * sets_.size + sets_.columns + 1) * backend_.real_bytes();
    return std::max<Index>(1, std::min({kSetsPerTeam * least_teams(), affordable(4) / bytes,
                                        static_cast<Index>(in_time)}));
  }

  Pool::Buffer upload_members(const std::int32_t* members, Index count) const {
    const auto bytes = static_cast<size_t>(count * member_bytes());
    Pool::Buffer buffer = backend_.pool().take(bytes);
    backend_.device().write(as_buffer(buffer), 0, bytes, members);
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

  void clear_reals(const Pool::Buffer& buffer, Index count) const {
    check(backend_.device().queue().enqueueFillBuffer(as_buffer(buffer), cl_int{0}, 0,
                                                      count * backend_.real_bytes()),
          "clearing memory");
  }

  template <class Cell>
  void read_cells(const Pool::Buffer& buffer, std::vector<Cell>& cells) const {
    check(backend_.device().queue().enqueueReadBuffer(as_buffer(buffer), CL_TRUE, 0,
                                                      cells.size() * sizeof(Cell), cells.data()),
          "reading a result");
  }

  // Batches share `reals`, since fresh pages cost more than the copy.
  void read_reals(const Pool::Buffer& buffer, Index count, std::vector<double>& reals) const {
    reals.resize(count);
    if (!backend_.is_single()) return read_cells(buffer, reals);
    std::vector<float> cells(count);
    read_cells(buffer, cells);
    std::copy(cells.begin(), cells.end(), reals.begin());
  }

  // An absent member's derivatives are zero, so any record will do for it.
  void add_by_loadings(const Covariance& covariance, const std::vector<double>& cells, Index first,
                       Index count, double* total) const {
    const LoadedEntries loaded(covariance);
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
    const VecchiaLayout layout(backend_, sets_, covariance, job);
    Pass pass{job, covariance, noise_variance, table, given ? given : table, layout};
    pass.source = layout.source() + form_of(covariance);
    const Index scratch = layout.in_local ? 0 : layout.teams * layout.work;
    const Index group_bytes = (layout.teams * layout.sums + scratch) * backend_.real_bytes();
    const Index useful = ceil_divide(std::min(batch_size_, sets_.count()), layout.teams);
    const Index wanted = std::clamp(
        kBytesOfSums / (layout.teams * layout.sums * backend_.real_bytes()),
        least_teams() / layout.teams, layout.groups_per_unit * backend_.limits().compute_units);
    pass.groups = std::max<Index>(1, std::min({affordable(8) / group_bytes, wanted, useful}));
    pass.scratch = backend_.take_reals(std::max<Index>(1, pass.groups * scratch));
    pass.by_member = layout.loaded > 0 ? take_for_batch(sets_.size * layout.loaded) : pass.scratch;
    return pass;
  }

  // The batch's rows of `result`, or of the bars, start at that of set `first`.
  void launch(const Pass& pass, const Batch& batch, const Pool::Buffer& result, Index first) {
    static constexpr const char* kLabels[] = {"Vecchia value", "Vecchia gradient",
                                              "Vecchia regressions", "Vecchia adjoint",
                                              "Vecchia kriging"};
    Launch launch(backend_, "vecchia",
                  covariance_files(pass.covariance, {"gp/vecchia_factor.cl", "gp/vecchia.cl"}),
                  pass.source);
    launch.checked_by(trials::vecchia(pass.covariance, sets_, pass.job));
    launch << static_cast<cl_int>(batch.count) << cl_long{first * sets_.size}
           << static_cast<cl_int>(sets_.width()) << Real{pass.noise_variance}
           << cl_int{sets_.has_shares} << as_buffer(pass.table) << as_buffer(pass.given)
           << as_buffer(batch.records) << as_buffer(batch.members) << as_buffer(pass.scratch)
           << as_buffer(result) << as_buffer(pass.by_member) << cl_int{pass.diagonal != nullptr}
           << as_buffer(pass.diagonal ? pass.diagonal : pass.scratch);
    launch.run(std::min(pass.groups, ceil_divide(batch.count, pass.layout.teams)),
               {kLabels[static_cast<int>(pass.job)],
                static_cast<double>(batch.count) * sets_.flops(pass.covariance)});
  }

  std::vector<double> sum(Job job, const Covariance& covariance, double noise_variance,
                          const Pool::Buffer& given, bool diagonal = false) {
    Pass pass = prepare(job, covariance, noise_variance, given);
    if (diagonal) pass.diagonal = take_for_batch(sets_.size);
    const Index sums = pass.layout.sums, teams = pass.groups * pass.layout.teams;
    const Pool::Buffer partial = backend_.take_reals(teams * sums);
    const Index count = sums + (job == Job::Value ? 0 : covariance.loading_count());
    std::vector<double> total(count + (diagonal ? sets_.points() : 0)), cells;
    // Doubles add up on the device, and are read once.
    const bool reads_each = backend_.is_single();
    for_each_batch([&](const Batch& batch) {
      if (reads_each || batch.first == 0) clear_reals(partial, teams * sums);
      launch(pass, batch, partial, batch.first);
      if (reads_each || batch.first + batch.count == sets_.count()) {
        read_reals(partial, teams * sums, cells);
        for (Index team = 0; team < teams; ++team) {
          for (Index k = 0; k < sums; ++k) total[k] += cells[team * sums + k];
        }
      }
      if (diagonal) {
        read_reals(pass.diagonal, batch.count * sets_.size, cells);
        sets_.add_by_point(batch.first, batch.count, cells.data(), &total[count]);
      }
      if (pass.layout.loaded > 0) {
        read_reals(pass.by_member, batch.count * sets_.size * pass.layout.loaded, cells);
        add_by_loadings(covariance, cells, batch.first, batch.count, total.data());
      }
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
