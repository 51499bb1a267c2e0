// How the work on Vecchia's sets is shared among a device's work-groups.
#ifndef GPUGP_OPENCL_VECCHIA_LAYOUT_H
#define GPUGP_OPENCL_VECCHIA_LAYOUT_H

#include <algorithm>
#include <string>
#include <vector>

#include "core/vecchia.h"
#include "opencl/launch.h"
#include "opencl/trials.h"

namespace gpugp::opencl {

constexpr Index kVecchiaGroupsPerUnit = 32;

// The leaves and entries that read loadings, and each entry's place among them.
struct LoadedEntries {
  explicit LoadedEntries(const Covariance& covariance) {
    for (const auto& leaf : covariance.leaves) leaves += leaf.family == formulas::kLevels ? 1 : 0;
    for (const Covariance::Entry& entry : covariance.entries) {
      place.push_back(entries);
      entries += entry.loadings != nullptr ? 1 : 0;
    }
  }

  Index leaves = 0, entries = 0;
  std::vector<Index> place;
};

// How vecchia.cl is laid out for a job.
struct VecchiaLayout {
  using Job = trials::VecchiaJob;

  VecchiaLayout(const OpenClBackend& backend, const Neighbourhoods& sets,
                const Covariance& covariance, Job job)
      : job(job),
        size(sets.size),
        inputs(sets.inputs),
        columns(job == Job::Value || job == Job::Gradient ? sets.columns : 0),
        extra(job == Job::Adjoint ? 1 : columns) {
    const Limits& limits = backend.limits();
    const bool is_nvidia = limits.capability > 0;
    // The least local memory that Limits allows for each kind of device, less the driver's share.
    const Index kibibytes = is_nvidia ? 47 : limits.side == Limits::kSmallSide ? 7 : 31;
    const Index local_reals = kibibytes * 1024 / backend.real_bytes();
    // Half of the rows are finished half way, so a small set wants an item for every two.
    items = size <= 16 ? 8 : size <= 32 ? 16 : size <= 64 ? 32 : 64;
    if (is_nvidia && size > 64) items = size <= 96 ? 96 : 128;
    // Around the default of 30 neighbours, more and larger groups are faster on an H100.
    const Index least_group = items == 16 ? 64 : 32;
    groups_per_unit = items == 16 ? 2 * kVecchiaGroupsPerUnit : kVecchiaGroupsPerUnit;
    for (;; items *= 2) {
      teams = ceil_divide(least_group, items);
      lay_out(covariance);
      in_local = teams * work <= local_reals;
      if (in_local || teams == 1) break;
    }
    is_unrolled = is_nvidia && in_local && size <= 32;
    if (!in_local) {
      panel = 8;  // halves the reads, which now cost more than the arithmetic
      lay_out(covariance);
    }
  }

  std::string source() const {
    return define("JOB", static_cast<Index>(job)) + define("SIZE", size) +
           define("INPUTS", inputs) + define("COLUMNS", columns) + define("EXTRA", extra) +
           define("ITEMS", items) + define("TEAMS", teams) + define("PANEL", panel) +
           define("SUMS", sums) + define("LOADED", loaded) + define("WORK", work) +
           define("IN_LOCAL", in_local ? 1 : 0) + define("IS_UNROLLED", is_unrolled ? 1 : 0);
  }

  Job job;
  Index size, inputs, columns, extra;
  Index items = 0, teams = 0, panel = 4, groups_per_unit = 0, sums = 0, loaded = 0, work = 0;
  bool in_local = false, is_unrolled = false;

 private:
  void lay_out(const Covariance& covariance) {
    const Index half = size * (size + 1) / 2;
    sums = 1 + columns * columns;
    work = half + size * (extra + inputs + 1) + panel * panel + 2;
    if (job == Job::Gradient || job == Job::Adjoint) {
      const LoadedEntries by_level(covariance);
      loaded = by_level.entries;
      sums = CovarianceSums::count(covariance);
      work = std::max(work + size + columns + by_level.leaves * half, items * sums);
    }
    // Teams read the same place at once, which must not be in the same bank.
    if (teams > 1) work = round_up(work - 8, 16) + 8;
  }
};

}  // namespace gpugp::opencl

#endif
