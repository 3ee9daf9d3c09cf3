#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "engine/mutex.h"
#include "storage/chunk_table.h"

namespace scidb::pg {

// Where the rows of a TOAST table that hold some bytes are.
struct ToastPlaces {
  struct Piece {
    uint32_t page;
    uint16_t item;
    int32_t sequence;
  };

  std::string path;
  std::vector<Piece> pieces;
};

// ChunkTable's read_payloads and expect_read, for addresses that are TOAST pointers.
class ToastReader {
 public:
  bool read(std::span<const PayloadRead> reads);
  void expect(const PayloadPart& part);

 private:
  std::optional<ToastPlaces> take_expected(const PayloadPart& part);

  Mutex mutex_;
  std::map<std::tuple<std::string, uint64_t, uint64_t>, ToastPlaces> expected_;  // by address, offset and size
};

}  // namespace scidb::pg
