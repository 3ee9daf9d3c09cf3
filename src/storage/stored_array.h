// A named array on its chunk table.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "storage/axis.h"
#include "storage/catalog.h"
#include "storage/chunk_set.h"

namespace scidb {

class StoredArray final : public NamedArray, public std::enable_shared_from_this<StoredArray> {
 public:
  // Writes the rows of an array that has no version yet.
  static void initialize(ChunkTable& table, const Schema& schema);

  // `schema` is what the head row says.
  StoredArray(std::shared_ptr<ChunkTable> table, std::shared_ptr<ArrayRelation> relation, Schema schema);

  const Schema& schema() const override { return schema_; }
  bool is_temporary() const override { return relation_->is_temporary(); }
  std::vector<Version> versions() override;
  uint64_t cell_count() override;
  std::optional<Box> occupied_box(std::optional<int64_t> version) override;
  std::vector<ChunkUsage> usage() override;
  const Segmentation* segmentation() override;
  NodePtr scan(std::optional<int64_t> version, bool with_labels) override;

  // The rest are for writers, and check no rights.
  ChunkTable& table() const { return *table_; }
  ArrayRelation& relation() const { return *relation_; }
  const VersionRecord& newest();
  ChunkSet cells(const VersionRecord& version);
  ChunkSet labels(const VersionRecord& version, size_t dimension);
  Axis axis(const VersionRecord& version, size_t dimension);
  // The smallest box that holds the cells' slots. It has no ranges if there are none.
  Box occupied_slots(const VersionRecord& version);
  // The array as it is after the changes that were made through this one.
  std::shared_ptr<StoredArray> changed(Schema schema) const;

 private:
  VersionRecord find(int64_t version);

  std::shared_ptr<ChunkTable> table_;
  std::shared_ptr<ArrayRelation> relation_;
  Schema schema_;
  std::optional<VersionRecord> newest_;
};

// For an array whose other writers are waiting.
std::unique_ptr<ArrayWriter> make_writer(std::shared_ptr<StoredArray> array);

// Waits for the array's other writers, and calls back with the array as they left it.
using TakeTurn = std::function<void(FunctionRef<void(StoredArray&)>)>;
// `seen` is the array under the statement's snapshot.
std::unique_ptr<CellEdits> make_edits(std::shared_ptr<StoredArray> seen, TakeTurn take_turn);

}  // namespace scidb
