#include "structure/sided_weights.h"

#include "core/in_order.h"
#include "cpu/packed_product.h"

namespace gpugp::structure {
namespace {

// Up to this side, threads share out the columns, since the products are too small to share.
constexpr Index kLargestSmallSide = 512, kColumnsPerTask = 32;

cpu::Strided packed_as(double* cells, Index rows, Index cols) {
  return {cells, rows, cols, {1}, {rows}};
}

// The lower halves, for some of the root's columns.
SidedWeights weigh_columns(const cpu::VectorKernels& kernels, SidedStack& stack, cpu::Range columns,
                           bool is_alone) {
  const Index size = stack.first.rows(), layers = stack.second.cols(), groups = stack.second.rows();
  const auto multiply = is_alone ? cpu::multiply_alone : cpu::multiply_packed;
  const auto add_gram = [&](Eigen::MatrixXd& total, const cpu::Strided& x) {
    cpu::Strided half = packed_as(total.data(), x.rows, x.rows);
    half.band.last = 0;
    multiply(kernels, {half, x, x.t(), 1, true});
  };
  const Eigen::ArrayXd down = stack.kappa.sqrt(), across = stack.values.sqrt();
  SidedWeights weights{Eigen::MatrixXd::Zero(size, size), Eigen::MatrixXd::Zero(layers, layers),
                       Eigen::MatrixXd::Zero(layers, layers)};
  // Deep enough for a product's full speed.
  const Index width = ceil_divide(is_alone ? 128 : 1024, layers);
  Eigen::ArrayXd spare(size * width * std::max(groups, layers)), cells(size * width * layers);
  for (Index done = columns.first; done < columns.end; done += width) {
    const Index count = std::min(width, columns.end - done), height = size * count;
    spare.setZero();
    for (Index k = 0; k < stack.first.cols(); ++k) {
      for (Index col = 0; col < count; ++col) {
        const double share = stack.root(k, done + col);
        if (share == 0) continue;
        spare.segment((stack.group[k] - 1) * height + col * size, size) +=
            share * stack.first.col(k).array();
      }
    }
    const cpu::Strided tall = packed_as(cells.data(), height, layers);
    multiply(kernels, {tall, packed_as(spare.data(), height, groups),
                       packed_as(stack.second.data(), groups, layers)});
    for (Index at = 0; at < height * layers; at += size) {
      const Index layer = at / height;
      auto own = cells.segment(at, size);
      own *= stack.precision.col(layer).array();
      if (!stack.with_noise) weights.noise(layer, layer) += own.square().sum();
      spare.segment(at, size) = own * down;
    }
    add_gram(weights.second, packed_as(spare.data(), height, layers).t());
    if (stack.with_noise) add_gram(weights.noise, tall.t());
    for (Index layer = 0; layer < layers; ++layer) {
      cells.segment(layer * height, height) *= across[layer];
    }
    add_gram(weights.first, packed_as(cells.data(), size, count * layers));
  }
  return weights;
}

}  // namespace

SidedWeights sided_weights(const cpu::VectorKernels& kernels, SidedStack stack) {
  const Index count = stack.root.cols();
  const bool is_small = std::max(stack.first.rows(), stack.second.cols()) <= kLargestSmallSide;
  SidedWeights total = weigh_columns(kernels, stack, {0, is_small ? 0 : count}, false);
  const auto weigh_task = [&](Index task) {
    const Index first = task * kColumnsPerTask;
    return weigh_columns(kernels, stack, {first, std::min(count, first + kColumnsPerTask)}, true);
  };
  in_order(is_small ? ceil_divide(count, kColumnsPerTask) : 0, 2 * Index{thread_count()},
           weigh_task, [&](const SidedWeights& part) {
             total.first += part.first;
             total.second += part.second;
             total.noise += part.noise;
           });
  for (Eigen::MatrixXd* half : {&total.first, &total.second, &total.noise}) {
    half->triangularView<Eigen::StrictlyUpper>() = half->transpose();
  }
  return total;
}

}  // namespace gpugp::structure
