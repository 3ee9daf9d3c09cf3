// What the attributes ask of the rows, with their columns found and their expressions bound.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "materialize/formula.h"
#include "materialize/options.h"
#include "materialize/packing.h"
#include "storage/segments.h"

namespace scidb::materializing {

inline constexpr int64_t default_segment_rows = int64_t{1} << 20;

// Something that must be true of the finished table.
struct Claim {
  enum class Kind { Whole, WholeAndSorted, Unique };

  std::string_view attribute;
  Kind kind;
  AttributeList columns;
};

// The places of the source's columns that `cols` and `exclude` leave, in the order in which they are stored.
std::vector<size_t> stored_columns(const Options& options, const Names& source);

struct Plan {
  // The first `stored` fields are the table's columns. The rest are the source's other columns, which can decide where
  // a row goes and, but for an append, whether it stays.
  Plan(const Options& options, Fields fields, size_t stored, bool appends);

  Keys keys(const AttributeList& columns) const { return keys_of(fields, columns); }
  bool needs(size_t field) const;
  // Whether rows are sorted or grouped on the field, apart from what the expressions do.
  bool compares(size_t field) const;
  // With no order asked for, rows lie in that of the key, so that a scan can skip chunks.
  const AttributeList& physical_order() const { return order.empty() && !keeps_order ? key : order; }
  // Whether two rows that `dedup` takes for one are sure to be in one segment.
  bool dedups_whole_table() const;
  // What the finished table promises.
  Segmentation promises() const;

  Fields fields;
  size_t stored;
  bool appends;
  AttributeList key;    // segby or sortseg
  bool is_key_sorted;   // sortseg
  AttributeList order;  // sortseg, then sort
  std::vector<Claim> claims;

  int64_t segment_rows = default_segment_rows;
  std::optional<Formula> segment_number;
  bool copies_segments;  // the expression is just seg_
  Packing packing;
  std::optional<int64_t> split_rows;
  bool keeps_order;

  AttributeList dedup;
  AttributeList dedup_order;  // one column, or none
  bool highest_wins;
  std::optional<Formula> selection;
};

}  // namespace scidb::materializing
