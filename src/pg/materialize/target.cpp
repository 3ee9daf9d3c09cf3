#include "pg/materialize/target.h"

#include <algorithm>
#include <cctype>

#include "array/text.h"
#include "pg/materialize/catalog_queries.h"
#include "pg/relations.h"
#include "pg/store/definition.h"
#include "pg/store/link.h"
#include "pg/store/store.h"

extern "C" {
#include <catalog/namespace.h>
#include <utils/acl.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
}

namespace scidb::pg {
namespace {

using materializing::bad_value;
using materializing::Options;

char *nvm_tablespace = nullptr, *ssd_tablespace = nullptr;

// A name is folded to lower case unless it is quoted, or there is an object of just that name.
std::string spelling_of(std::string_view name, bool (*exists)(const char*)) {
  if (name.size() >= 2 && name.front() == '"' && name.back() == '"')
    return std::string(name.substr(1, name.size() - 2));
  std::string exact(name);
  return exact.size() < NAMEDATALEN && server([&] { return exists(exact.c_str()); }) ? exact : to_lower(name);
}

bool is_schema(const char* name) { return OidIsValid(get_namespace_oid(name, true)); }

void check_table_name(const std::string& name, std::string_view path) {
  const auto is_allowed = [](unsigned char letter) {
    return letter < 0x80 && (std::isalnum(letter) != 0 || letter == '_');
  };
  if (name.size() >= NAMEDATALEN) {
    throw error(SqlState{"42622"}, "the name in attribute \"path\" is longer than {} bytes: \"{:.200}\"",
                NAMEDATALEN - 1, name);
  }
  if (name.empty() || !std::all_of(name.begin(), name.end(), is_allowed) || std::isalpha(name.front()) == 0) {
    throw bad_value("path", path)
        .with_hint("A table's name starts with a letter, and has only letters, digits and underscores.");
  }
}

// Invalid if there is none. Unless `uses_path`, only where a table of that name would be made.
Oid find_relation(const ArrayName& name, bool is_temporary, bool uses_path) {
  RangeVar* range_var = range_var_of(name);
  return server([&] {
    if (is_temporary) range_var->schemaname = pstrdup("pg_temp");
    if (!uses_path && !range_var->schemaname)
      range_var->schemaname = get_namespace_name(RangeVarGetCreationNamespace(range_var));
    return RangeVarGetRelid(range_var, AccessShareLock, true);
  });
}

// Has no name for a schema alone.
ArrayName parse_path(std::string_view path) {
  const size_t dot = path.rfind('.');
  const std::string_view last = path.substr(dot + 1);
  ArrayName name{dot == std::string_view::npos ? "" : spelling_of(path.substr(0, dot), is_schema),
                 spelling_of(last, [](const char*) { return false; })};
  if (last.empty()) return name;
  const std::string folder = spelling_of(path, is_schema);
  const bool is_folder = folder.size() < NAMEDATALEN && server([&] { return is_schema(folder.c_str()); });
  if (is_folder && !OidIsValid(find_relation(name, false, true))) return {folder, ""};
  check_table_name(name.name, path);
  if (dot == 0) throw bad_value("path", path);
  return name;
}

std::string generated_name() {
  uint64_t bits = 0;
  if (!pg_strong_random(&bits, sizeof bits)) throw error(sqlstate::internal, "could not generate a name");
  return fmt::format("materialized_{:016x}", bits);
}

std::string role_named(std::string_view name, std::string_view attribute) {
  const auto is_role = [](const char* role) { return OidIsValid(get_role_oid(role, true)); };
  const std::string role = spelling_of(name, is_role);
  if (role == "public" && attribute == "users") return "PUBLIC";
  if (role.size() < NAMEDATALEN && server([&] { return is_role(role.c_str()); })) return quoted_name(role);
  throw error(sqlstate::undefined_object, "role \"{:.200}\" in attribute \"{}\" does not exist", name, attribute);
}

std::string tablespace_at(const std::string& place, std::string_view origin) {
  const auto found =
      catalog_rows(fmt::format("SELECT spcname::text FROM pg_tablespace WHERE spcname::text = {0} OR ({0} LIKE '/%' "
                               "AND pg_tablespace_location(oid) = rtrim({0}, '/'))",
                               quoted_literal(place)));
  if (!found.empty()) return found.front().front();
  throw error(sqlstate::undefined_object, "{} names no tablespace: \"{:.200}\"", origin, place)
      .with_hint("Give the name or the location of one that CREATE TABLESPACE has made.");
}

// Empty to leave the table where it is, or where PostgreSQL puts it.
std::string tablespace_of(const Options& options, bool is_new) {
  if (options.has("targetdir")) return tablespace_at(std::string(options.text("targetdir")), "attribute \"targetdir\"");
  if (!options.has("store_type") && !is_new) return "";
  const std::string_view tier = options.has("store_type") ? options.text("store_type") : "nvm";
  const std::string mapped = tier == "ssd" ? ssd_tablespace : nvm_tablespace;
  if (!mapped.empty()) return tablespace_at(mapped, fmt::format("scidb.{}_tablespace", tier));
  if (!options.has("store_type")) return "";
  throw error(sqlstate::wrong_state, "attribute \"store_type\" is \"{}\", which has no tablespace", tier)
      .with_hint(fmt::format("Set scidb.{}_tablespace.", tier));
}

void check_same_place(const Options& options, const Options& previous) {
  const std::string_view tier =
      previous.has("store_type") || previous.has("targetdir") ? previous.text("store_type") : "nvm";
  const bool changes_tier = options.has("store_type") && options.text("store_type") != tier;
  const bool changes_folder =
      options.text("targetdir") != previous.text("targetdir") &&
      (!previous.has("targetdir") || tablespace_of(options, false) != tablespace_of(previous, false));
  if (!changes_tier && !changes_folder) return;
  throw error(sqlstate::invalid_parameter, "attribute \"{}\" cannot change with \"append\"",
              changes_tier ? "store_type" : "targetdir")
      .with_hint("Move the table with replace.");
}

std::string comment_of(const Options& options) {
  std::string comment;
  for (const std::string_view attribute : {"title", "sdesc", "ldesc"}) {
    if (options.has(attribute)) comment += fmt::format("{}{}", comment.empty() ? "" : "\n", options.text(attribute));
  }
  return comment;
}

// Those in an ACL, as GRANT spells them, but for the table's owner.
std::vector<std::vector<std::string>> grantees(Oid table, std::string_view acls, std::string_view condition) {
  return catalog_rows(fmt::format(
      "SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END "
      "FROM pg_class c, LATERAL ({}) acls (acl), aclexplode(acl) WHERE c.oid = {} AND grantee <> c.relowner AND {}",
      acls, table, condition));
}

}  // namespace

void define_tier_settings() {
  server([] {
    DefineCustomStringVariable("scidb.nvm_tablespace",
                               "The tablespace of tables that are materialized with store_type nvm, or none.", nullptr,
                               &nvm_tablespace, "", PGC_USERSET, 0, nullptr, nullptr, nullptr);
    DefineCustomStringVariable("scidb.ssd_tablespace",
                               "The tablespace of tables that are materialized with store_type ssd.", nullptr,
                               &ssd_tablespace, "", PGC_USERSET, 0, nullptr, nullptr, nullptr);
  });
}

Target Target::find(const Options& options) {
  Target target{parse_path(trim(options.text("path"))), options.flag("temp")};
  if (target.name.space == "pg_temp") target = {{"", target.name.name}, true};
  if (target.is_temporary && !target.name.space.empty()) {
    throw error(sqlstate::invalid_parameter, "attributes \"temp\" and \"path\" conflict")
        .with_detail("A temporary table is in no schema but the connection's own.");
  }
  if (target.name.name.empty()) target.name.name = generated_name();
  const bool may_exist = options.appends() || options.flag("replace");
  target.relation = find_relation(target.name, target.is_temporary, may_exist);
  if (!OidIsValid(target.relation)) {
    reserve_array_name(target.name, target.is_temporary);
    target.relation = find_relation(target.name, target.is_temporary, may_exist);
  }
  if (OidIsValid(target.relation) && !may_exist) {
    throw error(sqlstate::duplicate_array, "relation \"{}\" already exists", target.name.text())
        .with_hint("Give another path, or attribute \"replace\" or \"append\".");
  }
  return target;
}

Furnishing::Furnishing(const Options& options, const Options* previous) : options_(options) {
  if (previous) old_comment_ = comment_of(*previous);
  if (previous && options.appends()) {
    check_same_place(options, *previous);
  } else {
    tablespace_ = tablespace_of(options, !previous);
  }
  if (options.has("owner")) owner_ = role_named(trim(options.text("owner")), "owner");
  for (const std::string& user : options.names("users")) readers_.push_back(role_named(user, "users"));
}

void Furnishing::move_to_tablespace(Oid table) const {
  if (tablespace_.empty()) return;
  const Oid chunks = server([&] { return chunk_table_of(table); });
  // ALTER TABLE would keep readers out even if it had nothing to do.
  const auto current = catalog_rows(fmt::format(
      "SELECT spcname::text FROM pg_class c, pg_database d, pg_tablespace t WHERE c.oid = {} AND d.oid = {} "
      "AND t.oid = CASE c.reltablespace WHEN 0 THEN d.dattablespace ELSE c.reltablespace END",
      chunks, MyDatabaseId));
  if (current.at(0).front() == tablespace_) return;
  run_command(fmt::format("ALTER TABLE {} SET TABLESPACE {}", qualified_name(chunks), quoted_name(tablespace_)));
}

void Furnishing::grant(Oid table) const {
  const std::string name = qualified_name(table);
  if (options_.find("users") && readers_.empty()) {
    for (const auto& role :
         grantees(table, "SELECT c.relacl UNION ALL SELECT attacl FROM pg_attribute WHERE attrelid = c.oid", "true")) {
      run_command(fmt::format("REVOKE ALL ON {} FROM {} CASCADE", name, role.front()));
    }
  }
  std::vector<std::string> readers = readers_;
  if (options_.flag("inherit_users")) {
    const std::string_view acl =
        "SELECT coalesce(nspacl, acldefault('n', nspowner)) FROM pg_namespace WHERE oid = c.relnamespace";
    for (const auto& role : grantees(table, acl, "privilege_type = 'USAGE'")) readers.push_back(role.front());
  }
  for (const std::string& reader : readers) run_command(fmt::format("GRANT SELECT ON {} TO {}", name, reader));
}

void Furnishing::finish(Oid table) const {
  if (const std::string comment = comment_of(options_); comment != old_comment_) {
    run_command(fmt::format("COMMENT ON FOREIGN TABLE {} IS {}", qualified_name(table), quoted_literal(comment)));
  }
  grant(table);
  const std::string current_owner = quoted_name(server([&] { return GetUserNameFromId(owner_of(table), false); }));
  if (!owner_.empty() && owner_ != current_owner) {
    run_command(fmt::format("ALTER FOREIGN TABLE {} OWNER TO {}", qualified_name(table), owner_));
  }
}

}  // namespace scidb::pg
