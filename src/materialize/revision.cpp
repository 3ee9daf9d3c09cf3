#include "materialize/revision.h"

#include <algorithm>

#include "materialize/claims.h"
#include "storage/draft.h"

namespace scidb::materializing {
namespace {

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

bool needs_source_numbers(const Plan& plan) { return !plan.dedup.empty() && !plan.physical_order().empty(); }

Rows with_source_numbers(const Plan& plan, Rows rows) {
  if (!needs_source_numbers(plan)) return rows;
  return transform(std::move(rows), [](Batch batch, int64_t first) {
    batch.push_back(sequence_column(first, row_count(batch)));
    return batch;
  });
}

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

Revision lay_out(const Plan& plan, Rows rows, const Assignment& source) {
  Revision revision{arrange(plan, with_source_numbers(plan, std::move(rows)), source, {}), plan.promises(), true};
  revision.segmentation.count = finish_segments(plan, revision.arrangement, 0);
  verify_claims(plan, revision.arrangement, nullptr, {});
  Fields stored = plan.fields;
  stored.resize(plan.stored);
  revision.arrangement.rows->set_view([stored](Batch batch) { return widened(std::move(batch), stored); });
  return revision;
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
