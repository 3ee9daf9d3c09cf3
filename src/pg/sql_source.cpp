#include <algorithm>

#include "engine/collect/tile_store.h"
#include "engine/runtime.h"
#include "pg/datums.h"
#include "pg/sql_source.h"

extern "C" {
#include <access/table.h>
#include <access/xact.h>
#include <catalog/pg_type.h>
#include <executor/spi.h>
#include <nodes/makefuncs.h>
#include <parser/parse_node.h>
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

using Parameters = std::span<const Argument>;

::Node* constant_for(ParseState* parse, ParamRef* reference) {
  const Parameters& parameters = *static_cast<const Parameters*>(parse->p_ref_hook_state);
  if (reference->number < 1 || static_cast<size_t>(reference->number) > parameters.size()) return nullptr;
  const auto& [type, value, is_null] = parameters[reference->number - 1];
  int16 length = 0;
  bool by_value = false;
  get_typlenbyval(type, &length, &by_value);
  return reinterpret_cast<::Node*>(makeConst(type, -1, get_typcollation(type), length, value, is_null, by_value));
}

// Connects to SPI, and parses. The span must stay where it is for as long as the plan is used.
SPIPlanPtr prepare(const char* text, Parameters* parameters) {
  check_stack_depth();
  SPI_connect();
  const ParserSetupHook set_up = [](ParseState* parse, void* state) {
    parse->p_paramref_hook = constant_for;
    parse->p_ref_hook_state = state;
  };
  const SPIPrepareOptions options{set_up, parameters, RAW_PARSE_DEFAULT, CURSOR_OPT_PARALLEL_OK};
  return SPI_prepare_extended(text, &options);
}

// Gives null for anything but one statement that only reads.
SPIPlanPtr prepare_select(const char* query, Parameters* parameters) {
  SPIPlanPtr plan = prepare(query, parameters);
  const List* sources = SPI_plan_get_plan_sources(plan);
  return list_length(sources) == 1 && only_reads(*static_cast<CachedPlanSource*>(linitial(sources))) ? plan : nullptr;
}

void with_plan(const std::string& query, Parameters parameters, FunctionRef<void(SPIPlanPtr)> use) {
  if (query.find('\0') != std::string::npos) throw error(sqlstate::syntax_error, "a query cannot hold a zero byte");
  SPIPlanPtr plan = server([&] { return prepare_select(query.c_str(), &parameters); });
  if (!plan) throw error(sqlstate::not_supported, "sql takes one query, which must neither change nor lock rows");
  use(plan);
  server([] { SPI_finish(); });
}

const CachedPlanSource& source_of(SPIPlanPtr plan) {
  return *static_cast<CachedPlanSource*>(linitial(SPI_plan_get_plan_sources(plan)));
}

// The count of rows comes first, as a query may select no column.
using BatchSink = FunctionRef<void(size_t, std::vector<Column>)>;

// Takes the executor's rows, and passes them on as columns.
class BatchMaker {
 public:
  BatchMaker(const std::vector<RowColumn>& columns, BatchSink sink) : columns_(columns), sink_(sink), batch_(columns) {}

  void run(SPIPlanPtr plan) {
    Receiver receiver{{receive, start, [](DestReceiver*) {}, [](DestReceiver*) {}, DestTuplestore}, this};
    SPIExecuteOptions options{};
    options.read_only = true;
    options.dest = &receiver.calls;
    server([&] { SPI_execute_plan_extended(plan, &options); });
    flush();
  }

 private:
  struct Receiver {
    DestReceiver calls;
    BatchMaker* maker;
  };
  static BatchMaker& maker_of(DestReceiver* calls) { return *reinterpret_cast<Receiver*>(calls)->maker; }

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
      BatchMaker& maker = maker_of(calls);
      if (maker.batch_.add(slot->tts_values, slot->tts_isnull)) maker.flush();
    });
    return true;
  }

  void flush() {
    if (batch_.size() == 0) return;
    const size_t rows = batch_.size();
    sink_(rows, batch_.take_columns());
    host().add_progress(1, 1);
  }

  const std::vector<RowColumn>& columns_;
  BatchSink sink_;
  RowBatch batch_;
};

class SqlSource final : public BlockingNode {
 public:
  enum class Kind { Query, Table };

  // `text` is the query, or the table's quoted name.
  SqlSource(Kind kind, std::string text, std::vector<RowColumn> columns, double rows, Parameters parameters = {})
      : BlockingNode("sql", schema_of(columns)),
        kind_(kind),
        text_(std::move(text)),
        columns_(std::move(columns)),
        rows_(rows),
        parameters_(parameters.begin(), parameters.end()) {}

  std::string describe() const override { return "sql " + text_; }
  double estimated_cells() const override { return rows_; }

  void stream(const std::vector<RowColumn>& selected, BatchSink sink) const {
    with_plan(kind_ == Kind::Query ? text_ : select_from_table(selected), parameters_,
              [&](SPIPlanPtr plan) { BatchMaker(selected, sink).run(plan); });
  }
  void stream(BatchSink sink) const { stream(columns_, sink); }

 private:
  NodePtr compute(const Request& request) override {
    std::vector<RowColumn> selected;
    std::vector<size_t> places;
    for (size_t place = 0; place < columns_.size(); ++place) {
      if (kind_ == Kind::Table && !request.attributes[place]) continue;
      selected.push_back(columns_[place]);
      places.push_back(place);
    }
    auto tiles = std::make_shared<TileStore>();
    Coordinate rows = 0;
    stream(selected, [&](size_t size, std::vector<Column> given) {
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
      list += server([&] { return quote_identifier(column.name.c_str()); });
    }
    return fmt::format("SELECT {} FROM {}", list, text_);
  }

  Kind kind_;
  std::string text_;
  std::vector<RowColumn> columns_;
  double rows_;
  std::vector<Argument> parameters_;
};

}  // namespace

NodePtr make_query_source(std::string query, Parameters parameters) {
  std::vector<RowColumn> columns;
  with_plan(query, parameters, [&](SPIPlanPtr plan) { columns = columns_of(source_of(plan).resultDesc); });
  return std::make_shared<SqlSource>(SqlSource::Kind::Query, std::move(query), std::move(columns), unknown_row_count,
                                     parameters);
}

void stream_query(const Node& source, FunctionRef<void(std::vector<Column>)> sink) {
  dynamic_cast<const SqlSource&>(source).stream([&](size_t, std::vector<Column> columns) { sink(std::move(columns)); });
}

void with_analysed_query(const std::string& query, Parameters parameters, FunctionRef<void(Query*)> use) {
  with_plan(query, parameters,
            [&](SPIPlanPtr plan) { use(static_cast<Query*>(linitial(source_of(plan).query_list))); });
}

void run_command(const std::string& command, Parameters parameters) {
  server([&] {
    const SPIExecuteOptions options{};
    if (const int result = SPI_execute_plan_extended(prepare(command.c_str(), &parameters), &options); result < 0) {
      elog(ERROR, "could not run a command: %s", SPI_result_code_string(result));
    }
    SPI_finish();
    CommandCounterIncrement();
  });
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
