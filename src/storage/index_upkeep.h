#pragma once

#include <memory>
#include <vector>

#include "storage/chunk_set.h"

namespace scidb {

class StoredArray;

// Carries an array's indexes through one write.
class IndexUpkeep {
 public:
  // `cells` are those that the write starts from, and `version` is the newest.
  IndexUpkeep(const ChunkSet& cells, int64_t version);
  ~IndexUpkeep();

  // The attributes that `count` needs.
  const std::vector<bool>& counted() const { return counted_; }
  bool counts_any() const;
  // Any thread may call these two. `sign` is 1 for cells that are written, and -1 for those that they hide.
  void count(const Tile& cells, int sign);
  std::vector<NewRow> sketches_of(const NewRow& fragment, const Tile& tile) const;
  // For a fragment that the new version lacks.
  void remove_sketches_of(const StoredRow& fragment) const;
  // Once the new version is written.
  void finish(StoredArray& array);

 private:
  class Index;

  ChunkTable& table_;
  std::vector<std::unique_ptr<Index>> kept_;
  std::vector<size_t> to_build_;
  std::vector<bool> counted_;
};

}  // namespace scidb
