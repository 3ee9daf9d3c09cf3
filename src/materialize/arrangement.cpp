#include "materialize/arrangement.h"

#include <algorithm>
#include <atomic>

#include "materialize/claims.h"

namespace scidb::materializing {
namespace {

using SegmentsOf = FunctionRef<Column(int64_t first, size_t count)>;

Vector<Row> marked_among(const Marks& marks, int64_t first, size_t count) {
  Vector<Row> rows;
  for (Row row = 0; row < count; ++row) {
    if (marks.has(first + row)) rows.push_back(row);
  }
  return rows;
}

// Sorts by segment and then by the keys.
Rows distribute(Rows rows, SegmentsOf segments_of, const Keys& keys) {
  if (rows->size() == 0) return rows;
  const size_t width = row_at(*rows, 0).size();
  rows = transform(std::move(rows), [&](Batch batch, int64_t first) {
    batch.push_back(segments_of(first, row_count(batch)));
    return batch;
  });
  return sort_by(std::move(rows), Keys{{width}} + keys, width);
}

// Sorts each segment alone, as many at once as the budget allows. False if the largest is too large for that, or the
// segments are too small to be worth it.
bool sort_in_memory(Arrangement& arrangement, const Keys& keys) {
  constexpr size_t copies = 3, sorting_bytes_per_row = 32, largest_bytes = size_t{256} << 20;
  const RowSet& rows = *arrangement.rows;
  const std::vector<Scope> scopes = arrangement.scopes();
  int64_t most_rows = 0;
  for (const Segment& segment : arrangement.segments) most_rows = std::max(most_rows, segment.rows);
  const size_t bytes = most_rows * (copies * rows.bytes() / rows.size() + sorting_bytes_per_row);
  const size_t lanes = std::min(memory_limit() / 2 / bytes, scopes.size());
  if (lanes == 0 || bytes > largest_bytes || scopes.size() == 1 || most_rows < static_cast<int64_t>(piece_rows))
    return false;
  const Rows sorted = std::make_shared<RowSet>();
  std::atomic<size_t> next = 0;
  parallel_for(lanes, [&](size_t) {
    for (size_t place = next++; place < scopes.size(); place = next++) {
      std::vector<Batch> parts;
      read_rows(rows, scopes[place].first, scopes[place].end,
                [&](Batch batch, int64_t) { parts.push_back(std::move(batch)); });
      if (parts.empty()) continue;
      const Batch whole = concatenate(std::exchange(parts, {}));
      const Vector<Row> order = order_by(whole, keys);
      for (size_t first = 0, count = 4 * piece_rows; first < order.size(); first += count) {
        checkpoint();
        sorted->add(take_detached(whole, std::span(order).subspan(first, std::min(count, order.size() - first))),
                    place);
      }
    }
  });
  sorted->close();
  arrangement.rows = sorted;
  return true;
}

Arrangement follow(const Assignment& assignment, Rows rows, const Keys& keys) {
  Arrangement arrangement{std::move(rows), assignment.segments()};
  if (assignment.rises()) {
    sort_segments(arrangement, keys);
  } else {
    const auto segments_of = [&](int64_t first, size_t count) { return assignment.numbers(first, count); };
    arrangement.rows = distribute(std::move(arrangement.rows), segments_of, keys);
  }
  return arrangement;
}

Assignment cut_by_size(int64_t rows, int64_t segment_rows, int64_t first_segment) {
  check_segment_count(first_segment + rows / segment_rows + (rows % segment_rows != 0));
  Assignment assignment;
  for (; rows > 0; rows -= segment_rows) assignment.add(first_segment++, std::min(rows, segment_rows));
  return assignment;
}

// `starts` marks the first row of each key.
Assignment pack_keys(const Plan& plan, const Marks& starts, std::span<const int32_t> owners, int64_t first_segment) {
  const auto for_each_key = [&](const auto& visit) {
    size_t key = 0;
    for (int64_t first = 0, end = 0; first < starts.size(); first = end, ++key) {
      if (key % piece_rows == 0) checkpoint();
      end = starts.next(first + 1);
      visit(key, end - first, owners.empty() ? -1 : owners[key]);
    }
  };
  Packer packer(plan.packing.fit, plan.segment_rows);
  Vector<int32_t> packed;
  if (plan.packing.largest_first) {
    Column sizes = Column::allocate(TypeId::Int64, starts.count(0, starts.size()));
    for_each_key([&](size_t key, int64_t rows, int32_t owner) { sizes.data<int64_t>()[key] = owner < 0 ? rows : 0; });
    packed.resize(sizes.size);
    for (const Row key : order_by({sizes}, {{0, true}})) {
      checkpoint();
      if (const int64_t rows = sizes.data<int64_t>()[key]) packed[key] = static_cast<int32_t>(packer.place(rows));
    }
  }
  Assignment assignment;
  int32_t gap = -1;
  for_each_key([&](size_t key, int64_t rows, int32_t owner) {
    if (owner >= 0) return assignment.add(owner, rows);
    if (std::exchange(gap, owner) != owner) packer.close();
    assignment.add(first_segment + (packed.empty() ? packer.place(rows) : packed[key]), rows);
  });
  return assignment;
}

Arrangement arrange_by_key(const Plan& plan, Rows rows, const Occupancy& occupancy) {
  const AttributeList& first_order = plan.is_key_sorted || plan.keeps_order ? plan.order : plan.key;
  rows = sort_by(std::move(rows), plan.keys(first_order));
  const Marks starts = mark_runs(*rows, plan.keys(plan.key));
  const auto distinct_keys = [&] { return marked_rows(*rows, starts, plan.key, plan.stored); };
  Vector<int32_t> owners;
  if (plan.keeps_order) {
    if (const std::optional<std::string> key = find_repeat(plan, distinct_keys(), plan.key)) {
      throw error(sqlstate::invalid_parameter, "attributes \"keeporder\" and \"segby\" conflict")
          .with_detail(fmt::format("The rows with {} are not next to each other in the source.", *key));
    }
  } else if (occupancy.find_owners) {
    owners = occupancy.find_owners(*distinct_keys());
  }
  const Assignment assignment = pack_keys(plan, starts, owners, occupancy.segment_count);
  return follow(assignment, std::move(rows), first_order == plan.physical_order() ? Keys() : plan.keys(plan.order));
}

// The segment of each row, by the plan's expression. That of N/A is `max_segments`.
struct NumberedRows {
  NumberedRows(const Plan& plan, const RowSet& rows, const Assignment& source) : counts(max_segments + 1) {
    const Scope all{0, rows.size()};
    const auto source_segments = [&](int64_t first, size_t count) { return source.numbers(first, count); };
    plan.segment_number->evaluate(
        rows, plan.fields, {&all, 1}, source_segments, [&](const Column& values, int64_t first) {
          for (size_t start = 0; start < values.size; start += piece_rows) {
            numbers.add({count(values.slice(start, std::min(piece_rows, values.size - start)))}, first + start);
          }
        });
    numbers.close();
  }

  Column count(const Column& values) {
    checkpoint();
    Column checked = Column::allocate(TypeId::Int64, values.size);
    auto* segments = checked.data<int64_t>();
    for (size_t row = 0; row < values.size; ++row) {
      segments[row] = values.is_missing(row) ? max_segments : values.data<int64_t>()[row];
      if (values.is_missing(row) || (segments[row] >= 0 && segments[row] < max_segments)) continue;
      throw error(sqlstate::invalid_parameter, "attribute \"segmentation\" gives segment {}", segments[row])
          .with_detail(fmt::format("Segments are numbered from 0, and there are at most {}.", max_segments));
    }
    for (size_t first = 0, end = 1; first < values.size; first = end++) {
      while (end < values.size && segments[end] == segments[first]) ++end;
      std::atomic_ref(counts[segments[first]]).fetch_add(static_cast<int64_t>(end - first), std::memory_order_relaxed);
    }
    return checked;
  }

  Column at(int64_t first, size_t size) const {
    std::vector<Column> parts;
    read_rows(numbers, first, first + static_cast<int64_t>(size),
              [&](Batch batch, int64_t) { parts.push_back(batch[0]); });
    return concatenate(parts);
  }

  RowSet numbers;
  std::vector<int64_t> counts;
};

Arrangement arrange_by_expression(const Plan& plan, Rows rows, const Assignment& source, int64_t segment_count) {
  const NumberedRows numbered(plan, *rows, source);
  Arrangement arrangement{std::move(rows), {}};
  for (int64_t number = 0; number <= max_segments; ++number) {
    if (numbered.counts[number] == 0) continue;
    if (number > segment_count && number < max_segments && !plan.copies_segments) {
      throw error(sqlstate::invalid_parameter, "attribute \"segmentation\" leaves out segment {}", segment_count)
          .with_detail(fmt::format("It gives segment {}, and the numbers must run from 0 without a gap.", number));
    }
    arrangement.segments.push_back({number < segment_count ? number : segment_count++, numbered.counts[number]});
  }
  const Keys keys = plan.keys(plan.physical_order());
  if (mark_descents(numbered.numbers, {{0}}).next(0) == arrangement.rows->size()) {
    sort_segments(arrangement, keys);
    return arrangement;
  }
  if (plan.keeps_order) {
    throw error(sqlstate::invalid_parameter, "attributes \"keeporder\" and \"segmentation\" conflict")
        .with_detail("The expression sends a row to an earlier segment than the row before it.");
  }
  const auto segments_of = [&](int64_t first, size_t count) { return numbered.at(first, count); };
  arrangement.rows = distribute(std::move(arrangement.rows), segments_of, keys);
  return arrangement;
}

// The first row of a key that is nearest to the middle, or `scope.end` if the rows have one key.
int64_t nearest_boundary(const Marks& starts, Scope scope) {
  const int64_t middle = scope.first + (scope.end - scope.first + 1) / 2,
                after = std::min(starts.next(middle), scope.end);
  for (int64_t before = middle - 1; before > scope.first && (after == scope.end || middle - before < after - middle);
       --before) {
    if (starts.has(before)) return before;
  }
  return after;
}

void keep_marked(Arrangement& arrangement, const Marks& kept) {
  if (kept.count(0, kept.size()) == kept.size()) return;
  const std::vector<Scope> scopes = arrangement.scopes();
  for (size_t place = 0; place < scopes.size(); ++place) {
    arrangement.segments[place].rows = kept.count(scopes[place].first, scopes[place].end);
  }
  arrangement.rows = transform(std::move(arrangement.rows), [&](const Batch& batch, int64_t first) {
    return take_detached(batch, marked_among(kept, first, row_count(batch)));
  });
}

}  // namespace

std::vector<Scope> Arrangement::scopes() const {
  std::vector<Scope> all;
  for (const Segment& segment : segments) {
    const int64_t first = all.empty() ? 0 : all.back().end;
    all.push_back({first, first + segment.rows});
  }
  return all;
}

Assignment::Assignment(std::span<const Segment> segments) {
  for (const Segment& segment : segments) add(segment.number, segment.rows);
}

void Assignment::add(int64_t segment, int64_t rows) {
  if (rows == 0) return;
  if (stretches_.empty() || stretches_.back().segment != segment) {
    stretches_.push_back({segment, stretches_.empty() ? 0 : stretches_.back().end});
  }
  stretches_.back().end += rows;
}

Column Assignment::numbers(int64_t first, size_t count) const {
  Column column = Column::repeat(Value::integer(0), count);
  const int64_t end = first + static_cast<int64_t>(count);
  auto stretch =
      std::partition_point(stretches_.begin(), stretches_.end(), [&](const Stretch& one) { return one.end <= first; });
  for (int64_t row = first; row < end && stretch != stretches_.end(); row = stretch++->end) {
    std::fill_n(column.data<int64_t>() + (row - first), std::min(end, stretch->end) - row, stretch->segment);
  }
  return column;
}

bool Assignment::rises() const {
  return std::is_sorted(stretches_.begin(), stretches_.end(),
                        [](auto& left, auto& right) { return left.segment < right.segment; });
}

std::vector<Segment> Assignment::segments() const {
  std::vector<Segment> all;
  int64_t first = 0;
  for (const Stretch& stretch : stretches_) {
    while (std::ssize(all) <= stretch.segment) all.push_back({std::ssize(all), 0});
    all[stretch.segment].rows += stretch.end - std::exchange(first, stretch.end);
  }
  std::erase_if(all, [](const Segment& segment) { return segment.rows == 0; });
  return all;
}

Arrangement arrange(const Plan& plan, Rows rows, const Assignment& source, const Occupancy& occupancy) {
  if (plan.segment_number) return arrange_by_expression(plan, std::move(rows), source, occupancy.segment_count);
  const bool fits_one_segment = rows->size() <= plan.segment_rows && !occupancy.find_owners && !plan.keeps_order;
  if (!plan.key.empty() && !fits_one_segment) return arrange_by_key(plan, std::move(rows), occupancy);
  const Assignment assignment = cut_by_size(rows->size(), plan.segment_rows, occupancy.segment_count);
  return follow(assignment, std::move(rows), plan.keys(plan.physical_order()));
}

void sort_segments(Arrangement& arrangement, const Keys& keys) {
  if (keys.empty() || arrangement.rows->size() == 0 || sort_in_memory(arrangement, keys)) return;
  if (arrangement.segments.size() == 1) {
    arrangement.rows = sort_by(std::move(arrangement.rows), keys);
    return;
  }
  Assignment places;
  for (size_t place = 0; place < arrangement.segments.size(); ++place)
    places.add(static_cast<int64_t>(place), arrangement.segments[place].rows);
  const auto segments_of = [&](int64_t first, size_t count) { return places.numbers(first, count); };
  arrangement.rows = distribute(std::move(arrangement.rows), segments_of, keys);
}

void split_segments(const Plan& plan, Arrangement& arrangement) {
  const int64_t most_rows = plan.split_rows.value_or(INT64_MAX);
  const auto is_too_large = [&](const Segment& segment) { return segment.rows > most_rows; };
  if (std::none_of(arrangement.segments.begin(), arrangement.segments.end(), is_too_large)) return;
  const bool regroups = !plan.key.empty() && !plan.is_key_sorted && !plan.keeps_order;
  if (regroups) sort_segments(arrangement, plan.keys(plan.key));
  std::optional<Marks> starts;
  if (!plan.key.empty()) starts = mark_runs(*arrangement.rows, plan.keys(plan.key));

  std::vector<Segment> pieces;
  const std::vector<Scope> scopes = arrangement.scopes();
  for (size_t place = 0; place < scopes.size(); ++place) {
    for (std::vector<Scope> pending{scopes[place]}; !pending.empty();) {
      checkpoint();
      const auto [first, end] = pending.back();
      pending.pop_back();
      int64_t cut = end;
      if (end - first > most_rows)
        cut = starts ? nearest_boundary(*starts, {first, end}) : first + (end - first + 1) / 2;
      if (cut < end) {
        pending.insert(pending.end(), {{cut, end}, {first, cut}});
        continue;
      }
      pieces.push_back({arrangement.segments[place].number, end - first, arrangement.segments[place].offset});
      check_segment_count(std::ssize(pieces));
    }
  }
  arrangement.segments = std::move(pieces);
  if (regroups) sort_segments(arrangement, plan.keys(plan.order));
}

void remove_duplicates(const Plan& plan, Arrangement& arrangement, bool is_numbered) {
  const size_t width = plan.fields.size(), segment = width, precedence = width + 1, place = width + 2;
  const Assignment segments(arrangement.segments);
  AttributeList columns = plan.dedup;
  columns.insert(columns.end(), plan.dedup_order.begin(), plan.dedup_order.end());
  Keys preference = plan.keys(plan.dedup_order);
  for (Key& key : preference) key.descending = plan.highest_wins;
  if (is_numbered) preference.push_back({precedence});
  Rows candidates = derive(*arrangement.rows, [&](const Batch& batch, int64_t first) {
    Batch keys = only_columns(batch, columns, width);
    keys.push_back(segments.numbers(first, row_count(batch)));
    keys.push_back(is_numbered ? batch.back() : Column());
    keys.push_back(sequence_column(first, row_count(batch)));
    return keys;
  });
  const Keys same = plan.keys(plan.dedup) + Keys{{segment}};
  candidates = sort_by(std::move(candidates), same + preference);
  const Marks winners = mark_runs(*candidates, same);
  Marks kept(winners.size());
  for_each_batch(*candidates, [&](const Batch& batch, int64_t first) {
    for (const Row row : marked_among(winners, first, row_count(batch))) kept.set(batch[place].data<int64_t>()[row]);
  });
  candidates.reset();
  keep_marked(arrangement, kept);
}

void apply_selection(const Plan& plan, Arrangement& arrangement) {
  const Assignment segments(arrangement.segments);
  Marks kept(arrangement.rows->size());
  plan.selection->evaluate(
      *arrangement.rows, plan.fields, arrangement.scopes(),
      [&](int64_t first, size_t count) { return segments.numbers(first, count); },
      [&](const Column& truths, int64_t first) {
        kept.set(first, {truths.data<uint8_t>(), truths.size});
      });
  keep_marked(arrangement, kept);
}

Rows marked_rows(const RowSet& rows, const Marks& marks, const AttributeList& columns, size_t width) {
  return derive(rows, [&](const Batch& batch, int64_t first) {
    return take_detached(only_columns(batch, columns, width), marked_among(marks, first, row_count(batch)));
  });
}

}  // namespace scidb::materializing
