#include "materialize/claims.h"

#include <algorithm>

#include "array/text.h"

namespace scidb::materializing {
namespace {

constexpr SqlState check_violation{"23514"};

std::string key_text(const Plan& plan, const Batch& row, const AttributeList& columns) {
  const Batch shown = widened(row, std::span(plan.fields).first(plan.stored));
  std::string names, values;
  for (const size_t column : columns) {
    names += (names.empty() ? "" : ", ") + plan.fields[column].attribute.name;
    values += fmt::format("{}{:.200}", values.empty() ? "" : ", ", to_literal(shown[column].at(0)));
  }
  return fmt::format("({}) = ({})", names, values);
}

Error false_claim(const Plan& plan, const Claim& claim, std::string detail) {
  Names names;
  for (const size_t column : claim.columns) names.push_back(plan.fields[column].attribute.name);
  return error(claim.kind == Claim::Kind::Unique ? sqlstate::unique_violation : check_violation,
               "attribute \"{}\" is false for \"{}\"", claim.attribute, join_names(names))
      .with_detail(std::move(detail));
}

// The claim's columns and then the segment, for each row of the table as it will be that could break the claim.
Rows claimed_rows(const Plan& plan, const Claim& claim, const Arrangement& arrangement, const StoredSegments* stored) {
  Rows rows = std::make_shared<RowSet>();
  const auto add = [&](const Batch& batch, Column segments, uint64_t sequence) {
    Batch keys = only_columns(batch, claim.columns, plan.stored);
    keys.push_back(std::move(segments));
    rows->add(claim.kind == Claim::Kind::Unique ? keys : without_repeats(keys), sequence);
  };
  const Assignment segments(arrangement.segments);
  for_each_batch(*arrangement.rows, [&](const Batch& batch, int64_t first) {
    add(batch, segments.numbers(first, row_count(batch)), max_coordinate + first);
  });
  if (stored) {
    std::vector<Coordinate> rewritten_from(stored->extents().size(), max_coordinate);
    for (const Segment& segment : arrangement.segments) {
      if (segment.number < std::ssize(rewritten_from))
        rewritten_from[segment.number] = segment_range(segment.number).low + segment.offset;
    }
    stored->read({}, claim.columns, bounds_of(*arrangement.rows, plan.fields, claim.columns),
                 [&](const Batch& batch, Coordinate first) {
                   const auto* positions = batch.back().data<Coordinate>();
                   const size_t staying =
                       std::lower_bound(positions, positions + row_count(batch), rewritten_from[segment_of(first)]) -
                       positions;
                   if (staying > 0) add(slice(batch, 0, staying), segments_at(batch.back().slice(0, staying)), first);
                 });
  }
  rows->close();
  return rows;
}

void verify_whole(const Plan& plan, const Claim& claim, Rows rows) {
  const Keys keys = plan.keys(claim.columns);
  rows = sort_by(std::move(rows), keys);
  const Marks new_keys = mark_runs(*rows, keys), new_segments = mark_runs(*rows, {{plan.stored}});
  for (int64_t row = new_segments.next(0); row < rows->size(); row = new_segments.next(row + 1)) {
    if (new_keys.has(row)) continue;
    const Batch before = row_at(*rows, row - 1), after = row_at(*rows, row);
    throw false_claim(plan, claim,
                      fmt::format("Rows with {} are in segments {} and {}.", key_text(plan, after, claim.columns),
                                  *before.back().data<int64_t>(), *after.back().data<int64_t>()));
  }
}

void verify_sorted(const Plan& plan, const Claim& claim, const Arrangement& arrangement, const StoredSegments* stored,
                   std::span<const int64_t> unsorted) {
  const Marks descents = mark_descents(*arrangement.rows, plan.keys(claim.columns));
  const std::vector<Scope> scopes = arrangement.scopes();
  for (size_t place = 0; place < scopes.size(); ++place) {
    const Segment& segment = arrangement.segments[place];
    const auto [first, end] = scopes[place];
    if (first == end || std::binary_search(unsorted.begin(), unsorted.end(), segment.number)) continue;
    if (descents.count(first + 1, end) > 0 ||
        (stored && breaks_order(plan, *stored, segment, row_at(*arrangement.rows, first), claim.columns))) {
      throw false_claim(plan, claim, fmt::format("Segment {} is not sorted on that.", segment.number));
    }
  }
}

}  // namespace

std::optional<std::string> find_repeat(const Plan& plan, Rows rows, const AttributeList& columns) {
  rows = sort_by(std::move(rows), plan.keys(columns));
  const Marks starts = mark_runs(*rows, plan.keys(columns));
  if (starts.count(0, starts.size()) == starts.size()) return std::nullopt;
  int64_t row = 0;
  while (starts.has(row)) ++row;
  return key_text(plan, row_at(*rows, row), columns);
}

bool breaks_order(const Plan& plan, const StoredSegments& stored, const Segment& segment, const Batch& row,
                  const AttributeList& columns) {
  if (segment.offset == 0 || columns.empty()) return false;
  const std::vector<Range>& chunks = stored.extents()[segment.number].chunks;
  for (auto chunk = chunks.rbegin(); chunk != chunks.rend(); ++chunk) {
    const Range staying = intersect(*chunk, {0, segment_range(segment.number).low + segment.offset - 1});
    const Batch rows = staying.empty() ? Batch() : stored.read_chunk(staying, columns);
    if (rows.empty()) continue;
    const Batch pair[] = {only_columns(slice(rows, row_count(rows) - 1, 1), columns, plan.stored),
                          only_columns(row, columns, plan.stored)};
    return order_by(concatenate(pair), plan.keys(columns)).front() != 0;
  }
  return false;
}

void verify_claims(const Plan& plan, const Arrangement& arrangement, const StoredSegments* stored,
                   std::span<const int64_t> unsorted) {
  if (arrangement.rows->size() == 0) return;
  for (const Claim& claim : plan.claims) {
    Rows rows = claimed_rows(plan, claim, arrangement, stored);
    if (claim.kind != Claim::Kind::Unique) {
      verify_whole(plan, claim, std::move(rows));
    } else if (const std::optional<std::string> key = find_repeat(plan, std::move(rows), claim.columns)) {
      throw false_claim(plan, claim, fmt::format("More than one row has {}.", *key));
    }
    if (claim.kind == Claim::Kind::WholeAndSorted) verify_sorted(plan, claim, arrangement, stored, unsorted);
  }
}

}  // namespace scidb::materializing
