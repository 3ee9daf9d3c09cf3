// Text identifiers as numbers, which sort several times faster and take a fraction of the room.
#pragma once

#include <span>
#include <vector>

#include "engine/collect/key_table.h"
#include "uaf/series.h"

namespace scidb::uaf {

// It works on batches whose first columns are the identifiers, and changes only those that hold text.
class IdentifierCodes {
 public:
  explicit IdentifierCodes(std::span<const Field> identifiers);

  // Numbers the values in the order in which they first come.
  Batch encode(Batch rows);
  bool is_too_large() const { return bytes_ > memory_limit() / 16; }
  // After the last call of encode, of which there must be one. Many threads may then use the rest.
  void rank();
  // From those numbers to ranks, which rise as the values do.
  Batch ranked(Batch rows) const;
  // From ranks to values.
  Batch decode(Batch rows) const;

 private:
  struct Dictionary {
    size_t column;
    KeyTable table = {};
    std::vector<Column> parts = {};
    Vector<Row> ranks = {};  // from 1, as 0 stands for null
    Column values = {};      // sorted
  };

  std::vector<Dictionary> dictionaries_;
  size_t bytes_ = 0;
};

}  // namespace scidb::uaf
