#include "cpu/cell_tree.h"

#include <numeric>

#include "cpu/parallel.h"

namespace gpugp::cpu {
namespace {

constexpr Index kPointsPerTask = 8192;
// No line of a regular grid comes near this share of a side, so rounding decides no split.
constexpr double kMiddle = 0.5003183098861838;
// Sides that agree this closely tie.
constexpr double kCloseness = 1e-9;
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

CellTree::CellTree(const PointList& points)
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
  const auto is_small = [&](Cell cell) {
    return runs_[cell].end - runs_[cell].first <= kPointsPerTask;
  };
  int depth = 0;
  for (std::vector<Cell> level{kRoot}; !level.empty(); ++depth) {
    parallel_for(static_cast<Index>(level.size()), [&](Index own) {
      if (is_small(level[own])) return split_all(level[own], depth, coordinates);
      split(level[own], depth, coordinates);
    });
    std::vector<Cell> finer;
    for (const Cell cell : level) {
      (is_small(cell) ? small_ : large_).push_back(cell);
      if (!is_small(cell)) finer.insert(finer.end(), {lower(cell), upper(cell)});
    }
    level = std::move(finer);
  }
  std::reverse(large_.begin(), large_.end());
}

void CellTree::split_all(Cell cell, int depth, std::vector<double>& coordinates) {
  split(cell, depth, coordinates);
  if (is_leaf(cell)) return;
  split_all(lower(cell), depth + 1, coordinates);
  split_all(upper(cell), depth + 1, coordinates);
}

// Finds the cell's box, and the runs of its halves. `coordinates` are in the order of the places.
void CellTree::split(Cell cell, int depth, std::vector<double>& coordinates) {
  const std::int32_t first = runs_[cell].first, end = runs_[cell].end;
  const auto point = [&](Index place) { return &coordinates[place * axes_]; };
  double *low = &boxes_[2 * axes_ * cell], *high = low + axes_;
  std::copy_n(point(first), axes_, low);
  std::copy_n(low, axes_, high);
  if (end - first == 1) {
    leaves_[numbers_[first]] = cell;
    return;
  }
  for (Index place = first + 1; place < end; ++place) {
    for (Index axis = 0; axis < axes_; ++axis) {
      low[axis] = std::min(low[axis], point(place)[axis]);
      high[axis] = std::max(high[axis], point(place)[axis]);
    }
  }
  std::int32_t middle = first + (end - first) / 2;
  if (const Index axis = widest_axis(cell); axis >= 0) {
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
  runs_[cell].split = middle;
  runs_[lower(cell)] = {first, 0, middle};
  runs_[upper(cell)] = {middle, 0, end};
}

// The first of the widest, or -1 if none has any width.
Index CellTree::widest_axis(Cell cell) const {
  Index widest = -1;
  double most = 0;
  for (Index axis = 0; axis < axes_; ++axis) {
    const double own = std::min(box(cell)[axes_ + axis] - box(cell)[axis], cap(axis));
    if (own > most * (1 + kCloseness)) {
      most = own;
      widest = axis;
    }
  }
  return widest;
}

double CellTree::diameter(Cell cell) const {
  double sum = 0;
  for (Index axis = 0; axis < axes_; ++axis) {
    const double side = std::min(box(cell)[axes_ + axis] - box(cell)[axis], cap(axis));
    sum += side * side;
  }
  return sum;
}

// A coarse sort comes first, so that the descents of the fine one find their cells in the cache.
std::vector<std::int32_t> CellTree::locality_order(const PointList& others) const {
  std::vector<std::int32_t> order(others.count);
  std::iota(order.begin(), order.end(), 0);
  const Index fine = std::max<Index>(64, points() / std::max<Index>(others.count, 1));
  if (const Index coarse = points() / 256; coarse > 8 * fine) sort_by_cell(others, coarse, order);
  sort_by_cell(others, fine, order);
  return order;
}

// A counting sort by the first place of a cell near each point, of at most `bin_size` places.
void CellTree::sort_by_cell(const PointList& others, Index bin_size,
                            std::vector<std::int32_t>& order) const {
  const Index count = others.count;
  std::vector<std::int32_t> bins(count), sorted(count);
  parallel_for(ceil_divide(count, kPointsPerTask), [&](Index task) {
    const Index first = task * kPointsPerTask, end = std::min(count, first + kPointsPerTask);
    const std::vector<double> own = gathered(others, &order[first], end - first);
    for (Index k = first; k < end; ++k) {
      Cell cell = kRoot;
      while (points_in(cell) > bin_size) cell = nearer_half(&own[(k - first) * axes_], cell);
      bins[k] = static_cast<std::int32_t>(runs_[cell].first / bin_size);
    }
  });
  std::vector<std::int32_t> starts(points() / bin_size + 2);
  for (const std::int32_t bin : bins) ++starts[bin + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (Index k = 0; k < count; ++k) sorted[starts[bins[k]]++] = order[k];
  order = std::move(sorted);
}

void CellTree::list_upwards(Cell cell, std::vector<Cell>& list) const {
  if (!is_leaf(cell)) {
    list_upwards(lower(cell), list);
    list_upwards(upper(cell), list);
  }
  list.push_back(cell);
}

void CellTree::upwards(const std::function<void(const std::vector<Cell>&)>& visit) const {
  parallel_for(static_cast<Index>(small_.size()), [&](Index own) {
    std::vector<Cell> list;
    list_upwards(small_[own], list);
    visit(list);
  });
  visit(large_);
}

}  // namespace gpugp::cpu
