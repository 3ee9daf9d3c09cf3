#include <algorithm>

#include "cluster/beside_chunks.h"
#include "cluster/shipment.h"
#include "engine/expression/evaluator.h"
#include "engine/expression/tables.h"
#include "engine/nodes/filter.h"
#include "engine/nodes/nodes.h"
#include "pg/scan/narrowing.h"
#include "pg/scan/on_server.h"
#include "pg/scan/restriction.h"
#include "pg/scan/selection.h"
#include "pg/scan/value_ranges.h"

namespace scidb::pg {
namespace {

using Kind = Term::Kind;

Range range_where(Comparison how, __int128 bound) {
  const __int128 low = how == Comparison::Greater ? bound + 1 : how < Comparison::Equal ? min_coordinate : bound;
  const __int128 high = how == Comparison::Less ? bound - 1 : how > Comparison::Equal ? max_coordinate : bound;
  if (low > max_coordinate || high < min_coordinate) return {0, -1};
  return {clamp_coordinate(low), clamp_coordinate(high)};
}

// Every value that a chunk with these statistics can have, if those are few. Else a place holder.
Column possible_values(const Statistics& statistics, TypeId type) {
  constexpr int64_t most_values = 1024;
  ColumnBuilder values(type);
  if (statistics.nulls > 0) values.push_missing();
  if (statistics.values == 0) return values.finish();
  if (statistics.min.is_null() || statistics.min.type != type || type == TypeId::Numeric) return {};
  if (statistics.min == statistics.max) {
    values.push_value(statistics.min);
    return values.finish();
  }
  return with_storage_type(type, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      const T low = statistics.min.as<T>(), high = statistics.max.as<T>();
      if (high < low || __int128{high} - low >= most_values) return Column();
      for (T value = low; value != high; ++value) values.push(value);
      values.push(high);
      return values.finish();
    }
    return Column();
  });
}

bool passes_any(const Evaluator& test, size_t attribute, const Column& values) {
  Tile candidates = Tile::dense({{1, static_cast<Coordinate>(values.size)}}, std::vector<Column>(attribute + 1));
  candidates.columns.back() = values;
  return cells_where(candidates, test.evaluate(candidates)).size > 0;
}

class Restriction {
 public:
  explicit Restriction(const Translator& translate)
      : translate_(translate), schema_(translate.schema()), limits_{schema_.box(), {}, {}, {}} {
    limits_.positions.resize(schema_.rank());
  }

  void add(Term condition) {
    if (is_empty(limits_.box)) return;
    const std::optional<size_t> column = sole_column(condition);
    const Field field = column ? translate_.field_at(*column) : Field();
    if (field.kind == Field::Kind::Dimension && narrow(condition, field.place)) return;
    ExpressionPtr test = translate_(condition);
    if (test->kind == Expression::Kind::Constant) {
      if (test->constant != Value::boolean(true)) limits_.box.front() = {0, -1};
      return;
    }
    if (field.kind == Field::Kind::Attribute) skip_chunks(condition, test, field.place);
    require(std::move(test));
  }

  std::shared_ptr<StoredCells> narrowed(const NodePtr& source) { return make_narrowed(source, std::move(limits_)); }
  const ExpressionPtr& filter() const { return filter_; }

 private:
  // Returns whether the condition, which reads only this dimension, has been dealt with.
  bool narrow(Term condition, size_t axis) {
    if (schema_.dimensions[axis].is_labelled()) {
      const ExpressionPtr test = translate_(condition);
      if (is_harmless(*test)) {
        test_labels(test, axis);
      } else if (!try_ahead([&] { test_labels(test, axis); })) {
        // The label at fault may have no cell, or none that passes the earlier conditions.
        require(test);
      }
      return true;
    }
    if (condition.kind() == Kind::In && condition[0].kind() == Kind::Column) {
      allow_only(axis, translate_.integers(condition[1]).members);
      return false;
    }
    const std::optional<ConstantTest> test = constant_test(condition, translate_);
    if (!test || test->tested.kind() != Kind::Column) return false;
    limits_.box[axis] = intersect(limits_.box[axis], range_where(test->how, test->bound.as<int64_t>()));
    return true;
  }

  void skip_chunks(Term condition, const ExpressionPtr& test, size_t attribute) {
    const std::vector<ValueBounds> ranges = attribute_ranges(condition, attribute, translate_);
    if (!ranges.empty()) limits_.bounds.push_back(hull_of(ranges));
    if (ranges.size() > 1) {
      limits_.tests.push_back({attribute, [ranges](const Statistics& statistics) {
                                 return std::any_of(ranges.begin(), ranges.end(), [&](const ValueBounds& range) {
                                   return may_lie_within(statistics, range);
                                 });
                               }});
    }
    const TypeId type = schema_.attributes[attribute].type.id;
    if (!ranges.empty() || is_floating(type)) return;
    const auto admits = [evaluator = Evaluator(test), attribute, type](const Statistics& statistics) {
      const Column values = possible_values(statistics, type);
      return values.size == 0 || passes_any(evaluator, attribute, values);
    };
    limits_.tests.push_back({attribute, admits, !is_harmless(*test)});
  }

  // Tests each label that earlier conditions have left.
  void test_labels(const ExpressionPtr& test, size_t axis) {
    const Range range = limits_.box[axis];
    Box line(schema_.rank(), Range{0, 0});
    line[axis] = range;
    Tile labels = Tile::dense(line);
    if (const Vector<Coordinate>& allowed = limits_.positions[axis]; !allowed.empty()) {
      labels.absent = Buffer::filled(labels.size, 1);
      for (const Coordinate position : allowed) labels.absent_bytes()[position - range.low] = 0;
    }
    const AxisTable* table = axis_table_of(*test);
    const Column truths =
        table ? table->values.slice(range.low - table->first, labels.size) : Evaluator(test).evaluate(labels);
    Vector<Coordinate> passing;
    for (size_t row = 0; row < labels.size; ++row) {
      if (truths.data<uint8_t>()[row] && !truths.is_missing(row) && !labels.is_absent(row)) {
        passing.push_back(range.low + static_cast<Coordinate>(row));
      }
    }
    allow_only(axis, std::move(passing));
    if (!limits_.positions[axis].empty()) require(table_lookup({axis, range.low, truths}));
  }

  void allow_only(size_t axis, Vector<Coordinate> positions) {
    Range& range = limits_.box[axis];
    std::erase_if(positions, [&](Coordinate position) { return !range.contains(position); });
    range = positions.empty() ? Range{0, -1} : Range{positions.front(), positions.back()};
    if (range.length() == static_cast<int64_t>(positions.size())) positions.clear();
    limits_.positions[axis] = std::move(positions);
  }

  void require(ExpressionPtr test) { filter_ = and_then(filter_, std::move(test)); }

  const Translator& translate_;
  const Schema& schema_;
  Limits limits_;
  ExpressionPtr filter_;
};

bool takes_decimals(const ExpressionPtr& expression) {
  return expression && std::ranges::any_of(expression->arguments, [](const ExpressionPtr& argument) {
           return argument->type.id == TypeId::Numeric || takes_decimals(argument);
         });
}

// Decimals that are made of integers are also best kept as those.
bool reads_coded(const Schema& schema, const Expressions& expressions) {
  if (std::ranges::any_of(expressions, takes_decimals)) return true;
  const std::vector<bool> read = request_for(schema, expressions).attributes;
  for (size_t place = 0; place < read.size(); ++place) {
    if (read[place] && is_bytes(schema.attributes[place].type.id)) return true;
  }
  return false;
}

}  // namespace

ExpressionPtr and_then(ExpressionPtr first, ExpressionPtr second) {
  if (!first) return second;
  if (!first->nullable || is_harmless(*second)) return logical_and(std::move(first), std::move(second));
  return if_else(std::move(first), std::move(second), constant(Value::boolean(false)));
}

Selection::Selection(const NodePtr& source, const List* conditions, const Translator& translate) {
  Restriction restriction(translate);
  for (const Term condition : Each<Term>(conditions)) restriction.add(condition);
  narrowed_ = restriction.narrowed(source);
  if (cluster::streams_from_servers(*source)) for_servers_ = conditions ? narrowed_for_servers(narrowed_) : source;
  filter_ = restriction.filter();
}

Selection Selection::where(ExpressionPtr test) const {
  Selection fewer = *this;
  fewer.filter_ = and_then(filter_, std::move(test));
  return fewer;
}

NodePtr Selection::cells() const {
  if (for_servers_) return cluster::beside_chunks(filter_ ? make_filter(for_servers_, filter_) : for_servers_);
  if (!filter_) return narrowed_;
  const Schema& schema = narrowed_->schema();
  Expressions all = every_attribute(schema);
  // Stored text and decimals are then decoded only for the cells that pass.
  const bool is_stored = dynamic_cast<const StoredCells*>(source().get()) != nullptr;
  if (!reads_coded(schema, is_stored ? all : Expressions{filter_})) return make_filter(narrowed_, filter_);
  return select_coded(narrowed_, filter_, schema.attributes, std::move(all));
}

NodePtr Selection::computed(Expressions outputs) const {
  std::vector<Attribute> attributes;
  for (const ExpressionPtr& output : outputs) attributes.push_back({"output", output->type, output->nullable});
  const Schema& schema = narrowed_->schema();
  const bool gives_text = std::ranges::any_of(attributes, [](const Attribute& one) { return is_bytes(one.type.id); });
  if (!for_servers_ && (schema.dataframe || gives_text || reads_coded(schema, outputs + Expressions{filter_}))) {
    return select_coded(narrowed_, filter_, std::move(attributes), std::move(outputs));
  }
  return make_compute(cells(), std::move(attributes), std::move(outputs));
}

}  // namespace scidb::pg
