// Reading the segments that a table has.
#pragma once

#include <optional>
#include <vector>

#include "materialize/rows.h"
#include "storage/stored_array.h"

namespace scidb::materializing {

// The newest version of a materialized table. It checks the rights that the array does.
class StoredSegments {
 public:
  struct Extent {
    // The count of positions up to the last one that is used.
    int64_t end() const { return chunks.empty() ? 0 : chunks.back().high % segment_range(0).length() + 1; }

    int64_t rows = 0, bytes = 0;
    std::vector<Range> chunks = {};         // rising
    std::vector<std::string> servers = {};  // that hold any of it, if other servers do
  };

  explicit StoredSegments(StoredArray& array);

  const Segmentation& segmentation() const { return segmentation_; }
  // One for each segment.
  const std::vector<Extent>& extents() const { return extents_; }
  // Whether another writer has left cells outside the segments that the table was given.
  bool has_strays() const { return has_strays_; }
  bool is_sorted(int64_t segment) const;

  // The rows have place holders for the attributes that were not asked for, and then their position. `visit` gets them
  // from any thread, with the first position. It may not get those that are outside the bounds.
  void read(Range positions, const AttributeList& columns, std::vector<ValueBounds> bounds,
            FunctionRef<void(Batch, Coordinate)> visit) const;
  // For one of an extent's chunks.
  Batch read_chunk(Range chunk, const AttributeList& columns) const;
  // The rows with the least and the greatest value of some columns, without their positions. The segment has rows.
  Batch key_range(int64_t segment, const Fields& fields, const AttributeList& columns) const;

 private:
  Segmentation segmentation_;
  std::vector<Extent> extents_;
  bool has_strays_ = false;
  NodePtr scan_;
};

// The segment of each of these positions.
Column segments_at(const Column& positions);
// Bounds that hold all the rows' values, on those of the columns for which that can be said.
std::vector<ValueBounds> bounds_of(const RowSet& rows, const Fields& fields, const AttributeList& columns);

}  // namespace scidb::materializing
