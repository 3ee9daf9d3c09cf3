// A model that is linear in its coefficients, as the regressions and the tests of variance fit it.
#pragma once

#include <vector>

#include "numeric/least_squares.h"
#include "uaf/formula.h"
#include "uaf/function.h"

namespace scidb::uaf {

struct Observations {
  Variables variables;
  numeric::Values response;
  numeric::Values weights = {};  // empty if all are 1
};

struct LinearModel {
  // The statement's FORMULA, or without one a term for each variable and perhaps a constant.
  static LinearModel of(const Arguments& arguments, std::span<const Field> variables, bool has_constant = true);

  bool has_constant() const;
  // Over rows [first, end). A row of weight 0 does not count. Throws a Failure that says why if there is no fit.
  numeric::LinearFit fit(const Observations& observations, size_t first, size_t end, numeric::Solver solver) const;
  Vector<double> residuals(const Observations& observations, numeric::Values coefficients) const;

  std::vector<ModelTerm> terms;
};

// A payload of a response, explanatory fields, and with WEIGHTS(1) a weight.
struct RegressionFields {
  static RegressionFields of(const Call& call);
  Observations observe(const Instance& instance) const;

  std::vector<Field> variables;
  bool is_weighted;
};

Parameter solver_parameter();
numeric::Solver chosen_solver(const Arguments& arguments);

}  // namespace scidb::uaf
