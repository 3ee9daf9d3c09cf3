// `Y = expression`: a parser in front of the engine's evaluator.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/expression/evaluator.h"
#include "uaf/series.h"

namespace scidb::uaf {

// The values of a formula's variables: X1 is the first column.
struct Variables {
  std::span<const Column> columns;
  uint64_t instance;     // with the row, it decides what RANDOM draws
  size_t first_row = 0;  // that the columns hold
};

class Formula {
 public:
  // Each stage reads the variables and then the results of the stages before it. The last one gives the value.
  Formula(std::vector<Evaluator> stages, bool is_cheap) : stages_(std::move(stages)), is_cheap_(is_cheap) {}

  // Whether it is a few sums and products, which take less time than reading their operands.
  bool is_cheap() const { return is_cheap_; }

  // A value that depends on a null is null_real.
  void evaluate(const Variables& variables, size_t first_row, std::span<double> into) const;

 private:
  std::vector<Evaluator> stages_;
  bool is_cheap_;
};

// What a coefficient is multiplied by.
struct ModelTerm {
  std::string coefficient;
  Formula factor;
  bool is_constant;
};

inline constexpr size_t most_model_terms = 1000;

// A variable is written as Xn or by its field's name. Where a formula has neither, its other names take the fields in
// the order in which they first appear.
Formula parse_formula(std::string_view text, std::span<const Field> variables);
// A sum of terms, each a coefficient alone or a coefficient times an expression.
std::vector<ModelTerm> parse_model(std::string_view text, std::span<const Field> variables);

}  // namespace scidb::uaf
