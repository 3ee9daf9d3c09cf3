// The afl functions, and the operators as SQL functions.
#include <algorithm>

#include "afl/parser.h"
#include "afl/registry.h"
#include "array/text.h"
#include "engine/array_value.h"
#include "formats/export.h"
#include "pg/array_type.h"
#include "pg/calls.h"
#include "pg/datums.h"
#include "pg/lists.h"
#include "pg/materialize/materialize.h"
#include "pg/scan/rows.h"
#include "pg/snapshots.h"
#include "pg/symbols.h"
#include "pg/uaf/calls.h"

#include "pg/compat.h"

extern "C" {
#include <funcapi.h>
#include <utils/lsyscache.h>
}

namespace scidb::pg {
namespace {

using afl::Purpose;

std::unique_ptr<ServerEnvironment> environment_with_parameters(FunctionCallInfo fcinfo, int first) {
  auto environment = std::make_unique<ServerEnvironment>();
  for (const auto& [type, value, is_null] : arguments_from(fcinfo, first)) {
    environment->add_parameter(type, value, is_null);
  }
  return environment;
}

std::string_view text_argument(FunctionCallInfo fcinfo, int place) { return varlena_view(PG_GETARG_DATUM(place)); }

NodePtr bind_statement(const afl::Statement& statement, ServerEnvironment& environment, Purpose purpose) {
  if (purpose == Purpose::Describe) return statement.bind(environment, purpose);
  if (statement.returns_cells()) {
    NodePtr result = statement.bind(environment, purpose);
    for (const auto& array : environment.catalog().arrays_in_use()) check_download_limit(*array, *result);
    return result;
  }
  push_new_snapshot();
  statement.bind(environment, purpose);
  pop_snapshot();
  return nullptr;
}

BoundCall bind_text(std::string_view text, std::unique_ptr<ServerEnvironment> environment, Purpose purpose) {
  NodePtr node = bind_statement(afl::Statement::parse(text, *environment), *environment, purpose);
  return {std::move(environment), std::move(node)};
}

BoundCall bind_afl_rows(FunctionCallInfo fcinfo, Purpose purpose) {
  if (PG_ARGISNULL(0)) return {};
  return bind_text(text_argument(fcinfo, 0), environment_with_parameters(fcinfo, 1), purpose);
}

// What afl('...') is rewritten into: the statement, its dialect, then a name and a regclass for each array.
BoundCall bind_afl_rows_bound(FunctionCallInfo fcinfo, Purpose purpose) {
  const auto relations = pinned_relations(fcinfo, 2);
  auto environment = std::make_unique<ServerEnvironment>();
  environment->dialect = text_argument(fcinfo, 1) == "modern" ? Dialect::Modern : Dialect::Classic;
  for (const auto& [name, relation] : relations) {
    const afl::Syntax parsed = afl::parse_argument(name);
    environment->pin({parsed.qualifier, parsed.text}, relation);
  }
  const afl::Statement statement = afl::Statement::parse(text_argument(fcinfo, 0), *environment);
  if (!statement.returns_cells()) throw not_rewritten(fcinfo);
  NodePtr node = bind_statement(statement, *environment, purpose);
  return {std::move(environment), std::move(node)};
}

// Text is AFL: a name, an expression, an aggregate or a schema. It is parsed alone first, so it stays one argument.
std::string phrase_of(std::string_view text) {
  try {
    afl::parse_argument(text);
  } catch (Error& failure) {
    failure.statement = text;
    throw;
  }
  const bool may_end_in_comment = text.find("--") != text.npos || text.find("//") != text.npos;
  return std::string(text) + (may_end_in_comment ? "\n" : "");
}

std::string spell_argument(const Argument& argument, ServerEnvironment& environment) {
  if (argument.is_null) return "null";
  switch (argument.type) {
    case UNKNOWNOID: return phrase_of(DatumGetCString(argument.value));
    case TEXTOID:
    case VARCHAROID: return phrase_of(varlena_view(argument.value));
    case INT2OID: return std::to_string(DatumGetInt16(argument.value));
    case INT4OID: return std::to_string(DatumGetInt32(argument.value));
    case INT8OID: return std::to_string(DatumGetInt64(argument.value));
    case BOOLOID: return DatumGetBool(argument.value) ? "true" : "false";
    default:
      environment.add_parameter(argument.type, argument.value, false);
      return "$" + std::to_string(environment.parameters.size());
  }
}

// The operator is the one that the function is named after. Several values are called a, b and so on.
BoundCall bind_operator(FunctionCallInfo fcinfo, Purpose purpose) {
  std::string_view name = server([&] { return get_func_name(fcinfo->flinfo->fn_oid); });
  const bool takes_names = name.starts_with("afl_");
  if (takes_names) name.remove_prefix(std::string_view("afl_").size());
  const afl::Operator* record = afl::find_operator(name);
  if (!record) throw error(sqlstate::undefined_function, "there is no operator {}", name);

  auto environment = std::make_unique<ServerEnvironment>();
  const std::vector<Argument> arguments = arguments_from(fcinfo, 0);
  const size_t inputs = std::min<size_t>(record->value_inputs, arguments.size());
  std::string call = std::string(name) + "(";
  for (size_t place = 0; place < arguments.size(); ++place) {
    if (place < inputs && arguments[place].is_null) return {};
    call += (place == 0 ? "" : ", ") + spell_argument(arguments[place], *environment);
    if (!takes_names && inputs > 1 && place < inputs) call += fmt::format(" as {}", static_cast<char>('a' + place));
  }
  return bind_text(call + ")", std::move(environment), purpose);
}

BoundCall bind_cells(FunctionCallInfo fcinfo, Purpose /*purpose*/) {
  if (PG_ARGISNULL(0)) return {};
  BoundCall bound{environment_with_parameters(fcinfo, 0), nullptr};
  bound.node = scan_array_value(std::get<afl::ArrayParameter>(bound.environment->parameters.front()).bytes);
  return bound;
}

CallBinder find_call_binder(Oid function) {
  const std::string_view symbol = c_symbol_of(function);
  if (symbol == "scidb_afl_rows") return bind_afl_rows;
  if (symbol == "scidb_afl_rows_bound") return bind_afl_rows_bound;
  if (symbol == "scidb_operator_rows") return bind_operator;
  return symbol == "scidb_cells" ? bind_cells : find_uaf_binder(symbol);
}

const char* shown_name(const SqlType& type) {
  return server([&] { return format_type_with_typemod(type.oid, type.typmod); });
}

// The cells of a call, one row at a time: for a select list, and wherever the planner could not put our own scan.
class CallRows {
 public:
  CallRows(FunctionCallInfo fcinfo, CallBinder bind) : bound_(bind(fcinfo, Purpose::Execute)) {
    if (!bound_.node) return;
    const std::vector<RowColumn> columns = row_columns(bound_.node->schema());
    descriptor_ = describe_rows(fcinfo, columns);
    values_.resize(columns.size());
    nulls_ = Buffer::allocate(columns.size(), sizeof(bool));
    cursor_.emplace(column_types(bound_.node->schema()));
    cursor_->start(read_cells(bound_.node, every_field(bound_.node->schema()), TileReader::Order::RowMajor));
  }

  std::optional<Datum> next() {
    if (!cursor_ || !cursor_->advance()) return std::nullopt;
    cursor_->copy_row(values_.data(), nulls_.as<bool>());
    return server([&] { return HeapTupleGetDatum(heap_form_tuple(descriptor_, values_.data(), nulls_.as<bool>())); });
  }

 private:
  TupleDesc describe_rows(FunctionCallInfo fcinfo, const std::vector<RowColumn>& columns) const {
    if (TupleDesc expected = reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo)->expectedDesc) {
      List* listed = NIL;
      server([&] {
        for (int place = 0; place < expected->natts; ++place) {
          listed = lappend_oid(listed, TupleDescAttr(expected, place)->atttypid);
        }
      });
      check_column_list(bound_.node->schema(), listed);
      return server([&] { return BlessTupleDesc(CreateTupleDescCopy(expected)); });
    }
    return server([&] { return BlessTupleDesc(make_descriptor(columns)); });
  }

  BoundCall bound_;
  TupleDesc descriptor_ = nullptr;
  std::vector<Datum> values_;
  Buffer nulls_;
  std::optional<RowCursor> cursor_;
};

// Runs the statement in the first argument, and makes one value of its cells. Null if it returns none.
Datum value_of_cells(FunctionCallInfo fcinfo, int first_parameter, FunctionRef<Datum(const BoundCall&)> make) {
  for (int place = 0; place < first_parameter; ++place) {
    if (PG_ARGISNULL(place)) PG_RETURN_NULL();
  }
  push_calling_snapshot();
  const BoundCall bound =
      bind_text(text_argument(fcinfo, 0), environment_with_parameters(fcinfo, first_parameter), Purpose::Execute);
  fcinfo->isnull = !bound.node;
  const Datum value = bound.node ? make(bound) : 0;
  pop_snapshot();
  return value;
}

}  // namespace

DescribedLiteral describe_afl(std::string_view statement) {
  DescribedLiteral literal{bind_text(statement, std::make_unique<ServerEnvironment>(), Purpose::Describe)};
  literal.settings = {literal.bound.environment->dialect == Dialect::Modern ? "modern" : "classic"};
  for (const auto& [name, relation] : literal.bound.environment->resolved()) {
    literal.relations.emplace_back((name.space.empty() ? "" : quote_name(name.space) + ".") + quote_name(name.name),
                                   relation);
  }
  return literal;
}

std::vector<Argument> arguments_from(FunctionCallInfo fcinfo, int first) {
  const bool spread = first < PG_NARGS() && get_fn_expr_variadic(fcinfo->flinfo);
  const int plain = PG_NARGS() - spread;
  std::vector<Argument> arguments;
  for (int place = first; place < plain; ++place) {
    const Oid type = server([&] { return get_fn_expr_argtype(fcinfo->flinfo, place); });
    arguments.push_back({type, PG_GETARG_DATUM(place), PG_ARGISNULL(place)});
  }
  if (spread && !PG_ARGISNULL(plain)) {
    const SqlArray elements = unpack_array(PG_GETARG_DATUM(plain));
    for (size_t place = 0; place < elements.values.size(); ++place) {
      arguments.push_back({elements.type, elements.values[place], elements.nulls[place]});
    }
  }
  return arguments;
}

std::vector<std::pair<std::string, Oid>> pinned_relations(FunctionCallInfo fcinfo, int first) {
  const std::vector<Argument> pins = arguments_from(fcinfo, first);
  bool is_sound = pins.size() % 2 == 0;
  for (int place = 0; place < first; ++place) is_sound = is_sound && !PG_ARGISNULL(place);
  std::vector<std::pair<std::string, Oid>> relations;
  for (size_t place = 0; is_sound && place < pins.size(); place += 2) {
    const Argument &name = pins[place], &relation = pins[place + 1];
    is_sound = name.type == TEXTOID && relation.type == REGCLASSOID && !name.is_null && !relation.is_null;
    if (is_sound) relations.emplace_back(varlena_view(name.value), DatumGetObjectId(relation.value));
  }
  if (!is_sound) throw not_rewritten(fcinfo);
  return relations;
}

Error not_rewritten(FunctionCallInfo fcinfo) {
  const std::string_view name = server([&] { return get_func_name(fcinfo->flinfo->fn_oid); });
  return error(sqlstate::invalid_parameter, "{} is only for what {}() writes", name, name.substr(0, name.find('_')));
}

Datum next_row(FunctionCallInfo fcinfo, CallBinder bind) {
  if (SRF_IS_FIRSTCALL()) {
    FuncCallContext* first = server([&] { return SRF_FIRSTCALL_INIT(); });
    const ContextSwitch for_all_calls(first->multi_call_memory_ctx);
    first->user_fctx = make_in_context<CallRows>(first->multi_call_memory_ctx, fcinfo, bind);
  }
  FuncCallContext* calls = SRF_PERCALL_SETUP();
  if (const auto row = static_cast<CallRows*>(calls->user_fctx)->next()) SRF_RETURN_NEXT(calls, *row);
  SRF_RETURN_DONE(calls);
}

bool returns_cells(Oid function) { return find_call_binder(function) != nullptr; }

bool is_describable(const FuncExpr* call) {
  for (const Const* argument : Each<const Const*>(call->args)) {
    if (argument->xpr.type != T_Const || argument->consttype == BYTEAOID) return false;
  }
  return true;
}

BoundCall bind_call(FuncExpr* call, Purpose purpose, FunctionRef<NullableDatum(int)> argument) {
  const int count = list_length(call->args);
  FmgrInfo function{};
  function.fn_oid = call->funcid;
  function.fn_expr = reinterpret_cast<fmNodePtr>(call);
  auto* fcinfo = static_cast<FunctionCallInfo>(server([&] { return palloc0(SizeForFunctionCallInfo(count)); }));
  InitFunctionCallInfoData(*fcinfo, &function, count, call->inputcollid, nullptr, nullptr);
  for (int place = 0; place < count; ++place) fcinfo->args[place] = argument(place);
  const CallBinder bind = server([&] {
    if (!may_execute(call->funcid, GetUserId())) {
      aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, get_func_name(call->funcid));
    }
    return find_call_binder(call->funcid);
  });
  return bind(fcinfo, purpose);
}

void check_column_list(const Schema& schema, const List* listed) {
  const size_t expected = list_length(listed);
  const std::vector<RowColumn> columns = row_columns(schema);
  const auto mismatch = [&](const std::string& what) {
    return Error(sqlstate::type_mismatch, what)
        .with_detail("A view or a prepared statement keeps the columns that it was made with.")
        .with_hint("The column list for this result is AS " + column_list(schema) + ".");
  };
  if (columns.size() != expected) {
    throw mismatch(fmt::format("the result has {} columns, but the query expects {}", columns.size(), expected));
  }
  for (size_t place = 0; place < columns.size(); ++place) {
    const Oid type = list_nth_oid(listed, static_cast<int>(place));
    if (columns[place].sql_type.oid == type) continue;
    throw mismatch(fmt::format("column {} of the result, \"{}\", has type {}, but the query expects {}", place + 1,
                               columns[place].name, shown_name(columns[place].sql_type), shown_name({type})));
  }
}

std::string column_list(const Schema& schema) {
  std::string list;
  for (const RowColumn& column : row_columns(schema)) {
    const char* name = server([&] { return quote_identifier(column.name.c_str()); });
    list += fmt::format("{}{} {}", list.empty() ? "" : ", ", name, shown_name(column.sql_type));
  }
  return "t(" + list + ")";
}

std::string rows_form(std::string_view language, std::string_view statement, const Schema& schema) {
  const std::string text(statement);
  const char* literal = server([&] { return quote_literal_cstr(text.c_str()); });
  return fmt::format("{}_rows({}) AS {}", language, literal, column_list(schema));
}

Error not_a_literal(std::string_view language, std::string_view statement, const Schema& schema) {
  return error(sqlstate::not_supported, "{}() can only run a query that is written as a literal", language)
      .with_hint("Write SELECT * FROM " + rows_form(language, statement, schema) + ".");
}

}  // namespace scidb::pg

using namespace scidb;
using namespace scidb::pg;

// A query in a literal never gets here: it is rewritten into afl_rows_bound.
SCIDB_FUNCTION(scidb_afl) {
  const std::string_view text = text_argument(fcinfo, 0);
  ServerEnvironment environment;
  const afl::Statement statement = afl::Statement::parse(text, environment);
  if (statement.returns_cells()) {
    throw not_a_literal("afl", text, statement.bind(environment, Purpose::Describe)->schema());
  }
  bind_statement(statement, environment, Purpose::Execute);
  FuncCallContext* calls = server([&] { return SRF_FIRSTCALL_INIT(); });
  SRF_RETURN_DONE(calls);
}

SCIDB_FUNCTION(scidb_afl_rows) { return next_row(fcinfo, bind_afl_rows); }
SCIDB_FUNCTION(scidb_afl_rows_bound) { return next_row(fcinfo, bind_afl_rows_bound); }
SCIDB_FUNCTION(scidb_operator_rows) { return next_row(fcinfo, bind_operator); }
SCIDB_FUNCTION(scidb_cells) { return next_row(fcinfo, bind_cells); }

SCIDB_FUNCTION(scidb_afl_exec) {
  if (PG_ARGISNULL(0)) PG_RETURN_VOID();
  const auto environment = environment_with_parameters(fcinfo, 1);
  push_new_snapshot();
  afl::Statement::run_script(text_argument(fcinfo, 0), *environment, [] {
    pop_snapshot();
    push_new_snapshot();
  });
  pop_snapshot();
  PG_RETURN_VOID();
}

SCIDB_FUNCTION(scidb_afl_array) {
  return value_of_cells(fcinfo, 1, [](const BoundCall& bound) { return array_datum(make_array_value(*bound.node)); });
}

SCIDB_FUNCTION(scidb_afl_text) {
  return value_of_cells(fcinfo, 2, [&](const BoundCall& bound) {
    VarlenaBuilder text;
    formats::print_array(*bound.node, text_argument(fcinfo, 1), bound.environment->dialect,
                         [&](std::string_view piece) { text.append(piece); });
    return text.finish_text();
  });
}

SCIDB_FUNCTION(scidb_afl_export) {
  return value_of_cells(fcinfo, 2, [&](const BoundCall& bound) {
    VarlenaBuilder file;
    formats::export_array(*bound.node, text_argument(fcinfo, 1), {bound.environment->dialect},
                          [&](std::string_view piece) { file.append(piece); });
    return file.finish_bytes();
  });
}

SCIDB_FUNCTION(scidb_operator_value) {
  const BoundCall bound = bind_operator(fcinfo, Purpose::Execute);
  if (!bound.node) PG_RETURN_NULL();
  return array_datum(make_array_value(*bound.node));
}

SCIDB_FUNCTION(scidb_quote_name) { return make_text(quote_name(text_argument(fcinfo, 0))); }

// For the extension's script, which declares a function for each.
SCIDB_FUNCTION(scidb_value_operators) {
  const std::vector<afl::Operator>& records = afl::operators();
  server([&] {
    InitMaterializedSRF(fcinfo, 0);
    const auto* result = reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo);
    for (const afl::Operator& record : records) {
      if (record.value_inputs == 0) continue;
      Datum values[] = {make_text(record.name), Int32GetDatum(record.value_inputs), make_text(record.signature),
                        make_text(record.summary)};
      bool nulls[4] = {};
      tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
    }
  });
  return 0;
}
