#include "structure/series.h"

#include "structure/series_filter.h"

namespace gpugp::structure {

void Panels::resize(Index new_rows, Index new_cols) {
  rows = new_rows;
  cols = new_cols;
  cells.resize(2, rows * count());
}

Eigen::MatrixXd Panels::rows_from(Index first, Index count) const {
  Eigen::MatrixXd own(count, cols);
  for (Index col = 0; col < cols; ++col) {
    own.col(col) = cells.row(col % 2).segment(col / 2 * rows + first, count);
  }
  return own;
}

// Three states are one Matern 5/2, and six are two. describe() makes five up to six.
template <class Body>
auto Series::with_filter(Body body) {
  switch (space_.turns.empty() ? space_.size() : 0) {
    case 1:
      return body(Filter<1>(*this));
    case 2:
      return body(Filter<2>(*this));
    case 3:
      return body(Filter<3>(*this));
    case 4:
      return body(Filter<4>(*this));
    case 6:
      return body(Filter<6>(*this));
    default:
      return body(Filter<Eigen::Dynamic>(*this));
  }
}

Series::Series(const double* times, std::vector<int> order)
    : order_(std::move(order)), times_(size()), gaps_(size()) {
  for (Index point = 0; point < size(); ++point) {
    times_[point] = times[order_[point]];
    gaps_[point] = gap(point - 1, point);
  }
}

double Series::gap(Index from, Index to) const {
  return std::min(times_[to] - times_[std::max<Index>(from, 0)], DBL_MAX);
}

void Series::describe(std::vector<Component> components) {
  is_factored_ = is_whitened_ = false;
  space_ = StateSpace(components);
  if (space_.size() == 5) {
    components.push_back({components.back().rate, 0, {0}});
    space_ = StateSpace(components);
  }
  const bool is_long = space_.turns.empty() && size() >= kLeastLongChunks * kLongChunk;
  chunk_size_ = is_long ? kLongChunk : kShortChunk;
  steps_.resize(space_.step_numbers, size());
  for_each_chunk([&](Index, Index first, Index end) {
    for (Index point = first; point < end; ++point) {
      space_.write_step(gaps_[point], &steps_(0, point));
    }
  });
}

void Series::gather(const double* columns, Index count, Panels& panels) const {
  panels.resize(size(), count);
  for_each_chunk([&](Index, Index first, Index end) {
    for (Index col = 0; col < 2 * panels.count(); ++col) {
      for (Index point = first; point < end; ++point) {
        panels.at(col / 2, point)[col % 2] =
            col < count ? columns[col * size() + order_[point]] : 0;
      }
    }
  });
}

void Series::scatter(const Panels& panels, double* columns) const {
  for_each_chunk([&](Index, Index first, Index end) {
    for (Index col = 0; col < panels.cols; ++col) {
      for (Index point = first; point < end; ++point) {
        columns[col * size() + order_[point]] = panels.at(col / 2, point)[col % 2];
      }
    }
  });
}

void Series::multiply(const double* columns, Index count, double* product) {
  Panels given, found;
  gather(columns, count, given);
  found.resize(size(), count);
  with_filter([&](auto filter) { filter.multiply(given, found); });
  scatter(found, product);
}

double Series::factor(const double* noise, bool is_one_for_all) {
  is_factored_ = is_whitened_ = false;
  gains_.resize(space_.size(), size());
  inverse_pivots_.resize(size());
  const double logarithm =
      with_filter([&](auto filter) { return filter.factor(noise, is_one_for_all); });
  is_factored_ = true;
  return logarithm;
}

void Series::solve(const double* columns, Index count, double* solved) {
  Panels x;
  gather(columns, count, x);
  with_filter([&](auto filter) {
    filter.template substitute<false>(x);
    filter.template substitute<true>(x);
  });
  scatter(x, solved);
}

SeriesSums Series::sums(const double* left, const double* right, Index count, bool with_inverse,
                        bool with_slopes, double* diagonal) {
  Panels lefts, rights;
  gather(left, count, lefts);
  if (right != left) gather(right, count, rights);
  return with_filter([&](auto filter) {
    return filter.sums(lefts, right != left ? rights : lefts, with_inverse, with_slopes, diagonal);
  });
}

void Series::explain(const std::vector<bool>& components, double* explained) {
  Eigen::VectorXd mask(space_.size());
  for (int k = 0; k < space_.size(); ++k) {
    const size_t own = space_.states[k].component;
    mask[k] = own < components.size() && components[own] ? 1 : 0;
  }
  with_filter([&](auto filter) { filter.explain(mask, explained); });
}

void Series::observe(const double* data, Index count) {
  is_whitened_ = false;
  gather(data, count, data_);
}

void Series::whiten_data() {
  if (is_whitened_) return;
  whitened_.resize(size(), data_.cols);
  for_each_chunk([&](Index, Index first, Index end) {
    for (Index at = first; at < data_.cells.cols(); at += size()) {
      whitened_.cells.middleCols(at, end - first) = data_.cells.middleCols(at, end - first);
    }
  });
  with_filter([&](auto filter) { filter.template substitute<false>(whitened_); });
  is_whitened_ = true;
}

Eigen::MatrixXd Series::cross_products() {
  whiten_data();
  const Index count = whitened_.cols;
  std::vector<Eigen::MatrixXd> parts(chunks());
  for_each_chunk([&](Index chunk, Index first, Index end) {
    const Eigen::MatrixXd own = whitened_.rows_from(first, end - first);
    const Eigen::MatrixXd scaled = inverse_pivots_.segment(first, end - first).asDiagonal() * own;
    parts[chunk] = own.transpose().lazyProduct(scaled);
  });
  Eigen::MatrixXd total = Eigen::MatrixXd::Zero(count, count);
  for (const Eigen::MatrixXd& part : parts) total += part;
  return total;
}

SeriesSums Series::data_sums(const Eigen::MatrixXd& mix, double* diagonal) {
  whiten_data();
  work_.resize(size(), mix.cols());
  for_each_chunk([&](Index, Index first, Index end) {
    const Eigen::MatrixXd mixed = whitened_.rows_from(first, end - first).lazyProduct(mix);
    for (Index col = 0; col < 2 * work_.count(); ++col) {
      for (Index point = first; point < end; ++point) {
        work_.at(col / 2, point)[col % 2] = col < mix.cols() ? mixed(point - first, col) : 0;
      }
    }
  });
  return with_filter([&](auto filter) {
    filter.template substitute<true>(work_);
    return filter.sums(work_, work_, true, true, diagonal);
  });
}

}  // namespace gpugp::structure
