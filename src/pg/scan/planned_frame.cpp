#include "pg/scan/planned_frame.h"

#include <cmath>

#include "pg/scan/survey.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <optimizer/optimizer.h>
#include <utils/fmgroids.h>
#include <utils/timestamp.h>
}

namespace scidb::pg {
namespace {

Term edge_term(FrameEdge edge, int offset = 0, std::initializer_list<Term> arguments = {}) {
  return Term(Term::Kind::Edge, static_cast<int>(edge), InvalidOid, arguments).with_details({offset});
}

// The time at an interval from the key, as PostgreSQL's calendar has it.
Expr* shifted_time(Expr* key, Const* interval, bool is_later) {
  const Oid type = type_of(key);
  const Oid function = type == DATEOID        ? (is_later ? F_DATE_PL_INTERVAL : F_DATE_MI_INTERVAL)
                       : type == TIMESTAMPOID ? (is_later ? F_TIMESTAMP_PL_INTERVAL : F_TIMESTAMP_MI_INTERVAL)
                                              : (is_later ? F_TIMESTAMPTZ_PL_INTERVAL : F_TIMESTAMPTZ_MI_INTERVAL);
  return &makeFuncExpr(function, type == DATEOID ? TIMESTAMPOID : type, lappend(lappend(NIL, key), interval),
                       InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL)
              ->xpr;
}

// `sign` is that of the offset along the window's order.
Term time_offset(Expr* key, Const* offset, int sign, bool descends, Lowering& lowering) {
  constexpr int most_days = 1 << 20;
  const Interval& span = *DatumGetIntervalP(offset->constvalue);
  if (span.month < 0 || span.month > most_days || span.day < 0 || span.day > most_days || span.time < 0 ||
      span.time > most_days * USECS_PER_DAY)
    return {};
  // A zone's days differ in length.
  if (span.month > 0 || (span.day > 0 && type_of(key) == TIMESTAMPTZOID))
    return lowering.expression(shifted_time(key, offset, (sign > 0) != descends));
  return lowering.input(INT8OID, Int64GetDatum(sign * (span.day * USECS_PER_DAY + span.time)));
}

Term value_edge(PlannerInfo* root, const WindowClause* window, ::Node* given, int sign, Lowering& lowering) {
  SortGroupClause* clause = linitial_node(SortGroupClause, window->orderClause);
  Expr* key = as_expression(get_sortgroupclause_expr(clause, root->processed_tlist));
  const Term sort = lowering.sort_key(key, clause->sortop, clause->nulls_first);
  if (!sort || !IsA(given, Const) || castNode(Const, given)->constisnull) return {};
  Const* offset = castNode(Const, given);
  const Oid type = type_of(key);
  Term distance;
  if (offset->consttype == INTERVALOID && (type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID)) {
    distance = time_offset(key, offset, sign, (sort.number() & Term::Descending) != 0, lowering);
  } else if (is_number_type(type) && is_number_type(offset->consttype)) {
    // A double holds any such integer.
    constexpr double greatest_integer = 0x1p53;
    const double size = double_of(offset);
    if (!(size >= 0 && size < (is_float_type(type) ? INFINITY : greatest_integer))) return {};
    distance = is_float_type(type) ? lowering.input(FLOAT8OID, Float8GetDatum(sign * size))
                                   : lowering.input(INT8OID, Int64GetDatum(sign * static_cast<int64>(size)));
  }
  return edge_term(FrameEdge::Value, sign, {sort, distance});
}

// `options` are those of a start.
Term planned_edge(PlannerInfo* root, const WindowClause* window, int options, ::Node* offset, Lowering& lowering) {
  if (options & (FRAMEOPTION_START_UNBOUNDED_PRECEDING | FRAMEOPTION_START_UNBOUNDED_FOLLOWING))
    return edge_term(FrameEdge::Partition);
  const bool counts_rows = (window->frameOptions & FRAMEOPTION_ROWS) != 0;
  if (options & FRAMEOPTION_START_CURRENT_ROW)
    return edge_term(counts_rows ? FrameEdge::Row : window->orderClause ? FrameEdge::Peers : FrameEdge::Partition);
  const int sign = options & FRAMEOPTION_START_OFFSET_PRECEDING ? -1 : 1;
  if (window->frameOptions & FRAMEOPTION_RANGE) return value_edge(root, window, offset, sign, lowering);
  const int count = small_integer_of(offset).value_or(-1);
  return count < 0 ? Term() : edge_term(counts_rows ? FrameEdge::Row : FrameEdge::Group, sign * count);
}

FrameExclusion exclusion_of(int options) {
  if (options & FRAMEOPTION_EXCLUDE_CURRENT_ROW) return FrameExclusion::Row;
  if (options & FRAMEOPTION_EXCLUDE_GROUP) return FrameExclusion::Group;
  return options & FRAMEOPTION_EXCLUDE_TIES ? FrameExclusion::Ties : FrameExclusion::Nothing;
}

}  // namespace

std::optional<PlannedFrame> PlannedFrame::of(PlannerInfo* root, const WindowClause* window, Lowering& lowering) {
  static_assert(FRAMEOPTION_END_CURRENT_ROW == FRAMEOPTION_START_CURRENT_ROW << 1);
  constexpr int starts = FRAMEOPTION_START_UNBOUNDED_PRECEDING | FRAMEOPTION_START_UNBOUNDED_FOLLOWING |
                         FRAMEOPTION_START_CURRENT_ROW | FRAMEOPTION_START_OFFSET;
  const Term start = planned_edge(root, window, window->frameOptions & starts, window->startOffset, lowering);
  const Term end = planned_edge(root, window, window->frameOptions >> 1 & starts, window->endOffset, lowering);
  if (!start || !end) return std::nullopt;
  return PlannedFrame{start, end, exclusion_of(window->frameOptions)};
}

}  // namespace scidb::pg
