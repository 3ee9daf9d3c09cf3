#include <algorithm>

#include "array/labels.h"
#include "engine/collect/by_value.h"
#include "engine/expression/functions.h"
#include "engine/nodes/nodes.h"
#include "pg/scan/aggregates.h"
#include "pg/scan/grouping.h"
#include "pg/scan/run_grouping.h"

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
    std::optional<Rows> groups = groups_->next();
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
    const size_t left = rows_->start(next_ + 1) - rows_->start(next_) - taken_, count = std::min(left, piece_rows);
    Rows piece{count, rows_->batch(next_, taken_, count)};
    taken_ = count == left ? 0 : taken_ + count;
    if (count == left) rows_->drop(next_++);
    return piece;
  }

 private:
  std::shared_ptr<RowSet> rows_;
  size_t next_ = 0, taken_ = 0;  // a batch, and how many of its rows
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
  std::vector<std::optional<size_t>> key_dimensions;
  for (const Term output : Each<Term>(outputs)) {
    if (output.kind() == Kind::Aggregate) {
      aggregates.push_back(output);
    } else if (output.kind() != Kind::Unused) {
      keys.add(translate(output));
      const std::optional<size_t> dimension = dimension_of_key(output, translate);
      key_dimensions.resize(keys.expressions().size(), dimension);
      if (dimension) dimensions.push_back(*dimension);
    }
  }
  const auto [arguments, of_arguments] = with_arguments_computed(cells, aggregates, translate);
  if (dimensions.size() == keys.expressions().size()) {
    return std::make_unique<GroupRows>(group_by_dimensions(arguments, dimensions, of_arguments.parts()), keys,
                                       of_arguments);
  }
  if (auto rows = group_runs(*arguments, keys.expressions(), key_dimensions, of_arguments.parts())) {
    return std::make_unique<GroupRows>(std::make_unique<StoredRows>(std::move(rows)), keys, of_arguments);
  }
  const Aggregation of_cells(aggregates, translate);
  return std::make_unique<GroupRows>(
      std::make_unique<StoredRows>(group_by_value(cells, keys.expressions(), of_cells.parts())), keys, of_cells);
}

}  // namespace scidb::pg
