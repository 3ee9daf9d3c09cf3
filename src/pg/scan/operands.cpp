#include <algorithm>

#include "engine/expression/functions.h"
#include "pg/scan/aggregates.h"
#include "pg/scan/decimal_totals.h"
#include "pg/scan/kernels.h"
#include "pg/scan/operands.h"
#include "pg/scan/percentiles.h"

namespace scidb::pg {
namespace {

bool reads_any_attribute(const Expression& expression) {
  return expression.kind == Expression::Kind::Attribute ||
         std::any_of(expression.arguments.begin(), expression.arguments.end(),
                     [](const ExpressionPtr& argument) { return reads_any_attribute(*argument); });
}

}  // namespace

bool is_same_term(Term a, Term b) {
  return server([&] { return equal(a.list(), b.list()); });
}

std::shared_ptr<DecimalLayout> Lessons::layout_of(Term value, bool squared) {
  for (const Layout& known : layouts_) {
    if (known.squared == squared && is_same_term(known.value, value)) return known.layout;
  }
  auto layout = std::make_shared<DecimalLayout>();
  layout->wide = has_quotient(value);
  layouts_.push_back({value, squared, layout});
  return layout;
}

std::shared_ptr<ValueNumbers> Lessons::new_numbers(Term key, TypeId type, double greatest_share) {
  for (const Numbering& known : numberings_) {
    if (!known.numbers && is_same_term(known.key, key)) return nullptr;
  }
  constexpr double few = 100'000;
  const double most = greatest_share < 1 ? std::clamp(greatest_share * expected_rows, few, double{no_row}) : no_row;
  auto numbers = std::make_shared<ValueNumbers>(type, static_cast<size_t>(most));
  numberings_.push_back({key, numbers.get()});
  return numbers;
}

void Lessons::give_up(const ValueNumbers* numbers) {
  // An earlier start may have had other numbers at the same address.
  const auto is_it = [&](const Numbering& known) { return known.numbers == numbers; };
  std::find_if(numberings_.rbegin(), numberings_.rend(), is_it)->numbers = nullptr;
}

void Lessons::learn_until_done(FunctionRef<void()> attempt) {
  for (;;) {
    try {
      return attempt();
    } catch (const ValueNumbers::Unsuitable& failure) {
      give_up(failure.numbers);
    } catch (const LargeFloats&) {
      has_large_floats = true;
    } catch (const AwkwardDecimals&) {
      has_awkward_decimals = true;
    } catch (const ManyValues&) {
      has_many_values = true;
    } catch (const StartOver&) {
      continue;
    }
  }
}

ExpressionPtr Operands::add(ExpressionPtr expression) {
  schema_.attributes.push_back({"operand", expression->type, expression->nullable});
  expressions_.push_back(with_tables_extended(expression));
  return attribute_of(schema_, expressions_.size() - 1);
}

ExpressionPtr Operands::once(Term term, Use use, FunctionRef<ExpressionPtr(ExpressionPtr)> make) {
  for (const Known& known : known_) {
    if (known.use == use && is_same_term(known.term, term)) return known.attribute;
  }
  return known_.emplace_back(Known{term, use, add(make(translate_(term)))}).attribute;
}

ExpressionPtr Operands::value(Term term) {
  return once(term, Use::Value, [](ExpressionPtr value) { return value; });
}

ExpressionPtr Operands::rank(Term term) {
  if (computing_type(term.type()) == TypeId::Int64) return value(term);
  return once(term, Use::Rank, [](ExpressionPtr value) { return sql_rank(std::move(value)); });
}

ExpressionPtr Operands::presence(Term term) {
  if (!is_bytes(translate_(term)->type.id)) return value(term);
  return once(term, Use::Presence, [](ExpressionPtr value) {
    return if_else(call_function("is_null", {std::move(value)}), constant(Value::null(TypeId::Bool)),
                   constant(Value::boolean(true)));
  });
}

std::optional<Operands::Scaled> Operands::scaled(Term decimal, bool squared) {
  const std::shared_ptr<DecimalLayout> layout = lessons_.layout_of(decimal, squared);
  if (layout->wide) return std::nullopt;
  const auto operand = [&](const ExpressionPtr& value) {
    return squared ? decimal_call(DecimalOperation::Multiply, {value, value}) : value;
  };
  if (lessons_.survey && layout->scale < 0) lessons_.survey(operand(translate_(decimal)), *layout);
  Scaled result{
      once(decimal, squared ? Use::SquaredIntegers : Use::Integers,
           [&](const ExpressionPtr& value) { return decimal_integers(operand(value), layout, layout->mixed); }),
      nullptr, layout};
  if (!layout->mixed) return result;
  result.shown = once(decimal, squared ? Use::SquaredShown : Use::Shown,
                      [&](const ExpressionPtr& value) { return decimals_shown(operand(value)); });
  return result;
}

ExpressionPtr Operands::packed(Term decimal) {
  return once(decimal, Use::Packed, [](ExpressionPtr value) { return packed_decimals(std::move(value)); });
}

Key::Key(Term term, const Translator& translate, Lessons& lessons)
    : coded_(translate(term)), reads_attribute_(reads_any_attribute(*coded_)) {
  const TypeId type = coded_->type.id;
  if ((!reads_attribute_ && !remembers(*coded_)) || type == TypeId::Bool) return;
  if (remembers(*coded_) || (is_bytes(type) && type != TypeId::Numeric))
    numbers_ = lessons.new_numbers(term, type, remembers(*coded_) ? 1 : 0.04);
  if (numbers_) {
    coded_ = ValueNumbers::number_of(numbers_, coded_);
  } else if (type == TypeId::Numeric) {
    const std::shared_ptr<DecimalLayout> layout = lessons.layout_of(term);
    if (!layout->mixed && !layout->wide) coded_ = decimal_integers(coded_, layout_ = layout, false);
  }
}

// The engine forms no group of a missing key. So one that may be null becomes a value, and whether it is null.
Expressions Key::parts(Operands* operands) const {
  const ExpressionPtr key = operands ? operands->add(coded_) : with_tables_extended(coded_);
  if (!coded_->nullable) return {key};
  const ExpressionPtr is_null = call_function("is_null", {key});
  return {if_else(is_null, constant(Value::zero(key->type.id), key->type), key), is_null};
}

Column Key::values(std::span<const Column> parts) const {
  Column column = parts[0];
  if (numbers_) return take(numbers_->values(), {column.data<Row>(), column.size});
  if (coded_->nullable) column.missing = parts[1].values;
  return layout_ ? decimals_of(std::move(column), *layout_) : column;
}

Column Key::presence(std::span<const Column> parts) const {
  Column column = parts[0];
  if (coded_->nullable) column.missing = parts[1].values;
  if (numbers_) {
    column.missing = Buffer::allocate(column.size);
    std::transform(column.data<Row>(), column.data<Row>() + column.size, column.missing_bytes(), std::logical_not());
  }
  return {TypeId::UInt8, column.size, column.values, column.missing};
}

Column decimals_of(Column integers, const DecimalLayout& layout) {
  return plain_column({std::move(integers), CodedColumn::Form::Scaled, {}, std::max(layout.scale.load(), 0)});
}

}  // namespace scidb::pg
