// The recursions of a Series, compiled for each small size of state.
#ifndef GPUGP_STRUCTURE_SERIES_FILTER_H
#define GPUGP_STRUCTURE_SERIES_FILTER_H

#include <Eigen/LU>
#include <cfloat>
#include <cmath>

#include "core/error.h"
#include "core/parallel.h"
#include "structure/series.h"

namespace gpugp::structure {

// Runs body(chunk, first point, end).
template <class Body>
void Series::for_each_chunk(Body body) const {
  // Large states make a chunk task enough.
  const Index together = space_.turns.empty() ? kLongChunk / chunk_size_ : 1;
  parallel_for(ceil_divide(chunks(), together), [&](Index task) {
    for (Index chunk = task * together; chunk < std::min(chunks(), (task + 1) * together);
         ++chunk) {
      body(chunk, chunk * chunk_size_, std::min(size(), (chunk + 1) * chunk_size_));
    }
  });
}

template <int kSize>
class Filter {
 public:
  explicit Filter(Series& series)
      : series_(series), size_(series.space_.size()), h_(series.space_.h), g_(series.space_.g) {}

  double factor(const double* noise, bool is_one_for_all) {
    const auto noise_at = [&](Index point) {
      return noise[is_one_for_all ? 0 : series_.order_[point]];
    };
    auto& summaries = series_.summaries_;
    const Index chunks = series_.chunks();
    summaries.resize(chunks);
    std::vector<Square> after(chunks);
    series_.for_each_chunk([&](Index chunk, Index first, Index end) {
      after[chunk] = filter(summaries[chunk], zero_square(), first, end, noise_at, false);
    });
    Square explained = after[0];
    for (Index chunk = 1; chunk < chunks; ++chunk) {
      const Square turned = summaries[chunk].transition, told = summaries[chunk].own_information;
      summaries[chunk].before = explained;
      const Square left = Square::Identity(size_, size_) - explained * told;
      const Square kept = turned.transpose() * left.partialPivLu().solve(explained) * turned;
      explained = after[chunk] + (kept + kept.transpose()) / 2;
    }
    std::vector<Pivots> pivots(chunks);
    series_.for_each_chunk([&](Index chunk, Index first, Index end) {
      if (chunk > 0) filter(summaries[chunk], summaries[chunk].before, first, end, noise_at, true);
      pivots[chunk] = check_pivots(first, end, noise_at);
    });
    Square later = zero_square();
    for (Index chunk = chunks - 1; chunk >= 0; --chunk) {
      const Square turned = summaries[chunk].transition;
      summaries[chunk].later_information = later;
      later = Square(summaries[chunk].own_information) + turned * later * turned.transpose();
    }
    Pivots all;
    for (const Pivots& own : pivots) {
      if (own.failure > 0) throw NotPositiveDefinite(own.failure);
      all.logarithm += own.logarithm;
      all.surplus += own.surplus;
    }
    if (all.surplus != 0) throw NotPositiveDefinite(series_.size());
    return all.logarithm;
  }

  // x = inverse(L) x, or inverse(D L') x if it is done backwards.
  template <bool kBackwards>
  void substitute(Panels& x) const {
    const Index chunks = series_.chunks(), panels = x.count();
    std::vector<Panel> states(chunks * panels, zero_panel());
    series_.for_each_chunk([&](Index chunk, Index first, Index end) {
      for (Index panel = 0; panel < panels; ++panel) {
        substitute_chunk<kBackwards, false>(x, panel, first, end, states[chunk * panels + panel]);
      }
    });
    hand_on<kBackwards>(states, panels, [&](Index chunk, Panel& state) {
      const Eigen::Map<const Square> turned(series_.summaries_[chunk].transition.data(), size_,
                                            size_);
      state = kBackwards ? Panel(state * turned.transpose()) : Panel(state * turned);
    });
    series_.for_each_chunk([&](Index chunk, Index first, Index end) {
      for (Index panel = 0; panel < panels; ++panel) {
        substitute_chunk<kBackwards, true>(x, panel, first, end, states[chunk * panels + panel]);
      }
    });
  }

  void multiply(const Panels& x, Panels& product) const {
    const Ends ends = ends_of(x, x);
    const double variance = h_.dot(g_);
    series_.for_each_chunk([&](Index chunk, Index first, Index end) {
      for (Index panel = 0; panel < x.count(); ++panel) {
        Panel earlier = ends.earlier[chunk * x.count() + panel];
        sweep_forwards(x, panel, first, end, earlier, [&](Index point) {
          product.at(panel, point) = earlier * h_ + variance * x.at(panel, point);
        });
        Panel later = ends.later[chunk * x.count() + panel];
        sweep_backwards(x, panel, first, end, later, [&](Index point, const auto&) {
          product.at(panel, point) += later * g_ - variance * x.at(panel, point);
        });
      }
    });
  }

  SeriesSums sums(const Panels& left, const Panels& right, bool with_inverse, bool with_slopes,
                  double* diagonal) const {
    const Index panels = left.count();
    const Ends ends = with_slopes ? ends_of(left, right) : Ends{};
    const Vector none = Vector::Zero(size_);
    std::vector<Slopes> parts(series_.chunks(), {none, none, none, 0});
    series_.for_each_chunk([&](Index chunk, Index first, Index end) {
      Slopes slopes = parts[chunk];
      Eigen::VectorXd own = Eigen::VectorXd::Zero(end - first);
      for (Index panel = 0; panel < panels; ++panel) {
        for (Index point = first; point < end; ++point) {
          own[point - first] += left.at(panel, point).dot(right.at(panel, point));
        }
        const Index at = chunk * panels + panel;
        if (!with_slopes) continue;
        add_pair(left, right, panel, first, end, ends.earlier[at], ends.later[at], slopes);
      }
      if (with_inverse) subtract_inverse(chunk, first, end, with_slopes, own, slopes);
      slopes.trace = own.sum();
      parts[chunk] = slopes;
      for (Index point = first; diagonal != nullptr && point < end; ++point) {
        diagonal[series_.order_[point]] = own[point - first];
      }
    });
    SeriesSums total{none, none, none, 0};
    for (const Slopes& part : parts) {
      total.by_h += 2 * part.by_h + part.trace * g_;
      total.by_rate += 2 * part.by_rate;
      total.by_frequency += 2 * part.by_frequency;
      total.trace += part.trace;
    }
    return total;
  }

  void explain(const Eigen::VectorXd& mask, double* explained) const {
    const Vector h = h_.cwiseProduct(mask), g = g_.cwiseProduct(mask);
    series_.for_each_chunk([&](Index chunk, Index first, Index end) {
      const Eigen::MatrixXd kept = explained_states(chunk, first, end);
      Vector shared = h, told = h;
      const auto visit = [&](Index point, const Square& information, const auto&...) {
        if (series_.inverse_pivots_[point] != 0) return;
        shared.noalias() = state_in(kept, point - first) * h;
        const double by_earlier = h.dot(shared);
        shared = g - shared;
        told.noalias() = information * shared;
        explained[series_.order_[point]] = by_earlier + shared.dot(told);
      };
      smooth(chunk, first, end, visit);
    });
  }

 private:
  using Vector = Eigen::Matrix<double, kSize, 1>;
  using Square = Eigen::Matrix<double, kSize, kSize>;
  using Panel = Eigen::Matrix<double, 2, kSize>;

  // What has faded by this much is forgotten. It is looked for at every so many points.
  static constexpr double kFaded = 1e-20;
  static constexpr Index kLookEvery = 16;

  struct Pivots {
    double logarithm = 0;
    Index surplus = 0, failure = 0;  // of negative pivots over negative noises; a point, from 1
  };

  // Over the cells under the diagonal.
  struct Slopes {
    Vector by_h, by_rate, by_frequency;
    double trace;
  };

  // For each chunk and panel, the sums of the columns before it and after it, carried to its ends.
  struct Ends {
    std::vector<Panel> earlier, later;
  };

  Square zero_square() const { return Square::Zero(size_, size_); }
  Panel zero_panel() const { return Panel::Zero(2, size_); }
  Eigen::Map<Vector> gain(Index point) const { return {&series_.gains_(0, point), size_}; }
  Eigen::Map<const Square> state_in(const Eigen::MatrixXd& kept, Index at) const {
    return {&kept(0, at), size_, size_};
  }

  void load(Transition<kSize>& step, Index point) const {
    step.load(series_.gaps_[point], &series_.steps_(0, point));
  }

  static void advance_both_sides(const Transition<kSize>& step, Square& square) {
    step.advance(square);
    square.transposeInPlace();
    step.advance(square);
  }

  // Gives S at the end. A second run stops where the first one's gains are right already.
  template <class Noise>
  [[gnu::flatten]] Square filter(Series::Summary& summary, Square explained, Index first, Index end,
                                 Noise noise_at, bool is_second) const {
    summary.before = explained;
    Transition<kSize> step(series_.space_);
    Square turned = Square::Identity(size_, size_), told = zero_square();
    Vector left = g_, seen = g_, scaled = g_;
    bool remembers = true;
    for (Index point = first; point < end && (remembers || !is_second); ++point) {
      load(step, point);
      advance_both_sides(step, explained);
      left = g_;
      left.noalias() -= explained * h_;
      const double inverse = 1 / (h_.dot(left) + noise_at(point));
      series_.inverse_pivots_[point] = inverse;
      gain(point) = inverse * left;
      explained.noalias() += left * gain(point).transpose();
      if (!remembers) continue;
      step.advance(turned);
      seen.noalias() = turned * h_;
      scaled = inverse * seen;
      told.noalias() += seen * scaled.transpose();
      turned.noalias() -= seen * gain(point).transpose();
      remembers = point % kLookEvery != 0 || !(turned.cwiseAbs().maxCoeff() < kFaded);
    }
    summary.transition = remembers ? turned : zero_square();
    summary.own_information = told;
    return explained;
  }

  template <class Noise>
  Pivots check_pivots(Index first, Index end, Noise noise_at) const {
    Pivots found;
    const double variance = h_.dot(g_);
    for (Index point = first; point < end; ++point) {
      const double noise = noise_at(point), inverse = series_.inverse_pivots_[point];
      if (std::isinf(noise)) continue;
      // As in sound_pivot() of gp/covariance_formulas.h.
      const double doubt = 32 * DBL_EPSILON * (variance + std::abs(noise)) * std::abs(inverse);
      if (!(doubt < 1)) return {0, 0, point + 1};
      found.logarithm -= std::log(std::abs(inverse));
      found.surplus += (inverse < 0 ? 1 : 0) - (noise < 0 ? 1 : 0);
    }
    return found;
  }

  template <bool kBackwards, bool kCorrects>
  [[gnu::flatten]] void substitute_chunk(Panels& x, Index panel, Index first, Index end,
                                         Panel& result) const {
    Transition<kSize> step(series_.space_);
    Panel state = result;
    const Eigen::Array2d least = kFaded * state.cwiseAbs().rowwise().maxCoeff();
    for (Index done = 0; done < end - first; ++done) {
      if (kCorrects && done % kLookEvery == 0) {
        if ((state.array().abs().rowwise().maxCoeff() <= least).all()) break;
      }
      const Index point = kBackwards ? end - 1 - done : first + done;
      auto cell = x.at(panel, point);
      load(step, point);
      if (!kBackwards) step.advance(state);
      Eigen::Vector2d value = kBackwards ? Eigen::Vector2d(-state.lazyProduct(gain(point)))
                                         : Eigen::Vector2d(-state.lazyProduct(h_));
      if (kCorrects) {
        cell += value;
      } else {
        cell = value += (kBackwards ? series_.inverse_pivots_[point] : 1) * cell;
      }
      if (kBackwards) {
        state.noalias() += value * h_.transpose();
        step.retreat(state);
      } else {
        state.noalias() += value * gain(point).transpose();
      }
    }
    result = state;
  }

  // From what each chunk hands on by itself, to all that it is handed.
  template <bool kBackwards, class Carry>
  void hand_on(std::vector<Panel>& states, Index panels, Carry carry) const {
    std::vector<Panel> handed(panels, zero_panel());
    for (Index done = 0; done < series_.chunks(); ++done) {
      const Index chunk = kBackwards ? series_.chunks() - 1 - done : done;
      for (Index panel = 0; panel < panels; ++panel) {
        const Panel own = std::exchange(states[chunk * panels + panel], handed[panel]);
        carry(chunk, handed[panel]);
        handed[panel] += own;
      }
    }
  }

  // At a visit, `earlier` has the points before this one.
  template <class Visit>
  [[gnu::flatten]] void sweep_forwards(const Panels& x, Index panel, Index first, Index end,
                                       Panel& earlier, Visit visit) const {
    Transition<kSize> step(series_.space_);
    for (Index point = first; point < end; ++point) {
      load(step, point);
      step.advance(earlier);
      visit(point);
      earlier.noalias() += x.at(panel, point) * g_.transpose();
    }
  }

  // At a visit, `later` has this point and those after it.
  template <class Visit>
  [[gnu::flatten]] void sweep_backwards(const Panels& x, Index panel, Index first, Index end,
                                        Panel& later, Visit visit) const {
    Transition<kSize> step(series_.space_);
    for (Index point = end - 1; point >= first; --point) {
      load(step, point);
      later.noalias() += x.at(panel, point) * h_.transpose();
      visit(point, step);
      step.retreat(later);
    }
  }

  Ends ends_of(const Panels& left, const Panels& right) const {
    const Index panels = left.count();
    Ends ends;
    ends.earlier.assign(series_.chunks() * panels, zero_panel());
    ends.later = ends.earlier;
    Eigen::VectorXd spans(series_.chunks());
    Eigen::MatrixXd numbers(series_.space_.step_numbers, series_.chunks());
    series_.for_each_chunk([&](Index chunk, Index first, Index end) {
      spans[chunk] = series_.gap(first - 1, end - 1);
      series_.space_.write_step(spans[chunk], &numbers(0, chunk));
      for (Index panel = 0; panel < panels; ++panel) {
        Panel earlier = zero_panel(), later = earlier;
        sweep_forwards(right, panel, first, end, earlier, [](Index) {});
        sweep_backwards(left, panel, first, end, later, [](Index, const auto&) {});
        ends.earlier[chunk * panels + panel] = earlier;
        ends.later[chunk * panels + panel] = later;
      }
    });
    Transition<kSize> span(series_.space_);
    const auto across = [&](Index chunk) -> const Transition<kSize>& {
      span.load(spans[chunk], &numbers(0, chunk));
      return span;
    };
    hand_on<false>(ends.earlier, panels, [&](Index chunk, Panel& x) { across(chunk).advance(x); });
    hand_on<true>(ends.later, panels, [&](Index chunk, Panel& x) { across(chunk).retreat(x); });
    return ends;
  }

  void add_pair(const Panels& left, const Panels& right, Index panel, Index first, Index end,
                Panel earlier, Panel later, Slopes& slopes) const {
    Eigen::Matrix2Xd kept(2, size_ * (end - first));
    const auto kept_at = [&](Index point) {
      return Eigen::Map<Panel>(&kept(0, size_ * (point - first)), 2, size_);
    };
    sweep_forwards(right, panel, first, end, earlier,
                   [&](Index point) { kept_at(point) = earlier; });
    sweep_backwards(left, panel, first, end, later, [&](Index point, const auto& step) {
      earlier = kept_at(point);
      slopes.by_h += earlier.transpose().lazyProduct(left.at(panel, point));
      step.add_slopes(later, earlier, slopes.by_rate, slopes.by_frequency);
    });
  }

  // S just before each of a chunk's points is observed, as a column.
  [[gnu::flatten]] Eigen::MatrixXd explained_states(Index chunk, Index first, Index end) const {
    Transition<kSize> step(series_.space_);
    Eigen::MatrixXd kept(size_ * size_, end - first);
    Square explained = series_.summaries_[chunk].before;
    Vector left = g_;
    for (Index point = first; point < end; ++point) {
      load(step, point);
      advance_both_sides(step, explained);
      Eigen::Map<Square>(&kept(0, point - first), size_, size_) = explained;
      const double inverse = series_.inverse_pivots_[point];
      left = gain(point) * (inverse == 0 ? 0 : 1 / inverse);
      explained.noalias() += left * gain(point).transpose();
    }
    return kept;
  }

  // The smoother of Bryson and Frazier. A visit gets the point; what it and the later ones tell of
  // its state; its cell of inverse(K); the q for which that row's earlier cells are -q' A w; and A.
  template <class Visit>
  [[gnu::flatten]] void smooth(Index chunk, Index first, Index end, Visit visit) const {
    Transition<kSize> step(series_.space_);
    Square information = series_.summaries_[chunk].later_information;
    Vector told = g_, q = g_;
    for (Index point = end - 1; point >= first; --point) {
      load(step, point);
      told.noalias() = information * gain(point);
      const double precision = series_.inverse_pivots_[point] + gain(point).dot(told);
      q = precision * h_ - told;
      information.noalias() += h_ * q.transpose();
      information.noalias() -= told * h_.transpose();
      visit(point, information, precision, q, step);
      step.retreat(information);
      information.transposeInPlace();
      step.retreat(information);
    }
  }

  void subtract_inverse(Index chunk, Index first, Index end, bool with_slopes,
                        Eigen::VectorXd& diagonal, Slopes& slopes) const {
    const Eigen::MatrixXd kept = explained_states(chunk, first, with_slopes ? end : first);
    Square explained = zero_square();
    smooth(chunk, first, end,
           [&](Index point, const Square& information, double precision, const Vector& q,
               const Transition<kSize>& step) {
             diagonal[point - first] -= precision;
             if (!with_slopes) return;
             explained = state_in(kept, point - first);
             slopes.by_h.noalias() += explained * q;
             step.add_slopes(information, explained, slopes.by_rate, slopes.by_frequency);
           });
  }

  Series& series_;
  Index size_;
  Vector h_, g_;
};

}  // namespace gpugp::structure

#endif
