// The chunk table of an array whose cells lie on other servers. Its own rows are then the directory: each says where
// the copies of its payload are. A copy is never changed, and counts only once a row that names it is committed here.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cluster/placement.h"
#include "cluster/servers.h"
#include "storage/rows.h"

namespace scidb::cluster {

// Where the copies of one payload are.
struct Copies {
  // Of a row that a SpreadTable gave. None if its payload lies on this server.
  static Copies of(const StoredRow& row);
  // From what the directory holds in place of the payload, and the row's locations.
  static Copies parse(std::string_view stub, std::vector<std::string> servers);
  std::string stub() const;
  // Null if that server has none.
  const std::string* id_on(const std::string& server) const;

  uint64_t size = 0;
  std::vector<std::string> servers = {}, ids = {};
};

// What has travelled for one array since it was opened.
struct Traffic {
  void count(std::span<const Call> calls);

  std::atomic<uint64_t> bytes = 0, blocks_fetched = 0, tasks_sent = 0;
};

class SpreadTable final : public ChunkTable {
 public:
  // Without a placement, new payloads stay on this server.
  SpreadTable(std::shared_ptr<ChunkTable> directory, std::optional<Placement> placement,
              std::shared_ptr<Servers> servers);

  const std::optional<Placement>& placement() const { return placement_; }
  Servers& servers() const { return *servers_; }
  Traffic& traffic() { return traffic_; }
  // Throws, and names the servers, unless some copy can be read.
  void require_copy(const Copies& copies);
  // These two are for the array's one writer, and the second must follow the first. It stores the placement, and gives
  // the payloads of all versions the copies that it asks for, also in place of those that a server has lost. It returns
  // the bytes that it copied.
  void set_placement(std::optional<Placement> placement) { placement_ = std::move(placement); }
  uint64_t settle();

  const std::string& array_name() const override { return directory_->array_name(); }
  std::unique_ptr<RowCursor> cursor() override;
  bool read_payloads(std::span<const PayloadRead> reads) override;
  void expect_read(const PayloadPart& part) override;
  // Each server caches its own chunks.
  ChunkCache* cache() override { return nullptr; }
  std::shared_ptr<Node> adapt_scan(std::shared_ptr<Node> scan, const ChunkSet& cells) override;
  void insert(const StoredRow& row, std::string_view payload) override;
  void update(const StoredRow& row) override { directory_->update(row); }
  void remove(const StoredRow& row) override { directory_->remove(row); }
  // Also waits until every copy is on its server's disk.
  void show_changes() override;

 private:
  using BlockName = std::pair<std::string, uint64_t>;  // the stub, and an offset

  // One block to fetch. An empty one only asks whether the payload is there.
  struct Fetch {
    Copies copies;
    BlockExtent extent;
    std::optional<uint64_t> hash = {};
    std::optional<Bytes> bytes = {};
    size_t first_copy = 0;
    std::vector<Error> failures = {};  // one for each copy that was tried, from that one on
  };

  void read_elsewhere(std::span<const PayloadRead> reads);
  void add_expected(std::vector<Fetch>& fetches);
  void keep_ahead(const Fetch& fetch);
  void fetch_from_any(std::span<Fetch> fetches);
  void fetch_from_next(std::span<Fetch* const> fetches);
  Error unreadable(const Fetch& fetch) const;

  void write_row(StoredRow row, std::string_view payload, const Copies& kept, std::span<const std::string> servers);
  void send_payloads();
  uint64_t move_rows(std::span<const Fragment> fragments);
  std::vector<std::string> servers_for(const Fragment& fragment) const;
  std::vector<Copies> copies_that_stay(std::span<const Fragment> fragments);

  std::shared_ptr<ChunkTable> directory_;
  std::optional<Placement> placement_;
  std::shared_ptr<Servers> servers_;
  Traffic traffic_;

  std::deque<Fetch> expected_;
  std::map<BlockName, Bytes> ahead_;
  std::deque<BlockName> ahead_order_;
  size_t bytes_ahead_ = 0;

  std::map<std::string, ByteWriter> unsent_;  // a request for each server
  size_t bytes_unsent_ = 0;
};

}  // namespace scidb::cluster
