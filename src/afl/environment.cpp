#include "afl/environment.h"

#include "array/error.h"
#include "engine/array_value.h"

namespace scidb::afl {
namespace {

Error unavailable(std::string_view what) {
  return error(sqlstate::not_supported, "{} cannot be reached from here", what);
}

}  // namespace

NodePtr Environment::sql_query(std::string_view /*query*/) { throw unavailable("SQL"); }
NodePtr Environment::sql_table(const ArrayName& /*name*/) { return nullptr; }
std::optional<Type> Environment::find_sql_type(std::string_view /*name*/) { return std::nullopt; }
std::shared_ptr<InputFile> Environment::open_file(const std::string& /*path*/) { throw unavailable("files"); }
std::unique_ptr<OutputFile> Environment::create_file(const std::string& /*path*/) { throw unavailable("files"); }
void Environment::warn(const std::string& /*message*/) {}
std::vector<Environment::RunningQuery> Environment::running_queries() { return {}; }
void Environment::cancel_query(int64_t /*id*/) { throw unavailable("other queries"); }
void Environment::set_library(const std::string& /*name*/, bool /*loaded*/) { throw unavailable("plugins"); }

std::vector<Macro>& Environment::module_macros() {
  static std::vector<Macro> macros;
  return macros;
}

ArrayParameter::ArrayParameter(Bytes value) : cells([value = std::move(value)] { return scan_array_value(value); }) {}

}  // namespace scidb::afl
