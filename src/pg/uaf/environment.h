#pragma once

#include <string>
#include <utility>
#include <vector>

#include "afl/statement.h"
#include "uaf/environment.h"

#include "pg/environment.h"
#include "pg/sql_source.h"

namespace scidb::pg {

// What a UAF statement can reach in this connection, with the current user's rights and under the active snapshot.
class UafEnvironment final : public uaf::Environment {
 public:
  explicit UafEnvironment(afl::Purpose purpose, std::vector<Argument> parameters = {});

  Value parameter(size_t number) override;
  std::shared_ptr<uaf::Table> table(const uaf::TableName& name) override;
  std::shared_ptr<uaf::Table> derived_table(const std::string& query, const std::string& alias) override;
  std::string rows_of(std::string_view statement, const Schema& schema) override;
  void warn(const std::string& message) override { server_.warn(message); }
  void store(const uaf::Target& target, const uaf::Art& art, FunctionRef<std::vector<NodePtr>()> compute) override;
  void create_table(const uaf::Target& target, const std::string& query, bool with_data) override;
  void drop(const uaf::TableName& name, bool if_exists) override;
  void insert(const uaf::TableName& name, Node& rows) override;

  // What the names of tables stand for. One that is here already keeps its meaning, whatever that is called today.
  std::vector<std::pair<std::string, Oid>> relations;

 private:
  ServerEnvironment server_;
  afl::Purpose purpose_;
  std::vector<Argument> parameters_;
};

}  // namespace scidb::pg
