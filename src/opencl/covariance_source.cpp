#include "opencl/covariance_source.h"

#include <algorithm>
#include <sstream>

namespace gpugp::opencl {

std::string define_by_leaf(const std::string& name, const std::vector<int>& values) {
  std::string text = "#define " + name + "(leaf) (";
  for (size_t leaf = 0; leaf + 1 < values.size(); ++leaf) {
    text += "(leaf) == " + std::to_string(leaf) + " ? " + std::to_string(values[leaf]) + " : ";
  }
  return text + std::to_string(values.back()) + ")\n";
}

std::string covariance_source(const Covariance& covariance) {
  const int leaves = covariance.leaf_count();
  const int last = leaves + static_cast<int>(covariance.steps.size()) - 1;
  std::vector<int> families, readings, other_readings;
  for (const Covariance::Leaf& leaf : covariance.leaves) {
    const auto first = covariance.entries.begin() + leaf.first;
    const auto [least, most] =
        std::minmax_element(first, first + leaf.entries,
                            [](const auto& a, const auto& b) { return a.reading < b.reading; });
    families.push_back(leaf.family);
    readings.push_back(least->reading);
    other_readings.push_back(most->reading);
  }
  std::ostringstream text;
  text << "#define LEAVES " << leaves << "\n"
       << define_by_leaf("FAMILY", families) << define_by_leaf("READING", readings)
       << define_by_leaf("OTHER_READING", other_readings) << "#define COMBINE_LEAVES";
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
  constexpr size_t kEntryFields = 11;
  const auto first_loading =
      static_cast<Index>(table.size() + kEntryFields * covariance.entries.size());
  const auto real = [](Index whole) { return static_cast<double>(whole); };
  for (const Covariance::Entry& entry : covariance.entries) {
    const Index offset = entry.loadings ? entry.loadings - covariance.loadings->data() : 0;
    table.insert(table.end(),
                 {real(entry.reading), real(entry.column), entry.inverse_lengthscale, entry.centre,
                  real(entry.partner), entry.partner_centre, entry.cosine, entry.sine, entry.turn,
                  real(entry.levels), real(first_loading + offset)});
  }
  if (covariance.loadings) {
    table.insert(table.end(), covariance.loadings->begin(), covariance.loadings->end());
  }
  return table;
}

}  // namespace gpugp::opencl
