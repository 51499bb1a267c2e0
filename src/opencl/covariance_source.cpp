#include "opencl/covariance_source.h"

#include <sstream>

namespace gpugp::opencl {

std::string covariance_source(const Covariance& covariance) {
  const int leaves = covariance.leaf_count();
  const int last = leaves + static_cast<int>(covariance.steps.size()) - 1;
  std::ostringstream text;
  text << "#define LEAVES " << leaves << "\n#define FAMILY(leaf) (";
  for (int leaf = 0; leaf < leaves; ++leaf) {
    text << "(leaf) == " << leaf << " ? " << static_cast<int>(covariance.leaves[leaf].family)
         << " : ";
  }
  text << "0)\n#define COMBINE_LEAVES";
  for (int leaf = 0; leaf < leaves; ++leaf)
    text << " const real k" << leaf << " = leaves[" << leaf << "];";
  for (int own = leaves; own <= last; ++own) {
    const Covariance::Step& step = covariance.steps[own - leaves];
    text << " const real k" << own << " = k" << step.left << (step.is_product ? " * k" : " + k")
         << step.right << ";";
  }
  text << " value = k" << last << "; const real bar" << last << " = 1;";
  for (int own = last; own >= leaves; --own) {
    const Covariance::Step& step = covariance.steps[own - leaves];
    for (const auto& [side, other] : {std::pair{step.left, step.right}, {step.right, step.left}}) {
      text << " const real bar" << side << " = bar" << own;
      if (step.is_product) text << " * k" << other;
      text << ";";
    }
  }
  for (int leaf = 0; leaf < leaves; ++leaf) text << " by_leaf[" << leaf << "] = bar" << leaf << ";";
  text << "\n";
  return text.str();
}

std::vector<double> covariance_table(const Covariance& covariance) {
  std::vector<double> table;
  for (const Covariance::Leaf& leaf : covariance.leaves) {
    table.insert(table.end(),
                 {leaf.variance, leaf.shape.value, leaf.shape.log_gamma, leaf.shape.digamma,
                  static_cast<double>(leaf.first), static_cast<double>(leaf.entries)});
  }
  for (const auto& [column, scaling] : covariance.entries) {
    table.insert(table.end(),
                 {static_cast<double>(column), scaling.inverse_lengthscale, scaling.centre});
  }
  return table;
}

}  // namespace gpugp::opencl
