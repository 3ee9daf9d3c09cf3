#include <algorithm>

#include "array/calendar.h"
#include "engine/bins/keys.h"
#include "engine/collect/tile_store.h"
#include "pg/datums.h"
#include "pg/relations.h"
#include "pg/sql_source.h"

#include "pg/guard.h"

extern "C" {
#include <access/table.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
}

namespace scidb::pg {
namespace {

// What the planner assumes of any function that returns a set.
constexpr double unknown_row_count = 1000;

Schema schema_of(const std::vector<RowColumn>& columns) {
  if (columns.empty()) throw error(sqlstate::invalid_definition, "a query without columns cannot be an array");
  Schema schema;
  for (const RowColumn& column : columns) schema.attributes.push_back({column.name, column.type});
  // The query's own names come first: one of its columns is often called i.
  std::string dimension = "i";
  const auto is_taken = [&](const RowColumn& column) { return column.name == dimension; };
  for (int repeat = 2; std::any_of(columns.begin(), columns.end(), is_taken); ++repeat) {
    dimension = "i_" + std::to_string(repeat);
  }
  schema.dimensions.push_back({dimension});
  check_limits(schema);
  return schema;
}

// Whether the server has the value, and compares with it as the engine does.
bool is_common_ground(const ValueBounds& bounds, const Value& end) {
  constexpr int64_t farthest_day = 1'000'000;
  if (end.is_null()) return false;
  if (end.type == TypeId::String) return bounds.low == bounds.high;
  if (end.type == TypeId::Date) return std::abs(key_of(end)) < farthest_day;
  if (end.type == TypeId::DateTime || end.type == TypeId::DateTimeTz) {
    return std::abs(key_of(end) / microseconds_per_day) < farthest_day;
  }
  return is_number(end.type) || end.type == TypeId::Numeric;
}

class SqlSource final : public BlockingNode {
 public:
  enum class Kind { Query, Table, UnnumberedTable };

  // `text` is the query, or the table's quoted name.
  SqlSource(Kind kind, std::string text, std::vector<RowColumn> columns, double rows,
            std::span<const Argument> parameters = {})
      : BlockingNode("sql", schema_of(columns)),
        kind_(kind),
        text_(std::move(text)),
        columns_(std::move(columns)),
        rows_(rows),
        parameters_(parameters.begin(), parameters.end()) {}

  std::string describe() const override { return "sql " + text_; }
  double estimated_cells() const override { return rows_; }

  SqlQuery query_for(const std::vector<RowColumn>& selected, std::span<const ValueBounds> bounds = {}) const {
    std::vector<Argument> parameters = parameters_;
    std::string text = kind_ == Kind::Query ? text_ : select_from_table(selected);
    if (kind_ == Kind::UnnumberedTable) text += where_clause(bounds, parameters);
    SqlQuery query(std::move(text), false, parameters);
    check_same_types(selected, query.columns());
    return query;
  }
  const std::vector<RowColumn>& columns() const { return columns_; }

 private:
  NodePtr compute(const Request& request) override {
    std::vector<RowColumn> selected;
    std::vector<size_t> places;
    for (size_t place = 0; place < columns_.size(); ++place) {
      if (kind_ != Kind::Query && !request.attributes[place]) continue;
      selected.push_back(columns_[place]);
      places.push_back(place);
    }
    auto tiles = std::make_shared<TileStore>();
    Coordinate rows = 0;
    query_for(selected, request.bounds).read([&](std::vector<Column> given, size_t size) {
      const auto count = static_cast<Coordinate>(size);
      std::vector<Column> attributes(columns_.size());
      for (size_t place = 0; place < given.size(); ++place) attributes[places[place]] = std::move(given[place]);
      tiles->add(Tile::dense({{rows, rows + count - 1}}, std::move(attributes)));
      rows += count;
    });
    return make_stored_tiles(schema(), std::move(tiles));
  }

  std::string select_from_table(const std::vector<RowColumn>& selected) const {
    std::string list;
    for (const RowColumn& column : selected) {
      if (!list.empty()) list += ", ";
      list += quoted_name(column.name);
    }
    return fmt::format("SELECT {} FROM {}", list, text_);
  }

  std::string where_clause(std::span<const ValueBounds> all_bounds, std::vector<Argument>& parameters) const {
    std::string clause;
    for (const ValueBounds& bounds : all_bounds) {
      const RowColumn& column = columns_[bounds.attribute];
      const auto add = [&](std::string_view how, const Value& end) {
        if (end.type != column.type.id || !is_common_ground(bounds, end)) return;
        Argument& argument = parameters.emplace_back(Argument{column.sql_type.oid, 0, false});
        to_datums(Column::repeat(end, 1), {argument.type}, &argument.value, &argument.is_null);
        clause += fmt::format(" {} {} OPERATOR(pg_catalog.{}) ${}", clause.empty() ? "WHERE" : "AND",
                              quoted_name(column.name), how, parameters.size());
      };
      add(bounds.low == bounds.high ? "=" : ">=", bounds.low);
      if (bounds.low != bounds.high) add("<=", bounds.high);
    }
    return clause;
  }

  Kind kind_;
  std::string text_;
  std::vector<RowColumn> columns_;
  double rows_;
  std::vector<Argument> parameters_;
};

NodePtr table_source(Oid relation, SqlSource::Kind kind) {
  const char* name = nullptr;
  double rows = 0;
  TupleDesc descriptor = server([&] {
    Relation table = table_open(relation, AccessShareLock);
    name = quote_qualified_identifier(get_namespace_name(RelationGetNamespace(table)), RelationGetRelationName(table));
    rows = table->rd_rel->reltuples < 0 ? unknown_row_count : table->rd_rel->reltuples;
    TupleDesc copy = CreateTupleDescCopy(RelationGetDescr(table));
    table_close(table, NoLock);
    return copy;
  });
  return std::make_shared<SqlSource>(kind, name, columns_of(descriptor), rows);
}

}  // namespace

NodePtr make_query_source(std::string query, std::span<const Argument> parameters) {
  std::vector<RowColumn> columns = SqlQuery(query, false, parameters).columns();
  return std::make_shared<SqlSource>(SqlSource::Kind::Query, std::move(query), std::move(columns), unknown_row_count,
                                     parameters);
}

void stream_query(const Node& source, FunctionRef<void(std::vector<Column>)> sink) {
  const auto& query = dynamic_cast<const SqlSource&>(source);
  query.query_for(query.columns()).read([&](std::vector<Column> columns, size_t) { sink(std::move(columns)); });
}

NodePtr make_table_source(Oid relation) { return table_source(relation, SqlSource::Kind::Table); }

NodePtr make_unnumbered_table_source(Oid relation) { return table_source(relation, SqlSource::Kind::UnnumberedTable); }

}  // namespace scidb::pg
