#include "engine/expression/expression.h"

#include <algorithm>

#include "array/error.h"
#include "engine/expression/evaluator.h"

namespace scidb {
namespace {

using Kind = Expression::Kind;

// Sharing lets a short text stand for a vast tree.
constexpr size_t most_nodes = 50'000;

ExpressionPtr finish(Expression expression) {
  for (const ExpressionPtr& argument : expression.arguments) expression.size += argument->size;
  if (expression.size > most_nodes) {
    throw error(sqlstate::too_complex, "the expression has more than {} parts", most_nodes);
  }
  return std::make_shared<const Expression>(std::move(expression));
}

void look_up(const KernelCall& call) {
  const Column& values = static_cast<const AxisTable*>(call.state)->values;
  const Coordinate first = static_cast<const AxisTable*>(call.state)->first;
  const auto* at = call.argument<Coordinate>(0);
  with_width(width_of(values.type), [&]<class T>(T zero) {
    const T* table = values.data<T>();
    T* out = call.result<T>();
    for (size_t i = 0, size = call.size, known = values.size; i < size; ++i) {
      const auto row = static_cast<uint64_t>(at[i] - first);
      out[i] = row < known ? table[row] : zero;
    }
  });
  for (size_t i = 0; values.missing && i < call.size; ++i) {
    const auto row = static_cast<uint64_t>(at[i] - first);
    call.out_missing[i] = row < values.size ? values.missing_bytes()[row] : 0;
  }
}

// Computes now what depends on constants alone, or on those and one axis's labels.
ExpressionPtr folded(Expression expression) {
  ExpressionPtr whole = finish(expression);
  const AxisTable* axis = nullptr;
  Tile positions = Tile::dense({{0, 0}});
  for (ExpressionPtr& argument : expression.arguments) {
    if (argument->kind == Kind::Constant) continue;
    const AxisTable* table = axis_table_of(*argument);
    if (!table || !table->values || (axis && axis->dimension != table->dimension)) return whole;
    if (axis && (axis->first != table->first || axis->values.size != table->values.size)) return whole;
    axis = table;
    argument = finish({Kind::Attribute, argument->type, argument->nullable, {}, positions.columns.size()});
    positions.columns.push_back(table->values);
    positions.size = table->values.size;
  }
  Column values;
  try {
    values = Evaluator(finish(std::move(expression))).evaluate(positions);
  } catch (const Error& failure) {
    // It may stand in a branch that no cell takes.
    if (failure.state.code.starts_with("22") || failure.state == sqlstate::not_null_violation) return whole;
    throw;
  }
  // Types must not depend on labels, which are unknown while a statement is described.
  Expression result = axis ? *table_lookup({axis->dimension, axis->first, values}) : *constant(values.at(0));
  result.type = whole->type;
  if (axis) result.nullable = whole->nullable;
  return std::make_shared<const Expression>(std::move(result));
}

ExpressionPtr logical(Kind kind, ExpressionPtr left, ExpressionPtr right) {
  const bool nullable = left->nullable || right->nullable;
  return folded({kind, TypeId::Bool, nullable, {}, 0, {}, {std::move(left), std::move(right)}});
}

}  // namespace

ExpressionPtr constant(Value value) {
  const Type type = value.type;
  return constant(std::move(value), type);
}

ExpressionPtr constant(Value value, const Type& type) {
  return finish({Kind::Constant, type, value.is_null(), std::move(value)});
}

ExpressionPtr attribute_of(const Schema& schema, size_t attribute) {
  const Attribute& source = schema.attributes[attribute];
  return finish({Kind::Attribute, source.type, source.nullable, {}, attribute});
}

ExpressionPtr coordinate_of(size_t dimension) {
  return finish({Kind::Coordinate, TypeId::Int64, false, {}, dimension});
}

ExpressionPtr dimension_of(const Schema& schema, size_t dimension) {
  const Dimension& axis = schema.dimensions[dimension];
  if (!axis.is_labelled()) return coordinate_of(dimension);
  return table_lookup({dimension, axis.range.low, axis.labels ? axis.labels : Column{axis.label_type}});
}

ExpressionPtr table_lookup(AxisTable table) {
  const TypeId type = table.values.type;
  const bool nullable = static_cast<bool>(table.values.missing);
  ExpressionPtr position = coordinate_of(table.dimension);
  Function function{.name = "label",
                    .parameters = {TypeId::Int64},
                    .result = type,
                    .kernel = look_up,
                    .nulls = nullable ? Nulls::Custom : Nulls::Plain,
                    .reads_skip = false,
                    .state = std::make_shared<AxisTable>(std::move(table))};
  return finish({Kind::Call, type, nullable, {}, 0, std::move(function), {std::move(position)}});
}

const AxisTable* axis_table_of(const Expression& expression) {
  if (expression.kind != Kind::Call || expression.function.kernel != look_up) return nullptr;
  return static_cast<const AxisTable*>(expression.function.state.get());
}

ExpressionPtr call(Function function, std::vector<ExpressionPtr> arguments) {
  const bool nullable = function.nulls == Nulls::Custom
                            ? !function.never_null
                            : std::any_of(arguments.begin(), arguments.end(), [](auto& a) { return a->nullable; });
  const TypeId type = function.result;
  return folded({Kind::Call, type, nullable, {}, 0, std::move(function), std::move(arguments)});
}

ExpressionPtr if_else(ExpressionPtr condition, ExpressionPtr then, ExpressionPtr otherwise) {
  const bool nullable = then->nullable || otherwise->nullable;
  const Type type = then->type;
  return folded({Kind::If, type, nullable, {}, 0, {}, {std::move(condition), std::move(then), std::move(otherwise)}});
}

ExpressionPtr logical_and(ExpressionPtr left, ExpressionPtr right) {
  return logical(Kind::And, std::move(left), std::move(right));
}

ExpressionPtr logical_or(ExpressionPtr left, ExpressionPtr right) {
  return logical(Kind::Or, std::move(left), std::move(right));
}

void mark_attributes(const Expression& expression, std::vector<bool>& attributes) {
  if (expression.kind == Kind::Attribute) attributes[expression.place] = true;
  for (const ExpressionPtr& argument : expression.arguments) mark_attributes(*argument, attributes);
}

}  // namespace scidb
