#include "opencl/covariance_source.h"

#include <algorithm>
#include <sstream>

namespace gpugp::opencl {
namespace {

constexpr Index kLeafFields = 6, kEntryFields = 11;

void write_formula(std::ostringstream& text, int leaf, const Formula& formula) {
  text << " if (leaf == " << leaf << ") { const real v0 = r";
  int next = 1;
  for (; next < formula.first_step(); ++next)
    text << ", v" << next << " = numbers[" << next - 1 << "]";
  for (const auto& [function, a, b, c] : formula.steps) {
    text << ", v" << next++ << " = " << info(function).kernel_name << "(v" << a << ", v" << b
         << ", v" << c << ")";
  }
  text << "; return by_distance(r, v" << formula.at_zero << ", v" << formula.value << ", v"
       << formula.by_r << ", v" << formula.by_shape << "); }";
}

Index first_loading(const Covariance& covariance) {
  return kLeafFields * covariance.leaf_count() + kEntryFields * covariance.entry_count();
}

}  // namespace

std::vector<const char*> covariance_files(const Covariance& covariance,
                                          std::initializer_list<const char*> more) {
  std::vector<const char*> files{"core/special_functions.h"};
  const auto is_custom = [](const Covariance::Leaf& leaf) { return leaf.formula != nullptr; };
  if (std::any_of(covariance.leaves.begin(), covariance.leaves.end(), is_custom)) {
    files.insert(files.end(), {"core/distributions.h", "core/tails.h", "core/cell_functions.h"});
  }
  files.insert(files.end(),
               {"gp/covariance_formulas.h", "gp/covariance_terms.h", "gp/covariance_table.cl"});
  files.insert(files.end(), more);
  return files;
}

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
  text << "\n#define TABLE_STEP " << kTableStep << "\n#define FORMULAS";
  for (int leaf = 0; leaf < leaves; ++leaf) {
    if (const auto& formula = covariance.leaves[leaf].formula) write_formula(text, leaf, *formula);
  }
  text << "\n";
  return text.str();
}

Index covariance_table_size(const Covariance& covariance) {
  Index size = first_loading(covariance) + covariance.loading_count();
  for (const Covariance::Leaf& leaf : covariance.leaves) {
    if (leaf.formula) size += leaf.formula->first_step() - 1;
  }
  return size;
}

std::vector<double> covariance_table(const Covariance& covariance,
                                     const std::vector<Index>& places) {
  const auto real = [](Index whole) { return static_cast<double>(whole); };
  std::vector<double> table;
  table.reserve(covariance_table_size(covariance));
  Index first_number = first_loading(covariance) + covariance.loading_count();
  for (const Covariance::Leaf& leaf : covariance.leaves) {
    table.insert(table.end(),
                 {leaf.variance, leaf.formula ? real(first_number) : leaf.shape.value,
                  leaf.shape.log_gamma, leaf.shape.digamma, real(leaf.first), real(leaf.entries)});
    if (leaf.formula) first_number += leaf.formula->first_step() - 1;
  }
  auto place = places.begin();
  for (const Covariance::Entry& entry : covariance.entries) {
    const Index offset = entry.loadings ? entry.loadings - covariance.loadings->data() : 0;
    table.insert(table.end(), {real(entry.reading), real(entry.column), entry.inverse_lengthscale,
                               entry.centre, real(entry.partner), entry.partner_centre,
                               entry.cosine, entry.sine, entry.turn, real(entry.levels),
                               real(entry.between_levels ? *place++ / kTableStep
                                                         : first_loading(covariance) + offset)});
  }
  if (covariance.loadings) {
    table.insert(table.end(), covariance.loadings->begin(), covariance.loadings->end());
  }
  for (const Covariance::Leaf& leaf : covariance.leaves) {
    if (leaf.formula)
      table.insert(table.end(), leaf.formula->numbers.begin(), leaf.formula->numbers.end());
  }
  return table;
}

}  // namespace gpugp::opencl
