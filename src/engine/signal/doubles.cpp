#include "engine/signal/doubles.h"

#include "array/error.h"
#include "array/text.h"
#include "array/tile_ops.h"
#include "numeric/sums.h"

namespace scidb {

std::string place_text(const Schema& schema, const Point& point) {
  std::string text;
  for (size_t d = 0; d < point.size(); ++d) {
    const Dimension& axis = schema.dimensions[d];
    const Value value = axis.labels ? axis.labels.at(point[d] - axis.range.low) : Value::integer(point[d]);
    text += fmt::format("{}{} = {}", d == 0 ? "" : ", ", axis.name, to_literal(value));
  }
  return text;
}

void refuse_nulls(std::string_view step, const Schema& schema, const Tile& tile) {
  for (size_t attribute = 0; attribute < tile.columns.size(); ++attribute) {
    const Column& column = tile.columns[attribute];
    if (!column.has_missing()) continue;
    for (size_t row = 0; row < tile.size; ++row) {
      if (!column.is_missing(row) || tile.is_absent(row)) continue;
      throw error(sqlstate::data_exception, "{}: attribute \"{}\" is null at {}", step,
                  schema.attributes[attribute].name, place_text(schema, tile.point_at(row)))
          .with_hint("Fill the nulls with interpolate() or substitute(), or leave their lines out with filter().");
    }
  }
}

Column filled(const Column& column, const Buffer& mask, double filler) {
  if (!mask) return column;
  Column copy = Column::allocate(TypeId::Double, column.size);
  numeric::for_each_index(column.size, [&, marks = mask.as<uint8_t>()](size_t row) {
    copy.data<double>()[row] = marks[row] != 0 ? filler : column.data<double>()[row];
  });
  return copy;
}

void check_fits(double values) {
  if (values > UINT32_MAX) throw error(sqlstate::limit_exceeded, "cannot hold {:.3g} values at once", values);
}

std::vector<Column> allocate_doubles(size_t columns, double size) {
  check_fits(size);
  std::vector<Column> all;
  while (all.size() < columns) all.push_back(Column::allocate(TypeId::Double, static_cast<size_t>(size)));
  return all;
}

}  // namespace scidb
