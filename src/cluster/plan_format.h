// Plans, expressions and tiles as they travel between servers. A function travels as its name and types, never as an
// address, and the readers trust nothing: they make each part anew, through the calls that a binder uses.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "array/format/bytes.h"
#include "engine/collect/row_set.h"
#include "engine/nodes/steps.h"

namespace scidb::cluster {

Error malformed(std::string_view cause);

// What the writers throw for something that another server could not make. That work then stays here.
struct NotPortable {};

// A family of functions. `make` gives an expression that calls the one of that name and result on these arguments, or
// null. `table_of` gives the values that a call holds besides its arguments, if it does, and `make` gets them back.
struct FunctionFamily {
  std::string name;
  ExpressionPtr (*make)(std::string_view function, TypeId result, std::vector<ExpressionPtr> arguments,
                        const Column& table);
  Column (*table_of)(const Function& function) = nullptr;
  // For kernels that count on some of their arguments being constants of a certain kind.
  bool (*accepts)(const Function& function, std::span<const ExpressionPtr> arguments) = nullptr;
};
// Aggregates that `aggregate_functions` lacks. `make` gives all of the family that take these arguments.
struct AggregateFamily {
  std::string name;
  std::function<std::vector<Aggregate>(const std::vector<ExpressionPtr>&)> make;
};
// A static object of this type, beside the family's code, lets its members travel.
struct FamilyRegistration {
  explicit FamilyRegistration(FunctionFamily family);
  explicit FamilyRegistration(AggregateFamily family);
};

void write_box(ByteWriter& out, const Box& box);
Box read_box(ByteReader& in, size_t rank);

// The tile must have rows. Its place holders stay place holders.
void write_tile(ByteWriter& out, const Tile& tile);
Tile read_tile(ByteReader& in, const Schema& schema);
// Makes place holders of the other columns. Throws if one that is wanted is missing.
void keep_attributes(Tile& tile, const std::vector<bool>& wanted);

// The set must be closed.
void write_rows(ByteWriter& out, const RowSet& rows);
void read_rows(ByteReader& in, std::vector<Attribute> columns, FunctionRef<void(Batch)> take);
void write_column(ByteWriter& out, const Column& column);
Column read_column(ByteReader& in);

bool is_portable(std::span<const ExpressionPtr> expressions);
void write_expressions(ByteWriter& out, std::span<const ExpressionPtr> expressions);
std::vector<ExpressionPtr> read_expressions(ByteReader& in, const Schema& input);
void write_aggregates(ByteWriter& out, std::span<const Aggregate> aggregates);
std::vector<Aggregate> read_aggregates(ByteReader& in, const Schema& input);

// A plan is written from its root down: each step is followed by its inputs. `shape` has the node's dimensions.
void write_step(ByteWriter& out, const Step& step, const Schema& shape, size_t inputs);
void write_leaf(ByteWriter& out, std::span<const Attribute> attributes, const Schema& shape);
NodePtr read_plan(ByteReader& in, FunctionRef<NodePtr(const Schema&)> make_leaf);

}  // namespace scidb::cluster
