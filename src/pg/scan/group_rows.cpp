#include "pg/scan/group_rows.h"

#include <algorithm>

#include "cluster/beside_chunks.h"
#include "engine/aggregate/group_states.h"
#include "engine/collect/sorting.h"
#include "engine/nodes/nodes.h"
#include "pg/scan/rows.h"

namespace scidb::pg {
namespace {

// Rows, of which there must be some, as the cells of a line.
NodePtr as_cells(const RowSetPtr& rows) {
  Schema schema{{}, {{"row"}}};
  for (const Column& column : rows->batch(0, 0, 1)) schema.attributes.push_back({"column", column.type});
  return make_numbered(std::move(schema), rows);
}

}  // namespace

RowSetPtr group_by_dimensions(const NodePtr& cells, const std::vector<size_t>& keys, std::vector<Aggregate> parts) {
  std::vector<Dimension> dimensions;
  std::vector<GroupAxis> axes(cells->schema().rank());
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (std::find(keys.begin(), keys.end(), axis) == keys.end()) continue;
    axes[axis].output = dimensions.size();
    dimensions.push_back(cells->schema().dimensions[axis]);
  }
  if (keys.empty()) dimensions.push_back({"i", {0, 0}});
  std::vector<Field> fields;
  fields.reserve(keys.size() + parts.size());
  for (const size_t key : keys) fields.push_back({Field::Kind::Dimension, axes[key].output.value_or(0)});
  for (size_t part = 0; part < parts.size(); ++part) fields.push_back({Field::Kind::Attribute, part});
  const RowSourcePtr groups =
      read_cells(cluster::group_beside_chunks(cells, std::move(dimensions), std::move(axes), std::move(parts)),
                 std::move(fields), TileReader::Order::RowMajor);
  auto rows = std::make_shared<RowSet>();
  while (std::optional<Rows> more = groups->next()) rows->add(std::move(more->columns), 0);
  rows->close();
  return rows;
}

RowSetPtr group_by_keys(const NodePtr& cells, const Expressions& keys, std::vector<Aggregate> parts,
                        const GroupingWays& ways) {
  if (!keys.empty()) return group_by_value(cells, keys, std::move(parts), ways);
  if (!ways.in_order) return group_by_dimensions(cells, {}, std::move(parts));
  Batch row = group_by_value(cells, {constant(Value::boolean(true))}, parts, ways)->all();
  const AggregateList list(std::move(parts));
  auto rows = std::make_shared<RowSet>();
  rows->add(row.empty() ? GroupStates(list, 1).finish() : Batch(row.begin() + 1, row.end()), 0);
  rows->close();
  return rows;
}

Expressions attributes_between(const Schema& schema, size_t first, size_t end) {
  Expressions attributes;
  for (size_t place = first; place < end; ++place) attributes.push_back(attribute_of(schema, place));
  return attributes;
}

RowSetPtr side_by_side(const RowSetPtr& left, const RowSetPtr& right, size_t keys) {
  if (left->size() == 0 || right->size() == 0) return left->size() == 0 ? left : right;
  auto both = std::make_shared<RowSet>();
  const auto add = [&](Batch first, const Batch& second, uint64_t sequence) {
    first.insert(first.end(), second.begin() + static_cast<ptrdiff_t>(keys), second.end());
    both->add(std::move(first), sequence);
  };
  const auto side = [&](Node& cells) {
    const Schema& schema = cells.schema();
    return JoinSide{cells, attributes_between(schema, 0, keys),
                    attributes_between(schema, keys, schema.attributes.size())};
  };
  keys == 0 ? add(left->all(), right->all(), 0) : join_by_value(side(*as_cells(left)), side(*as_cells(right)), add);
  both->close();
  return both;
}

RowSetPtr most_frequent(RowSet& rows, const Expressions& keys, size_t group_keys) {
  std::vector<SortKey> order;
  while (order.size() < group_keys) order.push_back({order.size()});
  order.push_back({keys.size(), true});
  for (size_t key = 0; key < group_keys; ++key) make_comparable(keys[key]->type, {{{&rows, &order[key].column}}});
  auto kept = std::make_shared<RowSet>();
  SortedRuns(rows, order).for_each_part([&](const SortedRuns::Part& part) {
    Vector<Row> leading;
    part.for_each_inner_run(group_keys, group_keys + 1, [&](const SortedRuns::Run& group, const SortedRuns::Run& run) {
      for (size_t row = run.first; run.start == group.start && row < run.end; ++row) leading.push_back(row);
    });
    kept->add(take_detached(part.rows, leading), part.start);
  });
  kept->close();
  return kept;
}

}  // namespace scidb::pg
