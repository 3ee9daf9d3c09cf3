#include "pg/materialize/columns.h"

#include <algorithm>

#include "pg/declared_types.h"
#include "pg/materialize/catalog_queries.h"
#include "pg/query_rows.h"
#include "pg/relations.h"
#include "pg/store/definition.h"

#include "pg/guard.h"

extern "C" {
#include <access/htup_details.h>
#include <access/table.h>
#include <access/xact.h>
#include <catalog/dependency.h>
#include <catalog/indexing.h>
#include <catalog/pg_rewrite.h>
#include <commands/tablecmds.h>
#include <commands/view.h>
#include <parser/analyze.h>
#include <storage/lmgr.h>
#include <tcop/tcopprot.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
#include <utils/syscache.h>
}

namespace scidb::pg {
namespace {

constexpr SqlState has_dependents{"2BP01"};

std::vector<RowColumn> current_columns(Oid table) { return columns_of(descriptor_of(table)); }

// A view's query names columns by their numbers. So it is let go of the table, and made again from its text.
class DetachedRules {
 public:
  // `lost` has the numbers of the columns that go or change their type, each after a comma.
  DetachedRules(Oid table, const std::string& lost) {
    const auto obstacles = catalog_rows(fmt::format(R"(
        SELECT pg_describe_object(classid, objid, objsubid), coalesce(attname::text, '')
        FROM pg_depend LEFT JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
        WHERE refclassid = 'pg_class'::regclass AND refobjid = {} AND deptype = 'n'
          AND (classid IN ('pg_proc'::regclass, 'pg_policy'::regclass) OR refobjsubid IN (-1{}))
        ORDER BY 2 DESC, 1)",
                                                    table, lost));
    if (!obstacles.empty()) {
      const std::vector<std::string>& first = obstacles.front();
      throw error(has_dependents, "cannot replace {} with other columns, because {} depends on {}",
                  qualified_name(table), first[0], first[1].empty() ? "it" : fmt::format("column \"{}\"", first[1]))
          .with_hint("Keep the columns and their types, or drop what depends on them first.");
    }
    const auto found = catalog_rows(fmt::format(R"(
        SELECT r.oid::text, c.relowner::text, CASE c.relkind WHEN 'm' THEN c.oid::text ELSE '0' END,
               CASE c.relkind WHEN 'm' THEN pg_get_viewdef(c.oid)
                              ELSE regexp_replace(pg_get_ruledef(r.oid), '^CREATE', 'CREATE OR REPLACE') END
        FROM pg_rewrite r JOIN pg_class c ON c.oid = r.ev_class
        WHERE r.oid IN (SELECT objid FROM pg_depend WHERE classid = 'pg_rewrite'::regclass
                          AND refclassid = 'pg_class'::regclass AND refobjid = {}))",
                                                table));
    for (const std::vector<std::string>& row : found) {
      const auto oid_at = [&](size_t column) { return static_cast<Oid>(std::stoul(row[column])); };
      const Oid oid = oid_at(0);
      rules_.push_back(Rule{oid_at(1), oid_at(2), row[3]});
      server([&] {
        deleteDependencyRecordsFor(RewriteRelationId, oid, false);
        CommandCounterIncrement();
      });
    }
  }

  // After a failure, the abort restores the user.
  void attach() const {
    Oid caller = InvalidOid;
    int context = 0;
    GetUserIdAndSecContext(&caller, &context);
    for (const Rule& rule : rules_) {
      SetUserIdAndSecContext(rule.owner, context | SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
      if (OidIsValid(rule.materialized_view)) {
        store_query(rule.materialized_view, rule.text);
      } else {
        run_command(rule.text);
      }
    }
    SetUserIdAndSecContext(caller, context);
  }

 private:
  struct Rule {
    Oid owner;
    Oid materialized_view;  // invalid for the rule of any other relation
    std::string text;       // that view's query, or else the command that makes the rule
  };

  // No command replaces the query of a materialized view.
  static void store_query(Oid view, const std::string& query) {
    server([&] {
      auto* parsed = static_cast<RawStmt*>(linitial(pg_parse_query(query.c_str())));
      StoreViewQuery(view, parse_analyze_fixedparams(parsed, query.c_str(), nullptr, 0, nullptr), true);
      CommandCounterIncrement();
    });
  }

  std::vector<Rule> rules_;
};

// For each column after the first `kept`: its name, and a command that gives it back a grant or its comment.
std::vector<std::vector<std::string>> belongings_of(Oid table, size_t kept) {
  return catalog_rows(fmt::format(R"(
      SELECT attname::text, format('GRANT %s (%I) ON %s TO %s%s', privilege_type, attname, attrelid::regclass,
                                   CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
                                   CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
      FROM pg_attribute, aclexplode(attacl) WHERE attrelid = {0} AND attnum > {1}
      UNION ALL
      SELECT attname::text, format('COMMENT ON COLUMN %s.%I IS %L', attrelid::regclass, attname, description)
      FROM pg_attribute JOIN pg_description ON classoid = 'pg_class'::regclass AND objoid = attrelid AND objsubid = attnum
      WHERE attrelid = {0} AND attnum > {1})",
                                  table, kept));
}

// An array has no dropped column, and its foreign table has no stored row that could need one. A server call.
void forget_dropped_columns(Oid table, int kept) {
  Relation relation = table_open(table, AccessExclusiveLock);
  find_composite_type_dependencies(relation->rd_rel->reltype, relation, nullptr);
  const int count = RelationGetNumberOfAttributes(relation);
  table_close(relation, NoLock);

  Relation attributes = table_open(AttributeRelationId, RowExclusiveLock);
  for (int number = kept + 1; number <= count; ++number) {
    HeapTuple column = SearchSysCacheCopy2(ATTNUM, ObjectIdGetDatum(table), Int16GetDatum(number));
    CatalogTupleDelete(attributes, &column->t_self);
  }
  table_close(attributes, RowExclusiveLock);

  Relation classes = table_open(RelationRelationId, RowExclusiveLock);
  HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(table));
  reinterpret_cast<Form_pg_class>(GETSTRUCT(row))->relnatts = static_cast<int16>(kept);
  CatalogTupleUpdate(classes, &row->t_self, row);
  table_close(classes, RowExclusiveLock);
  CommandCounterIncrement();
}

// The first `kept` columns have the right names.
void alter_columns(Oid table, const std::vector<RowColumn>& old, const std::vector<RowColumn>& columns, size_t kept) {
  std::string actions;
  for (size_t place = 0; place < old.size(); ++place) {
    if (place >= kept) {
      actions += ", DROP COLUMN " + quoted_name(old[place].name);
    } else if (old[place].sql_type != columns[place].sql_type) {
      actions +=
          fmt::format(", ALTER COLUMN {} TYPE {}", quoted_name(old[place].name), type_clause(columns[place].sql_type));
    }
  }
  if (!actions.empty()) change_columns(table, actions.substr(1));
  if (kept < old.size()) server([&] { forget_dropped_columns(table, static_cast<int>(kept)); });
  actions.clear();
  for (size_t place = kept; place < columns.size(); ++place) {
    actions +=
        fmt::format(", ADD COLUMN {} {}", quoted_name(columns[place].name), type_clause(columns[place].sql_type));
  }
  if (!actions.empty()) change_columns(table, actions.substr(1));
}

}  // namespace

std::vector<RowColumn> table_columns(Oid table, const Schema& schema) {
  std::vector<RowColumn> columns = current_columns(table);
  for (size_t place = 0; place < columns.size(); ++place) columns[place].type = schema.attributes[place].type;
  return columns;
}

void redefine_columns(Oid table, const std::vector<RowColumn>& columns) {
  server([&] { LockRelationOid(table, AccessExclusiveLock); });
  const std::vector<RowColumn> old = current_columns(table);
  const auto find = [&](const std::string& name) {
    return std::find_if(columns.begin(), columns.end(), [&](const RowColumn& column) { return column.name == name; });
  };
  size_t kept = 0, unchanged = 0;
  std::string lost;
  for (size_t place = 0; place < old.size(); ++place) {
    const auto successor = find(old[place].name);
    if (successor == columns.end() || successor->sql_type.oid != old[place].sql_type.oid)
      lost += fmt::format(", {}", place + 1);
    if (kept != place || successor == columns.end() || successor - columns.begin() != static_cast<ptrdiff_t>(place))
      continue;
    ++kept;
    unchanged += successor->sql_type == old[place].sql_type;
  }
  with_catalog_path([&] {
    if (unchanged == old.size()) return alter_columns(table, old, columns, kept);
    const DetachedRules rules(table, lost);
    const std::vector<std::vector<std::string>> belongings = belongings_of(table, kept);
    alter_columns(table, old, columns, kept);
    for (const std::vector<std::string>& belonging : belongings) {
      if (find(belonging[0]) != columns.end()) run_command(belonging[1]);
    }
    rules.attach();
  });
}

}  // namespace scidb::pg
