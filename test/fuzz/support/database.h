// Arrays and files in memory, for AFL and the series functions to work on.
#pragma once

#include <functional>
#include <map>

#include "afl/environment.h"
#include "distribution/source.h"
#include "storage/stored_array.h"
#include "support/memory_table.h"

namespace scidb::fuzz {

// A copy shares no change with its original.
class Database final : public afl::Environment, private Catalog {
 public:
  explicit Database(std::string_view script = {});
  Database(const Database& other);

  // Binds each statement twice, as the server does. `read` gets those that give cells, and by default prints them.
  void run(std::string_view script, FunctionRef<void(Node&)> read);
  void run(std::string_view script);

  // Throws if there is none.
  std::shared_ptr<StoredArray> array(const std::string& name);
  distribution::Source source(const std::string& name);

  Catalog& catalog() override { return *this; }
  std::shared_ptr<afl::InputFile> open_file(const std::string& path) override;
  std::unique_ptr<afl::OutputFile> create_file(const std::string& path) override;
  std::vector<afl::Macro>& module_macros() override { return macros_; }

  std::map<std::string, std::shared_ptr<MemoryTable>> tables;
  // What an array sees of its table.
  std::function<std::shared_ptr<ChunkTable>(std::shared_ptr<MemoryTable>)> wrap = [](auto table) { return table; };

 private:
  std::shared_ptr<NamedArray> find(const ArrayName& name) override;
  std::vector<ArrayName> list() override;
  void create(const ArrayName& name, const Schema& schema, bool temporary) override;
  void remove(const ArrayName& name) override { tables.erase(name.name); }
  void rename(const ArrayName& name, const ArrayName& new_name) override;
  void write(const ArrayName& name, Intent intent, FunctionRef<void(ArrayWriter&)> change) override;
  void store(const ArrayName& name, FunctionRef<NodePtr()> bind_source) override;
  void lock_arrays(bool /*locked*/) override {}

  std::map<std::string, std::string> files_;
  std::vector<afl::Macro> macros_;
};

// Reads every value, as text.
void print(Node& cells);

}  // namespace scidb::fuzz
