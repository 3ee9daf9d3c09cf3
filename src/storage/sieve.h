// Uses indexes to find the few rows of a fragment that may lie within a scan's bounds, without reading its values.
#pragma once

#include <atomic>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/node.h"
#include "storage/index_rows.h"

namespace scidb {

struct CodeRange {
  // A scan keeps every NaN, since SQL ranks it among the numbers.
  bool holds(uint8_t code) const {
    return ((code >= low) & (code <= high) & ((code <= gap_low) | (code >= gap_high))) | (code == nan_code);
  }

  size_t attribute;
  uint8_t low = 0, high = nan_code - 1;
  uint8_t gap_low = 0, gap_high = 0;
};

class Sieve {
 public:
  // It does nothing where there is no index, or the bounds let too much through. It borrows the set and the chunks.
  // Values strictly inside the gap count as outside the bounds.
  Sieve(const ChunkSet& set, std::span<const Chunk> chunks, std::span<const ValueBounds> bounds,
        std::optional<ValueBounds> gap);

  // Whether its statistics or counts of codes show that no row of the fragment is within the bounds.
  bool excludes(const Fragment& fragment) const;
  // Whether `candidates` may be called.
  bool narrows(const Fragment& fragment) const;
  // Gets ready for that call. On the backend's thread.
  void expect(const Fragment& fragment) const;
  bool is_ready(const Fragment& fragment) const;
  // The rows whose codes are all within the bounds. Any thread may call it.
  Vector<Row> candidates(const Fragment& fragment) const;
  // For EXPLAIN; empty if no index is used.
  std::string describe() const;

 private:
  struct Layer {
    CodeRange range;
    Sketch sketch;
    Bytes cached = {};
  };
  struct Sifting {
    double share = 1;  // of the rows, if the attributes are independent
    std::vector<Layer> layers;
  };

  std::vector<CodeRange> narrow_ranges(std::span<const ValueBounds> bounds) const;
  void add_layers(const CodeRange& range, std::span<const Chunk> chunks);
  void add_layer(const CodeRange& range, const Chunk& chunk, StoredRow row);
  Column codes_of(const Layer& layer, const Fragment& fragment) const;

  const ChunkSet& set_;
  std::optional<ValueBounds> gap_;
  ChunkCache* cache_ = nullptr;
  std::vector<CodeRange> ranges_;
  std::unordered_map<const Fragment*, Sifting> siftings_;
  std::optional<Reservation> reservation_;
  bool fills_cache_ = false;
  mutable std::atomic<uint64_t> candidate_count_ = 0;
};

}  // namespace scidb
