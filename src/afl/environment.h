#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "afl/syntax.h"
#include "engine/node.h"
#include "formats/input_file.h"
#include "storage/catalog.h"

namespace scidb::afl {

// What $1 stands for: a scalar, a file, or an array.
struct FileParameter {
  Bytes bytes;
};
struct ArrayParameter {
  explicit ArrayParameter(std::function<NodePtr()> make) : cells(std::move(make)) {}
  // From the bytes of a `scidb_array`.
  explicit ArrayParameter(Bytes value);

  std::function<NodePtr()> cells;
};
using Parameter = std::variant<Value, FileParameter, ArrayParameter>;

using formats::InputFile;

// A file on the server that takes its place only at `commit`. On the backend's thread.
class OutputFile {
 public:
  virtual ~OutputFile() = default;
  virtual void write(std::string_view bytes) = 0;
  virtual void commit() = 0;
};

// All that a statement can reach outside itself. Calls belong on the backend's thread, and check the caller's rights.
// What an environment does not override is refused as not supported.
class Environment {
 public:
  virtual ~Environment() = default;

  virtual Catalog& catalog() = 0;
  // The rows of a query, or of a table or view, over dimension `i`. Nothing runs until the node is opened.
  virtual NodePtr sql_query(std::string_view query);
  // Null if there is no such relation.
  virtual NodePtr sql_table(const ArrayName& name);
  // An attribute type that is not one of ours, by its SQL name.
  virtual std::optional<Type> find_sql_type(std::string_view name);
  virtual std::shared_ptr<InputFile> open_file(const std::string& path);
  virtual std::unique_ptr<OutputFile> create_file(const std::string& path);
  virtual void warn(const std::string& message);

  struct RunningQuery {
    int64_t id;
    std::string text;
  };
  virtual std::vector<RunningQuery> running_queries();
  virtual void cancel_query(int64_t id);
  // Adds a plugin to the database's list and loads it, or takes it off.
  virtual void set_library(const std::string& name, bool loaded);
  // The macros that load_module has added for this connection.
  virtual std::vector<Macro>& module_macros();

  Dialect dialect = Dialect::Classic;
  std::vector<Parameter> parameters;
  int64_t now = 0;         // the statement's start, in microseconds since 1970, UTC
  int32_t utc_offset = 0;  // of the connection's time zone, in seconds
};

}  // namespace scidb::afl
