#include "materialize/revision.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "materialize/claims.h"
#include "storage/draft.h"

namespace scidb::materializing {
namespace {

// Once rows have been sorted, only their numbers in the source can tell `dedup` which came first.
bool needs_source_numbers(const Plan& plan) { return !plan.dedup.empty() && !plan.physical_order().empty(); }

Rows with_source_numbers(const Plan& plan, Rows rows) {
  if (!needs_source_numbers(plan)) return rows;
  return transform(std::move(rows), [](Batch batch, int64_t first) {
    batch.push_back(sequence_column(first, row_count(batch)));
    return batch;
  });
}

// The steps that run on each segment once it has all its rows. Returns the count of segments in the table.
int64_t finish_segments(const Plan& plan, Arrangement& arrangement, int64_t stored_count) {
  split_segments(plan, arrangement);
  int64_t count = stored_count, previous = -1;
  for (Segment& segment : arrangement.segments) {
    const bool is_further_piece = std::exchange(previous, segment.number) == segment.number;
    if (is_further_piece || segment.number >= stored_count) segment.number = count++;
  }
  check_segment_count(count);
  if (!plan.dedup.empty()) remove_duplicates(plan, arrangement, needs_source_numbers(plan));
  if (plan.selection) apply_selection(plan, arrangement);
  return count;
}

// Adds stored rows in the shape of new ones, before all of which they count. Returns how many there are.
int64_t read_stored(const Plan& plan, const StoredSegments& stored, Range positions, bool is_numbered, RowSet& rows) {
  AttributeList columns(plan.stored);
  std::iota(columns.begin(), columns.end(), 0);
  std::atomic<int64_t> count = 0;
  stored.read(positions, columns, {}, [&](Batch batch, Coordinate first) {
    const size_t size = row_count(batch);
    count += static_cast<int64_t>(size);
    batch.pop_back();
    batch.resize(plan.fields.size());
    if (is_numbered) batch.push_back(sequence_column(first - max_coordinate, size));
    rows.add(std::move(batch), first);
  });
  return count;
}

// Finds the segments that new keys belong to, by sorting them among the stored keys.
class OwnerSearch {
 public:
  OwnerSearch(const Plan& plan, const StoredSegments& stored)
      : plan_(plan), stored_(stored), keys_(plan.keys(plan.key)) {}

  Vector<int32_t> find(const RowSet& new_keys) const {
    if (Rows ends = plan_.is_key_sorted ? disjoint_ranges() : nullptr) return search(std::move(ends), new_keys, true);
    const std::vector<ValueBounds> bounds = bounds_of(new_keys, plan_.fields, plan_.key);
    if (!is_in_key_order()) {
      // A key that goes on is likely to be in its segment's last chunk.
      std::vector<Range> last_chunks;
      for (const StoredSegments::Extent& extent : stored_.extents()) {
        if (!extent.chunks.empty()) last_chunks.push_back(extent.chunks.back());
      }
      Vector<int32_t> owners = search(stored_keys(last_chunks, bounds), new_keys, false);
      if (std::all_of(owners.begin(), owners.end(), [](int32_t owner) { return owner >= 0; })) return owners;
    }
    return search(stored_keys({Range()}, bounds), new_keys, false);
  }

 private:
  static constexpr int32_t new_key = -1;

  bool is_in_key_order() const { return plan_.order.empty() || plan_.is_key_sorted; }

  // `keys` has stored keys with their segments: the two ends of each segment, if the search is by range.
  Vector<int32_t> search(Rows keys, const RowSet& new_keys, bool is_by_range) const {
    for_each_batch(new_keys, [&](const Batch& batch, int64_t first) {
      keys->add(tagged(batch, new_key), max_coordinate + first);
    });
    keys->close();
    keys = sort_by(std::move(keys), keys_);
    const Marks starts = mark_runs(*keys, keys_);

    Vector<int32_t> owners;
    size_t settled = 0;
    int32_t previous = new_key, gap = -1;
    read_rows(*keys, 0, keys->size(), [&](const Batch& batch, int64_t first) {
      for (size_t row = 0; row < row_count(batch); ++row) {
        const auto segment = static_cast<int32_t>(batch.back().data<int64_t>()[row]);
        if (segment == new_key) {
          const bool is_stored = !starts.has(first + static_cast<int64_t>(row));
          owners.push_back(is_stored ? previous : gap);
          continue;
        }
        if (is_by_range && segment == previous)
          std::fill(owners.begin() + static_cast<ptrdiff_t>(settled), owners.end(), segment);
        settled = owners.size();
        previous = segment;
        gap -= is_by_range;
      }
    });
    return owners;
  }

  static Batch tagged(Batch keys, int64_t segment) {
    keys.push_back(Column::repeat(Value::integer(segment), row_count(keys)));
    return keys;
  }

  // Both ends of each segment, or null if two segments overlap.
  Rows disjoint_ranges() const {
    std::vector<Batch> ranges;
    for (int64_t segment = 0; segment < std::ssize(stored_.extents()); ++segment) {
      if (stored_.extents()[segment].rows > 0)
        ranges.push_back(tagged(stored_.key_range(segment, plan_.fields, plan_.key), segment));
    }
    Rows rows = std::make_shared<RowSet>();
    if (ranges.empty()) return rows;
    const Batch ends = concatenate(ranges);
    const Vector<Row> order = order_by(ends, keys_);
    for (size_t place = 0; place < order.size(); place += 2) {
      if (order[place] / 2 != order[place + 1] / 2) return nullptr;
    }
    rows->add(ends, 0);
    return rows;
  }

  Rows stored_keys(const std::vector<Range>& ranges, const std::vector<ValueBounds>& bounds) const {
    Rows rows = std::make_shared<RowSet>();
    for (const Range positions : ranges) {
      stored_.read(positions, plan_.key, bounds, [&](Batch batch, Coordinate first) {
        batch.pop_back();
        rows->add(tagged(distinct_keys(batch), segment_of(first)), first);
      });
    }
    return rows;
  }

  Batch distinct_keys(const Batch& keys) const {
    if (is_in_key_order()) return without_repeats(keys);
    Keys by_bits;
    for (const size_t column : plan_.key) by_bits.push_back({column});
    return without_repeats(take(keys, order_by(keys, by_bits)));
  }

  const Plan& plan_;
  const StoredSegments& stored_;
  Keys keys_;
};

class Append {
 public:
  Append(const Plan& plan, const StoredSegments& stored, AppendMode mode)
      : plan_(plan), stored_(stored), mode_(mode), stored_count_(std::ssize(stored.extents())) {}

  Revision run(Rows rows, const Assignment& source) const {
    Revision revision{assign(with_source_numbers(plan_, std::move(rows)), source), plan_.promises()};
    Arrangement& arrangement = revision.arrangement;
    std::vector<int64_t>& unsorted = revision.segmentation.unsorted = stored_.segmentation().unsorted;
    const std::vector<Scope> scopes = arrangement.scopes();
    for (size_t place = 0; place < scopes.size() && arrangement.segments[place].number < stored_count_; ++place) {
      Segment& segment = arrangement.segments[place];
      const Batch least = row_at(*arrangement.rows, scopes[place].first);
      segment.offset = mode_.in_place ? stored_.extents()[segment.number].end() : staying_positions(segment, least);
      if (!mode_.in_place) {
        std::erase(unsorted, segment.number);
      } else if (stored_.is_sorted(segment.number) && breaks_order(plan_, stored_, segment, least, plan_.order)) {
        unsorted.insert(std::lower_bound(unsorted.begin(), unsorted.end(), segment.number), segment.number);
      }
    }
    merge_stored(arrangement);
    revision.segmentation.count = finish_segments(plan_, arrangement, stored_count_);
    verify_claims(plan_, arrangement, &stored_, unsorted);
    for (const Segment& segment : arrangement.segments) {
      if (segment.number >= stored_count_) continue;
      const Range vacated = positions_from(segment.number, segment.offset + segment.rows);
      if (!vacated.empty()) revision.vacated.push_back(vacated);
    }
    return revision;
  }

 private:
  Range positions_from(int64_t segment, int64_t offset) const {
    const Coordinate low = segment_range(segment).low;
    return {low + offset, low + stored_.extents()[segment].end() - 1};
  }

  Arrangement assign(Rows rows, const Assignment& source) const {
    const auto find_owners = [&](const RowSet& keys) { return OwnerSearch(plan_, stored_).find(keys); };
    Arrangement arrangement = arrange(plan_, std::move(rows), source, {stored_count_, find_owners});
    if (arrangement.segments.empty()) return arrangement;
    const int64_t first = arrangement.segments.front().number, last = std::max<int64_t>(stored_count_ - 1, 0);
    if (first < last && (mode_.to_last_segment || plan_.keeps_order)) {
      throw error(sqlstate::invalid_parameter, "attribute \"{}\" allows no row that belongs to segment {}",
                  mode_.to_last_segment ? "end_append" : "keeporder", first)
          .with_detail(fmt::format("The last segment is {}.", last));
    }
    if (!mode_.to_last_segment) return arrangement;
    const bool is_in_order = arrangement.segments.size() == 1;
    arrangement.segments = {{last, arrangement.rows->size()}};
    if (!is_in_order) sort_segments(arrangement, plan_.keys(plan_.physical_order()));
    return arrangement;
  }

  // Whether the rows that are stored before the place of the new ones cannot be affected by them.
  bool can_leave_earlier_rows(const Segment& segment) const {
    const bool splits = plan_.split_rows && stored_.extents()[segment.number].rows + segment.rows > *plan_.split_rows;
    if (splits || (!plan_.order.empty() && !stored_.is_sorted(segment.number))) return false;
    if (!plan_.selection && plan_.dedup.empty()) return true;
    const bool dedups_on_order =
        !plan_.order.empty() && std::count(plan_.dedup.begin(), plan_.dedup.end(), plan_.order.front()) > 0;
    return mode_.is_filtered_alike && stored_.segmentation().is_intact &&
           (!plan_.selection || plan_.selection->is_row_by_row()) && (plan_.dedup.empty() || dedups_on_order);
  }

  // How many of the segment's positions need not be rewritten, given the least of its new rows.
  int64_t staying_positions(const Segment& segment, const Batch& least) const {
    if (!can_leave_earlier_rows(segment)) return 0;
    const StoredSegments::Extent& extent = stored_.extents()[segment.number];
    if (plan_.order.empty()) return extent.end();
    // A duplicate of a new row can be any row that has its first sort column.
    const bool ties_stay = plan_.dedup.empty();
    const AttributeList columns = ties_stay ? plan_.order : AttributeList{plan_.order.front()};
    for (auto chunk = extent.chunks.rbegin(); chunk != extent.chunks.rend(); ++chunk) {
      const Batch rows = stored_.read_chunk(*chunk, columns);
      Batch together[] = {only_columns(least, columns, plan_.stored), only_columns(rows, columns, plan_.stored)};
      if (ties_stay) std::swap(together[0], together[1]);
      const Vector<Row> order = order_by(concatenate(together), plan_.keys(columns));
      const size_t before = std::find(order.begin(), order.end(), ties_stay ? row_count(rows) : 0) - order.begin();
      if (before > 0) return rows.back().data<Coordinate>()[before - 1] - segment_range(segment.number).low + 1;
    }
    return 0;
  }

  // Puts the stored rows that do not stay among the new ones.
  void merge_stored(Arrangement& arrangement) const {
    const auto moved_positions = [&](const Segment& segment) {
      return segment.number < stored_count_ ? positions_from(segment.number, segment.offset) : Range{1, 0};
    };
    const auto moves_none = [&](const Segment& segment) { return moved_positions(segment).empty(); };
    if (std::all_of(arrangement.segments.begin(), arrangement.segments.end(), moves_none)) return;
    const Rows merged = std::make_shared<RowSet>();
    const std::vector<Scope> scopes = arrangement.scopes();
    for (size_t place = 0; place < scopes.size(); ++place) {
      Segment& segment = arrangement.segments[place];
      if (!moves_none(segment))
        segment.rows += read_stored(plan_, stored_, moved_positions(segment), needs_source_numbers(plan_), *merged);
      read_rows(*arrangement.rows, scopes[place].first, scopes[place].end,
                [&](Batch batch, int64_t) { merged->add(std::move(batch), segment_range(segment.number).high); });
    }
    merged->close();
    arrangement.rows = merged;
    sort_segments(arrangement, plan_.keys(plan_.physical_order()));
  }

  const Plan& plan_;
  const StoredSegments& stored_;
  AppendMode mode_;
  int64_t stored_count_;
};

// Cells at some ranges of positions. They take the rows in turn, or have no attributes if there are no rows.
class SegmentCells final : public Node {
 public:
  SegmentCells(Schema schema, std::span<const Range> ranges, Rows rows)
      : Node("segments", std::move(schema)), rows_(std::move(rows)) {
    Regions regions;
    int64_t first = 0;
    for (const Range range : ranges) {
      if (range.empty()) continue;
      regions.push_back({{range}, static_cast<double>(range.length())});
      shifts_.push_back(range.low - first);
      first += range.length();
    }
    index_ = RegionIndex(std::move(regions));
  }

  void produce(const Box& box, TileSink sink) const override {
    const size_t width = schema().attributes.size();
    index_.for_each_part(box, [&](size_t place, const Box& part) {
      if (!rows_) return sink(Tile::dense(part, Batch(width)));
      const Coordinate shift = shifts_[place];
      read_rows(*rows_, part[0].low - shift, part[0].high + 1 - shift, [&](Batch batch, int64_t first) {
        batch.resize(width);
        const Range positions{first + shift, first + shift + static_cast<Coordinate>(row_count(batch)) - 1};
        sink(Tile::dense({positions}, std::move(batch)));
      });
    });
  }

 private:
  Regions prepare(const Request& request) override { return clip(index_.regions(), request.box); }

  Rows rows_;
  RegionIndex index_;
  std::vector<Coordinate> shifts_;  // for each region, from a row's number to its position
};

}  // namespace

Revision lay_out(const Plan& plan, Rows rows, const Assignment& source) {
  Revision revision{arrange(plan, with_source_numbers(plan, std::move(rows)), source, {}), plan.promises(), true};
  revision.segmentation.count = finish_segments(plan, revision.arrangement, 0);
  verify_claims(plan, revision.arrangement, nullptr, {});
  Fields stored = plan.fields;
  stored.resize(plan.stored);
  revision.arrangement.rows->set_view([stored](Batch batch) { return widened(std::move(batch), stored); });
  return revision;
}

bool needs_new_layout(const Plan& plan, const StoredSegments& stored) {
  const Segmentation promised = plan.promises();
  return stored.has_strays() ||
         (!stored.segmentation().is_intact && !(promised.whole.empty() && promised.order.empty()));
}

Revision lay_out_append(const Plan& plan, Rows rows, const Assignment& source, const StoredSegments& stored,
                        AppendMode mode) {
  if (!needs_new_layout(plan, stored)) return Append(plan, stored, mode).run(std::move(rows), source);
  if (plan.segment_number) {
    throw error(sqlstate::wrong_state,
                "attribute \"segmentation\" cannot name the segments of a table that other statements have changed")
        .with_hint("Lay the table out again with replace.");
  }
  const Rows all = std::make_shared<RowSet>();
  read_stored(plan, stored, {}, false, *all);
  for_each_batch(*rows, [&](const Batch& batch, int64_t first) { all->add(batch, max_coordinate + first); });
  rows.reset();
  all->close();
  return lay_out(plan, all, {});
}

void write_revision(StoredArray& array, Revision revision) {
  std::vector<Range> written;
  for (const Segment& segment : revision.arrangement.segments) {
    const Coordinate first = segment_range(segment.number).low + segment.offset;
    written.push_back({first, first + segment.rows - 1});
  }
  SetChange change;
  change.is_segmented = true;
  change.cell_bytes = revision.arrangement.rows->bytes() / std::max<int64_t>(revision.arrangement.rows->size(), 1);
  change.overwritten = std::make_shared<SegmentCells>(array.schema(), written, std::move(revision.arrangement.rows));
  if (!revision.vacated.empty())
    change.erased = std::make_shared<SegmentCells>(array.schema(), revision.vacated, nullptr);
  // As with SQL's writes, the version takes the place of the one before it.
  Draft draft(array, Draft::Author::Sql);
  if (revision.replaces_all) draft.clear();
  draft.record().segmentation = std::move(revision.segmentation);
  draft.commit(change);
}

}  // namespace scidb::materializing
