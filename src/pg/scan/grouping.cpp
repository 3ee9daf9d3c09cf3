#include <algorithm>
#include <deque>

#include "array/labels.h"
#include "engine/aggregate/group_states.h"
#include "engine/collect/by_value.h"
#include "engine/collect/key_table.h"
#include "engine/expression/functions.h"
#include "engine/nodes/nodes.h"
#include "pg/scan/aggregates.h"
#include "pg/scan/grouping.h"

namespace scidb::pg {
namespace {

using Kind = Term::Kind;

// The query's aggregates, as the engine's.
class Aggregation {
 public:
  Aggregation(const std::vector<Term>& terms, FunctionRef<ExpressionPtr(Term)> argument) {
    for (const Term term : terms) {
      std::vector<ExpressionPtr> arguments(term.size());
      for (int place = 0; place < term.size(); ++place) arguments[place] = argument(term[place]);
      aggregates_.push_back(bind_sql_aggregate(term, arguments));
    }
  }

  std::vector<Aggregate> parts() const {
    std::vector<Aggregate> all;
    for (const SqlAggregate& aggregate : aggregates_)
      all.insert(all.end(), aggregate.parts.begin(), aggregate.parts.end());
    return all;
  }

  void append_results(std::span<const Column> parts, std::vector<Column>& results) const {
    for (const SqlAggregate& aggregate : aggregates_) {
      results.push_back(aggregate.finish(parts.first(aggregate.parts.size())));
      parts = parts.subspan(aggregate.parts.size());
    }
  }

 private:
  std::vector<SqlAggregate> aggregates_;
};

// The engine forms no group of a missing key. So a key that may be null becomes two: a value, and whether it is null.
class Keys {
 public:
  void add(const ExpressionPtr& key) {
    nullable_.push_back(key->nullable);
    if (!key->nullable) return expressions_.push_back(key);
    const ExpressionPtr is_null = call_function("is_null", {key});
    expressions_.push_back(if_else(is_null, constant(Value::zero(key->type.id)), key));
    expressions_.push_back(is_null);
  }
  const std::vector<ExpressionPtr>& expressions() const { return expressions_; }

  // Takes the keys off the front of the columns.
  std::vector<Column> take_from(std::span<const Column>& columns) const {
    std::vector<Column> keys;
    for (const bool nullable : nullable_) {
      keys.push_back(columns.front());
      if (nullable) keys.back().missing = columns[1].values;
      columns = columns.subspan(nullable ? 2 : 1);
    }
    return keys;
  }

 private:
  std::vector<ExpressionPtr> expressions_;
  std::vector<bool> nullable_;
};

// Turns rows of keys and the engine's aggregates into the query's.
class GroupRows final : public RowSource {
 public:
  GroupRows(RowSourcePtr groups, Keys keys, Aggregation aggregation)
      : groups_(std::move(groups)), keys_(std::move(keys)), aggregation_(std::move(aggregation)) {}

  std::optional<Rows> next() override {
    const std::optional<Rows> groups = groups_->next();
    if (!groups || groups->size == 0) return groups;
    std::span<const Column> columns = groups->columns;
    Rows rows{groups->size, keys_.take_from(columns)};
    aggregation_.append_results(columns, rows.columns);
    return rows;
  }

 private:
  RowSourcePtr groups_;
  Keys keys_;
  Aggregation aggregation_;
};

class StoredRows final : public RowSource {
 public:
  explicit StoredRows(std::shared_ptr<RowSet> rows) : rows_(std::move(rows)) {}

  std::optional<Rows> next() override {
    if (next_ == rows_->batch_count()) return std::nullopt;
    Batch batch = rows_->batch(next_);
    rows_->drop(next_++);
    return Rows{row_count(batch), std::move(batch)};
  }

 private:
  std::shared_ptr<RowSet> rows_;
  size_t next_ = 0;
};

// The dimension that a key is, if each of its positions is a group of its own.
std::optional<size_t> dimension_of_key(Term key, const Translator& translate) {
  if (key.kind() != Kind::Column) return std::nullopt;
  const auto [kind, place] = translate.field_of(key);
  if (kind != Field::Kind::Dimension) return std::nullopt;
  const Dimension& axis = translate.schema().dimensions[place];
  if (axis.is_labelled() && order_of(axis.labels) == LabelOrder::Unsorted) return std::nullopt;
  return place;
}

RowSourcePtr group_by_dimensions(const NodePtr& cells, const std::vector<size_t>& keys, std::vector<Aggregate> parts) {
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
  return read_cells(make_group(cells, std::move(dimensions), std::move(axes), std::move(parts)), std::move(fields),
                    TileReader::Order::RowMajor);
}

// How many of the first dimensions decide the value. One more than there are, if an attribute does.
size_t leading_dimensions(const Expression& key, size_t rank) {
  size_t count = key.kind == Expression::Kind::Attribute    ? rank + 1
                 : key.kind == Expression::Kind::Coordinate ? key.place + 1
                                                            : 0;
  for (const ExpressionPtr& argument : key.arguments) count = std::max(count, leading_dimensions(*argument, rank));
  return count;
}

// For keys that only the first dimensions decide, such as the month in a cube over time: each run of cells in the
// other dimensions is looked up once, and folded as a whole.
class RunGroups {
 public:
  RunGroups(const std::vector<Evaluator>& keys, size_t leading, const AggregateList& aggregates)
      : keys_(keys), leading_(leading), states_(aggregates) {}

  void add(const Tile& tile) {
    if (tile.is_sparse()) return states_.add(tile, number(tile));
    Box first_cells = tile.box;
    for (size_t axis = leading_; axis < first_cells.size(); ++axis) first_cells[axis].high = first_cells[axis].low;
    Tile runs = Tile::dense(std::move(first_cells));
    const size_t length = tile.size / runs.size;
    if (tile.absent) runs.absent = Buffer::allocate(runs.size);
    for (size_t run = 0; tile.absent && run < runs.size; ++run) {
      runs.absent_bytes()[run] = count_zeros(tile.absent_bytes() + run * length, length) == 0;
    }
    const Vector<Row> groups = number(runs);
    if (states_.size() == 0) return;
    std::vector<Stripe> stripes(runs.size);
    for (size_t run = 0; run < runs.size; ++run) {
      // An empty run adds nothing to whichever group it is given to.
      stripes[run] = {run * length, 1, 0, length, groups[run] == no_row ? 0 : groups[run], length, 0};
    }
    states_.add(tile, stripes);
  }

  void merge(const RunGroups& later) {
    if (!later.found_.empty()) states_.merge(later.states_, number(concatenate(later.found_)));
  }

  Rows finish() {
    if (found_.empty()) return {};
    Rows rows{states_.size(), concatenate(found_)};
    for (Column& column : states_.finish()) rows.columns.push_back(std::move(column));
    return rows;
  }

 private:
  Vector<Row> number(const Tile& tile) {
    Batch keys;
    keys.reserve(keys_.size());
    for (const Evaluator& key : keys_) keys.push_back(key.evaluate(tile));
    keys.front().missing = tile.absent;
    return number(keys);
  }

  Vector<Row> number(const Batch& keys) {
    Vector<Row> firsts;
    Vector<Row> groups = table_.insert(keys, &firsts);
    if (!firsts.empty()) found_.push_back(take_detached(keys, firsts));
    states_.resize(table_.size());
    return groups;
  }

  const std::vector<Evaluator>& keys_;
  size_t leading_;
  KeyTable table_;
  std::vector<Batch> found_;
  GroupStates states_;
};

constexpr size_t run_lanes = 8;

// How many dimensions the keys read, if runs pay and there cannot be too many groups for memory.
std::optional<size_t> run_dimensions(const Schema& schema, const Keys& keys, size_t part_count) {
  size_t leading = 0;
  for (const ExpressionPtr& key : keys.expressions())
    leading = std::max(leading, leading_dimensions(*key, schema.rank()));
  if (leading >= schema.rank()) return std::nullopt;
  Box deciding = schema.box();
  deciding.resize(leading);
  constexpr size_t state_bytes = 64;
  const size_t group_bytes = run_lanes * state_bytes * (keys.expressions().size() + part_count);
  return volume(deciding) * static_cast<double>(group_bytes) < static_cast<double>(memory_limit()) / 2
             ? std::optional(leading)
             : std::nullopt;
}

Rows group_runs(Node& cells, const Keys& keys, size_t leading, std::vector<Aggregate> parts) {
  const AggregateList aggregates(std::move(parts));
  const std::vector<Evaluator> evaluators(keys.expressions().begin(), keys.expressions().end());
  Request request = request_for_fields(cells.schema(), {});
  aggregates.mark_attributes(request.attributes);
  std::deque<RunGroups> lanes;
  while (lanes.size() < run_lanes) lanes.emplace_back(evaluators, leading, aggregates);
  for_each_tile_in_lanes(cells, cells.open(std::move(request)), lanes.size(),
                         [&](size_t lane, const Tile& tile) { lanes[lane].add(tile); });
  for (size_t lane = 1; lane < lanes.size(); ++lane) lanes.front().merge(lanes[lane]);
  return lanes.front().finish();
}

// Several of the engine's aggregates may read one argument, which is then computed beforehand and so only once.
std::pair<NodePtr, Aggregation> with_arguments_computed(const NodePtr& cells, const std::vector<Term>& aggregates,
                                                        const Translator& translate) {
  Schema arguments;
  std::vector<ExpressionPtr> expressions;
  Aggregation aggregation(aggregates, [&](Term argument) {
    expressions.push_back(translate(argument));
    arguments.attributes.push_back({"argument", expressions.back()->type, expressions.back()->nullable});
    return attribute_of(arguments, expressions.size() - 1);
  });
  return {make_compute(cells, std::move(arguments.attributes), std::move(expressions)), std::move(aggregation)};
}

}  // namespace

RowSourcePtr group_cells(const NodePtr& cells, const List* outputs, const Translator& translate) {
  Keys keys;
  std::vector<Term> aggregates;
  std::vector<size_t> dimensions;
  for (const Term output : Each<Term>(outputs)) {
    if (output.kind() == Kind::Aggregate) {
      aggregates.push_back(output);
    } else if (output.kind() != Kind::Unused) {
      keys.add(translate(output));
      if (const auto dimension = dimension_of_key(output, translate)) dimensions.push_back(*dimension);
    }
  }
  const auto [arguments, of_arguments] = with_arguments_computed(cells, aggregates, translate);
  if (dimensions.size() == keys.expressions().size()) {
    return std::make_unique<GroupRows>(group_by_dimensions(arguments, dimensions, of_arguments.parts()), keys,
                                       of_arguments);
  }
  if (const auto leading = run_dimensions(cells->schema(), keys, of_arguments.parts().size())) {
    return std::make_unique<GroupRows>(given_rows(group_runs(*arguments, keys, *leading, of_arguments.parts())), keys,
                                       of_arguments);
  }
  const Aggregation of_cells(aggregates, translate);
  return std::make_unique<GroupRows>(
      std::make_unique<StoredRows>(group_by_value(cells, keys.expressions(), of_cells.parts())), keys, of_cells);
}

}  // namespace scidb::pg
