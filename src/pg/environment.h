#pragma once

#include <memory>
#include <vector>

#include "afl/environment.h"
#include "pg/store/store.h"

#include "pg/lifetime.h"

namespace scidb::pg {

// What a statement can reach in this connection, with the current user's rights. It reads under the snapshot that is
// active when an array or a table is opened.
class ServerEnvironment final : public afl::Environment {
 public:
  ServerEnvironment();

  // Makes the value the next of $1, $2, ... Large values are borrowed, and must outlive the environment.
  void add_parameter(Oid type, Datum value, bool is_null);
  // From now on the name means this array or table, whatever that is called today.
  void pin(const ArrayName& name, Oid relation);
  // The arrays and tables that names have stood for so far.
  std::vector<ResolvedName> resolved() const;

  RelationCatalog& catalog() override { return *catalog_; }
  NodePtr sql_query(std::string_view query) override;
  NodePtr sql_table(const ArrayName& name) override;
  std::optional<Type> find_sql_type(std::string_view name) override;
  std::shared_ptr<afl::InputFile> open_file(const std::string& path) override;
  std::unique_ptr<afl::OutputFile> create_file(const std::string& path) override;
  void warn(const std::string& message) override;
  std::vector<RunningQuery> running_queries() override;
  void cancel_query(int64_t id) override;
  void set_library(const std::string& name, bool loaded) override;
  std::vector<afl::Macro>& module_macros() override;

 private:
  std::optional<ScratchContext> parameter_memory_;
  std::unique_ptr<RelationCatalog> catalog_;
  std::vector<ResolvedName> tables_;
};

}  // namespace scidb::pg
