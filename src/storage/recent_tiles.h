#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <unordered_map>

#include "array/function_ref.h"
#include "array/tile.h"
#include "engine/mutex.h"

namespace scidb {

// The chunks that one scan has decoded and may be asked for again, as a window's neighbours ask for their edges. Fresh
// memory is slow, so it starts small and grows only by what would have spared decoding a tile again.
class RecentTiles {
 public:
  // The tile with that key, from `decode` if no thread has it or is about to. Any thread may call it.
  Tile get(uint64_t key, bool keep, FunctionRef<Tile()> decode);
  // While nobody is in `get`.
  void clear();

 private:
  struct Entry {
    enum class State { Absent, Decoding, Kept, Dropped };
    State state = State::Absent;
    Tile tile;
    std::list<uint64_t>::iterator age;
    size_t oldest_byte = 0;  // keeping all that was added from here on would have kept a dropped tile
  };
  // False while another thread decodes it. Otherwise gives the tile, or leaves that to the caller.
  bool find_or_claim(uint64_t key, bool keep, std::optional<Tile>& tile);
  void add(uint64_t key, const Tile& tile);

  Mutex mutex_;
  std::unordered_map<uint64_t, Entry> entries_;
  std::list<uint64_t> by_age_;  // of those kept, the least recently used first
  size_t bytes_ = 0, added_bytes_ = 0;
  size_t capacity_ = size_t{8} << 20;
};

}  // namespace scidb
