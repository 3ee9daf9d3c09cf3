#include "pg/libraries.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <vector>

#include "afl/plugins.h"
#include "array/text.h"
#include "pg/messages.h"
#include "pg/query_rows.h"
#include "pg/relations.h"

#include "pg/guard.h"

extern "C" {
#include <commands/dbcommands.h>
#include <utils/guc.h>
#include <utils/lsyscache.h>
}

namespace scidb::pg {
namespace {

constexpr const char* setting_name = "scidb.libraries";
char* setting = nullptr;

std::vector<std::string> listed_libraries() {
  std::vector<std::string> names;
  for (std::string_view rest = setting ? setting : ""; !rest.empty();) {
    const std::string_view name = rest.substr(0, rest.find(','));
    if (!trim(name).empty()) names.emplace_back(trim(name));
    rest.remove_prefix(std::min(name.size() + 1, rest.size()));
  }
  return names;
}

// SciDB takes 'librational.so', 'librational' and 'rational' for one library.
std::string short_name(std::string name) {
  if (name.find('/') != std::string::npos) return name;
  if (name.ends_with(".so")) name.resize(name.size() - 3);
  return name.starts_with("lib") ? name.substr(3) : name;
}

bool is_built_in(const std::string& name) {
  constexpr std::array bundled = {"dense_linear_algebra", "linear_algebra", "equi_join", "grouped_aggregate",
                                  "accelerated_io_tools", "limit",          "summarize"};
  return std::find(bundled.begin(), bundled.end(), name) != bundled.end();
}

void load(const std::string& name) {
  if (name.find('/') != std::string::npos) return afl::load_plugin(name, name);
  const std::string with_prefix = fmt::format("{}/lib{}.so", pkglib_path, name);
  afl::load_plugin(name,
                   access(with_prefix.c_str(), F_OK) == 0 ? with_prefix : fmt::format("{}/{}.so", pkglib_path, name));
}

}  // namespace

void define_libraries_setting() {
  server([] {
    DefineCustomStringVariable(setting_name, "Plugins that add functions, aggregates and operators to AFL.", nullptr,
                               &setting, "", PGC_SUSET, 0, nullptr, nullptr, nullptr);
  });
}

void load_listed_libraries() {
  static std::string tried;
  if (!setting || tried == setting) return;
  tried = setting;
  for (const std::string& name : listed_libraries()) {
    try {
      load(short_name(name));
    } catch (const Error& failure) {
      warn(failure.message);
    }
  }
}

void set_library_listed(const std::string& given_name, bool listed) {
  if (!server([] { return superuser(); }))
    throw error(sqlstate::insufficient_privilege, "only a superuser can load or unload a plugin");
  const std::string name = short_name(given_name);
  if (is_built_in(name)) return;
  if (name.find(',') != std::string::npos)
    throw error(sqlstate::invalid_parameter, "a plugin's name cannot hold a comma");

  std::string list;
  bool was_listed = false;
  for (const std::string& other : listed_libraries()) {
    was_listed |= short_name(other) == name;
    if (short_name(other) != name) list.append(!list.empty(), ',') += other;
  }
  if (!listed && !was_listed) throw error(sqlstate::undefined_object, "plugin \"{}\" is not in {}", name, setting_name);
  if (listed) {
    load(name);
    list.append(!list.empty(), ',') += name;
  }
  const std::string database = quoted_name(server([] { return get_database_name(MyDatabaseId); }));
  run_command(fmt::format("ALTER DATABASE {} SET {} = {}", database, setting_name, quoted_literal(list)));
  server([&] { SetConfigOption(setting_name, list.c_str(), PGC_SUSET, PGC_S_SESSION); });
}

}  // namespace scidb::pg
