#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/node.h"

namespace scidb::afl {

class Call;

// All that is known of an operator. `help`, `list`, the SQL functions and the reference manual are made from it.
struct Operator {
  enum class Effect {
    Reads,
    Changes,  // returns no cells, does its work when it is bound, and stands only at the top of a statement
  };

  std::string_view name;
  std::string_view family;     // the manual's page: cells, shape, aggregation, joins, order, matrices, storage, ...
  std::string_view signature;  // `regrid(array, block..., aggregate...)`
  std::string_view summary;
  // Statements that need no other array, and what afl_text prints for the last as `dcsv`. The tests run them.
  std::string_view example;
  std::string_view example_result;
  NodePtr (*bind)(Call&);
  int value_inputs = 0;  // if not 0, scidb.<name> exists in SQL and takes this many scidb_array values first
  Effect effect = Effect::Reads;
  bool order_varies = false;  // with the attributes that are read
};

// A static object of this type, beside the operator's code, adds it to the registry.
struct Registration {
  explicit Registration(const Operator& record);
};

// By name.
const std::vector<Operator>& operators();
const Operator* find_operator(std::string_view name);
// Throws if there is none, with the nearest name as a hint.
const Operator& operator_named(std::string_view name);

// A function that the binder makes itself, and that the library of scalar functions therefore lacks.
struct SpecialForm {
  std::string_view name, result, parameters;
};
std::span<const SpecialForm> special_forms();

}  // namespace scidb::afl
