#include <algorithm>

#include "engine/collect/tile_store.h"
#include "engine/runtime.h"
#include "pg/datums.h"
#include "pg/sql_source.h"

extern "C" {
#include <access/table.h>
#include <executor/spi.h>
#include <tcop/utility.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
#include <utils/plancache.h>
#include <utils/rel.h>
}

namespace scidb::pg {
namespace {

// What the planner assumes of any function that returns a set.
constexpr double unknown_row_count = 1000;

std::vector<RowColumn> columns_of(TupleDesc descriptor) {
  std::vector<RowColumn> columns;
  for (int place = 0; place < descriptor->natts; ++place) {
    const Form_pg_attribute column = TupleDescAttr(descriptor, place);
    if (column->attisdropped) continue;
    columns.push_back({NameStr(column->attname), afl_type_of(column->atttypid, column->atttypmod), {column->atttypid}});
  }
  return columns;
}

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

bool only_reads(const CachedPlanSource& source) {
  if (list_length(source.query_list) != 1) return false;
  const auto* query = static_cast<Query*>(linitial(source.query_list));
  return query->commandType == CMD_SELECT && !query->hasModifyingCTE && query->rowMarks == NIL;
}

// Parses the query inside a connection to SPI. Gives null for anything but one statement that only reads.
SPIPlanPtr prepare_select(const char* query) {
  SPIPlanPtr plan = SPI_prepare_cursor(query, 0, nullptr, CURSOR_OPT_PARALLEL_OK);
  const List* sources = SPI_plan_get_plan_sources(plan);
  return list_length(sources) == 1 && only_reads(*static_cast<CachedPlanSource*>(linitial(sources))) ? plan : nullptr;
}

void with_plan(const std::string& query, FunctionRef<void(SPIPlanPtr)> use) {
  if (query.find('\0') != std::string::npos) throw error(sqlstate::syntax_error, "a query cannot hold a zero byte");
  SPIPlanPtr plan = server([&] {
    check_stack_depth();
    SPI_connect();
    return prepare_select(query.c_str());
  });
  if (!plan) throw error(sqlstate::not_supported, "sql takes one query, which must neither change nor lock rows");
  use(plan);
  server([] { SPI_finish(); });
}

// Takes the executor's rows, and keeps them as tiles.
class TileMaker {
 public:
  // `places` says which of the array's attributes each of the query's columns is.
  TileMaker(const std::vector<RowColumn>& columns, std::vector<size_t> places, size_t attribute_count)
      : columns_(columns), places_(std::move(places)), attribute_count_(attribute_count), batch_(columns) {}

  std::shared_ptr<TileStore> run(SPIPlanPtr plan) {
    Receiver receiver{{receive, start, [](DestReceiver*) {}, [](DestReceiver*) {}, DestTuplestore}, this};
    SPIExecuteOptions options{};
    options.read_only = true;
    options.dest = &receiver.calls;
    server([&] { SPI_execute_plan_extended(plan, &options); });
    flush();
    return tiles_;
  }

 private:
  struct Receiver {
    DestReceiver calls;
    TileMaker* maker;
  };
  static TileMaker& maker_of(DestReceiver* calls) { return *reinterpret_cast<Receiver*>(calls)->maker; }

  static void start(DestReceiver* calls, int /*operation*/, TupleDesc descriptor) {
    entry_point([&] {
      const std::vector<RowColumn>& bound = maker_of(calls).columns_;
      const std::vector<RowColumn> found = columns_of(descriptor);
      const auto same = [](const RowColumn& a, const RowColumn& b) { return a.sql_type == b.sql_type; };
      if (!std::equal(bound.begin(), bound.end(), found.begin(), found.end(), same)) {
        throw error(sqlstate::type_mismatch, "the columns of a query changed while it was being prepared");
      }
    });
  }

  static bool receive(TupleTableSlot* slot, DestReceiver* calls) {
    slot_getallattrs(slot);
    entry_point([&] {
      TileMaker& maker = maker_of(calls);
      if (maker.batch_.add(slot->tts_values, slot->tts_isnull)) maker.flush();
    });
    return true;
  }

  void flush() {
    const auto count = static_cast<Coordinate>(batch_.size());
    if (count == 0) return;
    std::vector<Column> given = batch_.take_columns(), attributes(attribute_count_);
    for (size_t place = 0; place < given.size(); ++place) attributes[places_[place]] = std::move(given[place]);
    tiles_->add(Tile::dense({{rows_, rows_ + count - 1}}, std::move(attributes)));
    rows_ += count;
    host().add_progress(1, 1);
  }

  const std::vector<RowColumn>& columns_;
  std::vector<size_t> places_;
  size_t attribute_count_;
  RowBatch batch_;
  std::shared_ptr<TileStore> tiles_ = std::make_shared<TileStore>();
  Coordinate rows_ = 0;
};

class SqlSource final : public BlockingNode {
 public:
  enum class Kind { Query, Table };

  // `text` is the query, or the table's quoted name.
  SqlSource(Kind kind, std::string text, std::vector<RowColumn> columns, double rows)
      : BlockingNode("sql", schema_of(columns)),
        kind_(kind),
        text_(std::move(text)),
        columns_(std::move(columns)),
        rows_(rows) {}

  std::string describe() const override { return "sql " + text_; }
  double estimated_cells() const override { return rows_; }

 private:
  NodePtr compute(const Request& request) override {
    std::vector<RowColumn> selected;
    std::vector<size_t> places;
    for (size_t place = 0; place < columns_.size(); ++place) {
      if (kind_ == Kind::Table && !request.attributes[place]) continue;
      selected.push_back(columns_[place]);
      places.push_back(place);
    }
    TileMaker maker(selected, std::move(places), columns_.size());
    std::shared_ptr<TileStore> tiles;
    with_plan(kind_ == Kind::Query ? text_ : select_from_table(selected),
              [&](SPIPlanPtr plan) { tiles = maker.run(plan); });
    return make_stored_tiles(schema(), std::move(tiles));
  }

  std::string select_from_table(const std::vector<RowColumn>& selected) const {
    std::string list;
    for (const RowColumn& column : selected) {
      if (!list.empty()) list += ", ";
      list += server([&] { return quote_identifier(column.name.c_str()); });
    }
    return fmt::format("SELECT {} FROM {}", list, text_);
  }

  Kind kind_;
  std::string text_;
  std::vector<RowColumn> columns_;
  double rows_;
};

}  // namespace

NodePtr make_query_source(std::string query) {
  std::vector<RowColumn> columns;
  with_plan(query, [&](SPIPlanPtr plan) {
    columns = columns_of(static_cast<CachedPlanSource*>(linitial(SPI_plan_get_plan_sources(plan)))->resultDesc);
  });
  return std::make_shared<SqlSource>(SqlSource::Kind::Query, std::move(query), std::move(columns), unknown_row_count);
}

NodePtr make_table_source(Oid relation) {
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
  return std::make_shared<SqlSource>(SqlSource::Kind::Table, name, columns_of(descriptor), rows);
}

}  // namespace scidb::pg
