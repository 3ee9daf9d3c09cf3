#include "pg/query_rows.h"

#include <algorithm>

#include "engine/runtime.h"
#include "pg/datums.h"

extern "C" {
#include <access/xact.h>
#include <executor/executor.h>
#include <executor/spi.h>
#include <nodes/makefuncs.h>
#include <optimizer/optimizer.h>
#include <parser/parse_coerce.h>
#include <parser/parse_collate.h>
#include <utils/lsyscache.h>
#include <utils/plancache.h>
}

namespace scidb::pg {
namespace {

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

struct Prepared {
  SPIPlanPtr plan;
  Query* query;
  TupleDesc columns;
  bool writes;
};

// Gives no plan for anything but one query.
Prepared prepare_query(const char* text, Parameters* parameters) {
  SPIPlanPtr plan = prepare(text, parameters);
  const List* sources = SPI_plan_get_plan_sources(plan);
  const auto* source = list_length(sources) == 1 ? static_cast<CachedPlanSource*>(linitial(sources)) : nullptr;
  if (!source || list_length(source->query_list) != 1) return {};
  auto* query = static_cast<Query*>(linitial(source->query_list));
  if (query->commandType != CMD_SELECT) return {};
  return {plan, query, source->resultDesc, query->hasModifyingCTE || query->rowMarks != NIL};
}

void with_plan(const std::string& text, Parameters parameters, bool may_write, FunctionRef<void(const Prepared&)> use) {
  if (text.find('\0') != std::string::npos) throw error(sqlstate::syntax_error, "a query cannot hold a zero byte");
  const Prepared prepared = server([&] { return prepare_query(text.c_str(), &parameters); });
  if (!may_write && (!prepared.plan || prepared.writes)) {
    throw error(sqlstate::not_supported, "sql takes one query, which must neither change nor lock rows");
  }
  if (!prepared.plan) throw error(sqlstate::not_supported, "the source must be one query, or the name of a relation");
  use(prepared);
  server([] { SPI_finish(); });
}

// Takes the executor's rows.
class Receiver {
 public:
  Receiver(const std::vector<RowColumn>& columns, const std::vector<WantedColumn>& wanted,
           FunctionRef<void(Batch, size_t)> sink)
      : columns_(columns), wanted_(wanted), sink_(sink), batch_(types_of(wanted)) {}

  void run(const Prepared& prepared) {
    Calls calls{{receive, start, [](DestReceiver*) {}, [](DestReceiver*) {}, DestTuplestore}, this};
    SPIExecuteOptions options{};
    options.read_only = !prepared.writes;
    options.dest = &calls.calls;
    server([&] { SPI_execute_plan_extended(prepared.plan, &options); });
    flush();
  }

 private:
  struct Calls {
    DestReceiver calls;
    Receiver* receiver;
  };
  static Receiver& of(DestReceiver* calls) { return *reinterpret_cast<Calls*>(calls)->receiver; }

  static std::vector<RowColumn> types_of(const std::vector<WantedColumn>& wanted) {
    std::vector<RowColumn> types(wanted.size());
    std::transform(wanted.begin(), wanted.end(), types.begin(), [](const WantedColumn& column) { return column.as; });
    return types;
  }

  static void start(DestReceiver* calls, int /*operation*/, TupleDesc descriptor) {
    entry_point([&] {
      check_same_types(of(calls).columns_, columns_of(descriptor));
      of(calls).plan_projection();
    });
  }

  static bool receive(TupleTableSlot* slot, DestReceiver* calls) {
    Receiver& receiver = of(calls);
    slot_getallattrs(slot);
    if (ProjectionInfo* projection = receiver.projection_) {
      ResetExprContext(projection->pi_exprContext);
      projection->pi_exprContext->ecxt_scantuple = slot;
      slot = ExecProject(projection);
    }
    entry_point([&] {
      if (receiver.batch_.add(slot->tts_values, slot->tts_isnull)) receiver.flush();
    });
    return true;
  }

  Expr* expression_of(const WantedColumn& wanted) const {
    const SqlType &from = columns_[wanted.place].sql_type, &to = wanted.as.sql_type;
    ::Node* converted = server([&] {
      Var* column = makeVar(1, static_cast<AttrNumber>(wanted.place + 1), from.oid, from.typmod, from.collation, 0);
      return coerce_to_target_type(nullptr, reinterpret_cast<::Node*>(column), from.oid, to.oid, to.typmod,
                                   COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1);
    });
    if (!converted) {
      throw error(sqlstate::type_mismatch, "column \"{}\" is of type {}, but the source gives {}", wanted.as.name,
                  sql_type_name(to), sql_type_name(from))
          .with_hint("Cast it in the query.");
    }
    return server([&] {
      assign_expr_collations(nullptr, converted);
      return expression_planner(reinterpret_cast<Expr*>(converted));
    });
  }

  // Makes none if the rows are wanted as they are.
  void plan_projection() {
    size_t next = 0;
    const auto is_unchanged = [&](const WantedColumn& column) {
      return column.place == next++ && column.as.sql_type == columns_[column.place].sql_type;
    };
    if (std::all_of(wanted_.begin(), wanted_.end(), is_unchanged)) return;
    List* targets = NIL;
    for (const WantedColumn& column : wanted_) {
      Expr* expression = expression_of(column);
      const auto number = static_cast<AttrNumber>(list_length(targets) + 1);
      targets = server([&] { return lappend(targets, makeTargetEntry(expression, number, nullptr, false)); });
    }
    projection_ = server([&] {
      TupleTableSlot* slot = MakeSingleTupleTableSlot(ExecTypeFromTL(targets), &TTSOpsVirtual);
      return ExecBuildProjectionInfo(targets, CreateStandaloneExprContext(), slot, nullptr, nullptr);
    });
  }

  void flush() {
    const size_t rows = batch_.size();
    if (rows == 0) return;
    sink_(batch_.take_columns(), rows);
    host().add_progress(1, 1);
  }

  const std::vector<RowColumn>& columns_;
  const std::vector<WantedColumn>& wanted_;
  FunctionRef<void(Batch, size_t)> sink_;
  RowBatch batch_;
  ProjectionInfo* projection_ = nullptr;
};

}  // namespace

std::vector<RowColumn> columns_of(TupleDesc descriptor) {
  std::vector<RowColumn> columns;
  for (int place = 0; place < descriptor->natts; ++place) {
    const Form_pg_attribute column = TupleDescAttr(descriptor, place);
    if (column->attisdropped) continue;
    columns.push_back({NameStr(column->attname),
                       afl_type_of(column->atttypid, column->atttypmod),
                       {column->atttypid, column->atttypmod, column->attcollation}});
  }
  return columns;
}

void check_same_types(const std::vector<RowColumn>& bound, const std::vector<RowColumn>& found) {
  const auto same = [](const RowColumn& a, const RowColumn& b) { return a.sql_type.oid == b.sql_type.oid; };
  if (std::equal(bound.begin(), bound.end(), found.begin(), found.end(), same)) return;
  throw error(sqlstate::type_mismatch, "the columns of a query changed while it was being prepared");
}

SqlQuery::SqlQuery(std::string text, bool may_write, Parameters parameters)
    : text_(std::move(text)), may_write_(may_write), parameters_(parameters.begin(), parameters.end()) {
  with_plan(text_, parameters_, may_write_, [&](const Prepared& prepared) { columns_ = columns_of(prepared.columns); });
}

void SqlQuery::read(const std::vector<WantedColumn>& wanted, FunctionRef<void(Batch, size_t)> sink) const {
  Receiver receiver(columns_, wanted, sink);
  with_plan(text_, parameters_, may_write_, [&](const Prepared& prepared) { receiver.run(prepared); });
}

void SqlQuery::read(FunctionRef<void(Batch, size_t)> sink) const {
  std::vector<WantedColumn> wanted;
  wanted.reserve(columns_.size());
  for (const RowColumn& column : columns_) wanted.push_back({wanted.size(), column});
  read(wanted, sink);
}

void with_analysed_query(const std::string& query, Parameters parameters, FunctionRef<void(Query*)> use) {
  with_plan(query, parameters, false, [&](const Prepared& prepared) { use(prepared.query); });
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

}  // namespace scidb::pg
