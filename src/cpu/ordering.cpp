#include <algorithm>
#include <limits>
#include <numeric>
#include <random>

#include "cpu/neighbours.h"
#include "cpu/parallel.h"

namespace gpugp::cpu {
namespace {

constexpr Index kMostTasks = 256;

struct Cell {
  std::int32_t first, end;
  std::int32_t middle() const { return first + 1 + (end - first - 1) / 2; }
};

// Puts the cell's most central point first, and halves the others across its widest side. Ties go
// by number, so that the halves do not depend on the standard library.
void split(PointList points, Cell cell, std::int32_t* order, std::vector<double>& centre) {
  std::int32_t *const first = order + cell.first, *const end = order + cell.end;
  Index axis = 0;
  double widest = 0;
  for (Index k = 0; k < points.dimensions; ++k) {
    double low = points[*first][k], high = low;
    std::for_each(first, end, [&](std::int32_t point) {
      low = std::min(low, points[point][k]);
      high = std::max(high, points[point][k]);
    });
    centre[k] = (low + high) / 2;
    if (high - low > widest) {
      widest = high - low;
      axis = k;
    }
  }
  std::int32_t* central = first;
  double least = std::numeric_limits<double>::infinity();
  for (std::int32_t* point = first; point != end; ++point) {
    double distance = 0;
    for (Index k = 0; k < points.dimensions; ++k) {
      distance += (points[*point][k] - centre[k]) * (points[*point][k] - centre[k]);
    }
    if (distance < least || (distance == least && *point < *central)) {
      least = distance;
      central = point;
    }
  }
  std::iter_swap(first, central);
  std::nth_element(first + 1, order + cell.middle(), end, [&](std::int32_t a, std::int32_t b) {
    return std::pair(points[a][axis], a) < std::pair(points[b][axis], b);
  });
}

}  // namespace

std::vector<std::int32_t> coarse_to_fine_order(PointList points) {
  std::vector<std::int32_t> tree(points.count), order;
  std::iota(tree.begin(), tree.end(), 0);
  order.reserve(tree.size());
  std::vector<Cell> level;
  if (points.count > 0) level.push_back({0, static_cast<std::int32_t>(points.count)});
  while (!level.empty()) {
    const auto count = static_cast<Index>(level.size());
    const Index tasks = std::min({count, kMostTasks, ceil_divide(points.count, 4096)});
    parallel_for(tasks, [&](Index task) {
      std::vector<double> centre(points.dimensions);
      for (Index own = count * task / tasks; own < count * (task + 1) / tasks; ++own) {
        split(points, level[own], tree.data(), centre);
      }
    });
    std::vector<Cell> finer;
    for (const Cell cell : level) {
      order.push_back(tree[cell.first]);
      for (const Cell half : {Cell{cell.first + 1, cell.middle()}, Cell{cell.middle(), cell.end}}) {
        if (half.first < half.end) finer.push_back(half);
      }
    }
    level = std::move(finer);
  }
  return order;
}

std::vector<std::int32_t> shuffled_order(Index count) {
  std::vector<std::int32_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::mt19937_64 generator(count);
  for (size_t left = order.size(); left > 1; --left) {
    std::swap(order[left - 1], order[generator() % left]);
  }
  return order;
}

}  // namespace gpugp::cpu
