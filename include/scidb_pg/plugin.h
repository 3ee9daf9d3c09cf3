// All that a plugin compiles against. A plugin is a shared library that links nothing of scidb_pg's, and defines:
//
//   SCIDB_PLUGIN(registry) { registry.add(scidb_pg::ScalarFunction{...}); }
//
// Types go by their AFL names. A value is held as the C++ number of that name; bool and char as uint8_t; datetime as
// int64_t microseconds since 1970; and string and binary as std::string_view. To fail, throw a std::exception.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace scidb_pg {

// Changes whenever a plugin must be compiled again.
inline constexpr int plugin_version = 1;

// A vector of calls to a scalar function.
class Calls {
 public:
  template <class T>
  const T* argument(size_t place) const {
    return static_cast<const T*>(arguments[place]);
  }
  template <class T>
  T* results() const {
    return static_cast<T*>(out);
  }
  // Such a row has a missing argument or no cell. Its values are arbitrary, and it must raise no error.
  bool is_skipped(size_t row) const { return skip != nullptr && skip[row] != 0; }
  // A copy that lives as long as the results.
  virtual std::string_view keep(std::string_view text) const = 0;

  size_t size = 0;
  const void* const* arguments = nullptr;
  const uint8_t* skip = nullptr;
  void* out = nullptr;

 protected:
  ~Calls() = default;
};

// Runs on many threads at once. A missing argument gives a missing result.
struct ScalarFunction {
  std::string name;
  std::vector<std::string> parameters;
  std::string result;
  void (*compute)(const Calls& calls);
};

// Its state is plain bytes that start as zeros, and its result is not a string. Runs on many threads at once.
struct AggregateFunction {
  std::string name;
  std::string summary;
  std::string parameter;
  std::string result;
  size_t state_size;
  void (*add)(void* state, const void* value);
  void (*merge)(void* state, const void* later_state);
  // Returns false for a null.
  bool (*finish)(const void* state, void* result);
};

// Some cells: a column of positions for each dimension, and one of values for each attribute.
struct Cells {
  struct Column {
    const void* values;
    const uint8_t* missing = nullptr;  // if not null, 0 for a value that is present, else 1 + its missing code
  };

  size_t size = 0;
  std::vector<const int64_t*> positions;
  std::vector<Column> attributes;
};

// One use of an operator, `name(array, constant...)`.
struct OperatorCall {
  struct Attribute {
    std::string name, type;
  };
  struct Dimension {
    std::string name;
    int64_t low, high;
  };

  std::vector<Attribute> attributes;
  std::vector<Dimension> dimensions;
  std::vector<std::string> constants;  // as text
};

class CellStream {
 public:
  // The input's next cells in row-major order, valid until the next call. None at the end.
  virtual Cells read() = 0;
  // Copies cells of the result, which may come in any order.
  virtual void write(const Cells& cells) = 0;

 protected:
  ~CellStream() = default;
};

// Runs on the connection's own thread. A query can be cancelled in `read` and `write`, so let their exceptions pass.
struct ArrayOperator {
  std::string name;
  std::string signature;
  std::string summary;
  // The result's schema, in AFL.
  std::string (*schema)(const OperatorCall& call);
  void (*run)(const OperatorCall& call, CellStream& cells);
};

class Registry {
 public:
  virtual void add(ScalarFunction function) = 0;
  virtual void add(AggregateFunction function) = 0;
  virtual void add(ArrayOperator array_operator) = 0;

 protected:
  ~Registry() = default;
};

}  // namespace scidb_pg

#define SCIDB_PLUGIN(registry)                                                                              \
  extern "C" [[gnu::visibility("default")]] int scidb_plugin_version() { return scidb_pg::plugin_version; } \
  extern "C" [[gnu::visibility("default")]] void scidb_plugin_register(scidb_pg::Registry&(registry))
