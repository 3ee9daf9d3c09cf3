#include "cluster/keeper.h"

#include <algorithm>
#include <map>

#include "cluster/job.h"
#include "cluster/plan_format.h"
#include "cluster/spread_table.h"
#include "engine/nodes/nodes.h"
#include "storage/scan.h"

namespace scidb::cluster {
namespace {

std::optional<StoredRow> find_payload(RowCursor& cursor, std::string_view id) {
  checkpoint();
  cursor.seek({.kind = kept_payload, .low_key = std::string(id), .high_key = std::string(id)});
  return cursor.next();
}

bool belongs_to(const StoredRow& row, const std::string& coordinator) {
  return row.locations.size() == 1 && row.locations.front() == coordinator;
}

void put(ByteReader& request, ChunkTable& payloads, const std::string& coordinator) {
  while (request.remaining() > 0) {
    checkpoint();
    StoredRow row{kept_payload, std::string(request.take(id_size)), request.get_signed()};
    row.summary = request.get_text();
    row.checksum = hash_bytes(row.key);
    row.locations = {coordinator};
    // A second row of one id would be refused by the key only if its version were the same too.
    if (find_payload(*payloads.cursor(), row.key)) throw malformed("a payload has the id of another");
    payloads.insert(row, request.get_text());
  }
}

// Nothing if the fragment has no such block, or its bytes are damaged.
std::optional<Bytes> read_block(ChunkTable& payloads, const Fragment& fragment, BlockExtent extent) {
  if (extent.size == 0) return Bytes();
  const std::vector<Fragment::Block> blocks = fragment.blocks();
  const auto block = std::find_if(blocks.begin(), blocks.end(), [&](const Fragment::Block& known) {
    return known.extent.offset == extent.offset && known.extent.size == extent.size;
  });
  if (block == blocks.end()) return std::nullopt;
  if (fragment.row.payload_address.empty()) return Bytes{fragment.row.payload.buffer.from(extent.offset), extent.size};
  Bytes bytes{Buffer::allocate(extent.size), extent.size};
  const PayloadRead read{{&fragment.row, extent.offset, extent.size}, bytes.buffer.as<char>(), block->hash};
  return payloads.read_payloads({&read, 1}) ? std::optional(bytes) : std::nullopt;
}

void get(ByteReader& request, ChunkTable& payloads, ByteWriter& reply) {
  const std::unique_ptr<RowCursor> cursor = payloads.cursor();
  std::optional<Fragment> fragment;
  while (request.remaining() > 0) {
    checkpoint();
    const std::string_view id = request.take(id_size);
    const BlockExtent extent{request.get_count(), request.get_count()};
    if (!fragment || fragment->row.key != id) {
      std::optional<StoredRow> row = find_payload(*cursor, id);
      fragment = row ? std::optional(read_fragment(payloads, std::move(*row))) : std::nullopt;
    }
    const std::optional<Bytes> bytes = fragment ? read_block(payloads, *fragment, extent) : std::nullopt;
    reply.put_count(bytes.has_value());
    if (bytes) reply.append(bytes->view());
  }
}

// The ids of the coordinator's payloads, and then the name and the bytes of each other coordinator.
void list(ChunkTable& payloads, const std::string& coordinator, ByteWriter& reply) {
  ByteWriter ids;
  std::map<std::string, uint64_t> others;
  const std::unique_ptr<RowCursor> cursor = payloads.cursor();
  cursor->seek({kept_payload});
  while (const std::optional<StoredRow> row = cursor->next()) {
    checkpoint();
    if (row->key.size() != id_size || row->locations.empty()) continue;
    if (belongs_to(*row, coordinator)) {
      ids.append(row->key);
    } else {
      others[row->locations.front()] += row->payload_size;
    }
  }
  reply.put_text(ids.view());
  for (const auto& [name, bytes] : others) {
    reply.put_text(name);
    reply.put_count(bytes);
  }
}

void remove(ByteReader& request, ChunkTable& payloads, const std::string& coordinator, ByteWriter& reply) {
  uint64_t count = 0, bytes = 0;
  const std::unique_ptr<RowCursor> cursor = payloads.cursor();
  while (request.remaining() > 0) {
    const std::optional<StoredRow> row = find_payload(*cursor, request.take(id_size));
    if (!row || !belongs_to(*row, coordinator)) continue;
    payloads.remove(*row);
    ++count;
    bytes += row->payload_size;
  }
  reply.put_count(count);
  reply.put_count(bytes);
}

// One input of a shipped plan: chunks that lie here, and cells that came with the request.
class KeptCells final : public Node {
 public:
  KeptCells(const Schema& schema, NodePtr scan, std::vector<Tile> tiles)
      : Node("shipped input", schema), scan_(std::move(scan)), tiles_(std::move(tiles)) {}

  void produce(const Box& box, TileSink sink) const override {
    if (!given_) return;
    scan_->produce(box, sink);
    given_->produce(box, sink);
  }

 private:
  Regions prepare(const Request& request) override {
    std::vector<Tile> tiles = tiles_;
    for (Tile& tile : tiles) keep_attributes(tile, request.attributes);
    given_ = make_tiles(schema(), std::move(tiles));
    Regions regions = scan_->open(request);
    for (Region& region : given_->open(request)) regions.push_back(std::move(region));
    const RegionIndex index(regions);
    for (const Region& region : regions) {
      if (index.overlapping(region.box).size() > 1) throw malformed("two inputs hold one cell");
    }
    return regions;
  }

  NodePtr scan_, given_;
  std::vector<Tile> tiles_;
};

NodePtr read_leaf(ByteReader& request, const Schema& schema, ChunkTable& payloads) {
  std::vector<std::vector<StoredRow>> chunks;
  const std::unique_ptr<RowCursor> cursor = payloads.cursor();
  for (std::string_view ids = request.get_text(); !ids.empty(); ids = request.get_text()) {
    std::vector<StoredRow>& rows = chunks.emplace_back();
    for (ByteReader in(ids); in.remaining() > 0;) {
      std::optional<StoredRow> row = find_payload(*cursor, in.take(id_size));
      if (!row) throw error(sqlstate::corrupt_data, "a chunk is missing");
      rows.push_back(std::move(*row));
    }
  }
  ChunkSet set(payloads, kept_payload, "", schema, {}, still_current, true);
  set.use_only(std::move(chunks));
  NodePtr scan = make_scan(std::move(set), schema, [](const Request&) {});
  return std::make_shared<KeptCells>(schema, std::move(scan), read_cells(request.share(request.get_count()), schema));
}

void run(ByteReader& request, ChunkTable& payloads, ByteWriter& reply) {
  const Job job{std::string(request.get_text()), request.share(request.get_count())};
  ByteReader plan(request.get_text());
  const NodePtr root = read_plan(plan, [&](const Schema& schema) { return read_leaf(request, schema, payloads); });
  Request wanted{{}, std::vector<bool>(root->schema().attributes.size())};
  for (auto&& is_wanted : wanted.attributes) is_wanted = request.get_flag();
  std::vector<Regions> tasks;
  while (request.remaining() > 0) {
    Regions& parts = tasks.emplace_back();
    for (uint64_t left = request.get_count(); left > 0; --left) {
      Box box = read_box(request, root->schema().rank());
      if (is_empty(box) || !contains(root->schema().box(), box)) throw malformed("a task lies outside its array");
      extend(wanted.box, box);
      parts.push_back({std::move(box), static_cast<double>(request.get_count())});
    }
  }
  if (wanted.box.empty()) throw malformed("there is no task");
  root->open(wanted);
  for (const Bytes& result : do_job(job, root, wanted.attributes, tasks)) reply.put_text(result.view());
}

}  // namespace

Bytes answer(Ask ask, ByteReader& request, ChunkTable& payloads, const std::string& coordinator) {
  ByteWriter reply;
  switch (ask) {
    case Ask::Put: put(request, payloads, coordinator); break;
    case Ask::Get: get(request, payloads, reply); break;
    case Ask::Run: run(request, payloads, reply); break;
    case Ask::List: list(payloads, coordinator, reply); break;
    case Ask::Remove: remove(request, payloads, coordinator, reply); break;
    default: throw malformed("its kind is unknown");
  }
  return reply.bytes();
}

}  // namespace scidb::cluster
