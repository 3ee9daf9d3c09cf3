#include "support/three_servers.h"

#include <gtest/gtest.h>

#include <bit>
#include <cstdlib>

#include "cluster/keeper.h"
#include "cluster/spread_table.h"
#include "engine/nodes/nodes.h"
#include "engine/read.h"
#include "storage/fragments.h"
#include "storage/scan.h"
#include "support/memory_table.h"

namespace scidb::testing {
namespace {

class MemoryServers final : public cluster::Servers {
 public:
  // All arrays that are alive share them, as those of a join must.
  static std::shared_ptr<MemoryServers> shared() {
    static std::weak_ptr<MemoryServers> current;
    std::shared_ptr<MemoryServers> servers = current.lock();
    if (!servers) current = servers = std::make_shared<MemoryServers>();
    return servers;
  }

  void exchange(std::span<cluster::Call> calls) override {
    for (cluster::Call& call : calls) {
      ByteReader request(call.request);
      const auto ask = request.get<cluster::Ask>();
      if (ask != cluster::Ask::Put && call.server == "b" && --reads_until_death < 0) {
        call.failure = error(cluster::connection_failure, "server \"b\" does not answer");
        continue;
      }
      try {
        call.reply = cluster::answer(ask, request, tables_[call.server], "test");
        if (ask == cluster::Ask::Put) tables_[call.server].show_changes();
      } catch (const Error& failure) {
        // The coordinator would do the work itself, and hide the fault.
        EXPECT_TRUE(failure.state.code.starts_with("22") || failure.state == sqlstate::out_of_memory)
            << failure.message;
        call.failure = failure;
      }
    }
  }
  bool answers(const std::string& server) override { return server != "b" || reads_until_death >= 0; }
  void require_usage(const std::string& /*server*/) override {}
  bool takes_users_cells(const std::string& /*server*/) override { return true; }
  uint64_t owner() const override { return 0; }
  std::string new_id() override { return fmt::format("{:0{}}", ++ids_, cluster::id_size); }

  int64_t reads_until_death = INT64_MAX;

 private:
  std::map<std::string, MemoryTable> tables_;
  uint64_t ids_ = 0;
};

// Each dimension gets a few blocks.
std::vector<int64_t> small_edges(Random& random, const Box& box) {
  std::vector<int64_t> bits;
  for (const Range range : box) {
    const auto whole = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(range.length())));
    bits.push_back(std::clamp<int64_t>(whole - random.between(1, box.size() > 2 ? 2 : 3), 0, highest_level));
  }
  return bits;
}

}  // namespace

bool spreads_arrays() { return std::getenv("SCIDB_TEST_SPREAD") != nullptr; }

NodePtr spread_over_three_servers(Random& random, const TestArray& array) {
  NodePtr cells = make_tiles(array.schema, random_tiles(random, array));
  const Box box = bounding_box(cells->open(Request::everything(array.schema)));
  if (box.empty()) return cells;
  const std::shared_ptr<MemoryServers> servers = MemoryServers::shared();
  if (random.chance(0.3)) servers->reads_until_death = random.between(-1, 2);
  const auto table = std::make_shared<cluster::SpreadTable>(
      std::make_shared<MemoryTable>(), cluster::Placement{cluster::Placement::Order::Hash, {{{"a", "b", "c"}, 2}}},
      servers);

  Layout layout{small_edges(random, box), 1, 0, 0, box};
  const ChunkSet grid(*table, RowKind::Cells, "", array.schema, layout, 1, true);
  std::vector<int64_t> edges;
  for (const int64_t bits : layout.edge_bits) edges.push_back(int64_t{1} << bits);
  for (const Region& region : grid_regions(box, edges)) {
    const Tile tile = tighten(gather(*cells, region.box));
    if (tile.size == 0) continue;
    const std::string key = grid.key_of(grid.block_at(0, low_corner(region.box)));
    const NewRow made = make_fragment({RowKind::Cells, key, 1, 0, tile.cell_count(), false}, encode_chunk(tile, {}));
    table->insert(made.row, made.payload.view());
    layout.cells += tile.cell_count();
    ++layout.fragments;
  }
  table->show_changes();
  const ChunkSet set(*table, RowKind::Cells, "", array.schema, layout, 1, true);
  return table->adapt_scan(make_scan(set, array.schema, [table](const Request&) {}), set);
}

}  // namespace scidb::testing
