#include "pg/scan/frame_bounds.h"

#include <algorithm>

#include "array/calendar.h"
#include "engine/expression/functions.h"
#include "pg/scan/kernels.h"

namespace scidb::pg {
namespace {

using Part = SortedRuns::Part;
using Run = SortedRuns::Run;

Term edge_of(Term call, bool is_end) { return call[call.size() - (is_end ? 1 : 2)]; }

// The part of each frame that lies within `limits(row)`.
template <class Limits>
FramePlaces cut_frames(const FramePlaces& frames, const Limits& limits) {
  const size_t size = frames.firsts.size;
  FramePlaces cut{Column::allocate(TypeId::Int64, size), Column::allocate(TypeId::Int64, size)};
  for (size_t row = 0; row < size; ++row) {
    cut.firsts.data<int64_t>()[row] = std::max(frames.at(row).low, limits(row).low);
    cut.lasts.data<int64_t>()[row] = std::min(frames.at(row).high, limits(row).high);
  }
  return cut;
}

FramePlaces places_of_runs(const Part& part, size_t key_count) {
  FramePlaces places{Column::allocate(TypeId::Int64, part.size()), Column::allocate(TypeId::Int64, part.size())};
  part.for_each_run(key_count, [&](const Run& run) {
    std::fill_n(places.firsts.data<int64_t>() + run.first, run.end - run.first, run.start);
    std::fill_n(places.lasts.data<int64_t>() + run.first, run.end - run.first, run.start + run.length - 1);
  });
  return places;
}

}  // namespace

FrameBound::FrameBound(Term call, bool is_end, Operands& operands)
    : edge(static_cast<FrameEdge>(edge_of(call, is_end).number())),
      offset(edge_of(call, is_end).detail(Term::Offset)),
      is_end_(is_end),
      distance_(offset) {
  if (edge != FrameEdge::Value) return;
  const Term sort = edge_of(call, is_end)[0];
  const ExpressionPtr key = operands.translator()(sort[0]), other = operands.translator()(edge_of(call, is_end)[1]);
  order_ = sort.number();
  key_type_ = key->type.id;
  key_ = operands.rank(sort[0]);
  if (other->type.id == TypeId::Int64) {
    distance_ = other->constant.as<int64_t>();
  } else if (other->type.id == TypeId::Double) {
    // Unlike SQL's sum, this one may overflow.
    shifted_ = operands.add(
        sql_rank(call_function(order_ & Term::Descending ? "-" : "+", {cast(key, TypeId::Double), other})));
  } else {
    shifted_ = operands.add(sql_rank(other));
  }
}

// Ranks of `endless` or its complement are infinite times, unless that is 0.
Vector<FrameBound::Ordinal> FrameBound::ordinals(const Column& ranks, int64_t unit, int64_t endless,
                                                 int64_t shift) const {
  constexpr Ordinal infinity = Ordinal{1} << 100;
  const Ordinal null = order_ & Term::NullsFirst ? -2 * infinity : 2 * infinity;
  const int64_t sign = order_ & Term::Descending ? -1 : 1;
  Vector<Ordinal> result(ranks.size);
  for (size_t row = 0; row < ranks.size; ++row) {
    const int64_t rank = ranks.data<int64_t>()[row];
    const bool is_endless = endless != 0 && (rank == endless || rank == ~endless);
    result[row] = ranks.is_missing(row) ? null
                  : is_endless          ? (rank < 0 ? -sign : sign) * infinity
                                        : Ordinal{rank} * (sign * unit) + shift;
  }
  return result;
}

Vector<FrameBound::Ordinal> FrameBound::own_ordinals(const Part& part, int64_t shift) const {
  if (edge == FrameEdge::Group) return ordinals(part.run_numbers(partitions_->peer_keys), 1, 0, shift);
  const Column& ranks = part.rows[key_->place];
  if (key_type_ == TypeId::Date) return ordinals(ranks, microseconds_per_day, INT32_MAX, shift);
  return ordinals(ranks, 1, key_type_ == TypeId::DateTime ? INT64_MAX : 0, shift);
}

Vector<FrameBound::Ordinal> FrameBound::ordinals_at_offset(const Part& part) const {
  if (!shifted_) return own_ordinals(part, distance_);
  return ordinals(part.rows[shifted_->place], 1, is_floating(key_type_) ? 0 : INT64_MAX, 0);
}

// As in PostgreSQL, the bound only moves ahead, even where a month before a later time is earlier.
void FrameBound::prepare(const Partitions& partitions) {
  partitions_ = &partitions;
  if (edge != FrameEdge::Group && edge != FrameEdge::Value) return;
  const auto found = std::make_shared<RowSet>();
  Vector<Ordinal> passed;  // of the part that the bound has reached
  size_t next_part = 0;
  int64_t place = 0, passed_start = 0, passed_end = 0;
  partitions.for_each_part_in_order([&](const Part& part) {
    const Vector<Ordinal> wanted = ordinals_at_offset(part);
    const Column places = Column::allocate(TypeId::Int64, part.size());
    part.for_each_run(partitions.partition_keys, [&](const Run& run) {
      const int64_t stop = run.start + run.length, past = is_end_;
      int64_t at = std::max(place, run.start);
      for (size_t row = run.first; row < run.end; ++row) {
        for (; at < stop; ++at) {
          for (; at >= passed_end; passed_end += std::ssize(passed)) {
            passed = own_ordinals(partitions.runs.part(next_part++), 0);
            passed_start = passed_end;
          }
          if (passed[at - passed_start] >= wanted[row] + past) break;
        }
        places.data<int64_t>()[row] = at - past;
      }
      place = at;
    });
    found->add({places}, 0);
  });
  found_ = LongColumn(found);
}

Column FrameBound::places(const Part& part) const {
  if (found_) return found_.at(sequence_column(part.start, part.size()));
  Column result = Column::allocate(TypeId::Int64, part.size());
  auto* places = result.data<int64_t>();
  part.for_each_run(partitions_->keys_of(edge == FrameEdge::Row ? FrameEdge::Partition : edge), [&](const Run& run) {
    const int64_t least = run.start - is_end_, greatest = least + run.length, shift = part.start + offset;
    if (edge != FrameEdge::Row)
      return void(std::fill(places + run.first, places + run.end, is_end_ ? greatest : least));
    for (auto row = static_cast<int64_t>(run.first), end = static_cast<int64_t>(run.end); row < end; ++row)
      places[row] = std::clamp(row + shift, least, greatest);
  });
  return result;
}

WindowFrame::WindowFrame(Term call, Operands& operands)
    : start(call, false, operands),
      end(call, true, operands),
      exclusion_(static_cast<FrameExclusion>(call.detail(Term::Exclusion))) {}

void WindowFrame::prepare(const Partitions& partitions) {
  peer_keys_ = partitions.peer_keys;
  parallel_for(2, [&](size_t which) { (which == 0 ? start : end).prepare(partitions); });
}

FramePieces WindowFrame::pieces(const Part& part) const {
  const FramePlaces whole{start.places(part), end.places(part)};
  if (exclusion_ == FrameExclusion::Nothing) return {whole};
  const Column rows = sequence_column(part.start, part.size());
  const FramePlaces own{rows, rows}, gap = exclusion_ == FrameExclusion::Row ? own : places_of_runs(part, peer_keys_);
  FramePieces pieces{cut_frames(whole, [&](size_t row) { return Range{0, gap.at(row).low - 1}; })};
  if (exclusion_ == FrameExclusion::Ties) pieces.push_back(cut_frames(whole, [&](size_t row) { return own.at(row); }));
  pieces.push_back(cut_frames(whole, [&](size_t row) { return Range{gap.at(row).high + 1, INT64_MAX}; }));
  return pieces;
}

}  // namespace scidb::pg
