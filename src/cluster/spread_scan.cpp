#include "cluster/spread_scan.h"

#include <fmt/format.h>

#include "engine/runtime.h"

namespace scidb::cluster {

SpreadScan::SpreadScan(const NodePtr& scan, ChunkSet set, SpreadTable& table)
    : StoredCells("spread scan", scan->schema()),
      scan_(std::static_pointer_cast<StoredCells>(scan)),
      set_(std::move(set)),
      table_(table) {}

Regions SpreadScan::prepare(const Request& request) {
  opened_ = request;
  is_listed_ = false;
  scan_->edit_schema() = schema();
  return regions_ = scan_->open(request);
}

void SpreadScan::list_chunks() {
  if (std::exchange(is_listed_, true)) return;
  chunks_.clear();
  reservation_.reset();
  const RegionIndex opened(std::move(regions_));
  Regions regions;
  size_t copies = 0;
  for (const Chunk& chunk : set_.find(opened_.box)) {
    checkpoint();
    const Region region{bounding_box(chunk.fragments), static_cast<double>(chunk.cells())};
    if (opened.overlapping(region.box).empty()) continue;
    HeldChunk& held = chunks_.emplace_back(HeldChunk{region, {}, chunk.fragments.front().row.locations});
    for (const Fragment& fragment : chunk.fragments) {
      copies += held.fragments.emplace_back(Copies::of(fragment.row)).ids.size();
      std::erase_if(held.servers, [&](const std::string& server) { return !is_among(fragment.row.locations, server); });
    }
    regions.push_back(region);
  }
  reservation_.emplace(chunks_.size() * 2 * sizeof(HeldChunk) + copies * (3 * sizeof(std::string) + id_size));
  index_ = RegionIndex(std::move(regions));
}

std::string SpreadScan::describe() const {
  const std::optional<Placement>& placement = table_.placement();
  std::string line = fmt::format("scan {} from servers {}", table_.array_name(),
                                 fmt::join(placement ? placement->servers() : std::vector<std::string>(), ", "));
  if (opened_.box.empty()) return line;
  const Traffic& traffic = table_.traffic();
  return line + fmt::format(" (tasks run there: {}, blocks fetched: {}, bytes moved: {})", traffic.tasks_sent.load(),
                            traffic.blocks_fetched.load(), traffic.bytes.load());
}

}  // namespace scidb::cluster
