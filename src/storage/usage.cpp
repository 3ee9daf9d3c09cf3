#include "storage/usage.h"

#include "array/error.h"
#include "storage/chunk_writer.h"

namespace scidb {
namespace {

// Keeps only the sizes of the rows that it is given. The first write of an array does nothing but insert.
class MeasuringTable final : public ChunkTable {
 public:
  explicit MeasuringTable(const Schema& schema) : schema_(schema) {}

  const std::string& array_name() const override { return schema_.name; }
  void insert(const StoredRow& row, std::string_view payload) override {
    StoredRow measured = row;
    measured.payload_size = payload.size();
    const Fragment fragment = read_fragment(*this, std::move(measured));
    usages.push_back(usage_of({&fragment, 1}, schema_));
  }
  ChunkCache* cache() override { return nullptr; }
  void show_changes() override {}

  std::unique_ptr<RowCursor> cursor() override { throw has_no_rows(); }
  bool read_payloads(std::span<const PayloadRead> /*reads*/) override { throw has_no_rows(); }
  void update(const StoredRow& /*row*/) override { throw has_no_rows(); }
  void remove(const StoredRow& /*row*/) override { throw has_no_rows(); }

  std::vector<ChunkUsage> usages;

 private:
  static Error has_no_rows() { return error(sqlstate::wrong_state, "an array that is only measured has no rows"); }

  const Schema& schema_;
};

}  // namespace

ChunkUsage usage_of(std::span<const Fragment> fragments, const Schema& schema) {
  ChunkUsage usage{fragments.back().chunk_cells, 0, std::vector<uint64_t>(schema.attributes.size())};
  for (const Fragment& fragment : fragments) {
    usage.position_bytes += fragment.directory.positions.size;
    for (size_t attribute = 0; attribute < fragment.attribute_count(); ++attribute)
      usage.attribute_bytes[attribute] += fragment.directory.attributes[attribute].block.size;
  }
  return usage;
}

std::vector<ChunkUsage> usage_if_stored(const NodePtr& source) {
  MeasuringTable table(source->schema());
  write_chunks(ChunkSet(table, RowKind::Cells, {}, source->schema(), {}, 0, true), {.overwritten = source}, {1, 0});
  return std::move(table.usages);
}

}  // namespace scidb
