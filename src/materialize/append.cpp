#include "materialize/append.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "materialize/claims.h"
#include "materialize/owners.h"

namespace scidb::materializing {
namespace {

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
    const auto owners = [&](const RowSet& keys) { return find_owners(plan_, stored_, keys); };
    Arrangement arrangement = arrange(plan_, std::move(rows), source, {stored_count_, owners});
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

}  // namespace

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

}  // namespace scidb::materializing
