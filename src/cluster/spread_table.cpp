#include "cluster/spread_table.h"

#include <algorithm>
#include <cstring>

#include "cluster/spread_scan.h"
#include "engine/runtime.h"

namespace scidb::cluster {
namespace {

constexpr size_t most_expected = 4096;

// What travels in one exchange, over all servers.
size_t batch_bytes() { return std::min<size_t>(memory_limit() / 16, size_t{8} << 20); }

bool lies_elsewhere(const StoredRow& row) { return row.kind == RowKind::Cells && !row.locations.empty(); }

class DirectoryCursor final : public RowCursor {
 public:
  explicit DirectoryCursor(std::unique_ptr<RowCursor> rows) : rows_(std::move(rows)) {}

  void seek(const RowRange& range) override { rows_->seek(range); }
  std::optional<StoredRow> next() override {
    std::optional<StoredRow> row = rows_->next();
    if (!row || !lies_elsewhere(*row)) return row;
    row->payload_address = std::exchange(row->payload, {}).view();
    row->payload_size = Copies::of(*row).size;
    return row;
  }

 private:
  std::unique_ptr<RowCursor> rows_;
};

}  // namespace

Copies Copies::of(const StoredRow& row) {
  return lies_elsewhere(row) ? parse(row.payload_address, row.locations) : Copies{row.payload_size};
}

Copies Copies::parse(std::string_view stub, std::vector<std::string> servers) {
  ByteReader in(stub);
  Copies copies{in.get<uint64_t>(), std::move(servers)};
  while (copies.ids.size() < copies.servers.size()) copies.ids.emplace_back(in.take(id_size));
  in.expect_end();
  return copies;
}

std::string Copies::stub() const {
  std::string stub(reinterpret_cast<const char*>(&size), sizeof size);
  for (const std::string& id : ids) stub += id;
  return stub;
}

const std::string* Copies::id_on(const std::string& server) const {
  const auto found = std::find(servers.begin(), servers.end(), server);
  return found == servers.end() ? nullptr : &ids[found - servers.begin()];
}

void Traffic::count(std::span<const Call> calls) {
  for (const Call& call : calls) bytes += call.request.size + call.reply.size;
}

SpreadTable::SpreadTable(std::shared_ptr<ChunkTable> directory, std::optional<Placement> placement,
                         std::shared_ptr<Servers> servers)
    : directory_(std::move(directory)), placement_(std::move(placement)), servers_(std::move(servers)) {}

std::unique_ptr<RowCursor> SpreadTable::cursor() { return std::make_unique<DirectoryCursor>(directory_->cursor()); }

std::shared_ptr<Node> SpreadTable::adapt_scan(std::shared_ptr<Node> scan, const ChunkSet& cells) {
  return std::make_shared<SpreadScan>(scan, cells, *this);
}

bool SpreadTable::read_payloads(std::span<const PayloadRead> reads) {
  std::vector<PayloadRead> here, elsewhere;
  for (const PayloadRead& read : reads) (lies_elsewhere(*read.part.row) ? elsewhere : here).push_back(read);
  if (!elsewhere.empty()) on_backend_thread([&] { read_elsewhere(elsewhere); });
  return here.empty() || directory_->read_payloads(here);
}

void SpreadTable::expect_read(const PayloadPart& part) {
  if (!lies_elsewhere(*part.row)) return directory_->expect_read(part);
  if (expected_.size() == most_expected) expected_.pop_front();
  expected_.push_back({Copies::of(*part.row), {part.offset, part.size}});
}

void SpreadTable::read_elsewhere(std::span<const PayloadRead> reads) {
  std::vector<Fetch> fetches;
  std::vector<char*> targets;
  for (const PayloadRead& read : reads) {
    const auto early = ahead_.extract({read.part.row->payload_address, read.part.offset});
    if (early) bytes_ahead_ -= early.mapped().size;
    if (early && early.mapped().size == read.part.size && hash_bytes(early.mapped().view()) == read.hash) {
      std::memcpy(read.into, early.mapped().view().data(), read.part.size);
      continue;
    }
    fetches.push_back({Copies::of(*read.part.row), {read.part.offset, read.part.size}, read.hash});
    targets.push_back(read.into);
  }
  if (fetches.empty()) return;
  add_expected(fetches);
  fetch_from_any(fetches);
  for (size_t place = 0; place < fetches.size(); ++place) {
    const Fetch& fetch = fetches[place];
    if (place >= targets.size()) {
      keep_ahead(fetch);
      continue;
    }
    if (!fetch.bytes) throw unreadable(fetch);
    std::memcpy(targets[place], fetch.bytes->view().data(), fetch.extent.size);
  }
}

// So that all servers work at once, and one round trip serves many chunks.
void SpreadTable::add_expected(std::vector<Fetch>& fetches) {
  std::erase_if(expected_, [&](const Fetch& later) {
    return std::any_of(fetches.begin(), fetches.end(), [&](const Fetch& now) {
      return now.extent.offset == later.extent.offset && now.copies.ids == later.copies.ids;
    });
  });
  for (size_t bytes = 0; !expected_.empty() && (bytes += expected_.front().extent.size) <= batch_bytes();) {
    fetches.push_back(std::move(expected_.front()));
    expected_.pop_front();
  }
}

void SpreadTable::keep_ahead(const Fetch& fetch) {
  BlockName name{fetch.copies.stub(), fetch.extent.offset};
  if (!fetch.bytes || !ahead_.emplace(name, Bytes::copy_of(fetch.bytes->view())).second) return;
  bytes_ahead_ += fetch.extent.size;
  ahead_order_.push_back(std::move(name));
  for (; bytes_ahead_ > 2 * batch_bytes() || ahead_order_.size() > 2 * most_expected; ahead_order_.pop_front()) {
    if (const auto oldest = ahead_.extract(ahead_order_.front())) bytes_ahead_ -= oldest.mapped().size;
  }
}

void SpreadTable::fetch_from_any(std::span<Fetch> fetches) {
  std::vector<Fetch*> open;
  for (Fetch& fetch : fetches) {
    const std::vector<std::string>& servers = fetch.copies.servers;
    while (fetch.first_copy + 1 < servers.size() && !servers_->answers(servers[fetch.first_copy])) ++fetch.first_copy;
    open.push_back(&fetch);
  }
  while (!open.empty()) {
    fetch_from_next(open);
    std::erase_if(open,
                  [](Fetch* fetch) { return fetch->bytes || fetch->failures.size() == fetch->copies.ids.size(); });
  }
}

void SpreadTable::fetch_from_next(std::span<Fetch* const> fetches) {
  std::map<std::string, std::vector<Fetch*>> by_server;
  for (Fetch* fetch : fetches) {
    by_server[fetch->copies.servers[(fetch->first_copy + fetch->failures.size()) % fetch->copies.ids.size()]].push_back(
        fetch);
  }
  std::vector<Call> calls;
  for (const auto& [server, asked] : by_server) {
    ByteWriter request = start_request(Ask::Get);
    for (const Fetch* fetch : asked) {
      request.append(*fetch->copies.id_on(server));
      request.put_count(fetch->extent.offset);
      request.put_count(fetch->extent.size);
    }
    calls.push_back({server, request.bytes()});
  }
  servers_->exchange(calls);
  traffic_.count(calls);
  for (const Call& call : calls) {
    ByteReader reply(call.reply);
    for (Fetch* fetch : by_server[call.server]) {
      if (!call.failure && reply.get_flag()) {
        const Bytes bytes = reply.share(fetch->extent.size);
        if (!fetch->hash || hash_bytes(bytes.view()) == fetch->hash) fetch->bytes = bytes;
      }
      if (fetch->bytes) {
        traffic_.blocks_fetched += fetch->extent.size > 0;
        continue;
      }
      fetch->failures.push_back(
          call.failure ? *call.failure
                       : error(sqlstate::corrupt_data, "server \"{}\" has lost some of its cells", call.server)
                             .with_hint("Restore that server from a backup that is as new as this one's."));
    }
  }
}

Error SpreadTable::unreadable(const Fetch& fetch) const {
  Error first = fetch.failures.front();
  first.message = fmt::format("cannot read array \"{}\": {}", array_name(), first.message);
  for (const Error& other : std::span(fetch.failures).subspan(1)) first.message += "; " + other.message;
  return first;
}

void SpreadTable::require_copy(const Copies& copies) {
  Fetch fetch{copies, {}};
  fetch_from_any({&fetch, 1});
  if (!fetch.bytes) throw unreadable(fetch);
}

std::vector<std::string> SpreadTable::servers_for(const Fragment& fragment) const {
  if (!placement_ || fragment.directory.box.empty()) return {};
  return placement_->servers_of(fragment.row.key, fragment.directory.box.front().low);
}

void SpreadTable::insert(const StoredRow& row, std::string_view payload) {
  StoredRow own{row.kind, row.key, row.first_version, row.last_version, row.summary, row.checksum};
  if (row.kind == RowKind::Head && placement_) own.locations = placement_->words();
  if (row.kind != RowKind::Cells) return directory_->insert(own, payload);
  own.payload_size = payload.size();
  const Fragment fragment = read_fragment(*this, std::move(own));
  write_row(fragment.row, payload, {payload.size()}, servers_for(fragment));
}

// The payload is only needed for the servers that `kept` lacks.
void SpreadTable::write_row(StoredRow row, std::string_view payload, const Copies& kept,
                            std::span<const std::string> servers) {
  Copies copies{kept.size, {servers.begin(), servers.end()}};
  for (const std::string& server : servers) {
    const std::string* id = kept.id_on(server);
    copies.ids.push_back(id ? *id : servers_->new_id());
    if (id) continue;
    ByteWriter& request = unsent_[server];
    if (request.size() == 0) request.put(Ask::Put);
    request.append(copies.ids.back());
    request.put_signed(row.first_version);
    request.put_text(row.summary);
    request.put_text(payload);
    bytes_unsent_ += row.summary.size() + payload.size();
  }
  row.locations = copies.servers;
  directory_->insert(row, servers.empty() ? payload : copies.stub());
  if (bytes_unsent_ >= batch_bytes()) send_payloads();
}

void SpreadTable::send_payloads() {
  std::vector<Call> calls;
  for (const auto& [server, request] : std::exchange(unsent_, {})) {
    servers_->require_usage(server);
    calls.push_back({server, request.bytes()});
  }
  bytes_unsent_ = 0;
  servers_->exchange(calls);
  traffic_.count(calls);
  for (Call& call : calls) {
    if (!call.failure) continue;
    call.failure->message = fmt::format("cannot write array \"{}\": {}", array_name(), call.failure->message);
    if (call.failure->hint.empty())
      call.failure->hint = "A write needs every copy. Bring the server back, or drain it.";
    throw std::move(*call.failure);
  }
}

void SpreadTable::show_changes() {
  send_payloads();
  directory_->show_changes();
}

uint64_t SpreadTable::settle() {
  show_changes();
  const std::optional<StoredRow> head = find_head(*this);
  if (!head) throw damaged(*this, "its chunk table has lost its rows");
  write_schema(*this, read_schema(*this, *head));

  uint64_t copied = 0;
  size_t bytes = 0;
  std::vector<Fragment> batch;
  for_each_row(*this, {RowKind::Cells, {0, still_current}}, [&](StoredRow row) {
    bytes += row.payload_size + sizeof(Fragment) + row.summary.size();
    batch.push_back(read_fragment(*this, std::move(row)));
    if (bytes < batch_bytes()) return;
    copied += move_rows(std::exchange(batch, {}));
    bytes = 0;
  });
  copied += move_rows(batch);
  show_changes();
  return copied;
}

// Those that are where they should be, and that their servers still have.
std::vector<Copies> SpreadTable::copies_that_stay(std::span<const Fragment> fragments) {
  std::vector<Fetch> checks;
  std::vector<size_t> owners;
  std::vector<Copies> staying;
  for (const Fragment& fragment : fragments) {
    const Copies old = Copies::of(fragment.row);
    for (const std::string& server : servers_for(fragment)) {
      const std::string* id = old.id_on(server);
      if (!id) continue;
      checks.push_back({{old.size, {server}, {*id}}, {}});
      owners.push_back(staying.size());
    }
    staying.push_back({old.size});
  }
  fetch_from_any(checks);
  for (size_t place = 0; place < checks.size(); ++place) {
    if (!checks[place].bytes) continue;
    staying[owners[place]].servers.push_back(checks[place].copies.servers.front());
    staying[owners[place]].ids.push_back(checks[place].copies.ids.front());
  }
  return staying;
}

uint64_t SpreadTable::move_rows(std::span<const Fragment> fragments) {
  const std::vector<Copies> staying = copies_that_stay(fragments);
  std::vector<Bytes> payloads(fragments.size());
  std::vector<PayloadRead> reads;
  for (size_t place = 0; place < fragments.size(); ++place) {
    const StoredRow& row = fragments[place].row;
    const size_t wanted = servers_for(fragments[place]).size();
    if (wanted == 0 ? row.locations.empty() : wanted == staying[place].ids.size()) continue;
    payloads[place] = row.payload;
    if (row.payload_address.empty()) continue;
    payloads[place] = {Buffer::filled(row.payload_size, 0), row.payload_size};
    for (const auto& [number, extent, hash] : fragments[place].blocks()) {
      reads.push_back({{&row, extent.offset, extent.size}, payloads[place].buffer.as<char>() + extent.offset, hash});
    }
  }
  if (!read_payloads(reads)) throw damaged(*this, "a payload does not match its checksum");

  uint64_t copied = 0;
  for (size_t place = 0; place < fragments.size(); ++place) {
    checkpoint();
    const StoredRow& row = fragments[place].row;
    const std::vector<std::string> servers = servers_for(fragments[place]);
    if (servers == row.locations && servers == staying[place].servers) continue;
    directory_->remove(row);
    write_row(row, payloads[place].view(), staying[place], servers);
    copied += row.payload_size * (servers.empty() ? 1 : servers.size() - staying[place].ids.size());
  }
  return copied;
}

}  // namespace scidb::cluster
