#include <algorithm>
#include <charconv>
#include <utility>

#include "cluster/plan_format.h"
#include "engine/expression/functions.h"
#include "engine/expression/kernels.h"
#include "pg/datums.h"
#include "pg/scan/decimals.h"
#include "pg/scan/kernels.h"

extern "C" {
#include <catalog/pg_type.h>
#include <utils/builtins.h>
}

namespace scidb::pg {
namespace {

using Text = std::string_view;
using enum DecimalOperation;

std::vector<TypeId> parameters_of(DecimalOperation operation) {
  if (takes_two_decimals(operation)) return {TypeId::Numeric, TypeId::Numeric};
  if (takes_integer(operation)) return {TypeId::Numeric, TypeId::Int32};
  return {operation == OfInteger ? TypeId::Int64 : TypeId::Numeric};
}

TypeId result_of(DecimalOperation operation) {
  return operation == ToDouble ? TypeId::Double : operation == ToInteger ? TypeId::Int64 : TypeId::Numeric;
}

PGFunction server_function(DecimalOperation operation) {
  switch (operation) {
    case Add: return numeric_add;
    case Subtract: return numeric_sub;
    case Multiply: return numeric_mul;
    case Divide: return numeric_div;
    case Round: return numeric_round;
    case Truncate: return numeric_trunc;
    case Floor: return numeric_floor;
    case Ceiling: return numeric_ceil;
    case CheckPrecision: return numeric;
    case Negate: return numeric_uminus;
    case Absolute: return numeric_abs;
    case OfInteger: return int8_numeric;
    case ToInteger: return numeric_int8;
    case ToDouble: break;
  }
  return numeric_float8;
}

// Leaves the rows to the server's own function.
void compute_on_server(const KernelCall& call, DecimalOperation operation, std::span<const Row> rows) {
  const std::vector<TypeId> parameters = parameters_of(operation);
  const TypeId type = result_of(operation);
  Column results;
  on_backend_thread([&] {
    const ScratchContext scratch;
    const ContextSwitch in_scratch(scratch.get());
    std::vector<Datum> values(rows.size()), others(rows.size());
    const Buffer nulls = Buffer::allocate(rows.size(), sizeof(bool));
    for (size_t place = 0; place < parameters.size(); ++place) {
      const Column all{parameters[place], call.size, Buffer(Owner(), call.arguments[place])};
      to_datums(take(all, rows), sql_type_of(all.type), (place == 0 ? values : others).data(), nulls.as<bool>());
    }
    for (size_t i = 0; i < rows.size(); ++i) {
      checkpoint();
      values[i] = server([&] { return DirectFunctionCall2(server_function(operation), values[i], others[i]); });
    }
    results = from_datums(type, sql_type_of(type).oid, values, nulls.as<bool>());
  });
  call.text->keep(results.text);
  with_width(width_of(type), [&]<class T>(T) {
    for (size_t i = 0; i < rows.size(); ++i) call.result<T>()[rows[i]] = results.data<T>()[i];
  });
}

std::optional<Decimal> result_at(const KernelCall& call, DecimalOperation operation, size_t row) {
  if (operation == OfInteger) return Decimal{call.argument<int64_t>(0)[row], 0};
  const std::optional<Decimal> first = Decimal::parse(call.argument<Text>(0)[row]);
  std::optional<Decimal> second = Decimal{takes_integer(operation) ? call.argument<int32_t>(1)[row] : 0, 0};
  if (takes_two_decimals(operation)) second = Decimal::parse(call.argument<Text>(1)[row]);
  if (!first || !second) return std::nullopt;
  return compute_decimal(operation == ToInteger ? Round : operation, *first, *second);
}

// Returns whether it could.
bool compute_row(const KernelCall& call, DecimalOperation operation, size_t row) {
  if (operation == ToDouble) {
    const Text text = call.argument<Text>(0)[row];
    const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), call.result<double>()[row]);
    return fault == std::errc() && end == text.data() + text.size();
  }
  const std::optional<Decimal> result = result_at(call, operation, row);
  if (!result) return false;
  if (operation == ToInteger)
    return (call.result<int64_t>()[row] = static_cast<int64_t>(result->integer)) == result->integer;
  Decimal::Text room;
  call.result<Text>()[row] = call.text->copy(result->write(room));
  return true;
}

void compute_text(const KernelCall& call) {
  const DecimalOperation operation = *static_cast<const DecimalOperation*>(call.state);
  if (const TypeId type = result_of(operation); !is_bytes(type)) std::memset(call.out, 0, call.size * width_of(type));
  Vector<Row> left_over;
  for (size_t row = 0; row < call.size; ++row) {
    if (!call.skips(row) && !compute_row(call, operation, row)) left_over.push_back(row);
  }
  if (!left_over.empty()) compute_on_server(call, operation, left_over);
}

void compare_text(const KernelCall& call) {
  const Comparison how = *static_cast<const Comparison*>(call.state);
  for (size_t row = 0; row < call.size; ++row) {
    const Text a = call.argument<Text>(0)[row], b = call.argument<Text>(1)[row];
    call.result<uint8_t>()[row] = !call.skips(row) && holds(how, compare_decimals(a, b));
  }
}

void integers_of_text(const KernelCall& call) {
  const auto& use = *static_cast<const LayoutUse*>(call.state);
  for (size_t row = 0; row < call.size; ++row) {
    call.result<int64_t>()[row] = 0;
    if (call.skips(row)) continue;
    const std::optional<Decimal> value = Decimal::parse(call.argument<Text>(0)[row]);
    const std::optional<__int128> integer = value ? value->at_scale(use.admit(value->scale, false)) : std::nullopt;
    if (!integer || *integer != static_cast<int64_t>(*integer)) use.give_up();
    call.result<int64_t>()[row] = static_cast<int64_t>(*integer);
  }
}

uint8_t shown_in(Text text) {
  const size_t point = text.find('.');
  return point == Text::npos ? 0 : std::min<size_t>(text.size() - point - 1, UINT8_MAX);
}

void pack_text(const KernelCall& call) {
  char* bytes = call.text->allocate(call.size * PackedDecimal::size);
  for (size_t row = 0; row < call.size; ++row, bytes += PackedDecimal::size) {
    if (call.skips(row)) continue;
    const Text text = call.argument<Text>(0)[row];
    if (const std::optional<Decimal> value = Decimal::parse(text); value && PackedDecimal::write(*value, bytes)) {
      call.result<Text>()[row] = {bytes, PackedDecimal::size};
    } else if (text == "NaN" || text == "Infinity" || text == "-Infinity") {
      call.result<Text>()[row] = text;
    }
  }
}

// The next three let these calls travel to another server. The state of one goes as two small numbers.
Column state_of(const Function& function) {
  const DecimalCall call(function);
  int64_t numbers[2] = {};
  if (call.kind == DecimalCall::Kind::Operation) numbers[0] = static_cast<int64_t>(call.operation);
  if (call.kind == DecimalCall::Kind::Compare) numbers[0] = static_cast<int64_t>(call.how);
  if (call.use) {
    numbers[0] = call.use->layout->scale;
    numbers[1] = call.use->allows_mixed;
  }
  return Column::from_values(TypeId::Int64, {{Value::integer(numbers[0]), Value::integer(numbers[1])}});
}

ExpressionPtr remake_call(std::string_view name, TypeId /*result*/, std::vector<ExpressionPtr> arguments,
                          const Column& state) {
  if (state.type != TypeId::Int64 || state.size != 2 || state.data<int64_t>()[0] < 0) return nullptr;
  const int64_t number = state.data<int64_t>()[0];
  const auto takes = [&](const std::vector<TypeId>& types) {
    return std::equal(types.begin(), types.end(), arguments.begin(), arguments.end(),
                      [](TypeId type, const ExpressionPtr& argument) { return type == argument->type.id; });
  };
  constexpr TypeId decimal = TypeId::Numeric;
  if (name == "sql decimal" && number <= static_cast<int64_t>(ToDouble)) {
    const auto operation = static_cast<DecimalOperation>(number);
    return takes(parameters_of(operation)) ? decimal_call(operation, std::move(arguments)) : nullptr;
  }
  if (name == "sql decimal comparison" && number <= static_cast<int64_t>(Comparison::Greater) &&
      takes({decimal, decimal}))
    return decimal_compare(static_cast<Comparison>(number), arguments[0], arguments[1]);
  if (!takes({decimal}) || number > most_int64_scale) return nullptr;
  if (name != "sql decimal integers") return decimals_shown(arguments[0]);
  const auto layout = std::make_shared<DecimalLayout>();
  layout->scale = static_cast<int>(number);
  return decimal_integers(arguments[0], layout, state.data<int64_t>()[1] != 0);
}

bool has_usable_integer(const Function& function, std::span<const ExpressionPtr> arguments) {
  const DecimalCall call(function);
  if (call.kind != DecimalCall::Kind::Operation || !takes_integer(call.operation)) return true;
  const Value& given = arguments.back()->constant;
  return !given.is_null() && (!rounds(call.operation) || given.as<uint32_t>() <= most_int64_scale);
}

const cluster::FamilyRegistration family_registration(cluster::FunctionFamily{"sql decimals", remake_call, state_of,
                                                                              has_usable_integer});

}  // namespace

int LayoutUse::admit(int scale, bool varies) const {
  if (scale > most_int64_scale) give_up();
  int known = layout->scale;
  while (known < scale && !layout->scale.compare_exchange_weak(known, scale)) {
  }
  if (known < 0) known = scale;
  const bool differs = varies || scale != known;
  if (differs && !layout->mixed) layout->mixed = true;
  if (scale > known || (differs && !allows_mixed)) throw StartOver();
  return known;
}

void LayoutUse::give_up() const {
  layout->wide = true;
  throw StartOver();
}

DecimalCall::DecimalCall(const Function& function) {
  const void* state = function.state.get();
  if (function.kernel == compute_text) {
    kind = Kind::Operation;
    operation = *static_cast<const DecimalOperation*>(state);
  } else if (function.kernel == compare_text) {
    kind = Kind::Compare;
    how = *static_cast<const Comparison*>(state);
  } else if (function.kernel == integers_of_text) {
    kind = Kind::Integers;
    use = static_cast<const LayoutUse*>(state);
  } else if (function.kernel == row_kernel<shown_in>) {
    kind = Kind::Shown;
  } else if (function.kernel == pack_text) {
    kind = Kind::Packed;
  }
}

std::optional<DecimalOperation> find_decimal_operation(std::string_view name, int argument_count) {
  constexpr std::pair<std::string_view, DecimalOperation> operations[] = {
      {"+", Add},          {"-", Subtract},   {"*", Multiply},   {"/", Divide},        {"round", Round},
      {"trunc", Truncate}, {"floor", Floor},  {"ceil", Ceiling}, {"ceiling", Ceiling}, {"numeric", CheckPrecision},
      {"-", Negate},       {"abs", Absolute}, {"@", Absolute}};
  for (const auto& [known, operation] : operations) {
    const bool takes_count = rounds(operation) || std::ssize(parameters_of(operation)) == argument_count;
    if (known == name && takes_count) return operation;
  }
  return std::nullopt;
}

bool has_quotient(Term term) {
  if (term.type() != NUMERICOID) return false;
  if (term.kind() == Term::Kind::Decimal) {
    const auto operation = static_cast<DecimalOperation>(term.number());
    if (operation == Divide || rounds(operation)) return operation == Divide;
  }
  for (int place = 0; place < term.size(); ++place) {
    if (has_quotient(term[place])) return true;
  }
  return false;
}

ExpressionPtr decimal_call(DecimalOperation operation, std::vector<ExpressionPtr> arguments) {
  if (operation == OfInteger) arguments[0] = cast(arguments[0], TypeId::Int64);
  return call_kernel("decimal", compute_text, result_of(operation), std::move(arguments), true,
                     std::make_shared<DecimalOperation>(operation));
}

int compare_decimals(Text left, Text right) {
  const int order = compare_bytes(TypeId::Numeric, left, right);
  return left == "NaN" || right == "NaN" ? -order : order;
}

ExpressionPtr decimal_compare(Comparison how, ExpressionPtr left, ExpressionPtr right) {
  return call_kernel("decimal comparison", compare_text, TypeId::Bool, {std::move(left), std::move(right)}, false,
                     std::make_shared<Comparison>(how));
}

ExpressionPtr decimal_integers(ExpressionPtr value, const std::shared_ptr<DecimalLayout>& layout, bool allows_mixed) {
  return call_kernel("decimal integers", integers_of_text, TypeId::Int64, {std::move(value)}, true,
                     std::make_shared<LayoutUse>(LayoutUse{layout, allows_mixed}));
}

ExpressionPtr decimals_shown(ExpressionPtr value) {
  return call_kernel("decimals shown", row_kernel<shown_in>, TypeId::UInt8, {std::move(value)});
}

ExpressionPtr packed_decimals(ExpressionPtr value) {
  return call_kernel("packed decimals", pack_text, TypeId::Binary, {std::move(value)});
}

}  // namespace scidb::pg
