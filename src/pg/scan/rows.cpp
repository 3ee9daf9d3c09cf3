#include <algorithm>
#include <utility>

#include "array/labels.h"
#include "engine/runtime.h"
#include "pg/scan/rows.h"

namespace scidb::pg {
namespace {

// `pick` takes the wanted rows of a column.
Rows rows_of(const Schema& schema, const Tile& tile, const std::vector<Field>& fields, size_t size,
             FunctionRef<Column(const Column&)> pick) {
  Rows rows{size, std::vector<Column>(fields.size())};
  for (size_t column = 0; column < fields.size(); ++column) {
    const auto [kind, place] = fields[column];
    if (kind == Field::Kind::Nothing) continue;
    Column values = pick(kind == Field::Kind::Attribute ? tile.columns[place] : tile.coordinate_column(place));
    rows.columns[column] =
        kind == Field::Kind::Dimension ? dimension_values(schema.dimensions[place], values) : std::move(values);
  }
  return rows;
}

Rows every_row(const Schema& schema, const Tile& tile, const std::vector<Field>& fields) {
  if (tile.size == 0) return {};
  if (tile.absent) return rows_at(schema, tile, fields, present_rows(tile));
  return rows_of(schema, tile, fields, tile.size, [](const Column& column) { return column; });
}

class CellRows final : public RowSource {
 public:
  using NextTile = std::function<std::optional<Tile>()>;

  CellRows(NodePtr node, std::vector<Field> fields, NextTile next_tile)
      : node_(std::move(node)), fields_(std::move(fields)), next_tile_(std::move(next_tile)) {}

  std::optional<Rows> next() override {
    while (pieces_.empty()) {
      const std::optional<Tile> tile = next_tile_();
      if (!tile) return std::nullopt;
      for_each_piece(*tile, piece_rows, [&](const Tile& piece) { pieces_.push_back(piece); });
      std::reverse(pieces_.begin(), pieces_.end());
    }
    const Tile piece = std::move(pieces_.back());
    pieces_.pop_back();
    return every_row(node_->schema(), piece, fields_);
  }

 private:
  NodePtr node_;
  std::vector<Field> fields_;
  NextTile next_tile_;
  std::vector<Tile> pieces_;  // the last comes first
};

class GivenRows final : public RowSource {
 public:
  explicit GivenRows(Rows rows) : rows_(std::move(rows)) {}
  std::optional<Rows> next() override { return std::exchange(rows_, std::nullopt); }

 private:
  std::optional<Rows> rows_;
};

}  // namespace

Field Field::of_column(const Schema& schema, size_t column) {
  const size_t dimensions = shown_dimensions(schema);
  return column < dimensions ? Field{Kind::Dimension, column} : Field{Kind::Attribute, column - dimensions};
}

std::vector<Field> every_field(const Schema& schema) {
  std::vector<Field> fields(shown_dimensions(schema) + schema.attributes.size());
  for (size_t column = 0; column < fields.size(); ++column) fields[column] = Field::of_column(schema, column);
  return fields;
}

Request request_for_fields(const Schema& schema, const std::vector<Field>& fields) {
  Request request{schema.box(), std::vector<bool>(schema.attributes.size())};
  for (const Field& field : fields) {
    if (field.kind == Field::Kind::Attribute) request.attributes[field.place] = true;
  }
  return request;
}

Rows rows_at(const Schema& schema, const Tile& tile, const std::vector<Field>& fields, std::span<const Row> rows) {
  return rows_of(schema, tile, fields, rows.size(), [&](const Column& column) { return take(column, rows); });
}

RowSourcePtr read_cells(NodePtr node, std::vector<Field> fields, TileReader::Order order) {
  const auto reader = std::make_shared<TileReader>(*node, request_for_fields(node->schema(), fields), order);
  return std::make_unique<CellRows>(std::move(node), std::move(fields), [reader] { return reader->next(); });
}

RowSourcePtr read_boxes(NodePtr node, std::vector<Field> fields, std::function<const Box*()> next_box) {
  const auto next_tile = [&cells = *node, next_box = std::move(next_box)] {
    const Box* box = next_box();
    return box ? std::optional(gather(cells, *box)) : std::nullopt;
  };
  return std::make_unique<CellRows>(std::move(node), std::move(fields), next_tile);
}

RowSourcePtr read_few_cells(Node& node, const std::vector<Field>& fields) {
  const Regions regions = node.open(request_for_fields(node.schema(), fields));
  if (total_cells(regions) > chunk_cells) return nullptr;
  return given_rows(regions.empty() ? Rows{} : every_row(node.schema(), gather(node, bounding_box(regions)), fields));
}

RowSourcePtr given_rows(Rows rows) { return std::make_unique<GivenRows>(std::move(rows)); }

RowCursor::RowCursor(std::vector<SqlType> types) : types_(std::move(types)) {
  for (size_t column = 0; column < types_.size(); ++column) {
    if (OidIsValid(types_[column].oid)) shown_.push_back(column);
  }
  // Small enough for the L1 cache, and not a power of two, which would put all columns in one of its sets.
  constexpr size_t most_values = 2000, least_rows = 24;
  capacity_ = std::max(most_values / std::max<size_t>(shown_.size(), 1), least_rows);
  values_.resize(capacity_ * shown_.size());
  nulls_ = Buffer::allocate(values_.size(), sizeof(bool));
}

void RowCursor::start(RowSourcePtr source) {
  source_ = std::move(source);
  rows_ = {};
  first_ = converted_ = row_ = 0;
}

bool RowCursor::convert_more() {
  first_ += std::exchange(converted_, 0);
  memory_.reset();
  const ContextSwitch for_values(memory_.get());
  while (first_ == rows_.size) {
    checkpoint();
    std::optional<Rows> more = source_ ? source_->next() : std::nullopt;
    if (!more) {
      start(nullptr);
      return false;
    }
    rows_ = std::move(*more);
    first_ = 0;
  }
  const size_t count = std::min(capacity_, rows_.size - first_);
  for (size_t place = 0; place < shown_.size(); ++place) {
    const size_t column = shown_[place];
    to_datums(rows_.columns[column].slice(first_, count), types_[column], &values_[place * capacity_],
              nulls_.as<bool>() + place * capacity_);
  }
  converted_ = count;
  row_ = 0;
  return true;
}

}  // namespace scidb::pg
