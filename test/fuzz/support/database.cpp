#include "support/database.h"

#include "afl/macros.h"
#include "afl/parser.h"
#include "afl/statement.h"
#include "formats/export.h"
#include "storage/index.h"

namespace scidb::fuzz {
namespace {

class FileInMemory final : public afl::OutputFile {
 public:
  explicit FileInMemory(std::string& contents) : contents_(contents) {}

  void write(std::string_view bytes) override { written_.append(bytes); }
  void commit() override { contents_ = written_.view(); }

 private:
  std::string& contents_;
  ByteWriter written_;
};

}  // namespace

Database::Database(std::string_view script) { run(script); }

Database::Database(const Database& other) : afl::Environment(other), Catalog(other), wrap(other.wrap) {
  for (const auto& [name, table] : other.tables) tables[name] = std::make_shared<MemoryTable>(*table);
}

void Database::run(std::string_view script, FunctionRef<void(Node&)> read) {
  for (const afl::Syntax& syntax : afl::parse_statements(script)) {
    const afl::Statement statement(afl::expand_macros(syntax, macros_), {});
    statement.bind(*this, afl::Purpose::Describe);
    if (const NodePtr cells = statement.bind(*this, afl::Purpose::Execute)) read(*cells);
  }
}

void Database::run(std::string_view script) {
  run(script, [](Node& cells) { print(cells); });
}

std::shared_ptr<StoredArray> Database::array(const std::string& name) {
  if (!tables.contains(name)) throw error(sqlstate::undefined_array, "array \"{}\" does not exist", name);
  const std::shared_ptr<ChunkTable> table = wrap(tables[name]);
  const std::optional<StoredRow> head = find_head(*table);
  if (!head) throw damaged(*table, "it has no head");
  return std::make_shared<StoredArray>(table, std::make_shared<OwnRelation>(), read_schema(*table, *head));
}

distribution::Source Database::source(const std::string& name) {
  const std::shared_ptr<StoredArray> stored = array(name);
  distribution::Source source{name, stored->scan(std::nullopt, true), {}};
  const Schema& schema = source.cells->schema();
  for (size_t place = 0; place < schema.attributes.size(); ++place) {
    source.fields.push_back({schema.attributes[place].name, attribute_of(schema, place)});
  }
  source.stored = {stored->cell_count(),
                   [stored](size_t attribute, bool of_few) { return indexed_tally(*stored, attribute, of_few); },
                   [stored](size_t attribute) { return attribute_statistics(*stored, attribute); }};
  return source;
}

std::shared_ptr<afl::InputFile> Database::open_file(const std::string& path) {
  return formats::file_in_memory(Bytes::copy_of(files_[path]));
}

std::unique_ptr<afl::OutputFile> Database::create_file(const std::string& path) {
  return std::make_unique<FileInMemory>(files_[path]);
}

std::shared_ptr<NamedArray> Database::find(const ArrayName& name) {
  return tables.contains(name.name) ? array(name.name) : nullptr;
}

std::vector<ArrayName> Database::list() {
  std::vector<ArrayName> names;
  for (const auto& entry : tables) names.push_back({"", entry.first});
  return names;
}

void Database::create(const ArrayName& name, const Schema& schema, bool /*temporary*/) {
  const Schema stored = storable(schema);
  check_limits(stored);
  const std::shared_ptr<ChunkTable> table = wrap(tables[name.name] = std::make_shared<MemoryTable>());
  StoredArray::initialize(*table, stored);
  table->show_changes();
}

void Database::rename(const ArrayName& name, const ArrayName& new_name) {
  auto entry = tables.extract(name.name);
  if (entry) tables[new_name.name] = entry.mapped();
}

void Database::write(const ArrayName& name, Intent /*intent*/, FunctionRef<void(ArrayWriter&)> change) {
  change(*make_writer(array(name.name)));
}

void Database::store(const ArrayName& name, FunctionRef<NodePtr()> bind_source) {
  const NodePtr source = bind_source();
  if (!tables.contains(name.name)) create(name, source->schema(), false);
  make_writer(array(name.name))->replace(source);
}

void print(Node& cells) {
  formats::print_array(cells, "dcsv", Dialect::Classic, [](std::string_view) {});
}

}  // namespace scidb::fuzz
