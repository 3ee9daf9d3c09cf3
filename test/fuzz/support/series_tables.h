// What a series statement sees of a database. There is no SQL: conditions hold everywhere, and a query is a table.
#pragma once

#include <map>

#include "support/database.h"
#include "uaf/environment.h"

namespace scidb::fuzz {

// Makes the tables of the manual's examples.
extern const std::string_view series_samples;

class SeriesTables final : public uaf::Environment {
 public:
  explicit SeriesTables(Database& database) : database_(database) {}

  void run(std::string_view script);

  Value parameter(size_t number) override { return Value::integer(static_cast<int64_t>(number)); }
  std::shared_ptr<uaf::Table> table(const uaf::TableName& name) override;
  std::shared_ptr<uaf::Table> derived_table(const std::string& query, const std::string& alias) override;
  std::string rows_of(std::string_view /*statement*/, const Schema& /*schema*/) override { return "sales"; }
  void warn(const std::string& /*message*/) override {}
  void store(const uaf::Target& target, const uaf::Art& art, FunctionRef<std::vector<NodePtr>()> compute) override;
  void create_table(const uaf::Target& /*target*/, const std::string& /*query*/, bool /*with_data*/) override {}
  void drop(const uaf::TableName& name, bool /*if_exists*/) override { arts_.erase(name.name.folded()); }
  void insert(const uaf::TableName& /*name*/, Node& rows) override { print(rows); }

 private:
  Database& database_;
  std::map<std::string, std::shared_ptr<uaf::Table>> arts_;
};

}  // namespace scidb::fuzz
