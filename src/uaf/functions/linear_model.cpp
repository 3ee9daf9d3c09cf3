#include "uaf/functions/linear_model.h"

#include <algorithm>
#include <cmath>

namespace scidb::uaf {
namespace {

using numeric::for_each_index;
using numeric::LinearFit;
using numeric::Values;

size_t counted_rows(Values weights, size_t first, size_t end) {
  if (weights.empty()) return end - first;
  size_t count = 0;
  for_each_index(end - first, [&](size_t row) {
    if (weights[first + row] < 0) throw failure("it has a negative weight, {}", weights[first + row]);
    count += weights[first + row] > 0;
  });
  return count;
}

}  // namespace

LinearModel LinearModel::of(const Arguments& arguments, std::span<const Field> variables, bool has_constant) {
  if (arguments.has("FORMULA")) return {parse_model(arguments.text("FORMULA"), variables)};
  std::string formula = has_constant ? "Y = b0" : "Y =";
  for (size_t number = 1; number <= variables.size(); ++number) formula += fmt::format(" + b{0}*X{0}", number);
  return {parse_model(formula, variables)};
}

bool LinearModel::has_constant() const {
  return std::any_of(terms.begin(), terms.end(), [](const ModelTerm& term) { return term.is_constant; });
}

LinearFit LinearModel::fit(const Observations& observations, size_t first, size_t end, numeric::Solver solver) const {
  const Values weights = observations.weights;
  const size_t count = counted_rows(weights, first, end), least = solver == numeric::Solver::Qr ? terms.size() : 1;
  if (count < least) throw failure("it has {} usable points for {} coefficients", count, terms.size());
  numeric::LeastSquares problem(terms.size());
  problem.add_rows(first, end, [&](size_t column, size_t row, std::span<double> into) {
    if (column == terms.size()) {
      std::copy_n(&observations.response[row], into.size(), into.begin());
    } else {
      terms[column].factor.evaluate(observations.variables, row, into);
      if (!numeric::all_finite(into))
        throw failure("the term of {} is not finite at every point", terms[column].coefficient);
    }
    for (size_t place = 0; !weights.empty() && place < into.size(); ++place)
      into[place] *= std::sqrt(weights[row + place]);
  });
  problem.discount_rows(end - first - count);
  if (std::optional<LinearFit> result = problem.solve(solver)) return *std::move(result);
  if (solver == numeric::Solver::Qr) throw failure("its terms are collinear, which only ALGORITHM(PSI) allows");
  throw failure("its values are too large for a regression");
}

Vector<double> LinearModel::residuals(const Observations& observations, Values coefficients) const {
  Vector<double> result(observations.response.begin(), observations.response.end());
  numeric::for_each_piece_in_parallel(result.size(), [&](size_t first, size_t count) {
    Vector<double> factors(count);
    for (size_t term = 0; term < terms.size(); ++term) {
      terms[term].factor.evaluate(observations.variables, first, factors);
      numeric::add_multiple({&result[first], count}, -coefficients[term], factors);
    }
  });
  return result;
}

RegressionFields RegressionFields::of(const Call& call) {
  const std::vector<Field>& fields = call.input().fields;
  const bool is_weighted = call.arguments().flag("WEIGHTS");
  if (fields.size() < (is_weighted ? 3 : 2)) {
    throw error(sqlstate::invalid_parameter, "the FIELDS must be the response, then an explanatory field{}",
                is_weighted ? " and, for WEIGHTS(1), a weight" : "");
  }
  return {{fields.begin() + 1, fields.end() - (is_weighted ? 1 : 0)}, is_weighted};
}

Observations RegressionFields::observe(const Instance& instance) const {
  const Series& series = instance.input();
  return {{std::span(series.columns).subspan(1, variables.size()), instance.number()},
          series.field(0),
          is_weighted ? series.field(series.columns.size() - 1) : Values()};
}

Parameter solver_parameter() {
  return choice("ALGORITHM", {"QR", "PSI"},
                "They differ only for collinear terms: QR fails, and the pseudo-inverse gives the shortest solution.");
}

numeric::Solver chosen_solver(const Arguments& arguments) {
  return static_cast<numeric::Solver>(arguments.choice("ALGORITHM"));
}

}  // namespace scidb::uaf
