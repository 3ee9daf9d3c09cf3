// Operators that look values up in a second array.
#include <algorithm>
#include <numeric>

#include "afl/call.h"
#include "afl/operators/arguments.h"
#include "engine/collect/by_value.h"
#include "engine/collect/cell_collector.h"
#include "engine/collect/key_table.h"
#include "engine/expression/functions.h"
#include "engine/nodes/nodes.h"

namespace scidb::afl {
namespace {

NodePtr bind_lookup(Call& call) {
  const NodePtr pattern = call.array(), source = call.array();
  const size_t rank = source->schema().rank();
  if (pattern->schema().attributes.size() != rank) {
    throw call.error(sqlstate::invalid_parameter, "the pattern has {} attributes, but the source has {} dimensions",
                     pattern->schema().attributes.size(), rank);
  }
  std::vector<JoinKey> keys;
  for (const Dimension& dimension : source->schema().dimensions) {
    const ExpressionPtr value = cast(attribute_of(pattern->schema(), keys.size()), dimension.value_type());
    keys.push_back({.right_dimension = keys.size(), .left_value = position_on(dimension, value)});
  }
  std::vector<size_t> found(source->schema().attributes.size());
  std::iota(found.begin(), found.end(), rank);
  return make_project(make_join(pattern, source, std::move(keys)), found);
}

// The first position of each value in an index.
struct Positions {
  static void find(const KernelCall& call) {
    const auto& self = *static_cast<const Positions*>(call.state);
    const Column values{self.type, call.size, Buffer({}, call.arguments[0]), Buffer({}, call.missing[0])};
    const Vector<Row> numbers = self.table.find({&values, 1});
    for (size_t row = 0; row < call.size; ++row) {
      call.result<Coordinate>()[row] = numbers[row] == no_row ? 0 : self.positions[numbers[row]];
      call.out_missing[row] = numbers[row] == no_row ? plain_null : 0;
    }
  }

  TypeId type;
  KeyTable table;
  Vector<Coordinate> positions;
};

struct IndexLookup {
  NodePtr run(const Request& request) const {
    constexpr double bytes_per_entry = 128;
    const double entries = total_cells(index->open(Request::everything(index->schema())));
    const bool fits = entries * bytes_per_entry < static_cast<double>(memory_limit()) / 2;
    return fits && value->type.id != TypeId::Sql ? through_table() : through_join(request);
  }

  NodePtr through_table() const {
    auto found = std::make_shared<Positions>();
    found->type = value->type.id;
    const auto entries = collect_rows(*index, {entry, coordinate_of(0)}, TileReader::Order::RowMajor);
    for (size_t number = 0; number < entries->batch_count(); ++number) {
      const Batch batch = entries->batch(number);
      Vector<Row> firsts;
      found->table.insert({batch.data(), 1}, &firsts);
      for (Row row : firsts) found->positions.push_back(batch[1].data<Coordinate>()[row]);
    }
    const Function find{.name = "index_lookup",
                        .parameters = {found->type},
                        .result = TypeId::Int64,
                        .kernel = Positions::find,
                        .nulls = Nulls::Custom,
                        .reads_skip = false,
                        .state = found};
    return make_compute(input, schema.attributes,
                        every_attribute(input->schema()) + Expressions{scidb::call(find, {value})});
  }

  NodePtr through_join(const Request& request) const {
    const Schema firsts{{{"entry", entry->type}, {"position", TypeId::Int64}}, {{"i"}}};
    const NodePtr distinct =
        make_numbered(firsts, group_by_value(index, {entry}, {bind_aggregate("min", {coordinate_of(0)}, "position")}));
    CellCollector cells(schema, CellCollector::Collisions::Error);
    const JoinSide looking{
        *input, {value}, coordinates_of(schema) + attributes_of(input->schema(), request.attributes), true};
    join_by_value(
        looking, {*distinct, {attribute_of(firsts, 0)}, {attribute_of(firsts, 1)}},
        [&](Batch cell, const Batch& match, uint64_t sequence) {
          cell.push_back(match.empty() ? Column::repeat(Value::null(TypeId::Int64), row_count(cell)) : match[1]);
          cell.erase(cell.begin());
          cells.add_rows(std::move(cell), sequence);
        });
    return cells.finish();
  }

  NodePtr input, index;
  ExpressionPtr value, entry;
  Schema schema;
};

NodePtr bind_index_lookup(Call& call) {
  const NodePtr input = call.array(), index = call.array();
  if (index->schema().rank() != 1 || index->schema().attributes.size() != 1) {
    throw call.error(sqlstate::invalid_parameter, "the index must have one dimension and one attribute");
  }
  Schema schema = input->schema();
  const size_t place = call.attribute(schema);
  const Type type = common_type(schema.attributes[place].type, index->schema().attributes[0].type);
  const std::string name =
      call.next_is(Syntax::Kind::Name) ? call.new_name("an attribute") : schema.attributes[place].name + "_index";
  if (std::any_of(schema.attributes.begin(), schema.attributes.end(),
                  [&](const Attribute& other) { return other.name == name; })) {
    throw call.error(sqlstate::duplicate_column, "there is already an attribute \"{}\"", name);
  }
  keyword_count(call, "memory_limit");
  keyword_flag(call, "index_sorted");
  // Older scripts wrote those two as text.
  while (call.more()) {
    const std::string setting = call.text("a setting");
    if (!setting.starts_with("memory_limit=") && !setting.starts_with("index_sorted="))
      throw call.error(sqlstate::invalid_parameter, "setting \"{}\" is unknown", setting);
  }
  schema.attributes.push_back({name, TypeId::Int64});
  const IndexLookup lookup{input, index, cast(attribute_of(schema, place), type),
                           cast(attribute_of(index->schema(), 0), type), schema};
  return make_blocking("index_lookup", schema, {input, index},
                       [=](const Request& request) { return lookup.run(request); });
}

// What stands in for each missing code of one attribute.
struct Substitutes {
  static void fill(const KernelCall& call) {
    const auto& self = *static_cast<const Substitutes*>(call.state);
    with_width(width_of(self.by_code.type), [&]<class T>(T) {
      std::copy_n(call.argument<T>(0), call.size, call.result<T>());
      for (size_t row = 0; call.missing[0] != nullptr && row < call.size; ++row) {
        if (call.missing[0][row] == 0 || call.skips(row)) continue;
        const size_t code = call.missing[0][row] - plain_null;
        if (self.by_code.is_missing(code)) {
          throw error(sqlstate::data_exception,
                      "attribute \"{}\" has missing code {}, for which there is no substitute", self.attribute, code);
        }
        call.result<T>()[row] = self.by_code.data<T>()[code];
        if constexpr (std::is_same_v<T, std::string_view>)
          call.result<T>()[row] = call.text->copy(call.result<T>()[row]);
      }
    });
  }

  std::string attribute;
  Column by_code;
};

NodePtr substitute_nulls(const NodePtr& input, const NodePtr& table, const std::vector<size_t>& places,
                         const Schema& schema) {
  const Tile cells = read_all(*make_between(table, {{0, max_missing_code}}));
  Vector<Row> rows(max_missing_code + 1, no_row);
  for (size_t row = 0; row < cells.size; ++row) rows[cells.point_at(row)[0]] = row;
  Expressions values = every_attribute(input->schema());
  for (size_t place : places) {
    if (!values[place]->nullable) continue;
    const TypeId type = schema.attributes[place].type.id;
    const Column by_code = cells.size > 0 ? cast_column(take(cells.columns[0], rows), type)
                                          : Column::repeat(Value::null(type), rows.size());
    const Function fill{.name = "substitute",
                        .parameters = {type},
                        .result = type,
                        .kernel = Substitutes::fill,
                        .nulls = Nulls::Custom,
                        .never_null = true,
                        .state = std::make_shared<Substitutes>(Substitutes{schema.attributes[place].name, by_code})};
    values[place] = call(fill, {values[place]});
  }
  return make_compute(input, schema.attributes, std::move(values));
}

NodePtr bind_substitute(Call& call) {
  const NodePtr input = call.array(), table = call.array();
  if (table->schema().rank() != 1 || table->schema().attributes.size() != 1) {
    throw call.error(sqlstate::invalid_parameter, "the substitutes must have one dimension and one attribute");
  }
  Schema schema = input->schema();
  std::vector<size_t> places;
  while (call.more()) places.push_back(call.attribute(schema));
  if (places.empty()) {
    places.resize(schema.attributes.size());
    std::iota(places.begin(), places.end(), 0);
  }
  const Type& given = table->schema().attributes[0].type;
  for (size_t place : places) {
    Attribute& attribute = schema.attributes[place];
    if (attribute.nullable && attribute.type != given && !(is_number(attribute.type.id) && is_number(given.id))) {
      throw call.error(sqlstate::type_mismatch, "attribute \"{}\" is {}, but the substitutes are {}", attribute.name,
                       type_name(attribute.type), type_name(given));
    }
    attribute.nullable = false;
    if (attribute.default_value && attribute.default_value->is_null()) attribute.default_value.reset();
  }
  return make_blocking("substitute", schema, {input, table},
                       [=](const Request&) { return substitute_nulls(input, table, places, schema); });
}

const Registration lookup({.name = "lookup",
                           .family = "joins",
                           .signature = "lookup(pattern, source)",
                           .summary = "Reads each cell of the pattern as coordinates, or labels, of the source, and "
                                      "gives the cell that is there. Where there is none the result is empty.",
                           .example = "lookup(build(<at:int64>[i=0:1], 9 - 2 * i), build(<v:int64>[k=0:9], k * k))",
                           .example_result = "{i} v\n{0} 81\n{1} 49\n",
                           .bind = bind_lookup,
                           .value_inputs = 2});

const Registration index_lookup(
    {.name = "index_lookup",
     .family = "joins",
     .signature = "index_lookup(array, index, attribute [, name])",
     .summary = "Adds an attribute with the first position of each value in the index, or null. The index has one "
                "dimension and one attribute.",
     .example = "index_lookup(build(<v:int64>[i=1:2], 15 * i), build(<v:int64>[k=0:9], 10 * k), v)",
     .example_result = "{i} v,v_index\n{1} 15,null\n{2} 30,3\n",
     .bind = bind_index_lookup,
     .value_inputs = 2});

const Registration substitute(
    {.name = "substitute",
     .family = "cells",
     .signature = "substitute(array, substitutes [, attribute...])",
     .summary = "Replaces each missing value by the substitute at its code; a plain null has code 0. By default it "
                "does so in every attribute.",
     .example = "substitute(build(<v:int64 null>[i=0:1], iif(i = 0, null, 5)), build(<v:int64>[code=0:0], -1))",
     .example_result = "{i} v\n{0} -1\n{1} 5\n",
     .bind = bind_substitute,
     .value_inputs = 2});

}  // namespace
}  // namespace scidb::afl
