#include <algorithm>
#include <map>

#include "array/text.h"
#include "engine/read.h"
#include "pg/array_type.h"
#include "pg/datums.h"
#include "pg/environment.h"
#include "pg/files.h"
#include "pg/host.h"
#include "pg/libraries.h"
#include "pg/messages.h"
#include "pg/progress.h"
#include "pg/settings.h"
#include "pg/sql_source.h"

extern "C" {
#include <catalog/namespace.h>
#include <catalog/pg_type.h>
#include <nodes/makefuncs.h>
#include <storage/procarray.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
}

namespace scidb::pg {
namespace {

// AFL computes with neither decimals nor small integers, and SQL writes 0.5 as the one and drivers send 5 as the other.
Value number_of_decimal(const Value& decimal) {
  for (const TypeId type : {TypeId::Int64, TypeId::UInt64}) {
    if (const auto whole = parse_value(type, decimal.bytes)) return *whole;
  }
  const Datum real = server([&] { return DirectFunctionCall1(float8in, CStringGetDatum(decimal.bytes.c_str())); });
  return Value::real(DatumGetFloat8(real));
}

Value scalar_parameter(Oid type, Datum datum, bool is_null) {
  const TypeId own = afl_type_of(type).id;
  Value value = value_of_datum(own, type, datum, is_null);
  switch (own) {
    case TypeId::Int16: return is_null ? Value::null(TypeId::Int64) : Value::integer(value.as<int16_t>());
    case TypeId::Int32: return is_null ? Value::null(TypeId::Int64) : Value::integer(value.as<int32_t>());
    case TypeId::Numeric: return is_null ? Value::null(TypeId::Double) : number_of_decimal(value);
    case TypeId::Sql: return is_null ? Value::null() : Value::string(value.bytes);
    default: return value;
  }
}

afl::Parameter parameter_of(Oid declared, Datum value, bool is_null) {
  if (declared == UNKNOWNOID) return is_null ? Value::null() : Value::string(DatumGetCString(value));
  const Oid type = server([&] { return getBaseType(declared); });
  if (is_null) return scalar_parameter(type, value, true);
  if (type == BYTEAOID) return afl::FileParameter{borrow_bytes(varlena_view(value))};
  if (is_array_type(type)) return afl::ArrayParameter{array_bytes(value)};
  if (server([&] { return type_is_array(type); })) {
    return afl::ArrayParameter{make_value_of_sql_array(value, Integers::Widened)};
  }
  return scalar_parameter(type, value, false);
}

Oid find_relation(const ArrayName& name) {
  if (name.name.size() >= NAMEDATALEN || name.space.size() >= NAMEDATALEN) return InvalidOid;
  return server([&] {
    char* space = name.space.empty() ? nullptr : pstrdup(name.space.c_str());
    return RangeVarGetRelid(makeRangeVar(space, pstrdup(name.name.c_str()), -1), AccessShareLock, true);
  });
}

}  // namespace

ServerEnvironment::ServerEnvironment() : catalog_(make_catalog()) {
  dialect = dialect_setting();
  now = statement_time();
  utc_offset = session_utc_offset(now);
  report_progress(0, 0);
  load_listed_libraries();
}

void ServerEnvironment::add_parameter(Oid type, Datum value, bool is_null) {
  if (!parameter_memory_) parameter_memory_.emplace();
  const ContextSwitch kept(parameter_memory_->get());
  parameters.push_back(parameter_of(type, value, is_null));
}

void ServerEnvironment::pin(const ArrayName& name, Oid relation) {
  catalog_->pin(name, relation);
  if (!is_array(relation)) tables_.push_back({name, relation});
}

std::vector<ResolvedName> ServerEnvironment::resolved() const {
  std::vector<ResolvedName> names = catalog_->resolved();
  names.insert(names.end(), tables_.begin(), tables_.end());
  return names;
}

NodePtr ServerEnvironment::sql_query(std::string_view query) { return make_query_source(std::string(query)); }

NodePtr ServerEnvironment::sql_table(const ArrayName& name) {
  const auto known =
      std::find_if(tables_.begin(), tables_.end(), [&](const auto& table) { return table.name == name; });
  if (known != tables_.end()) return make_table_source(known->relation);
  const Oid relation = find_relation(name);
  if (!OidIsValid(relation)) return nullptr;
  tables_.push_back({name, relation});
  return make_table_source(relation);
}

std::optional<Type> ServerEnvironment::find_sql_type(std::string_view name) { return pg::find_sql_type(name); }

std::shared_ptr<afl::InputFile> ServerEnvironment::open_file(const std::string& path) { return open_server_file(path); }

std::unique_ptr<afl::OutputFile> ServerEnvironment::create_file(const std::string& path) {
  return create_server_file(path);
}

void ServerEnvironment::warn(const std::string& message) { pg::warn(message); }

std::vector<afl::Environment::RunningQuery> ServerEnvironment::running_queries() {
  const Tile rows = read_all(*make_query_source("SELECT pid, query FROM scidb.progress ORDER BY pid"));
  std::vector<RunningQuery> queries;
  queries.reserve(rows.size);
  for (size_t row = 0; row < rows.size; ++row) {
    queries.push_back({rows.columns[0].at(row).as<int32_t>(), rows.columns[1].at(row).bytes});
  }
  return queries;
}

void ServerEnvironment::set_library(const std::string& name, bool loaded) { set_library_listed(name, loaded); }

void ServerEnvironment::cancel_query(int64_t id) {
  const auto process = static_cast<int32>(id);
  if (process != id || !server([&] { return BackendPidGetProc(process) != nullptr; })) {
    throw error(sqlstate::undefined_object, "no query has the id {}", id).with_hint("list('queries') shows the ids.");
  }
  // As SQL, so that a revoked right to call the function counts too.
  read_all(*make_query_source(fmt::format("SELECT pg_catalog.pg_cancel_backend({})", process)));
}

// Each role has its own, or a caller could rewrite the statements of a SECURITY DEFINER function.
std::vector<afl::Macro>& ServerEnvironment::module_macros() {
  static std::map<Oid, std::vector<afl::Macro>> macros;
  return macros[GetUserId()];
}

}  // namespace scidb::pg
