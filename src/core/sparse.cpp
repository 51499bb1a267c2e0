#include "core/sparse.h"

#include <algorithm>
#include <numeric>

namespace gpugp {
namespace {

template <class Cell>
Pool::Buffer send_all(SparseAlgebra& algebra, const std::vector<Cell>& cells) {
  return cells.empty() ? nullptr : algebra.send(cells.data(), cells.size() * sizeof(Cell));
}

}  // namespace

Pattern transposed(const Pattern& pattern, Index columns, Indices& sources) {
  Pattern result{columns, 0, Indices(columns + 1), {}};
  for (const std::int32_t column : pattern.columns) {
    if (column >= 0) ++result.starts[column + 1];
  }
  std::partial_sum(result.starts.begin(), result.starts.end(), result.starts.begin());
  result.columns.resize(result.starts.back());
  sources.resize(result.columns.size());
  Indices next = result.starts;
  for (Index row = pattern.rows - 1; row >= 0; --row) {
    for (Index entry = pattern.start(row); entry < pattern.start(row + 1); ++entry) {
      if (pattern.columns[entry] < 0) continue;
      const std::int32_t place = next[pattern.columns[entry]]++;
      result.columns[place] = static_cast<std::int32_t>(row);
      sources[place] = static_cast<std::int32_t>(entry);
    }
  }
  return result;
}

Rows SparseAlgebra::upload(const std::vector<double>& cells, Index width) {
  return {static_cast<Index>(cells.size()) / width, width, send_all(*this, cells)};
}

Sparse SparseAlgebra::place(const Pattern& pattern, const std::vector<double>& values) {
  return {pattern.rows,
          pattern.per_row,
          static_cast<Index>(pattern.columns.size()),
          send_all(*this, pattern.starts),
          send_all(*this, pattern.columns),
          send_all(*this, values)};
}

Levels SparseAlgebra::levels_of(const Pattern& lower) {
  Indices level(lower.rows);
  std::vector<Index> sizes;
  for (Index row = 0; row < lower.rows; ++row) {
    for (Index entry = lower.start(row); entry < lower.start(row + 1); ++entry) {
      const std::int32_t column = lower.columns[entry];
      if (column >= 0) level[row] = std::max(level[row], level[column] + 1);
    }
    if (level[row] == static_cast<Index>(sizes.size())) sizes.push_back(0);
    ++sizes[level[row]];
  }
  Levels levels;
  std::vector<Index> next;
  Index end = 0;
  for (const Index size : sizes) {
    next.push_back(end);
    levels.ends.push_back(end += round_up(size, Levels::kPadding));
  }
  Indices slots(end, -1);
  for (Index row = 0; row < lower.rows; ++row) {
    slots[next[level[row]]++] = static_cast<std::int32_t>(row);
  }
  levels.slots = send_all(*this, slots);
  return levels;
}

Rows SparseAlgebra::scaled(const Rows& scale, const Rows& x) {
  return product({x.count, 0, 0, {}, {}, {}}, x, {{}, x, scale});
}

std::vector<double> SparseAlgebra::row_dots(const Rows& x, const Rows& y) {
  Pattern diagonal{x.count, 1, {}, Indices(x.count)};
  std::iota(diagonal.columns.begin(), diagonal.columns.end(), 0);
  return download(sampled_product(place(diagonal), x, y, {}, {}));
}

}  // namespace gpugp
