// All that a statement can reach outside itself. Calls belong on the backend's thread, and check the caller's rights.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/collect/batch_store.h"
#include "engine/node.h"
#include "uaf/series.h"
#include "uaf/syntax.h"

namespace scidb::uaf {

// A column of a table, or a value inside a JSON column.
struct Pick {
  size_t column;
  std::vector<std::string> path = {};
  TypeId type = TypeId::Void;  // what a value at a path is read as
};

// Rows that have not been read yet.
struct Selection {
  NodePtr node;
  std::vector<size_t> places;  // of the picks, among the node's dimensions and then its attributes
  // If set, a way to get the picks' columns that keeps none of them, as opening the node would.
  std::function<void(FunctionRef<void(Batch)>)> stream = {};
  // Of a materialized table: lists of attributes, such that rows which agree on one lie in one segment.
  std::vector<std::vector<size_t>> whole_in_segments = {};
};

// A table, a view, an array, an ART or a derived table.
class Table {
 public:
  virtual ~Table() = default;
  // Null for anything else.
  virtual std::shared_ptr<const Art> art() const = 0;
  // Only an ART has more layers than the first.
  virtual std::vector<Field> columns(size_t layer) const = 0;
  // The condition is SQL, and may be empty.
  virtual Selection select(size_t layer, std::span<const Pick> picks, const std::string& condition) const = 0;
};

class Environment {
 public:
  virtual ~Environment() = default;

  // $1 is the first. Throws if there is none, or if it is not a scalar.
  virtual Value parameter(size_t number) = 0;
  // Throws if there is none.
  virtual std::shared_ptr<Table> table(const TableName& name) = 0;
  virtual std::shared_ptr<Table> derived_table(const std::string& query, const std::string& alias) = 0;
  // SQL for a FROM clause that gives the rows of a statement, with the same parameters.
  virtual std::string rows_of(std::string_view statement, const Schema& schema) = 0;
  virtual void warn(const std::string& message) = 0;

  // Refuses a target that cannot be made before `compute` runs, which gives a node for each layer.
  virtual void store(const Target& target, const Art& art, FunctionRef<std::vector<NodePtr>()> compute) = 0;
  virtual void create_table(const Target& target, const std::string& query, bool with_data) = 0;
  virtual void drop(const TableName& name, bool if_exists) = 0;
  // Into the table's first columns.
  virtual void insert(const TableName& name, Node& rows) = 0;
};

}  // namespace scidb::uaf
