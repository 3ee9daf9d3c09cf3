#pragma once

#include <optional>
#include <string>

#include "afl/environment.h"
#include "afl/statement.h"
#include "afl/syntax.h"
#include "array/error.h"
#include "engine/aggregate/aggregate.h"
#include "engine/expression/expression.h"

namespace scidb::afl {

// Gives phrases their meaning. Each error carries the phrase's position.
class Binder {
 public:
  Binder(Environment& environment, Purpose purpose) : environment_(environment), purpose_(purpose) {}

  Environment& environment() const { return environment_; }
  bool describing() const { return purpose_ == Purpose::Describe; }
  // Describing reads no labels, so the lengths that follow from them are not known until the statement runs.
  bool knows_lengths() const { return !describing() || !has_met_labels_; }
  bool modern() const { return environment_.dialect == Dialect::Modern; }

  // Any operator, also one that changes something, for which the result is null.
  NodePtr statement(const Syntax& phrase);
  // An operator that gives cells, a stored array, a table or an array parameter.
  NodePtr array(const Syntax& phrase);
  // A name without a version.
  ArrayName array_name(const Syntax& phrase);
  // The array must exist. A version after the name is the caller's to read.
  std::shared_ptr<NamedArray> named_array(const Syntax& phrase);
  // The number after an @, or the newest version at the time there; nothing if the name has no @.
  std::optional<int64_t> version(const Syntax& name, NamedArray& array);
  // Written out, or that of a stored array.
  Schema schema(const Syntax& phrase);

  ExpressionPtr expression(const Syntax& phrase, const Schema& input);
  Value constant(const Syntax& phrase);
  // `what` names the argument in errors.
  Value constant(const Syntax& phrase, TypeId type, std::string_view what);
  int64_t integer(const Syntax& phrase, std::string_view what);
  // A bytea parameter, or a path on the server.
  std::shared_ptr<InputFile> file(const Syntax& phrase);

  // An attribute or a dimension.
  struct Field {
    bool is_dimension;
    size_t place;
  };
  // Nothing if the phrase is not a name of the input. An ambiguous name is an error.
  std::optional<Field> find_field(const Syntax& phrase, const Schema& input);
  Field field(const Syntax& phrase, const Schema& input);
  size_t attribute(const Syntax& phrase, const Schema& input);
  size_t dimension(const Syntax& phrase, const Schema& input);

  static bool is_aggregate(const Syntax& phrase);
  // argmax(v) gives the dimension that is aggregated away: `only_reduced`, or else the input's only one.
  Aggregate aggregate(const Syntax& phrase, const Schema& input, std::optional<size_t> only_reduced = {});

 private:
  NodePtr cells(const Syntax& phrase);
  const Parameter& parameter(const Syntax& phrase);
  ExpressionPtr function_call(const Syntax& phrase, const Schema& input);

  Environment& environment_;
  Purpose purpose_;
  bool has_met_labels_ = false;
};

// Runs `bind`, and gives an error that has no position yet the phrase's.
template <class Bind>
auto at_phrase(const Syntax& phrase, const Bind& bind) {
  try {
    return bind();
  } catch (Error& failure) {
    if (!failure.position) failure.position = phrase.position;
    throw;
  }
}

}  // namespace scidb::afl
