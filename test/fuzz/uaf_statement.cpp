// A libFuzzer target for the UAF parser and binder. Every table has the same few columns, and none is read.
#include <cstdint>
#include <cstdlib>

#include "array/error.h"
#include "engine/nodes/nodes.h"
#include "uaf/statement.h"

namespace scidb::uaf {
namespace {

class AnyTable final : public Table {
 public:
  std::shared_ptr<const Art> art() const override { return nullptr; }
  std::vector<Field> columns(size_t /*layer*/) const override {
    return {{"id", TypeId::Int32}, {"day", TypeId::Date}, {"n", TypeId::Int64}, {"v"}, {"w"}};
  }
  Selection select(size_t layer, std::span<const Pick> picks, const std::string& /*condition*/) const override {
    Schema schema{{}, {{"i"}}};
    std::vector<size_t> places;
    for (const Pick& pick : picks) {
      schema.attributes.push_back({"column", columns(layer)[pick.column].type});
      places.push_back(schema.attributes.size());
    }
    return {make_tiles(std::move(schema), {}), std::move(places)};
  }
};

class NoServer final : public Environment {
 public:
  Value parameter(size_t /*number*/) override { return Value::integer(1); }
  std::shared_ptr<Table> table(const TableName& /*name*/) override { return std::make_shared<AnyTable>(); }
  std::shared_ptr<Table> derived_table(const std::string& /*query*/, const std::string& /*alias*/) override {
    return table({});
  }
  std::string rows_of(std::string_view /*statement*/, const Schema& /*schema*/) override { return "t"; }
  void warn(const std::string& /*message*/) override {}
  void store(const Target& /*target*/, const Art& /*art*/, FunctionRef<std::vector<NodePtr>()> /*compute*/) override {}
  void create_table(const Target& /*target*/, const std::string& /*query*/, bool /*with_data*/) override {}
  void drop(const TableName& /*name*/, bool /*if_exists*/) override {}
  void insert(const TableName& /*name*/, Node& /*rows*/) override {}
};

}  // namespace
}  // namespace scidb::uaf

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace scidb;
  set_memory_limit(size_t{16} << 20);
  try {
    uaf::NoServer environment;
    for (const uaf::Statement& statement : uaf::parse_script({reinterpret_cast<const char*>(data), size})) {
      uaf::execute(statement, environment);
    }
  } catch (const Error& failure) {
    if (failure.state == sqlstate::internal) std::abort();
  }
  return 0;
}
