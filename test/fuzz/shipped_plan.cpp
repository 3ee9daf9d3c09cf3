// A libFuzzer target for what a coordinator asks of a server: a plan, its inputs and a job.
#include "cluster/keeper.h"
#include "engine.h"

namespace scidb {
namespace {

// The cells come with the request.
class NoPayloads final : public ChunkTable {
 public:
  const std::string& array_name() const override { return name_; }
  std::unique_ptr<RowCursor> cursor() override { return std::make_unique<NoRows>(); }
  bool read_payloads(std::span<const PayloadRead> /*reads*/) override { return false; }
  ChunkCache* cache() override { return nullptr; }
  void insert(const StoredRow& /*row*/, std::string_view /*payload*/) override {}
  void update(const StoredRow& /*row*/) override {}
  void remove(const StoredRow& /*row*/) override {}
  void show_changes() override {}

 private:
  struct NoRows final : RowCursor {
    void seek(const RowRange& /*range*/) override {}
    std::optional<StoredRow> next() override { return std::nullopt; }
  };

  std::string name_ = "payloads";
};

}  // namespace
}  // namespace scidb

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace scidb;
  return fuzz::run(data, size, [](std::string_view bytes) {
    NoPayloads payloads;
    ByteReader request(bytes, std::make_shared<int>());
    cluster::answer(request.get<cluster::Ask>(), request, payloads, "fuzzer");
  });
}
