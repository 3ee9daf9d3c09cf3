#include <algorithm>
#include <numeric>

#include "array/simd.h"
#include "pg/scan/window_functions.h"

namespace scidb::pg {
namespace {

using Part = SortedRuns::Part;
using Run = SortedRuns::Run;

// Where a frame's `wanted` place, counted from 0 or if negative the last, lies in this piece, sets it. `passed` counts
// the rows of the pieces so far.
SCIDB_SIMD void find_in_piece(const int64_t* firsts, const int64_t* lasts, size_t size, int64_t wanted,
                              int64_t* __restrict passed, int64_t* __restrict places) {
  for (size_t row = 0; row < size; ++row) {
    const int64_t place = wanted < 0 ? lasts[row] : firsts[row] + wanted - passed[row];
    places[row] = place >= firsts[row] && place <= lasts[row] ? place : places[row];
    passed[row] += std::max<int64_t>(lasts[row] - firsts[row] + 1, 0);
  }
}

SCIDB_SIMD void mark_shorter(const int64_t* lengths, size_t size, int64_t least, uint8_t* __restrict marks) {
  for (size_t row = 0; row < size; ++row) marks[row] = lengths[row] < least;
}

// From 1. The first buckets get a row more than the others.
int32_t bucket_of(int64_t row, int64_t rows, int64_t buckets) {
  const int64_t smaller = rows / buckets, in_larger = rows % buckets * (smaller + 1);
  return static_cast<int32_t>(1 +
                              (row < in_larger ? row / (smaller + 1) : rows % buckets + (row - in_larger) / smaller));
}

LongColumn dense_ranks(const Partitions& partitions) {
  const auto ranks = std::make_shared<RowSet>();
  int64_t rank = 0;
  partitions.for_each_part_in_order([&](const Part& part) {
    const Column column = Column::allocate(TypeId::Int64, part.size());
    part.for_each_inner_run(partitions.partition_keys, partitions.peer_keys,
                            [&](const Run& partition, const Run& peers) {
                              if (peers.start >= part.start) rank = peers.start == partition.start ? 1 : rank + 1;
                              std::fill(column.data<int64_t>() + peers.first, column.data<int64_t>() + peers.end, rank);
                            });
    ranks->add({column}, 0);
  });
  return LongColumn(ranks);
}

LongColumn whole_column(const Partitions& partitions, size_t column) {
  const auto values = std::make_shared<RowSet>();
  partitions.for_each_part_in_order([&](const Part& part) { values->add({part.rows[column]}, 0); });
  return LongColumn(values);
}

}  // namespace

WindowCall::WindowCall(Term call, Operands& operands)
    : function_(static_cast<WindowFunction>(call.number())), steps_(call.detail(Term::Steps)), frame_(call, operands) {
  if (function_ != WindowFunction::Aggregate) {
    for (int place = 0; call[place].kind() != Term::Kind::Edge; ++place)
      arguments_.push_back(operands.value(call[place]));
    return;
  }
  is_count_ = static_cast<AggregateKind>(call[0].number()) == AggregateKind::Count;
  if (call[0].size() > 0) aggregate_.emplace(call[0], frame_, operands);
}

Expressions WindowCall::arguments() const {
  return (aggregate_ ? aggregate_->arguments() : arguments_) + frame_.arguments();
}

void WindowCall::prepare(const Partitions& partitions) {
  partitions_ = &partitions;
  frame_.prepare(partitions);
  if (aggregate_) looked_up_ = aggregate_->results(partitions, frame_);
  aggregate_.reset();  // it may hold memory of the server, which does not outlast the first row
  if (function_ == WindowFunction::DenseRank) looked_up_ = dense_ranks(partitions);
  if (!arguments_.empty()) looked_up_ = whole_column(partitions, arguments_[0]->place);
}

TypeId WindowCall::type() const {
  if (looked_up_) return looked_up_.type();
  if (function_ == WindowFunction::PercentRank || function_ == WindowFunction::CumulativeShare) return TypeId::Double;
  return function_ == WindowFunction::Tile ? TypeId::Int32 : TypeId::Int64;
}

Column WindowCall::results(const Part& part) const {
  switch (function_) {
    case WindowFunction::RowNumber: return part.places_in_runs(partitions_->partition_keys, 1);
    case WindowFunction::DenseRank: return looked_up_.at(sequence_column(part.start, part.size()));
    case WindowFunction::Lead: return leading_values(part);
    case WindowFunction::NthValue:
    case WindowFunction::LastValue:
    case WindowFunction::Aggregate: return of_frames(part);
    default: return ranks(part);
  }
}

Column WindowCall::ranks(const Part& part) const {
  Column result = Column::allocate(type(), part.size());
  part.for_each_inner_run(
      partitions_->partition_keys, partitions_->peer_keys, [&](const Run& partition, const Run& peers) {
        const auto fill = [&]<class T>(T value) {
          std::fill(result.data<T>() + peers.first, result.data<T>() + peers.end, value);
        };
        const int64_t before = peers.start - partition.start;
        if (function_ == WindowFunction::Rank) return fill(before + 1);
        if (function_ == WindowFunction::PercentRank)
          return fill(static_cast<double>(before) / static_cast<double>(std::max<int64_t>(partition.length - 1, 1)));
        if (function_ == WindowFunction::CumulativeShare)
          return fill(static_cast<double>(before + peers.length) / static_cast<double>(partition.length));
        for (size_t row = peers.first; row < peers.end; ++row)
          result.data<int32_t>()[row] =
              bucket_of(part.start + static_cast<int64_t>(row) - partition.start, partition.length, steps_);
      });
  return result;
}

Column WindowCall::leading_values(const Part& part) const {
  Column places = sequence_column(part.start + steps_, part.size());
  places.missing = Buffer::filled(part.size(), 1);
  part.for_each_run(partitions_->partition_keys, [&](const Run& run) {
    const int64_t first = run.start - part.start - steps_;
    const Range inside = intersect({first, first + run.length - 1},
                                   Range{static_cast<int64_t>(run.first), static_cast<int64_t>(run.end) - 1});
    if (!inside.empty()) std::fill_n(places.missing_bytes() + inside.low, inside.length(), 0);
  });
  Column values = looked_up_.at(places);
  if (arguments_.size() == 1) return values;
  Vector<Row> rows(part.size());
  for (Row row = 0; row < rows.size(); ++row) rows[row] = places.is_missing(row) ? rows.size() + row : row;
  return take(concatenate(Batch{std::move(values), part.rows[arguments_[1]->place]}), rows);
}

Column WindowCall::of_frames(const Part& part) const {
  const size_t size = part.size();
  const bool is_aggregate = function_ == WindowFunction::Aggregate && looked_up_;
  const FrameBound& end = frame_.end;
  if (is_aggregate && (!frame_.is_cumulative() || (end.edge == FrameEdge::Row && end.offset == 0)))
    return looked_up_.at(sequence_column(part.start, size));
  if (is_aggregate && (end.edge == FrameEdge::Partition || end.edge == FrameEdge::Peers))
    return looked_up_.at(part.run_numbers(partitions_->keys_of(end.edge)));
  const bool is_nth = function_ == WindowFunction::NthValue;
  Column lengths = Column::repeat(Value::integer(0), size), places = Column::repeat(Value::integer(0), size);
  for (const auto& [firsts, lasts] : frame_.pieces(part)) {
    find_in_piece(firsts.data<int64_t>(), lasts.data<int64_t>(), size, is_nth ? steps_ - 1 : -1,
                  lengths.data<int64_t>(), places.data<int64_t>());
  }
  if (!looked_up_) return lengths;
  places.missing = Buffer::allocate(size);
  mark_shorter(lengths.data<int64_t>(), size, is_nth ? steps_ : 1, places.missing_bytes());
  Column results = looked_up_.at(places);
  if (is_count_) results.missing = {};
  return results;
}

}  // namespace scidb::pg
