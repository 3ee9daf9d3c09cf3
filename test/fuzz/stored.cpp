// The stored format: chunks, `scidb_array` values, and the rows of a chunk table with those of its indexes.
#include <array>

#include "array/format/value_format.h"
#include "distribution/histogram.h"
#include "engine/array_value.h"
#include "engine/read.h"
#include "materialize/stored_segments.h"
#include "storage/index.h"
#include "support/database.h"
#include "support/target.h"

namespace scidb::fuzz {
namespace {

// A few bytes can stand for billions of equal cells, which would only slow the search.
constexpr size_t most_rows = 4096;

bool same_cells(const Tile& a, const Tile& b) {
  bool same = a.size == b.size && a.box == b.box;
  for (size_t row = 0; same && row < a.size; ++row) {
    same = a.is_absent(row) == b.is_absent(row) && a.point_at(row) == b.point_at(row);
    for (size_t place = 0; same && !a.is_absent(row) && place < a.columns.size(); ++place) {
      same = a.columns[place].at(row) == b.columns[place].at(row);
    }
  }
  return same;
}

void read_chunk(std::string_view bytes) {
  if (read_directory(bytes).rows > most_rows) return;
  const Tile tile = decode_chunk(borrowed(bytes));
  require_success("what decodes can be stored", [&] {
    require(same_cells(tile, decode_chunk(encode_chunk(tile, {}).bytes)), "storing keeps every bit");
  });
}

void read_value(std::string_view bytes) {
  check_array_value(borrowed(bytes));
  require_success("a value that passes its check can be read", [&] { print(*scan_array_value(borrowed(bytes))); });
}

// Each codec, type and kind of position.
constexpr std::string_view sample_arrays = R"(
apply(build(<v:double>[x=0:9, y=0:9], x * y / 100.0), w, sin(v), k, x, r, y / 4, c, 7);
apply(filter(build(<v:int64 null>[x=0:99], iif(x % 9 = 0, missing(x), x * x)), x % 7 > 0), s, string(x % 3));
apply(filter(build(<v:uint8>[x=0:99, y=0:99], x), x * y % 997 = 1), s, 'name ' + string(x * y), b, x > y);
apply(build(<v:datetime>[i=0:39], datetime(86400 * i)), d, date(v), z, datetimetz(v), n, numeric(i / 4.0));
relabel(build(<v:float compression 'zlib'>[x=0:199], x % 10 * 1.1), x, x / 2.0);
build(<v:string default 'none' compression 'bzlib'>[x=0:49], 'a long and repeated text ' + string(x)))";

std::vector<std::string> sample_chunks() {
  std::vector<std::string> seeds;
  Database().run(sample_arrays, [&](Node& cells) {
    for (const Bytes& chunk : decode_array(make_array_value(cells)).chunks) seeds.emplace_back(chunk.view());
  });
  return seeds;
}

std::vector<std::string> sample_values() {
  std::vector<std::string> seeds;
  Database().run(sample_arrays, [&](Node& cells) { seeds.emplace_back(make_array_value(cells).view()); });
  return seeds;
}

// Whoever can write a row can also write its hashes. So payloads are said to lie elsewhere, and are read unchecked.
class ForgedTable final : public MemoryTable {
 public:
  std::unique_ptr<RowCursor> cursor() override { return std::make_unique<Forger>(MemoryTable::cursor()); }
  bool read_payloads(std::span<const PayloadRead> reads) override {
    for (const auto& [part, into, hash] : reads)
      std::memcpy(into, part.row->payload.view().data() + part.offset, part.size);
    return true;
  }

 private:
  struct Forger final : RowCursor {
    explicit Forger(std::unique_ptr<RowCursor> rows) : rows(std::move(rows)) {}

    void seek(const RowRange& range) override { rows->seek(range); }
    std::optional<StoredRow> next() override {
      std::optional<StoredRow> row = rows->next();
      if (row) row->payload_address = "elsewhere";
      return row;
    }

    std::unique_ptr<RowCursor> rows;
  };
};

// A row is three parts: its kind, versions and key; its summary; its payload. A mark ends each, as a length would not
// survive an insertion.
constexpr std::string_view end_mark = "\xfe|END|";

std::string_view next_part(std::string_view& bytes) {
  const std::string_view part = bytes.substr(0, bytes.find(end_mark));
  bytes.remove_prefix(std::min(bytes.size(), part.size() + end_mark.size()));
  return part;
}

std::shared_ptr<MemoryTable> table_of(std::string_view bytes) {
  const auto table = std::make_shared<ForgedTable>();
  while (!bytes.empty()) {
    ByteReader place(next_part(bytes));
    StoredRow row{
        .kind = place.get<RowKind>(), .first_version = place.get<int64_t>(), .last_version = place.get<int64_t>()};
    row.key = place.take(place.remaining());
    row.summary = next_part(bytes);
    insert_row(*table, std::move(row), next_part(bytes));
  }
  table->show_changes();
  return table;
}

std::string bytes_of(const MemoryTable& table) {
  ByteWriter out;
  for (const auto& [key, row] : table.visible) {
    out.put(row->kind);
    out.put(row->first_version);
    out.put(row->last_version);
    for (const std::string_view part :
         {std::string_view(row->key), std::string_view(row->summary), row->payload.view()}) {
      out.append(part);
      out.append(end_mark);
    }
  }
  return std::string(out.view());
}

constexpr std::array<std::string_view, 7> table_uses = {
    "a; a",
    "a@1; versions(a); dimensions(a); summarize(a)",
    "filter(a, v = 5); filter(a, v = 5)",
    "aggregate(a, count(*), sum(v))",
    "insert(filter(a, v < 3), a); a",
    "delete(a, v > 3); remove_versions(a); a",
    "add_attributes(a, <more:double>); append(a, a); a",
};

void use_index_and_segments(Database& database) {
  const distribution::Source source = database.source("a");
  distribution::make_histogram(source, {{{"v"}}});
  distribution::column_statistics(source, source.read("v"));
  const std::shared_ptr<StoredArray> array = database.array("a");
  if (array->segmentation() && array->schema().dataframe) materializing::StoredSegments{*array};
}

// The first byte chooses what is done with the array.
void read_table(std::string_view bytes) {
  const size_t use = ByteReader(bytes).get<uint8_t>();
  Database database;
  database.tables["a"] = table_of(bytes.substr(1));
  use < table_uses.size() ? database.run(table_uses[use]) : use_index_and_segments(database);
}

std::vector<std::string> sample_tables() {
  Database database(R"(
store(apply(build(<v:int64>[x=0:3, y=0:3], x + y), s, string(x)), changed);
delete(changed, v = 2);
insert(filter(changed, v = 5), changed);
create array labelled <v:double>[day(string)=*];
insert(relabel(build(<v:double>[i=5:7], i), i, string(i)), labelled);
insert(relabel(build(<v:double>[i=1:2], i), i, string(i)), labelled);
store(build(<v:int64>[i=0:299], i * 7 % 100), indexed);
create array segmented <v:int64>;
insert(build(<v:int64>[i=0:9], i), segmented))");
  create_index(*database.array("indexed"), 0);
  database.run("insert(filter(indexed, i = 3), indexed)");
  const std::shared_ptr<StoredArray> segmented = database.array("segmented");
  VersionRecord version = segmented->newest();
  version.previous = version.number++;
  version.segmentation = {1, true, {{0}}, {0}, {}, {{"segby", "v"}}};
  write_version(segmented->table(), version, segmented->schema());

  std::vector<std::string> seeds;
  for (const auto& [name, table] : database.tables) {
    table->show_changes();
    for (size_t use = 0; use <= table_uses.size(); ++use) seeds.push_back(static_cast<char>(use) + bytes_of(*table));
  }
  return seeds;
}

}  // namespace

std::vector<Parser> parsers() {
  return {{'c', Parser::Input::Bytes, read_chunk, sample_chunks},
          {'v', Parser::Input::Bytes, read_value, sample_values},
          {'t', Parser::Input::Bytes, read_table, sample_tables}};
}

}  // namespace scidb::fuzz
