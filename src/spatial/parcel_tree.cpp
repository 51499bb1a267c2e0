#include "spatial/parcel_tree.h"

#include <numeric>

#include "core/parallel.h"

namespace gpugp::spatial {
namespace {

constexpr Index kPointsPerTask = 8192;
// No line of a regular grid comes near this share of a side, so rounding decides no split.
constexpr double kMiddle = 0.5003183098861838;
// Below this, splits are at the median, so that no spacing of the points makes the tree deep.
constexpr int kMostMidpoints = 64;

}  // namespace

std::vector<double> gathered(const PointList& points, const std::int32_t* rows, Index count) {
  std::vector<double> coordinates(count * points.dimensions);
  for (Index k = 0; k < count; ++k) {
    for (Index axis = 0; axis < points.dimensions; ++axis) {
      coordinates[k * points.dimensions + axis] = points[rows[k]][axis];
    }
  }
  return coordinates;
}

ParcelTree::ParcelTree(const PointList& points)
    : axes_(points.dimensions),
      caps_(points.caps),
      boxes_(4 * axes_ * points.count),
      runs_(2 * points.count),
      numbers_(points.count),
      leaves_(points.count) {
  std::vector<double> coordinates(points[0], points[points.count]);
  for (Index axis = 0; axis < axes_; ++axis) squared_caps_.push_back(cap(axis) * cap(axis));
  std::iota(numbers_.begin(), numbers_.end(), 0);
  runs_[kRoot] = {0, 0, static_cast<std::int32_t>(points.count)};
  const auto is_small = [&](Parcel parcel) {
    return runs_[parcel].end - runs_[parcel].first <= kPointsPerTask;
  };
  int depth = 0;
  for (std::vector<Parcel> level{kRoot}; !level.empty(); ++depth) {
    parallel_for(static_cast<Index>(level.size()), [&](Index own) {
      if (is_small(level[own])) return split_all(level[own], depth, coordinates);
      split(level[own], depth, coordinates);
    });
    std::vector<Parcel> finer;
    for (const Parcel parcel : level) {
      (is_small(parcel) ? small_ : large_).push_back(parcel);
      if (!is_small(parcel)) finer.insert(finer.end(), {lower(parcel), upper(parcel)});
    }
    level = std::move(finer);
  }
  std::reverse(large_.begin(), large_.end());
}

void ParcelTree::split_all(Parcel parcel, int depth, std::vector<double>& coordinates) {
  split(parcel, depth, coordinates);
  if (is_leaf(parcel)) return;
  split_all(lower(parcel), depth + 1, coordinates);
  split_all(upper(parcel), depth + 1, coordinates);
}

// Finds the parcel's box, and the runs of its halves. `coordinates` are in the order of the places.
void ParcelTree::split(Parcel parcel, int depth, std::vector<double>& coordinates) {
  const std::int32_t first = runs_[parcel].first, end = runs_[parcel].end;
  const auto point = [&](Index place) { return &coordinates[place * axes_]; };
  double *low = &boxes_[2 * axes_ * parcel], *high = low + axes_;
  std::copy_n(point(first), axes_, low);
  std::copy_n(low, axes_, high);
  if (end - first == 1) {
    leaves_[numbers_[first]] = parcel;
    return;
  }
  for (Index place = first + 1; place < end; ++place) {
    for (Index axis = 0; axis < axes_; ++axis) {
      low[axis] = std::min(low[axis], point(place)[axis]);
      high[axis] = std::max(high[axis], point(place)[axis]);
    }
  }
  std::int32_t middle = first + (end - first) / 2;
  if (const Index axis = widest_axis(parcel); axis >= 0) {
    double line = low[axis] + kMiddle * (high[axis] - low[axis]);
    if (depth >= kMostMidpoints) {
      std::vector<double> keys(end - first);
      for (Index place = first; place < end; ++place) keys[place - first] = point(place)[axis];
      std::nth_element(keys.begin(), keys.begin() + (middle - first), keys.end());
      line = keys[middle - first];
    }
    middle = first;
    for (Index place = first; place < end; ++place) {
      if (point(place)[axis] > line || point(place)[axis] == high[axis]) continue;
      if (place > middle) std::swap_ranges(point(place), point(place) + axes_, point(middle));
      std::swap(numbers_[place], numbers_[middle++]);
    }
  }
  runs_[parcel].split = middle;
  runs_[lower(parcel)] = {first, 0, middle};
  runs_[upper(parcel)] = {middle, 0, end};
}

// The first of the widest, or -1 if none has any width.
Index ParcelTree::widest_axis(Parcel parcel) const {
  Index widest = -1;
  double most = 0;
  for (Index axis = 0; axis < axes_; ++axis) {
    const double own = std::min(box(parcel)[axes_ + axis] - box(parcel)[axis], cap(axis));
    if (own > most * (1 + kCloseness)) {
      most = own;
      widest = axis;
    }
  }
  return widest;
}

double ParcelTree::diameter(Parcel parcel) const {
  double sum = 0;
  for (Index axis = 0; axis < axes_; ++axis) {
    const double side = std::min(box(parcel)[axes_ + axis] - box(parcel)[axis], cap(axis));
    sum += side * side;
  }
  return sum;
}

// A coarse sort comes first, so that the descents of the fine one find their parcels in the cache.
std::vector<std::int32_t> ParcelTree::locality_order(const PointList& others) const {
  std::vector<std::int32_t> order(others.count);
  std::iota(order.begin(), order.end(), 0);
  const Index fine = std::max<Index>(64, points() / std::max<Index>(others.count, 1));
  if (const Index coarse = points() / 256; coarse > 8 * fine) sort_by_parcel(others, coarse, order);
  sort_by_parcel(others, fine, order);
  return order;
}

// A counting sort by the first place of a parcel near each point, of at most `bin_size` places.
void ParcelTree::sort_by_parcel(const PointList& others, Index bin_size,
                                std::vector<std::int32_t>& order) const {
  const Index count = others.count;
  std::vector<std::int32_t> bins(count), sorted(count);
  parallel_for(ceil_divide(count, kPointsPerTask), [&](Index task) {
    const Index first = task * kPointsPerTask, end = std::min(count, first + kPointsPerTask);
    const std::vector<double> own = gathered(others, &order[first], end - first);
    for (Index k = first; k < end; ++k) {
      Parcel parcel = kRoot;
      while (points_in(parcel) > bin_size) parcel = nearer_half(&own[(k - first) * axes_], parcel);
      bins[k] = static_cast<std::int32_t>(runs_[parcel].first / bin_size);
    }
  });
  std::vector<std::int32_t> starts(points() / bin_size + 2);
  for (const std::int32_t bin : bins) ++starts[bin + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (Index k = 0; k < count; ++k) sorted[starts[bins[k]]++] = order[k];
  order = std::move(sorted);
}

void ParcelTree::list_upwards(Parcel parcel, std::vector<Parcel>& list) const {
  if (!is_leaf(parcel)) {
    list_upwards(lower(parcel), list);
    list_upwards(upper(parcel), list);
  }
  list.push_back(parcel);
}

void ParcelTree::upwards(const std::function<void(const std::vector<Parcel>&)>& visit) const {
  parallel_for(static_cast<Index>(small_.size()), [&](Index own) {
    std::vector<Parcel> list;
    list_upwards(small_[own], list);
    visit(list);
  });
  visit(large_);
}

}  // namespace gpugp::spatial
