// A quasi-Newton optimizer within bounds. It is ours because those of libraries ask for one value at a time, and the
// models give eight for the price of one.
#pragma once

#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

#include "array/function_ref.h"
#include "numeric/forecast/lanes.h"

namespace scidb::numeric {

// Takes a Lanes for each variable. Variables and values should be of order 1; NaN marks a point that is not allowed.
using Objective = FunctionRef<Lanes(std::span<const Lanes>)>;

struct Variable {
  double start;
  double lower = -HUGE_VAL, upper = HUGE_VAL;
};

struct Effort {
  size_t max_iterations = 100;
  // Goes on to the last digits, with central differences. Otherwise it stops where a likelihood no longer matters.
  bool precise = false;
};

struct Minimum {
  std::vector<double> point;
  double value = HUGE_VAL;  // infinite if the start was not allowed
  bool converged = false;
};

Minimum minimize(Objective objective, std::span<const Variable> variables, Effort effort = {});

// Of one variable with both bounds, to eight digits. It narrows a grid, which takes a fifth of a descent's steps.
double minimize_on_grid(Objective objective, Variable variable);

// Second derivatives by central differences, row-major.
std::vector<double> hessian(Objective objective, std::span<const double> point);

}  // namespace scidb::numeric
