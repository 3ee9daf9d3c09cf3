#include "pg/calls.h"

#include <algorithm>

#include "pg/afl_calls.h"
#include "pg/datums.h"
#include "pg/declared_types.h"
#include "pg/lists.h"
#include "pg/relations.h"
#include "pg/scan/rows.h"
#include "pg/sql_arrays.h"
#include "pg/symbols.h"
#include "pg/uaf/calls.h"
#include "pg/unnamed_types.h"

#include "pg/compat.h"

extern "C" {
#include <funcapi.h>
#include <utils/lsyscache.h>
}

namespace scidb::pg {
namespace {

using afl::Purpose;

CallBinder find_call_binder(Oid function) {
  const std::string_view symbol = c_symbol_of(function);
  const CallBinder bind = find_afl_binder(symbol);
  return bind ? bind : find_uaf_binder(symbol);
}

const char* shown_name(const SqlType& type) {
  return server([&] { return format_type_with_typemod(type.oid, type.typmod); });
}

// The cells of a call, one row at a time: for a select list, and wherever the planner could not put our own scan.
class CallRows {
 public:
  CallRows(FunctionCallInfo fcinfo, CallBinder bind) : bound_(bind(fcinfo, Purpose::Execute)) {
    if (!bound_.node) return;
    const std::vector<RowColumn> columns = declared_columns(bound_.node->schema());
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
    if (takes_value()) {
      for (const RowColumn& column : columns) refuse_others_checks(column.sql_type.oid);
    }
    return server([&] { return BlessTupleDesc(make_descriptor(columns)); });
  }

  bool takes_value() const {
    const auto is_value = [](const afl::Parameter& each) { return std::holds_alternative<afl::ArrayParameter>(each); };
    return bound_.environment && std::ranges::any_of(bound_.environment->parameters, is_value);
  }

  BoundCall bound_;
  TupleDesc descriptor_ = nullptr;
  std::vector<Datum> values_;
  Buffer nulls_;
  std::optional<RowCursor> cursor_;
};

}  // namespace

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
    if (!is_sound) break;
    relations.emplace_back(varlena_view(name.value), DatumGetObjectId(relation.value));
    require_schema_of(relations.back().second);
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

Datum no_rows(FunctionCallInfo fcinfo) {
  FuncCallContext* calls = server([&] { return SRF_FIRSTCALL_INIT(); });
  SRF_RETURN_DONE(calls);
}

bool returns_cells(Oid function) { return find_call_binder(function) != nullptr; }

bool is_describable(const FuncExpr* call) {
  for (const Const* argument : Each<const Const*>(call->args)) {
    if (argument->xpr.type != T_Const || argument->consttype == BYTEAOID) return false;
  }
  return true;
}

void require_execution_of(Oid function) {
  server([&] {
    if (!may_execute(function, GetUserId())) aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, get_func_name(function));
  });
}

BoundCall bind_call(FuncExpr* call, Purpose purpose, FunctionRef<NullableDatum(int)> argument) {
  const int count = list_length(call->args);
  FmgrInfo function{};
  function.fn_oid = call->funcid;
  function.fn_expr = reinterpret_cast<fmNodePtr>(call);
  auto* fcinfo = static_cast<FunctionCallInfo>(server([&] { return palloc0(SizeForFunctionCallInfo(count)); }));
  InitFunctionCallInfoData(*fcinfo, &function, count, call->inputcollid, nullptr, nullptr);
  for (int place = 0; place < count; ++place) fcinfo->args[place] = argument(place);
  require_execution_of(call->funcid);
  const CallBinder bind = server([&] { return find_call_binder(call->funcid); });
  return bind(fcinfo, purpose);
}

void check_column_list(const Schema& schema, const List* listed) {
  const size_t expected = list_length(listed);
  const std::vector<RowColumn> columns = declared_columns(schema);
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
    const bool is_plain_text = columns[place].type.id == TypeId::String && type == TEXTOID;
    if (columns[place].sql_type.oid == type || is_plain_text) continue;
    throw mismatch(fmt::format("column {} of the result, \"{}\", has type {}, but the query expects {}", place + 1,
                               columns[place].name, shown_name(columns[place].sql_type), shown_name({type})));
  }
}

std::string column_list(const Schema& schema) {
  std::string list;
  for (const RowColumn& column : declared_columns(schema)) {
    list += fmt::format("{}{} {}", list.empty() ? "" : ", ", quoted_name(column.name), shown_name(column.sql_type));
  }
  return "t(" + list + ")";
}

std::string rows_form(std::string_view language, std::string_view statement, const Schema& schema) {
  return fmt::format("{}_rows({}) AS {}", language, quoted_literal(std::string(statement)), column_list(schema));
}

Error not_a_literal(std::string_view language, std::string_view statement, const Schema& schema) {
  return error(sqlstate::not_supported, "{}() can only run a query that is written as a literal", language)
      .with_hint("Write SELECT * FROM " + rows_form(language, statement, schema) + ".");
}

}  // namespace scidb::pg
