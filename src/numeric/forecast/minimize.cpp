#include "numeric/forecast/minimize.h"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "engine/runtime.h"

namespace scidb::numeric {
namespace {

// Evaluates many points near one, a batch of lanes at a time.
class Prober {
 public:
  Prober(Objective objective, size_t size) : objective_(objective), trial_(size) {}

  // move(probe, put) calls put(variable, value) for each variable in which that probe differs from `centre`.
  template <class Move>
  std::span<const double> operator()(std::span<const double> centre, size_t probes, const Move& move) {
    values_.resize(probes);
    for (size_t first = 0; first < probes; first += Lanes::count) {
      checkpoint();
      const size_t count = std::min(Lanes::count, probes - first);
      std::copy(centre.begin(), centre.end(), trial_.begin());
      for (size_t lane = 0; lane < count; ++lane) {
        move(first + lane, [&](size_t variable, double value) { trial_[variable].set(lane, value); });
      }
      const Lanes values = objective_(trial_);
      for (size_t lane = 0; lane < count; ++lane) {
        values_[first + lane] = std::isfinite(values[lane]) ? values[lane] : HUGE_VAL;
      }
    }
    return values_;
  }

 private:
  Objective objective_;
  std::vector<Lanes> trial_;
  std::vector<double> values_;
};

// BFGS on the Hessian itself, not its inverse, so that variables held at a bound can be left out of each step.
class Descent {
 public:
  Descent(Objective objective, std::span<const Variable> variables)
      : probe_(objective, variables.size()),
        variables_(variables),
        size_(variables.size()),
        point_(size_),
        gradient_(size_),
        direction_(size_),
        moved_(size_),
        turned_(size_),
        expected_turn_(size_),
        curvature_(size_ * size_),
        factor_(size_ * size_) {
    for (size_t i = 0; i < size_; ++i) point_[i] = clamped(i, variables[i].start);
    value_ = probe_(point_, 1, [](size_t, const auto&) {})[0];
  }

  Minimum run(Effort effort) {
    if (size_ == 0 || !std::isfinite(value_)) return {point_, value_, size_ == 0};
    const double tolerance = effort.precise ? 1e-12 : 1e-7;
    central_ = effort.precise;
    restart();
    int stalls = 0;
    for (size_t iteration = 0; iteration < effort.max_iterations; ++iteration) {
      const double before = value_;
      choose_direction();
      const bool advanced = search_line();
      stalls = before - value_ > tolerance ? 0 : stalls + 1;
      if (stalls == 2) return {point_, value_, true};
      if (advanced) {
        learn_curvature();
      } else {
        restart();
      }
    }
    return {point_, value_, false};
  }

 private:
  double clamped(size_t i, double value) const { return std::clamp(value, variables_[i].lower, variables_[i].upper); }
  double& curvature(size_t row, size_t column) { return curvature_[row * size_ + column]; }

  // A diagonal of measured second derivatives puts the variables on one scale.
  void restart() {
    constexpr double step = 1e-3, least_curvature = 0.05;
    const auto values = probe_(point_, 2 * size_, [&](size_t probe, const auto& put) {
      const size_t i = probe / 2;
      const double inward = point_[i] + 2 * step > variables_[i].upper ? -step : step;
      put(i, point_[i] + inward * static_cast<double>(1 + probe % 2));
    });
    std::fill(curvature_.begin(), curvature_.end(), 0);
    for (size_t i = 0; i < size_; ++i) {
      const double second = std::abs(value_ - 2 * values[2 * i] + values[2 * i + 1]) / (step * step);
      curvature(i, i) = std::isfinite(second) ? std::max(second, least_curvature) : 1 / step;
    }
    measure_gradient();
  }

  void measure_gradient() {
    const size_t sides = central_ ? 2 : 1;
    const double step = central_ ? 2e-6 : 1e-7;
    const auto place = [&](size_t i, size_t side) {
      if (central_) return clamped(i, point_[i] + (side == 0 ? step : -step));
      return point_[i] + (point_[i] + step > variables_[i].upper ? -step : step);
    };
    const auto values = probe_(point_, sides * size_, [&](size_t probe, const auto& put) {
      put(probe / sides, place(probe / sides, probe % sides));
    });
    for (size_t i = 0; i < size_; ++i) {
      std::array<double, 2> at = {point_[i], point_[i]}, value = {value_, value_};
      for (size_t side = 0; side < sides; ++side) {
        if (!std::isfinite(values[sides * i + side])) continue;
        at[side] = place(i, side);
        value[side] = values[sides * i + side];
      }
      gradient_[i] = at[0] == at[1] ? 0 : (value[0] - value[1]) / (at[0] - at[1]);
    }
  }

  bool is_blocked(size_t i, double heading) const {
    constexpr double margin = 1e-9;
    return heading < 0 ? point_[i] <= variables_[i].lower + margin : point_[i] >= variables_[i].upper - margin;
  }

  void choose_direction() {
    free_.clear();
    for (size_t i = 0; i < size_; ++i) {
      if (!is_blocked(i, -gradient_[i])) free_.push_back(i);
    }
    do {
      solve_newton_step();
    } while (std::erase_if(free_, [&](size_t i) { return is_blocked(i, direction_[i]); }) > 0);

    double longest = 0;
    for (const size_t i : free_) longest = std::max(longest, std::abs(direction_[i]) / (1 + std::abs(point_[i])));
    constexpr double longest_step = 0.3;
    if (longest <= longest_step) return;
    for (double& component : direction_) component *= longest_step / longest;
  }

  // By Cholesky's method, over the free variables.
  void solve_newton_step() {
    const size_t count = free_.size();
    const auto lower = [&](size_t row, size_t column) -> double& { return factor_[row * count + column]; };
    std::fill(direction_.begin(), direction_.end(), 0);
    for (size_t row = 0; row < count; ++row) {
      double rest = -gradient_[free_[row]];
      for (size_t column = 0; column <= row; ++column) {
        const double entry = curvature(free_[row], free_[column]);
        double sum = entry;
        for (size_t k = 0; k < column; ++k) sum -= lower(row, k) * lower(column, k);
        if (column == row) {
          lower(row, row) = 1 / std::sqrt(std::max(sum, 1e-12 * std::abs(entry) + 1e-30));
        } else {
          lower(row, column) = sum * lower(column, column);
          rest -= lower(row, column) * direction_[free_[column]];
        }
      }
      direction_[free_[row]] = rest * lower(row, row);
    }
    for (size_t row = count; row-- > 0;) {
      const double solved = direction_[free_[row]] *= lower(row, row);
      for (size_t column = 0; column < row; ++column) direction_[free_[column]] -= lower(row, column) * solved;
    }
  }

  // Takes the best of eight step lengths, and tries shorter ones while none is an improvement.
  bool search_line() {
    static constexpr std::array<double, Lanes::count> lengths = {1, 0.6, 1.6, 0.3, 3, 0.12, 0.04, 0.01};
    for (const double shrink : {1.0, 1e-3, 1e-6}) {
      const auto along = [&](size_t i, size_t probe) {
        return clamped(i, point_[i] + shrink * lengths[probe] * direction_[i]);
      };
      const auto values = probe_(point_, lengths.size(), [&](size_t probe, const auto& put) {
        for (const size_t i : free_) put(i, along(i, probe));
      });
      const auto best = static_cast<size_t>(std::min_element(values.begin(), values.end()) - values.begin());
      if (values[best] >= value_) continue;
      value_ = values[best];
      for (size_t i = 0; i < size_; ++i) {
        const double next = along(i, best);
        moved_[i] = next - point_[i];
        point_[i] = next;
      }
      return true;
    }
    return false;
  }

  // With Powell's damping, which keeps the matrix positive definite where the objective is not convex.
  void learn_curvature() {
    turned_ = gradient_;
    measure_gradient();
    double found = 0, expected = 0;
    for (size_t i = 0; i < size_; ++i) {
      turned_[i] = gradient_[i] - turned_[i];
      double turn = 0;
      for (size_t j = 0; j < size_; ++j) turn += curvature(i, j) * moved_[j];
      expected_turn_[i] = turn;
      found += moved_[i] * turned_[i];
      expected += moved_[i] * turn;
    }
    if (!(expected > 0) || !std::isfinite(found)) return;
    const double share = found >= 0.2 * expected ? 1 : 0.8 * expected / (expected - found);
    found = share * found + (1 - share) * expected;
    for (size_t i = 0; i < size_; ++i) turned_[i] = share * turned_[i] + (1 - share) * expected_turn_[i];
    for (size_t i = 0; i < size_; ++i) {
      const double gain = turned_[i] / found, loss = expected_turn_[i] / expected;
      for (size_t j = 0; j < size_; ++j) curvature(i, j) += gain * turned_[j] - loss * expected_turn_[j];
    }
  }

  Prober probe_;
  std::span<const Variable> variables_;
  size_t size_;
  std::vector<double> point_, gradient_, direction_;
  std::vector<double> moved_, turned_, expected_turn_;  // the last changes of the point and of the gradient
  std::vector<double> curvature_, factor_;
  std::vector<size_t> free_;
  double value_;
  bool central_ = false;
};

}  // namespace

Minimum minimize(Objective objective, std::span<const Variable> variables, Effort effort) {
  return Descent(objective, variables).run(effort);
}

double minimize_on_grid(Objective objective, Variable variable) {
  Prober probe(objective, 1);
  double best = variable.start, least = probe({&best, 1}, 1, [](size_t, const auto&) {})[0];
  // Returns the vertex of the parabola through the grid's lowest point and its neighbours, or else NaN.
  const auto try_grid = [&](double first, double step, size_t points) -> double {
    const auto at = [&](size_t point) {
      return std::clamp(first + step * static_cast<double>(point), variable.lower, variable.upper);
    };
    const auto values = probe({&best, 1}, points, [&](size_t point, const auto& put) { put(0, at(point)); });
    const auto lowest = std::min_element(values.begin(), values.end());
    const auto place = static_cast<size_t>(lowest - values.begin());
    if (*lowest < least) std::tie(best, least) = std::pair(at(place), *lowest);
    if (place == 0 || place + 1 == points || at(place - 1) == variable.lower || at(place + 1) == variable.upper)
      return NAN;
    const double before = values[place - 1] - *lowest, after = values[place + 1] - *lowest;
    return at(place) + step / 2 * (before - after) / (before + after);
  };
  const double width = variable.upper - variable.lower;
  double step = width / (2 * Lanes::count - 1);
  double vertex = try_grid(variable.lower, step, 2 * Lanes::count);
  while (step > 1e-8 * width) {
    const double start = best - step;
    step *= 2.0 / (Lanes::count + 1);
    // Each vertex is some twenty times as near as the one before.
    const double coarser = std::exchange(vertex, try_grid(start + step, step, Lanes::count));
    if (std::abs(vertex - coarser) < 2e-7 * width && std::abs(vertex - best) <= step && step < 1e-3 * width)
      return vertex;
  }
  return best;
}

std::vector<double> hessian(Objective objective, std::span<const double> point) {
  constexpr double step = 1e-4;
  const size_t size = point.size();
  Prober probe(objective, size);
  std::vector<double> result(size * size);
  for (size_t row = 0; row < size; ++row) {
    const auto values = probe(point, 4 * (row + 1), [&](size_t corner, const auto& put) {
      const size_t column = corner / 4;
      const double down = corner & 1 ? -step : step, across = corner & 2 ? -step : step;
      put(row, point[row] + down);
      put(column, point[column] + across + (column == row ? down : 0));
    });
    for (size_t column = 0; column <= row; ++column) {
      const double* corners = &values[4 * column];
      result[row * size + column] = result[column * size + row] =
          (corners[0] - corners[1] - corners[2] + corners[3]) / (4 * step * step);
    }
  }
  return result;
}

}  // namespace scidb::numeric
