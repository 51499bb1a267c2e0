// A covariance on a line as k(gap) = h' A(gap) g, where A(a + b) = A(a) A(b) (Hartikainen and
// Sarkka 2010). With x = rate gap, a component's states are exp(-x) times 1, x and x^2 / 2, and
// twice that many if it turns: those times the cosine, and then times the sine.
#ifndef GPUGP_STRUCTURE_STATE_SPACE_H
#define GPUGP_STRUCTURE_STATE_SPACE_H

#include <Eigen/Core>
#include <Eigen/Jacobi>
#include <algorithm>
#include <utility>
#include <vector>

#include "core/types.h"

namespace gpugp::structure {

// The sum of coefficients[j] x^j / j!, times exp(-x) cos(2 pi frequency gap).
struct Component {
  double rate, frequency;
  std::vector<double> coefficients;  // one to three
};

struct StateSpace {
  struct State {
    int component, power;
    bool is_sine;
  };
  // Two states that turn into each other, and where a step keeps its cosine and sine.
  struct Turn {
    int cosine_state, sine_state, number;
    double frequency;
  };

  StateSpace() = default;
  explicit StateSpace(std::vector<Component> components);

  int size() const { return static_cast<int>(states.size()); }

  // All that is costly in A(gap): each component's decay, and then the turns' cosines and sines.
  void write_step(double gap, double* numbers) const;

  std::vector<Component> components;
  std::vector<State> states;
  std::vector<Turn> turns;
  Eigen::VectorXd h, g;
  int step_numbers = 0;
};

// A(gap), for matrices with a column for each state. Only a dynamic size can have turns.
template <int kSize>
class Transition {
 public:
  using Vector = Eigen::Matrix<double, kSize, 1>;

  explicit Transition(const StateSpace& space) : space_(space), component_(space.size()) {
    rate_ = has_below_ = half_ = x_ = own_ = first_ = second_ = Vector::Zero(space.size());
    for (int k = 0; k < size(); ++k) {
      const StateSpace::State& state = space.states[k];
      component_[k] = state.component;
      rate_[k] = space.components[state.component].rate;
      has_below_[k] = state.power > 0 ? 1 : 0;
      half_[k] = state.power > 1 ? 0.5 : 0;
    }
  }

  int size() const { return kSize == Eigen::Dynamic ? space_.size() : kSize; }

  void load(double gap, const double* numbers) {
    // Past this the decay is zero, and must not meet an infinity.
    constexpr double kFarthest = 1e3;
    gap_ = gap;
    numbers_ = numbers;
    for_each_state([&](int k) {
      x_[k] = std::min(rate_[k] * gap, kFarthest);
      own_[k] = numbers[component_[k]];
      first_[k] = own_[k] * x_[k] * has_below_[k];
      second_[k] = first_[k] * x_[k] * half_[k];
    });
  }

  // m = m A'.
  template <class Matrix>
  void advance(Matrix& m) const {
    for_each_state([&](int from_end) {
      const int k = size() - 1 - from_end;
      m.col(k) *= own_[k];
      if (k >= 1 && is_needed(has_below_[k])) m.col(k) += first_[k] * m.col(k - 1);
      if (k >= 2 && is_needed(half_[k])) m.col(k) += second_[k] * m.col(k - 2);
    });
    turn(m, 1);
  }

  // m = m A.
  template <class Matrix>
  void retreat(Matrix& m) const {
    for_each_state([&](int k) {
      m.col(k) *= own_[k];
      if (k + 1 < size() && is_needed(has_below_[k + 1])) m.col(k) += first_[k + 1] * m.col(k + 1);
      if (k + 2 < size() && is_needed(half_[k + 2])) m.col(k) += second_[k + 2] * m.col(k + 2);
    });
    turn(m, -1);
  }

  // Adds, state by state, the derivatives of trace(later A earlier') by the logarithms of the rate
  // and of the frequency. `advanced` is earlier A'.
  template <class Matrix>
  void add_slopes(const Matrix& later, const Matrix& advanced, Vector& by_rate,
                  Vector& by_frequency) const {
    for_each_state([&](int k) {
      const int below = std::max(k - 1, 0);
      by_rate[k] += x_[k] * later.col(k).dot(has_below_[k] * advanced.col(below) - advanced.col(k));
    });
    if constexpr (kSize == Eigen::Dynamic) {
      for (const StateSpace::Turn& pair : space_.turns) {
        const int cosine = pair.cosine_state, sine = pair.sine_state;
        by_frequency[cosine] +=
            2 * static_cast<double>(EIGEN_PI) * pair.frequency * gap_ *
            (later.col(sine).dot(advanced.col(cosine)) - later.col(cosine).dot(advanced.col(sine)));
      }
    }
  }

 private:
  // Among a few states a test would cost more than a zero does.
  static bool is_needed(double flag) { return kSize != Eigen::Dynamic || flag != 0; }

  template <class Body, int... kStates>
  [[gnu::always_inline]] static void unrolled(Body body, std::integer_sequence<int, kStates...>) {
    (body(kStates), ...);
  }

  template <class Body>
  [[gnu::always_inline]] void for_each_state(Body body) const {
    if constexpr (kSize == Eigen::Dynamic) {
      for (int k = 0; k < size(); ++k) body(k);
    } else {
      unrolled(body, std::make_integer_sequence<int, kSize>{});
    }
  }

  template <class Matrix>
  void turn(Matrix& m, double direction) const {
    if constexpr (kSize == Eigen::Dynamic) {
      for (const StateSpace::Turn& pair : space_.turns) {
        const double cosine = numbers_[pair.number], sine = direction * numbers_[pair.number + 1];
        m.applyOnTheRight(pair.cosine_state, pair.sine_state,
                          Eigen::JacobiRotation<double>(cosine, sine));
      }
    }
  }

  const StateSpace& space_;
  Eigen::Matrix<int, kSize, 1> component_;
  Vector rate_, has_below_, half_, x_, own_, first_, second_;
  double gap_ = 0;
  const double* numbers_ = nullptr;
};

}  // namespace gpugp::structure

#endif
