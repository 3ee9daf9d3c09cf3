// The one expression tree. It has no dialect: whoever builds it picks the kernels.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "array/schema.h"

namespace scidb {

// A kernel's work: `size` values of each argument, in their storage types.
struct KernelCall {
  template <class T>
  const T* argument(size_t place) const {
    return static_cast<const T*>(arguments[place]);
  }
  template <class T>
  T* result() const {
    return static_cast<T*>(out);
  }
  bool skips(size_t row) const { return skip && skip[row] != 0; }

  size_t size;
  const void* const* arguments;
  const uint8_t* const* missing;  // for each argument; null where none is missing
  const uint8_t* skip;            // rows whose result is not used and must raise no error; may be null
  void* out;
  uint8_t* out_missing;  // zeroed, and only for Nulls::Custom
  TextArena* text;       // for the characters of a string result
  const void* state;     // the function's own
};

enum class Nulls : uint8_t {
  Plain,     // a missing argument gives a plain null
  KeepCode,  // the one argument's missing code is the result's
  Custom,    // the kernel sees the missing values and marks its own
};

struct Function {
  std::string name;
  std::vector<TypeId> parameters;
  TypeId result;
  void (*kernel)(const KernelCall&);
  Nulls nulls = Nulls::Plain;
  bool reads_skip = true;   // false for a cheap kernel that cannot fail, which is spared the mask
  bool never_null = false;  // for Nulls::Custom
  Owner state = {};
};

struct Expression;
using ExpressionPtr = std::shared_ptr<const Expression>;

struct Expression {
  enum class Kind { Constant, Attribute, Coordinate, Call, If, And, Or };

  Kind kind;
  Type type;
  bool nullable;
  Value constant = {};
  size_t place = 0;  // of the attribute or the dimension
  Function function = {};
  std::vector<ExpressionPtr> arguments = {};
  size_t size = 1;  // its nodes, counting a shared one each time it is used
};

ExpressionPtr constant(Value value);
// For a type that may be one of the server's, whose name a value does not know.
ExpressionPtr constant(Value value, const Type& type);
ExpressionPtr attribute_of(const Schema& schema, size_t attribute);
// The position, also on a labelled axis.
ExpressionPtr coordinate_of(size_t dimension);
// The label on a labelled axis, else the position.
ExpressionPtr dimension_of(const Schema& schema, size_t dimension);
// The arguments must have the parameters' types. A call on constants is folded, unless it fails.
ExpressionPtr call(Function function, std::vector<ExpressionPtr> arguments);
// A missing condition takes `otherwise`. The branches have one type, and only the one taken can raise an error.
ExpressionPtr if_else(ExpressionPtr condition, ExpressionPtr then, ExpressionPtr otherwise);
// Three-valued. The right side raises no error where the left decides.
ExpressionPtr logical_and(ExpressionPtr left, ExpressionPtr right);
ExpressionPtr logical_or(ExpressionPtr left, ExpressionPtr right);

// Sets the flag of each attribute that the expression reads.
void mark_attributes(const Expression& expression, std::vector<bool>& attributes);

// A value for each position of one axis. Labels are read so, and a function of them is computed once for each label.
struct AxisTable {
  size_t dimension;
  Coordinate first;
  Column values;
};
ExpressionPtr table_lookup(AxisTable table);
// Null unless the expression is such a lookup.
const AxisTable* axis_table_of(const Expression& expression);

}  // namespace scidb
