#include "storage/stored_array.h"

#include <algorithm>

#include "engine/nodes/nodes.h"
#include "engine/read.h"
#include "storage/fragments.h"
#include "storage/scan.h"
#include "storage/usage.h"

namespace scidb {

using Right = ArrayRelation::Right;

void StoredArray::initialize(ChunkTable& table, const Schema& schema) {
  write_schema(table, schema);
  write_version(table, {.attribute_count = schema.attributes.size(), .axes = std::vector<AxisState>(schema.rank())},
                schema);
  table.show_changes();
}

StoredArray::StoredArray(std::shared_ptr<ChunkTable> table, std::shared_ptr<ArrayRelation> relation, Schema schema)
    : table_(std::move(table)), relation_(std::move(relation)), schema_(std::move(schema)) {
  schema_.name = table_->array_name();
}

std::shared_ptr<StoredArray> StoredArray::changed(Schema schema) const {
  table_->show_changes();
  return std::make_shared<StoredArray>(table_, relation_, std::move(schema));
}

const VersionRecord& StoredArray::newest() {
  if (newest_) return *newest_;
  const std::optional<StoredRow> row = find_version(*table_, still_current);
  if (!row) throw damaged(*table_, "its list of versions is missing");
  VersionRecord& version = newest_.emplace(read_version(*table_, *row, schema_));
  // An old snapshot sees columns that were added since, as it does in a table.
  version.attribute_count = schema_.attributes.size();
  return version;
}

VersionRecord StoredArray::find(int64_t version) {
  if (version > 0 && version == newest().number) return newest();
  const std::optional<StoredRow> row = version > 0 ? find_version(*table_, version) : std::nullopt;
  if (row && row->first_version == version) return read_version(*table_, *row, schema_);
  throw error(sqlstate::undefined_object, "array \"{}\" has no version {}", schema_.name, version)
      .with_hint(fmt::format("versions({}) lists those that it has.", schema_.name));
}

std::vector<Version> StoredArray::versions() {
  relation_->require(Right::SeeVersions);
  std::vector<Version> versions;
  for_each_row(*table_, {RowKind::Version}, [&](const StoredRow& row) {
    if (row.first_version > 0) versions.push_back({row.first_version, read_version(*table_, row, schema_).time});
  });
  std::reverse(versions.begin(), versions.end());
  return versions;
}

uint64_t StoredArray::cell_count() {
  relation_->require(Right::SeeVersions);
  return newest().cells.cells;
}

const Segmentation* StoredArray::segmentation() {
  const std::optional<Segmentation>& found = newest().segmentation;
  return found ? &*found : nullptr;
}

ChunkSet StoredArray::cells(const VersionRecord& version) {
  Schema schema = schema_;
  schema.attributes.resize(version.attribute_count);
  return {
      *table_, RowKind::Cells, "", std::move(schema), version.cells, version.number, version.number == newest().number};
}

ChunkSet StoredArray::labels(const VersionRecord& version, size_t dimension) {
  Schema schema{{{"label", schema_.dimensions[dimension].label_type, false}}, {{"slot", {0, no_row - 1}}}};
  return {*table_,
          RowKind::Labels,
          std::string(1, static_cast<char>(dimension)),
          std::move(schema),
          version.axes[dimension].labels,
          version.number,
          version.number == newest().number};
}

Axis StoredArray::axis(const VersionRecord& version, size_t dimension) {
  const AxisState& state = version.axes[dimension];
  Dimension by_slot = schema_.dimensions[dimension];
  by_slot.labels = Column::allocate(by_slot.label_type, 0);
  if (state.labels.cells > 0) {
    const ChunkSet set = labels(version, dimension);
    const NodePtr scan = make_scan(set, set.schema(), [](const Request&) {});
    scan->open(Request::everything(set.schema()));
    const Tile tile = tighten(gather(*scan, state.labels.box));
    const bool is_whole = tile.size == state.labels.cells && !tile.absent && !tile.columns[0].has_missing();
    if (!is_whole) throw damaged(*table_, "an axis lacks labels");
    by_slot.labels = tile.columns[0];
    by_slot.labels.missing = {};
  }
  return {std::move(by_slot), state};
}

NodePtr StoredArray::scan(std::optional<int64_t> number, bool with_labels) {
  relation_->require(Right::SeeDimensions);
  const VersionRecord version = number ? find(*number) : newest();
  ChunkSet set = cells(version);
  Schema by_slot = set.schema(), by_position = set.schema();
  std::vector<AxisMap> maps;
  bool is_remapped = false;
  for (size_t dimension = 0; dimension < schema_.rank(); ++dimension) {
    AxisMap& map = maps.emplace_back(AxisMap::identity(dimension));
    if (!with_labels || !schema_.dimensions[dimension].is_labelled()) continue;
    const Axis labels = axis(version, dimension);
    by_slot.dimensions[dimension].labels = labels.by_slot();
    by_position.dimensions[dimension].labels = labels.by_position();
    if (!labels.has_late_labels()) continue;
    is_remapped = true;
    map.origin = schema_.dimensions[dimension].range.low;
    std::vector<Coordinate>& slots = map.table.emplace(labels.size());
    for (Row position = 0; position < slots.size(); ++position) slots[position] = map.origin + labels.slot_at(position);
  }
  NodePtr node = make_scan(set, std::move(by_slot), [self = shared_from_this()](const Request& request) {
    for (size_t attribute = 0; attribute < request.attributes.size(); ++attribute) {
      if (request.attributes[attribute]) self->relation_->require_attribute(attribute);
    }
    for (const ValueBounds& bounds : request.bounds) self->relation_->require_attribute(bounds.attribute);
  });
  node = table_->adapt_scan(std::move(node), set);
  if (!is_remapped) return node;
  node = make_remap(std::move(node), by_position.dimensions, std::move(maps));
  node->edit_schema() = std::move(by_position);
  return node;
}

Box StoredArray::occupied_slots(const VersionRecord& version) {
  const ChunkSet set = cells(version);
  if (set.layout().is_tight) return set.layout().box;
  const std::vector<bool> no_attributes(version.attribute_count);
  Box box;
  for (const Chunk& chunk : set.find(set.layout().box)) {
    const bool erases = std::any_of(chunk.fragments.begin(), chunk.fragments.end(),
                                    [](const Fragment& fragment) { return fragment.erases; });
    if (!erases) {
      extend(box, bounding_box(chunk.fragments));
    } else if (const Tile tile = tighten(flatten(read_overlay(set, chunk.fragments, no_attributes))); tile.size > 0) {
      extend(box, tile.box);
    }
  }
  return box;
}

std::optional<Box> StoredArray::occupied_box(std::optional<int64_t> number) {
  relation_->require(Right::SeeDimensions);
  const VersionRecord version = number ? find(*number) : newest();
  const std::vector<AxisState>& axes = version.axes;
  Box box;
  if (std::none_of(axes.begin(), axes.end(), [](const AxisState& axis) { return axis.has_late_labels; })) {
    box = occupied_slots(version);
  } else {
    const NodePtr node = scan(number, true);
    TileReader reader(*node, {node->schema().box(), std::vector<bool>(version.attribute_count)},
                      TileReader::Order::Any);
    while (const std::optional<Tile> tile = reader.next()) {
      if (const Tile cells = tighten(*tile); cells.size > 0) extend(box, cells.box);
    }
  }
  return box.empty() ? std::nullopt : std::optional(std::move(box));
}

std::vector<ChunkUsage> StoredArray::usage() {
  relation_->require(Right::SeeEverything);
  const ChunkSet set = cells(newest());
  std::vector<ChunkUsage> usages;
  for (const Chunk& chunk : set.find(set.layout().box)) usages.push_back(usage_of(chunk.fragments, schema_));
  return usages;
}

}  // namespace scidb
