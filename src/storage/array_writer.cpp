// AFL's writes: fitting a source to an array, and making a version of it.
#include <algorithm>

#include "array/counts.h"
#include "array/text.h"
#include "engine/collect/tile_store.h"
#include "engine/expression/functions.h"
#include "engine/label_index.h"
#include "engine/nodes/nodes.h"
#include "engine/read.h"
#include "storage/draft.h"
#include "storage/fragments.h"

namespace scidb {
namespace {

using Right = ArrayRelation::Right;

// Opens its input at once, so that a writer can look at where the cells are before it decides where they go.
class OpenedNode final : public Node {
 public:
  explicit OpenedNode(const NodePtr& input)
      : Node("source", input->schema(), {input}), regions_(input->open(Request::everything(input->schema()))) {}

  const Regions& regions() const { return regions_; }
  void produce(const Box& box, TileSink sink) const override { input().produce(box, sink); }

 private:
  Regions prepare(const Request& request) override { return clip(regions_, request.box); }

  Regions regions_;
};

// The least position of any cell on one dimension. The source must have regions.
Coordinate first_position(const OpenedNode& source, size_t dimension) {
  std::vector<Coordinate> firsts(source.regions().size(), max_coordinate);
  for_each_tile(source, source.regions(), [&](size_t region, Tile tile) {
    tile.columns.clear();
    const Tile cells = tighten(std::move(tile));
    if (cells.size > 0) firsts[region] = std::min(firsts[region], cells.box[dimension].low);
  });
  return *std::min_element(firsts.begin(), firsts.end());
}

// Conversions that would surprise, such as dropping a fraction or parsing text, are left to the user.
bool is_assignable(const Type& from, const Type& to) {
  if (from == to || from.id == TypeId::Void) return true;
  if (is_number(from.id) && is_number(to.id)) return is_integer(from.id) || is_floating(to.id);
  return from.id == TypeId::Char && to.id == TypeId::String;
}

NodePtr conform_attributes(NodePtr source, const Schema& target) {
  const Schema& schema = source->schema();
  const auto check_count = [&](std::string_view what, size_t given, size_t wanted) {
    if (given == wanted) return;
    throw error(sqlstate::type_mismatch, "the source must have as many {} as array \"{}\": {}, not {}", what,
                target.name, wanted, given)
        .with_hint("Fit the source with project, apply or redimension.");
  };
  check_count("attributes", schema.attributes.size(), target.attributes.size());
  check_count("dimensions", schema.rank(), target.rank());
  std::vector<ExpressionPtr> expressions;
  bool converts = false;
  for (size_t place = 0; place < target.attributes.size(); ++place) {
    const Attribute &from = schema.attributes[place], &to = target.attributes[place];
    if (!is_assignable(from.type, to.type)) {
      throw error(sqlstate::type_mismatch, "attribute \"{}\" of array \"{}\" is {}, but the source's \"{}\" is {}",
                  to.name, target.name, type_name(to.type), from.name, type_name(from.type))
          .with_hint("Convert it with cast or apply.");
    }
    converts = converts || from.type != to.type || (from.nullable && !to.nullable);
    expressions.push_back(assign_to(attribute_of(schema, place), to));
  }
  return converts ? make_compute(std::move(source), target.attributes, std::move(expressions)) : source;
}

// The source's labels in the target's type, if both axes have labels.
std::optional<Column> matching_labels(const Dimension& source, const Dimension& target, std::string_view array) {
  if (!source.is_labelled() && !target.is_labelled()) return std::nullopt;
  if (!source.is_labelled() || !target.is_labelled() || !is_assignable(source.label_type, target.label_type)) {
    const auto kind = [](const Dimension& axis) { return axis.is_labelled() ? type_name(axis.label_type) : "no"; };
    throw error(sqlstate::type_mismatch,
                "dimension \"{}\" of array \"{}\" has {} labels, but the source's \"{}\" has {} labels", target.name,
                array, kind(target), source.name, kind(source))
        .with_hint(fmt::format("Change the source with relabel(A, {}, {}).", quote_name(source.name),
                               target.is_labelled() ? "expression" : "null"));
  }
  if (source.labels.size == 0) return Column::allocate(target.label_type, 0);
  return source.label_type == target.label_type ? source.labels : cast_column(source.labels, target.label_type);
}

// Where the source's cells go in the target, one dimension at a time.
class Relocation {
 public:
  explicit Relocation(const Schema& source) {
    for (size_t place = 0; place < source.rank(); ++place) {
      dimensions_.push_back({source.dimensions[place].name, source.dimensions[place].usable_range()});
      maps_.push_back(AxisMap::identity(place));
    }
  }

  // The source's `from` goes to the positions from `to` on.
  void shift(size_t dimension, Range from, Coordinate to) {
    if (from.low == to) return;
    const __int128 last = __int128{to} + from.length() - 1;
    if (last > max_coordinate) throw error(sqlstate::outside_bounds, "the cells would lie past the greatest position");
    dimensions_[dimension].range = {to, static_cast<Coordinate>(last)};
    maps_[dimension] = {.output = dimension, .start = from.low, .origin = to};
    moves_ = true;
  }

  // The source's position `from + i` goes to `base + slots[i]`.
  void scatter(size_t dimension, Coordinate from, std::span<const Row> slots, Coordinate base) {
    if (slots.empty()) return;
    if (std::adjacent_find(slots.begin(), slots.end(), [](Row left, Row right) { return right != left + 1; }) ==
        slots.end()) {
      shift(dimension, {from, from + static_cast<Coordinate>(slots.size()) - 1}, base + slots.front());
      return;
    }
    const auto [least, greatest] = std::minmax_element(slots.begin(), slots.end());
    std::vector<Coordinate> table(*greatest - *least + 1, AxisMap::nowhere);
    for (size_t place = 0; place < slots.size(); ++place) table[slots[place] - *least] = from + place;
    dimensions_[dimension].range = {base + *least, base + *greatest};
    maps_[dimension] = {.output = dimension, .origin = base + *least, .table = std::move(table)};
    moves_ = true;
  }

  NodePtr apply(NodePtr source) const { return moves_ ? make_remap(std::move(source), dimensions_, maps_) : source; }

 private:
  std::vector<Dimension> dimensions_;
  std::vector<AxisMap> maps_;
  bool moves_ = false;
};

// An array that was declared without units or a calendar takes those of the first cells that have any.
bool adopt_properties(Schema& target, const Schema& source) {
  bool adopted = false;
  const auto adopt = [&](Properties& own, const Properties& offered) {
    if (!own.empty() || offered.empty()) return;
    own = offered;
    adopted = true;
  };
  adopt(target.properties, source.properties);
  for (size_t place = 0; place < target.attributes.size(); ++place) {
    // The mark of a count would change the type of a column that exists.
    if (is_count(source.attributes[place])) continue;
    adopt(target.attributes[place].properties, source.attributes[place].properties);
  }
  for (size_t place = 0; place < target.rank(); ++place) {
    adopt(target.dimensions[place].properties, source.dimensions[place].properties);
  }
  return adopted;
}

class Writer final : public ArrayWriter {
 public:
  explicit Writer(std::shared_ptr<StoredArray> array) : array_(std::move(array)) {}

  NamedArray& array() override { return *array_; }

  void replace(NodePtr source) override {
    relation().require(Right::Insert);
    if (array_->newest().cells.cells > 0) relation().require(Right::Delete);
    const NodePtr cells = conform_attributes(source, schema());
    Draft draft(*array_, Draft::Author::Afl);
    draft.clear();
    Relocation relocation(cells->schema());
    for (size_t place = 0; place < schema().rank(); ++place) {
      const Dimension &from = cells->schema().dimensions[place], &to = schema().dimensions[place];
      std::optional<Column> labels = matching_labels(from, to, schema().name);
      if (!labels) continue;
      if (static_cast<int64_t>(labels->size) > to.range.length()) {
        throw error(sqlstate::outside_bounds, "dimension \"{}\" of array \"{}\" has room for {} labels, not {}",
                    to.name, schema().name, to.range.length(), labels->size);
      }
      if (labels->size > 0) relocation.shift(place, from.usable_range(), to.range.low);
      draft.set_labels(place, std::move(*labels));
    }
    draft.commit({.overwritten = relocation.apply(cells)});
    finish(source->schema());
  }

  void upsert(NodePtr source) override { add(source, schema().dataframe ? std::optional<size_t>(0) : std::nullopt); }
  void append(NodePtr source, size_t dimension) override { add(source, dimension); }

  void erase(NodePtr cells) override {
    relation().require(Right::Delete);
    Draft draft(*array_, Draft::Author::Afl);
    Relocation relocation(cells->schema());
    for (size_t place = 0; place < schema().rank(); ++place) {
      if (!array_->newest().axes[place].has_late_labels) continue;
      const Axis& axis = draft.axis(place);
      Vector<Row> slots(axis.size());
      for (Row position = 0; position < slots.size(); ++position) slots[position] = axis.slot_at(position);
      const Coordinate low = schema().dimensions[place].range.low;
      relocation.scatter(place, low, slots, low);
    }
    draft.commit({.erased = relocation.apply(std::move(cells))});
    array_ = array_->changed(schema());
  }

  void add_attributes(std::vector<Attribute> attributes) override {
    relation().require(Right::Own);
    Schema wider = schema();
    for (Attribute& attribute : attributes) {
      const auto is_named_so = [&](const auto& field) { return field.name == attribute.name; };
      if (std::any_of(wider.attributes.begin(), wider.attributes.end(), is_named_so) ||
          std::any_of(wider.dimensions.begin(), wider.dimensions.end(), is_named_so)) {
        throw error(sqlstate::duplicate_column, "array \"{}\" already has \"{}\"", wider.name, attribute.name);
      }
      wider.attributes.push_back(std::move(attribute));
    }
    check_limits(wider);
    relation().add_columns(wider, schema().attributes.size());
    write_schema(array_->table(), wider);
    array_ = array_->changed(std::move(wider));
    Draft(*array_, Draft::Author::Afl).commit({});
    array_ = array_->changed(schema());
  }

  void remove_versions_before(int64_t oldest_kept) override {
    relation().require(Right::Own);
    ChunkTable& table = array_->table();
    const int64_t last_removed = std::min(oldest_kept, array_->newest().number) - 1;
    const auto remove = [&](const StoredRow& row) { table.remove(row); };
    for_each_row(table, {.kind = RowKind::Version, .greatest_first_version = last_removed}, remove);
    for (const RowKind kind : {RowKind::Cells, RowKind::Labels}) for_each_row(table, {kind, {0, last_removed}}, remove);
    array_ = array_->changed(schema());
  }

 private:
  const Schema& schema() const { return array_->schema(); }
  ArrayRelation& relation() const { return array_->relation(); }

  void finish(const Schema& source) {
    Schema described = schema();
    if (array_->newest().number == 0 && adopt_properties(described, source)) write_schema(array_->table(), described);
    array_ = array_->changed(std::move(described));
  }

  // An insert, or with a dimension an append.
  void add(const NodePtr& source, std::optional<size_t> along) {
    relation().require(Right::Insert);
    const bool shifts = along && !schema().dimensions[*along].is_labelled();
    NodePtr cells = conform_attributes(source, schema());
    // To find its first cell, the source is read twice.
    if (shifts && cells->schema().dimensions[*along].usable_range().length() > 1) cells = make_buffer(cells);
    const auto opened = std::make_shared<OpenedNode>(cells);
    const Box box = bounding_box(opened->regions());

    Draft draft(*array_, Draft::Author::Afl);
    Relocation relocation(cells->schema());
    for (size_t place = 0; place < schema().rank(); ++place) {
      Dimension from = cells->schema().dimensions[place];
      const Dimension& to = schema().dimensions[place];
      const std::optional<Column> labels = matching_labels(from, to, schema().name);
      if (box.empty()) continue;
      if (labels) {
        from.labels = *labels;
        from.label_type = to.label_type;
        relocation.scatter(place, box[place].low, match(draft.axis(place), from, box[place], place == along),
                           to.range.low);
      } else if (place == along) {
        Range range = box[place];
        if (range.length() > 1) range.low = std::min(first_position(*opened, place), range.high);
        relocation.shift(place, range, draft.next_position(place));
      }
    }

    SetChange change;
    (relation().allows(Right::Update) ? change.overwritten : change.inserted) = relocation.apply(opened);
    change.refuse_occupied = [&](const Point&) {
      throw error(sqlstate::insufficient_privilege, "permission denied for array \"{}\"", schema().name)
          .with_detail("Overwriting a cell needs the UPDATE privilege.");
    };
    draft.commit(change);
    finish(source->schema());
  }

  // The slots for the labels at these positions of the source.
  Vector<Row> match(Axis& axis, const Dimension& source, Range positions, bool must_be_new) const {
    const LabelOrder order = order_of(source.labels);
    if (order == LabelOrder::Unsorted) static_cast<void>(LabelIndex(source));  // refuses a repeated label
    const Column labels = source.labels.slice(positions.low - source.range.low, positions.length());
    const size_t known = axis.size();
    Vector<Row> slots = axis.add(labels, order, schema().name);
    const auto old = std::find_if(slots.begin(), slots.end(), [&](Row slot) { return slot < known; });
    if (must_be_new && old != slots.end()) {
      throw error(sqlstate::unique_violation, "array \"{}\" already has the label {} on dimension \"{}\"",
                  schema().name, to_literal(labels.at(old - slots.begin())), source.name)
          .with_hint("To overwrite its cells, use insert.");
    }
    return slots;
  }

  std::shared_ptr<StoredArray> array_;
};

}  // namespace

std::unique_ptr<ArrayWriter> make_writer(std::shared_ptr<StoredArray> array) {
  return std::make_unique<Writer>(std::move(array));
}

}  // namespace scidb
