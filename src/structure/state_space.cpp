#include "structure/state_space.h"

#include <cmath>

namespace gpugp::structure {

StateSpace::StateSpace(std::vector<Component> given)
    : components(std::move(given)), step_numbers(static_cast<int>(components.size())) {
  for (int own = 0; own < static_cast<int>(components.size()); ++own) {
    const auto powers = static_cast<int>(components[own].coefficients.size());
    const double frequency = components[own].frequency;
    for (int power = 0; power < powers; ++power) states.push_back({own, power, false});
    if (frequency == 0) continue;
    for (int power = 0; power < powers; ++power) {
      turns.push_back({size() - powers, size(), step_numbers, frequency});
      states.push_back({own, power, true});
    }
    step_numbers += 2;
  }
  h = g = Eigen::VectorXd::Zero(size());
  for (int k = 0; k < size(); ++k) {
    if (states[k].is_sine) continue;
    h[k] = components[states[k].component].coefficients[states[k].power];
    g[k] = states[k].power == 0 ? 1 : 0;
  }
}

void StateSpace::write_step(double gap, double* numbers) const {
  // A decay under exp(-this) tells nothing, and its products would be slow subnormal numbers.
  constexpr double kForgotten = 150;
  double* turned = numbers + components.size();
  for (size_t own = 0; own < components.size(); ++own) {
    const Component& component = components[own];
    const double x = component.rate * gap;
    const bool is_shared = own > 0 && component.rate == components[own - 1].rate;
    numbers[own] = is_shared ? numbers[own - 1] : x < kForgotten ? std::exp(-x) : 0;
    if (component.frequency == 0) continue;
    const double angle =
        2 * static_cast<double>(EIGEN_PI) * std::remainder(component.frequency * gap, 1.0);
    *turned++ = std::cos(angle);
    *turned++ = std::sin(angle);
  }
}

}  // namespace gpugp::structure
