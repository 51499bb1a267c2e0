#include "spatial/gaps.h"

#include <cmath>

#include "core/parallel.h"

namespace gpugp::spatial {
namespace {

constexpr Index kGapPointsPerTask = 2048;
// A patch is the smallest parcel about an observation that has this many, and is this many splits
// above that one's site, since repeated observations say nothing of the spacing.
constexpr Index kPatchPoints = 16, kPatchSplits = 4;
// A point is in a gap if its nearest observation is further than this share of the patch's width.
constexpr double kFar = 0.3001;
// A tile's diagonal is at most this share of that distance.
constexpr double kTile = 0.7001;
// No line of a regular grid comes near the lattice.
constexpr double kOffset = 0.3183098861837907;

class GapFinder {
 public:
  explicit GapFinder(const ParcelTree& tree)
      : tree_(tree), unit_(std::sqrt(tree.diameter(ParcelTree::kRoot))) {}

  // Adds the point to `gaps` if it is in one.
  void look_at(const double* at, std::int32_t row, Gaps& gaps) {
    at_ = at;
    // One descent finds an observation near enough for most points.
    descend([&](Parcel parcel) { return tree_.nearer_half(at, parcel); });
    if (!is_far()) return;
    Parcel nearest = path_.back();
    double least = tree_.distance(at, nearest);
    search(ParcelTree::kRoot, nearest, least);
    descend([&](Parcel parcel) {
      return tree_.lower(parcel) + !tree_.holds(tree_.lower(parcel), nearest);
    });
    if (!is_far()) return;
    gaps.rows.push_back(row);
    add_centre(gaps.centres);
  }

 private:
  template <class Half>
  void descend(Half half) {
    path_.assign(1, ParcelTree::kRoot);
    while (!is_site(path_.back())) path_.push_back(half(path_.back()));
  }

  bool is_site(Parcel parcel) const {
    const double* low = tree_.box(parcel);
    return std::equal(low, low + tree_.axes(), low + tree_.axes());
  }

  void search(Parcel parcel, Parcel& nearest, double& least) const {
    const double distance = tree_.distance(at_, parcel);
    if (!(distance < least * (1 - 1e-9))) return;
    if (is_site(parcel)) {
      nearest = parcel;
      least = distance;
      return;
    }
    const Parcel first = tree_.nearer_half(at_, parcel);
    search(first, nearest, least);
    search(first ^ 1, nearest, least);
  }

  // Squared, to the end of the path. Another level of a factor is no gap.
  double distance() const {
    double sum = 0;
    for (Index axis = 0; axis < tree_.axes(); ++axis) {
      const double gap = at_[axis] - tree_.box(path_.back())[axis];
      if (tree_.cap(axis) == PointList::kNoCap) sum += gap * gap;
    }
    return sum;
  }

  bool is_far() const {
    auto patch = std::max<Index>(static_cast<Index>(path_.size()) - 1 - kPatchSplits, 0);
    while (patch > 0 && tree_.points_in(path_[patch]) < kPatchPoints) --patch;
    return unit_ > 0 && distance() > kFar * kFar * tree_.diameter(path_[patch]);
  }

  void add_centre(std::vector<double>& centres) const {
    const double most = kTile * std::sqrt(distance() / static_cast<double>(tree_.axes()));
    const double side = unit_ * std::exp2(std::floor(std::log2(most / unit_)));
    for (Index axis = 0; axis < tree_.axes(); ++axis) {
      const double origin = tree_.box(ParcelTree::kRoot)[axis] + kOffset * unit_;
      const double centre = origin + side * (std::floor((at_[axis] - origin) / side) + 0.5);
      const bool moves = tree_.cap(axis) == PointList::kNoCap && std::isfinite(centre);
      centres.push_back(moves ? centre : at_[axis]);
    }
  }

  const ParcelTree& tree_;
  double unit_;
  const double* at_ = nullptr;
  std::vector<Parcel> path_;  // from the root to a site: a parcel of no width
};

}  // namespace

Gaps find_gaps(const ParcelTree& tree, const PointList& points,
               const std::vector<std::int32_t>& order) {
  const auto count = static_cast<Index>(order.size());
  std::vector<Gaps> parts(ceil_divide(count, kGapPointsPerTask));
  parallel_for(static_cast<Index>(parts.size()), [&](Index task) {
    GapFinder finder(tree);
    const Index first = task * kGapPointsPerTask, end = std::min(count, first + kGapPointsPerTask);
    const std::vector<double> own = gathered(points, &order[first], end - first);
    for (Index k = first; k < end; ++k) {
      finder.look_at(&own[(k - first) * tree.axes()], order[k], parts[task]);
    }
  });
  Gaps all;
  for (const Gaps& part : parts) {
    all.rows.insert(all.rows.end(), part.rows.begin(), part.rows.end());
    all.centres.insert(all.centres.end(), part.centres.begin(), part.centres.end());
  }
  return all;
}

}  // namespace gpugp::spatial
