#include <numeric>
#include <queue>
#include <random>

#include "spatial/neighbours.h"

namespace gpugp::spatial {

std::vector<std::int32_t> coarse_to_fine_order(const PointList& points) {
  const PointTree tree(points, 1);
  std::vector<std::int32_t> order;
  order.reserve(points.count);
  std::queue<Branch> waiting;
  if (points.count > 0) waiting.push(tree.root());
  for (; !waiting.empty(); waiting.pop()) {
    const Branch branch = waiting.front();
    order.push_back(tree.number(branch.first));
    for (const Branch half : {branch.lower(), branch.upper()}) {
      if (half.size() > 0) waiting.push(half);
    }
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

}  // namespace gpugp::spatial
