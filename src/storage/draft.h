#pragma once

#include <optional>
#include <vector>

#include "storage/chunk_writer.h"
#include "storage/stored_array.h"

namespace scidb {

// The next version of an array whose other writers are waiting. It starts as the newest.
class Draft {
 public:
  enum class Author { Afl, Sql };

  Draft(StoredArray& array, Author author);

  VersionRecord& record() { return record_; }
  // Labels that are added to it become part of the version.
  Axis& axis(size_t dimension);
  // Drops every cell and label.
  void clear();
  // After `clear`.
  void set_labels(size_t dimension, Column labels);
  // Where cells that follow all others start, on a plain dimension.
  Coordinate next_position(size_t dimension);
  // Of a cell, as rows show it: `x = 1, day = '2020-01-01'`. Any thread may call it.
  std::string cell_text(const Point& slots) const;

  // The change has slots on labelled axes, counted from each one's lower bound. Call it once.
  void commit(const SetChange& change);

 private:
  void write_labels(size_t dimension, const Axis& axis);

  StoredArray& array_;
  VersionRecord base_;  // the newest version, less what was cleared
  VersionRecord record_;
  NewVersion version_;
  std::vector<std::optional<Axis>> axes_;
};

}  // namespace scidb
