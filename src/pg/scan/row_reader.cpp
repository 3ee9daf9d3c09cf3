#include "pg/scan/row_reader.h"

#include "array/coded.h"
#include "engine/expression/evaluator.h"
#include "engine/expression/functions.h"
#include "engine/expression/tables.h"
#include "pg/scan/scaled_decimals.h"

namespace scidb::pg {
namespace {

// More keys than this would mostly miss a table of remembered results.
constexpr size_t most_remembered_keys = 1 << 16;
// Each takes a table of its own.
constexpr size_t most_remembered_columns = 16;

}  // namespace

RowReader::RowReader(const KeyedRows& keyed, const Expressions& keys, std::optional<KeyAxis> axis)
    : row_(keyed.key_number(keys)) {
  if (keys.size() != 1 || row_->kind == Expression::Kind::Constant) return;
  if (keyed.size() > most_remembered_keys || keyed.width() > most_remembered_columns) return;
  key_ = keys[0];
  row_of_input_ = keyed.key_number({function_input(key_->type)});
  // Where the key is a short axis, each position's row is found now.
  if (!axis || axis->range.empty() || volume({axis->range}) > most_remembered_keys) return;
  Box line(axis->dimension + 1, Range{0, 0});
  line.back() = axis->range;
  row_ = table_lookup({axis->dimension, axis->range.low, Evaluator(row_).evaluate(Tile::dense(line))});
  is_tabulated_ = true;
}

ExpressionPtr RowReader::read(FunctionRef<ExpressionPtr(ExpressionPtr)> of_row) const {
  return key_ && !is_tabulated_ ? remembered(of_row(row_of_input_), key_) : of_row(row_);
}

ExpressionPtr RowReader::column(const Column& values, const Type& type) const {
  const auto of_row = [&](ExpressionPtr place) { return value_at_row(values, type, std::move(place)); };
  const std::optional<CodedColumn> decimals = type.id == TypeId::Numeric ? scale_decimals(values) : std::nullopt;
  // Whatever is made of text alone, such as a group's number, then goes into the same table.
  if (!decimals) return key_ && is_bytes(type.id) ? remembered(of_row(row_of_input_), key_) : read(of_row);
  // Not into a table, which would hold text.
  const auto part = [&](const Column& numbers) {
    return numbers ? value_at_row(numbers, numbers.type, row_) : nullptr;
  };
  return decimal_text({part(decimals->values), decimals->scale, part(decimals->shown_scales)});
}

}  // namespace scidb::pg
