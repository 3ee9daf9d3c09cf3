#include "afl/operators/arguments.h"

#include <algorithm>

#include "engine/label_index.h"

namespace scidb::afl {

std::vector<size_t> distinct_dimensions(Call& call, const Schema& input, bool before_option) {
  std::vector<size_t> dimensions;
  while (call.next_is(Syntax::Kind::Name)) {
    if (before_option && call.remaining() == 1 && !call.binder().find_field(call.peek(), input)) break;
    const size_t dimension = call.dimension(input);
    if (std::find(dimensions.begin(), dimensions.end(), dimension) == dimensions.end()) dimensions.push_back(dimension);
  }
  return dimensions;
}

ExpressionPtr position_on(const Dimension& axis, ExpressionPtr value) {
  if (!axis.is_labelled()) {
    if (is_integer(value->type.id)) return cast(std::move(value), TypeId::Int64);
    throw error(sqlstate::type_mismatch, "dimension \"{}\" has no labels, so it pairs with an integer, not a {}",
                axis.name, type_name(value->type));
  }
  struct Search {
    LabelIndex index;
    TypeId type;
    Coordinate first;
  };
  const auto kernel = [](const KernelCall& call) {
    const auto& [index, type, first] = *static_cast<const Search*>(call.state);
    const Vector<Row> rows = index.find({type, call.size, Buffer({}, call.arguments[0])});
    for (size_t i = 0; i < call.size; ++i) {
      call.result<Coordinate>()[i] = first + rows[i];
      call.out_missing[i] = rows[i] == no_row || (call.missing[0] && call.missing[0][i]);
    }
  };
  // A value is rounded to a float label, as a literal is.
  Dimension searched = axis;
  searched.label_type = is_floating(axis.label_type) ? axis.label_type : common_type(axis.label_type, value->type).id;
  if (axis.labels) searched.labels = cast_column(axis.labels, searched.label_type);
  Function find{"position", {searched.label_type}, TypeId::Int64, kernel, Nulls::Custom, false};
  find.state = std::make_shared<Search>(Search{LabelIndex(searched), searched.label_type, axis.range.low});
  return scidb::call(std::move(find), {cast(std::move(value), searched.label_type)});
}

}  // namespace scidb::afl
