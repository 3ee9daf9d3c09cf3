#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cluster/spread_table.h"
#include "engine/stored_cells.h"
#include "storage/chunk_set.h"

namespace scidb::cluster {

// The scan of a spread array. Read as a node, it fetches chunks.
class SpreadScan final : public StoredCells {
 public:
  struct HeldChunk {
    Region region;
    std::vector<Copies> fragments;
    std::vector<std::string> servers;  // that have all of them
  };

  // The scan keeps the table alive.
  SpreadScan(const NodePtr& scan, ChunkSet set, SpreadTable& table);

  SpreadTable& table() const { return table_; }
  const std::vector<Attribute>& stored_attributes() const { return set_.schema().attributes; }
  const std::vector<bool>& attributes_opened() const { return opened_.attributes; }
  // On the backend's thread, once after each opening and before the next two.
  void list_chunks();
  const HeldChunk& chunk(size_t place) const { return chunks_[place]; }
  const RegionIndex& chunk_index() const { return index_; }

  void produce(const Box& box, TileSink sink) const override { scan_->produce(box, sink); }
  void produce_coded(const Box& box, FunctionRef<void(const CodedTile&)> sink) const override {
    scan_->produce_coded(box, sink);
  }
  bool may_hold(const Box& box, size_t attribute, FunctionRef<bool(const Statistics&)> admits) const override {
    return scan_->may_hold(box, attribute, admits);
  }
  std::string describe() const override;
  double estimated_cells() const override { return scan_->estimated_cells(); }

 private:
  Regions prepare(const Request& request) override;

  std::shared_ptr<StoredCells> scan_;
  ChunkSet set_;
  SpreadTable& table_;
  Request opened_;
  Regions regions_;
  bool is_listed_ = true;
  std::vector<HeldChunk> chunks_;
  RegionIndex index_;
  std::optional<Reservation> reservation_;
};

}  // namespace scidb::cluster
