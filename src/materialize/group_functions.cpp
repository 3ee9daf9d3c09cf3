#include "materialize/group_functions.h"

#include <numeric>

#include "array/error.h"
#include "engine/aggregate/group_states.h"
#include "engine/collect/ordering.h"
#include "engine/expression/evaluator.h"
#include "engine/read.h"
#include "engine/running/running.h"

namespace scidb::materializing {
namespace {

using GroupKind = GroupFunction::Kind;

constexpr GroupFunction functions[] = {
    {"g_sum", "GSX", GroupKind::Total, "sum"},
    {"g_hi", "GSX", GroupKind::Total, "max"},
    {"g_lo", "GSX", GroupKind::Total, "min"},
    {"g_avg", "GSX", GroupKind::Total, "avg"},
    {"g_median", "GSX", GroupKind::Total, "median"},
    {"g_cnt", "GS", GroupKind::Total, "count"},
    {"g_first1", "GSO", GroupKind::First},
    {"g_last1", "GSO", GroupKind::Last},
    {"g_rank", "GSOX", GroupKind::Rank},
    {"g_rankskip", "GSX", GroupKind::RankSkip},
    {"g_rankuniq", "GSX", GroupKind::RankUnique},
    {"g_cumsum", "GSOX", GroupKind::Running, "sum"},
    {"g_cumhi", "GSOX", GroupKind::Running, "max"},
    {"g_cumlo", "GSOX", GroupKind::Running, "min"},
    {"g_cumavg", "GSOX", GroupKind::Running, "avg"},
    {"g_cumcnt", "GSO", GroupKind::Running, "count"},
    {"g_movsum", "GSOXWP", GroupKind::Moving, "sum"},
    {"g_movhi", "GSOXWP", GroupKind::Moving, "max"},
    {"g_movlo", "GSOXWP", GroupKind::Moving, "min"},
    {"g_movavg", "GSOXWP", GroupKind::Moving, "avg"},
};

// The call's value over a group and a place in it.
Schema schema_of(const GroupCall& call) { return {{{"value", call.value->type}}, {{"group"}, {"place"}}}; }

Aggregate aggregate_of(const GroupCall& call) {
  return bind_aggregate(call.function->aggregate, {attribute_of(schema_of(call), 0)}, "result");
}

// The rows in the order of their groups, and then of some more keys.
class OrderedRows {
 public:
  OrderedRows(const Batch& rows, size_t size, const Keys& groups, const Keys& within) : group_keys_(groups.size()) {
    const Keys keys = groups + within;
    if (keys.empty()) {
      order_.resize(size);
      std::iota(order_.begin(), order_.end(), 0);
      shared_ = Column::repeat(Value::zero(TypeId::UInt8), size);
      return;
    }
    const std::vector<SortKey> directions = directions_of(keys);
    const Batch columns = comparable_keys(rows, keys);
    order_ = sorted_order(columns, directions);
    shared_ = shared_keys(take(columns, order_), directions);
  }

  const Vector<Row>& order() const { return order_; }
  // Whether the row at this place differs from the one before in the groups, or in that many more keys.
  bool starts_run(size_t place, size_t more_keys = 0) const {
    return place == 0 || shared_.data<uint8_t>()[place] < group_keys_ + more_keys;
  }
  // From a value for each place to one for each row.
  Column restore(const Column& by_place) const {
    Vector<Row> places(order_.size());
    for (Row place = 0; place < order_.size(); ++place) places[order_[place]] = place;
    return take(by_place, places);
  }

 private:
  size_t group_keys_;
  Vector<Row> order_;
  Column shared_;
};

Column totals(const GroupCall& call, const OrderedRows& rows, const Column& values) {
  Vector<Row> groups(values.size);
  Row count = 0;
  for (size_t place = 0; place < values.size; ++place) {
    count += rows.starts_run(place);
    groups[rows.order()[place]] = count - 1;
  }
  const AggregateList list({aggregate_of(call)});
  GroupStates states(list, count);
  states.add(Tile::dense({{1, static_cast<Coordinate>(values.size)}}, {values}), groups);
  return take(states.finish().front(), groups);
}

// Each group becomes one line of an array, along which the engine runs or slides the aggregate.
Column along_groups(const GroupCall& call, const OrderedRows& rows, const Column& values) {
  Column groups = Column::allocate(TypeId::Int64, values.size), places = Column::allocate(TypeId::Int64, values.size);
  int64_t group = -1, next = 0;
  for (size_t place = 0; place < values.size; ++place) {
    if (rows.starts_run(place)) {
      ++group;
      next = 0;
    }
    groups.data<int64_t>()[place] = group;
    places.data<int64_t>()[place] = next++;
  }
  const Tile cells = Tile::sparse({groups, places}, {take(values, rows.order())});
  Schema schema = schema_of(call);
  for (size_t dimension = 0; dimension < schema.rank(); ++dimension)
    schema.dimensions[dimension].range = cells.box[dimension];
  const NodePtr lines = make_tiles(std::move(schema), {cells});
  const NodePtr results = call.function->kind == GroupKind::Running
                              ? make_cumulate(lines, 1, {aggregate_of(call)})
                              : make_window(lines, {{0, 0}, call.reach}, {aggregate_of(call)});
  return rows.restore(read_all(*results).columns.front());
}

Column first_flags(const OrderedRows& rows, const uint8_t* takes_part, bool from_the_end) {
  const size_t size = rows.order().size();
  Column flags = Column::repeat(Value::integer(0), size);
  for (size_t first = 0, end = 1; first < size; first = end++) {
    while (end < size && !rows.starts_run(end)) ++end;
    for (size_t step = 0; step < end - first; ++step) {
      const Row row = rows.order()[from_the_end ? end - 1 - step : first + step];
      if (takes_part[row] == 0) continue;
      flags.data<int64_t>()[row] = 1;
      break;
    }
  }
  return flags;
}

// Nulls come last in each group, and get no rank.
Column ranks(GroupKind kind, const OrderedRows& rows, const Column& values) {
  Column result = Column::allocate(TypeId::Int64, values.size);
  result.missing = values.missing;
  int64_t seen = 0, rank = 0;
  for (size_t place = 0; place < values.size; ++place) {
    if (rows.starts_run(place)) seen = rank = 0;
    ++seen;
    if (kind == GroupKind::Rank || rows.starts_run(place, 1)) rank = kind == GroupKind::RankUnique ? rank + 1 : seen;
    result.data<int64_t>()[rows.order()[place]] = rank;
  }
  return result;
}

void check_order(const GroupCall& call, const Batch& rows, const uint8_t* takes_part) {
  for (const Key& key : call.order) {
    const Column& column = rows[key.column];
    for (size_t row = 0; column.missing && row < column.size; ++row) {
      if (!column.is_missing(row) || takes_part[row] == 0) continue;
      throw error(SqlState{"22004"}, "a column that orders {} holds N/A", call.function->name);
    }
  }
}

}  // namespace

std::span<const GroupFunction> group_functions() { return functions; }

Type GroupCall::result_type() const { return function->aggregate.empty() ? TypeId::Int64 : aggregate_of(*this).type; }

Column GroupCall::evaluate(const Tile& rows) const {
  const Column selection = Evaluator(takes_part).evaluate(rows), values = Evaluator(value).evaluate(rows);
  check_order(*this, rows.columns, selection.data<uint8_t>());
  const GroupKind kind = function->kind;
  Batch columns = rows.columns;
  Keys within = order;
  if (kind == GroupKind::Rank || kind == GroupKind::RankSkip || kind == GroupKind::RankUnique) {
    Ranker rank;
    if (values.type == TypeId::Sql)
      rank = [&](const Column& some) { return host().rank_sql_values(value->type, some); };
    within = Keys{{columns.size(), true, rank}} + order;
    columns.push_back(values);
  }
  const OrderedRows ordered(columns, rows.size, groups, within);
  switch (kind) {
    case GroupKind::Total: return totals(*this, ordered, values);
    case GroupKind::Running:
    case GroupKind::Moving: return along_groups(*this, ordered, values);
    case GroupKind::First:
    case GroupKind::Last: return first_flags(ordered, selection.data<uint8_t>(), kind == GroupKind::Last);
    default: return ranks(kind, ordered, values);
  }
}

}  // namespace scidb::materializing
