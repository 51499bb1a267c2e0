// Rows that belong together, and sums over them.
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <numeric>

#include "glue.h"

using namespace gpugp;
using namespace gpugp::glue;

namespace {

// The finaliser of SplitMix64. Zero has one sign.
std::uint64_t mixed_in(std::uint64_t hash, double value) {
  const double plain = value + 0.0;
  std::uint64_t bits = 0;
  std::memcpy(&bits, &plain, sizeof(bits));
  hash ^= bits;
  hash = (hash ^ (hash >> 30)) * 0xbf58476d1ce4e5b9U;
  hash = (hash ^ (hash >> 27)) * 0x94d049bb133111ebU;
  return hash ^ (hash >> 31);
}

// A sparse design Z: each row has some levels, counted from 1, and a slope for each.
struct Design {
  Design(const Rcpp::IntegerMatrix& levels, const Rcpp::NumericMatrix& slopes, Index count)
      : level(whole(levels).begin()),
        slope(whole(slopes).begin()),
        rows(levels.nrow()),
        cells(levels.size()) {
    require(slopes.size() == cells && count >= 0, "each level of a design must have a slope");
    require(std::all_of(level, level + cells, [&](int own) { return own >= 1 && own <= count; }),
            "a design's levels must be among those that it counts");
  }

  // Runs body(column, row, level, slope), with threads for the columns if they are long.
  template <class Body>
  void for_each(Index columns, Body body) const {
    constexpr Index kDesignCellsPerTask = 1 << 17;
    const Index width = ceil_divide(kDesignCellsPerTask, std::max<Index>(cells, 1));
    parallel_for(ceil_divide(columns, width), [&](Index task) {
      for (Index col = task * width; col < std::min(columns, (task + 1) * width); ++col) {
        for (Index first = 0; first < cells; first += rows) {
          for (Index row = 0; row < rows; ++row) {
            body(col, row, level[first + row] - 1, slope[first + row]);
          }
        }
      }
    });
  }

  const int* level;
  const double* slope;
  Index rows, cells;
};

}  // namespace

// Numbers the distinct rows of some columns in the order that they come. Gives each one's `first`
// row, and the number `of` each row. All count from 1.
// [[Rcpp::export(rng = false)]]
SEXP native_distinct_rows(Rcpp::NumericMatrix points, Rcpp::IntegerVector columns) {
  return guarded([&] {
    const Index size = whole(points).nrow();
    std::vector<const double*> read;
    for (const int column : columns) {
      require(column >= 1 && column <= points.ncol(), "columns must be among those of the points");
      read.push_back(points.begin() + (column - 1) * size);
    }
    size_t slots = 2;
    while (slots < 2 * static_cast<size_t>(size)) slots *= 2;
    std::vector<int> table(slots), first;
    Rcpp::IntegerVector of = Rcpp::no_init(size);
    for (int row = 0; row < size; ++row) {
      std::uint64_t slot = 0;
      for (const double* column : read) slot = mixed_in(slot, column[row]);
      const auto is_same = [&](int other) {
        return std::all_of(read.begin(), read.end(),
                           [&](const double* column) { return column[row] == column[other]; });
      };
      for (slot &= slots - 1; table[slot] != 0 && !is_same(first[table[slot] - 1] - 1);) {
        slot = (slot + 1) & (slots - 1);
      }
      if (table[slot] == 0) {
        first.push_back(row + 1);
        table[slot] = static_cast<int>(first.size());
      }
      of.begin()[row] = table[slot];
    }
    return Rcpp::List::create(Rcpp::_["first"] = first, Rcpp::_["of"] = of);
  });
}

// Each column names a row that each row belongs with. Gives the least row that each is joined to,
// by union and find. All count from 1.
// [[Rcpp::export(rng = false)]]
SEXP native_joined_rows(Rcpp::IntegerMatrix partners) {
  return guarded([&] {
    const int size = whole(partners).nrow();
    std::vector<int> leader(static_cast<size_t>(size) + 1);
    std::iota(leader.begin(), leader.end(), 0);
    const auto find = [&](int row) {
      while (leader[row] != row) row = leader[row] = leader[leader[row]];
      return row;
    };
    for (Index cell = 0; cell < partners.size(); ++cell) {
      const int partner = partners.begin()[cell];
      require(partner >= 1 && partner <= size, "a row's partner must be a row");
      const int a = find(static_cast<int>(cell % size) + 1), b = find(partner);
      leader[std::max(a, b)] = std::min(a, b);
    }
    for (int row = 1; row <= size; ++row) leader[row] = find(row);
    return Rcpp::IntegerVector(leader.begin() + 1, leader.end());
  });
}

// Z' times the columns.
// [[Rcpp::export(rng = false)]]
SEXP native_level_sums(Rcpp::IntegerMatrix levels, Rcpp::NumericMatrix slopes, int count,
                       Rcpp::NumericMatrix columns) {
  return guarded([&] {
    const Design design(levels, slopes, count);
    require_pair(columns, columns, design.rows);
    Rcpp::NumericMatrix sums(count, columns.ncol());
    design.for_each(columns.ncol(),
                    [to = sums.begin(), from = columns.begin(), count, rows = design.rows](
                        Index col, Index row, int level, double slope) {
                      to[col * count + level] += slope * from[col * rows + row];
                    });
    return sums;
  });
}

// Z times a matrix with a row for each level.
// [[Rcpp::export(rng = false)]]
SEXP native_design_times(Rcpp::IntegerMatrix levels, Rcpp::NumericMatrix slopes,
                         Rcpp::NumericMatrix by_level) {
  return guarded([&] {
    const Index count = whole(by_level).nrow();
    const Design design(levels, slopes, count);
    Rcpp::NumericMatrix product(levels.nrow(), by_level.ncol());
    design.for_each(by_level.ncol(),
                    [to = product.begin(), from = by_level.begin(), count, rows = design.rows](
                        Index col, Index row, int level, double slope) {
                      to[col * rows + row] += slope * from[col * count + level];
                    });
    return product;
  });
}
