// Series functions beside the chunks of a spread array. The cells are cut into units that hold whole series, and each
// server runs the call on its own.
#include <algorithm>
#include <map>

#include "array/labels.h"
#include "cluster/shipment.h"
#include "engine/collect/sorting.h"
#include "storage/segments.h"
#include "uaf/instances.h"
#include "uaf/plan.h"
#include "uaf/shipped_call.h"

namespace scidb::uaf {
namespace {

// Larger units are halved, if they hold several series.
constexpr double unit_cells = 4 * chunk_cells;
bool is_named_by_dimensions(const Source& source) {
  const Schema& schema = source.selection.node->schema();
  const std::span<const size_t> places = source.identifier_places();
  return std::all_of(places.begin(), places.end(), [&](size_t place) { return place < schema.rank(); });
}

// Two cells with one label belong to one series, wherever they lie.
bool has_distinct_labels(const Source& source) {
  const std::span<const size_t> places = source.identifier_places();
  return std::all_of(places.begin(), places.end(), [&](size_t place) {
    const Dimension& axis = source.selection.node->schema().dimensions[place];
    return !axis.is_labelled() || !axis.labels || order_of(axis.labels) != LabelOrder::Unsorted;
  });
}

bool is_whole_in_segments(const Source& source) {
  const std::span<const size_t> places = source.identifier_places();
  const auto is_identifier = [&](size_t attribute) {
    return std::count(places.begin(), places.end(), attribute + 1) > 0;
  };
  const std::vector<std::vector<size_t>>& keys = source.selection.whole_in_segments;
  return std::any_of(keys.begin(), keys.end(), [&](const std::vector<size_t>& key) {
    return std::all_of(key.begin(), key.end(), is_identifier);
  });
}

// Only the server that has a SQL type can sort it.
bool has_plain_identifiers(const Source& source) {
  const std::vector<Field>& identifiers = source.input.identifiers;
  return std::none_of(identifiers.begin(), identifiers.end(),
                      [](const Field& field) { return field.type.id == TypeId::Sql; });
}

// Null for a generated series, and for a spec that holds another call.
const Item* table_in(const Item& spec) {
  const auto names_table = [](const Item& member) { return member.text == "TABLE_NAME"; };
  const auto member = std::find_if(spec.items.begin(), spec.items.end(), names_table);
  if (member == spec.items.end() || !spec.sql.calls.empty() || !member->items.front().sql.calls.empty()) return nullptr;
  return &member->items.front();
}

bool are_one_table(const Item& first, const Item& second) {
  const auto is_same = [](const Name& a, const Name& b) { return a.text == b.text && a.is_quoted == b.is_quoted; };
  return first.kind == Item::Kind::Name && std::ranges::equal(first.names, second.names, is_same);
}

// Whether series with the same identifiers lie in the same unit of both.
bool are_alike(const Source& first, const Source& second, bool is_one_table) {
  const Schema &ours = first.selection.node->schema(), &theirs = second.selection.node->schema();
  const std::span<const size_t> places = first.identifier_places();
  if (second.selection.stream || ours.rank() != theirs.rank() ||
      !std::ranges::equal(places, second.identifier_places()))
    return false;
  if (!is_named_by_dimensions(first)) return is_one_table;
  return std::all_of(places.begin(), places.end(), [&](size_t place) {
    const Dimension &a = ours.dimensions[place], &b = theirs.dimensions[place];
    if (!a.is_labelled() || !b.is_labelled()) return a.is_labelled() == b.is_labelled();
    return a.range.low == b.range.low && same_labels(a.labels, b.labels);
  });
}

bool second_input_can_follow(const Plan& plan, const Statement& statement) {
  std::vector<const Item*> tables;
  for (const Item& item : statement.call.items) {
    if (is_spec(item)) tables.push_back(table_in(item));
  }
  const Source& second = plan.sources.back();
  if (plan.sources.size() != 2 || tables.size() != 2 || !tables[0] || !tables[1] || second.input.art) return false;
  if (plan.mode == InputMode::Match)
    return are_alike(plan.sources.front(), second, are_one_table(*tables[0], *tables[1]));
  return has_plain_identifiers(second);
}

// All the positions that may hold a point of a series that has one in the box.
Box reach_of(const Source& source, const Box& box) {
  Box reach(box.size());
  if (is_named_by_dimensions(source)) {
    for (const size_t place : source.identifier_places()) reach[place] = box[place];
  } else {
    reach[0] = {segment_range(segment_of(box[0].low)).low, segment_range(segment_of(box[0].high)).high};
  }
  return reach;
}

void add_unit(const Source& source, Regions unit, std::vector<Regions>& units) {
  checkpoint();
  if (unit.empty()) return;
  const bool may_cut = total_cells(unit) > unit_cells && is_named_by_dimensions(source);
  const auto halves = may_cut ? halves_of(unit, source.identifier_places()) : std::nullopt;
  if (!halves) return units.push_back(std::move(unit));
  const Box &lower = halves->first, &upper = halves->second;
  // A cut through chunks makes each half decode them, so only memory is a reason for that.
  const bool is_clean = std::none_of(unit.begin(), unit.end(), [&](const Region& region) {
    return overlaps(region.box, lower) && overlaps(region.box, upper);
  });
  if (!is_clean && total_cells(unit) * cluster::typical_cell_bytes < static_cast<double>(cluster::round_bytes()))
    return units.push_back(std::move(unit));
  add_unit(source, clip(unit, lower), units);
  add_unit(source, clip(unit, upper), units);
}

// Sets of regions, of which no two share a series.
std::vector<Regions> units_of(const Source& source, const Regions& regions) {
  std::map<std::pair<Point, Point>, Regions> by_reach;
  for (const Region& region : regions) {
    const Box reach = reach_of(source, region.box);
    Point highs;
    for (const Range range : reach) highs.push_back(range.high);
    by_reach[{low_corner(reach), std::move(highs)}].push_back(region);
  }
  Regions reaches;
  std::vector<const Regions*> members;
  for (const auto& entry : by_reach) {
    reaches.push_back({reach_of(source, entry.second.front().box), 0});
    members.push_back(&entry.second);
  }
  const RegionIndex index(reaches);
  std::vector<Regions> units;
  for (size_t first = 0; first < members.size(); ++first) {
    Regions unit;
    for (std::vector<size_t> open{first}; !open.empty();) {
      checkpoint();
      const size_t place = open.back();
      open.pop_back();
      const Regions* own = std::exchange(members[place], nullptr);
      if (!own) continue;
      unit.insert(unit.end(), own->begin(), own->end());
      for (const size_t other : index.overlapping(reaches[place].box)) {
        if (members[other]) open.push_back(other);
      }
    }
    add_unit(source, std::move(unit), units);
  }
  return units;
}

std::shared_ptr<RowSet> in_order_of_series(RowSet& rows, size_t identifiers) {
  rows.close();
  std::vector<SortKey> keys;
  while (keys.size() < identifiers) keys.push_back({keys.size()});
  auto sorted = std::make_shared<RowSet>();
  if (rows.size() > 0) sort_rows(rows, keys, [&](int64_t first, Batch part) { sorted->add(std::move(part), first); });
  sorted->close();
  return sorted;
}

}  // namespace

std::optional<Bytes> describe_for_servers(const Plan& plan, const Statement& statement) {
  if (plan.sources.empty() || plan.function.form != Form::Execute || plan.function.scope != Scope::Each)
    return std::nullopt;
  const Source& source = plan.sources.front();
  const bool lie_whole = cluster::streams_from_servers(*source.selection.node) && !source.input.identifiers.empty() &&
                         has_plain_identifiers(source) &&
                         (is_named_by_dimensions(source) ? has_distinct_labels(source) : is_whole_in_segments(source));
  if (!lie_whole || (plan.sources.size() > 1 && !second_input_can_follow(plan, statement))) return std::nullopt;
  return describe_call(plan, statement);
}

std::optional<Outcome> run_beside_chunks(const Plan& plan, const Wanted& wanted) {
  // A reader that wants only the first rows is better served by the first series.
  if (!plan.for_servers || wanted.rows < max_coordinate) return std::nullopt;
  const Source& source = plan.sources.front();
  const ShippedCells cells = shipped_cells(plan);
  const std::unique_ptr<cluster::Shipment> shipment = cluster::Shipment::of(cells.node);
  if (!shipment) return std::nullopt;
  if (sends_second_input(plan)) shipment->expect_cells_in_job();
  std::vector<cluster::Task> tasks = shipment->assign_together(units_of(source, shipment->open(cells.request)));
  const auto is_too_large = [](const cluster::Task& task) {
    return total_cells(task.parts) * cluster::typical_cell_bytes > 2.0 * static_cast<double>(cluster::round_bytes());
  };
  // No server would notice the series of another.
  const bool hides_surplus = plan.mode == InputMode::OneToOne && tasks.size() > 1;
  if (std::none_of(tasks.begin(), tasks.end(), [](const cluster::Task& task) { return task.server; }) ||
      std::any_of(tasks.begin(), tasks.end(), is_too_large) || hides_surplus) {
    return std::nullopt;
  }
  const std::optional<cluster::Job> job = series_job(plan, wanted);
  if (!job) return std::nullopt;

  Outcome outcome;
  while (outcome.layers.size() < wanted.columns.size()) outcome.layers.push_back(std::make_shared<RowSet>());
  shipment->for_each_result(*job, std::move(tasks), cluster::Shipment::Results::Growing,
                            [&](ByteReader& in) { read_outcome(in, plan, outcome); });
  for (std::shared_ptr<RowSet>& rows : outcome.layers)
    rows = in_order_of_series(*rows, source.input.identifiers.size());
  return outcome;
}

}  // namespace scidb::uaf
