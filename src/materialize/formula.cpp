#include "materialize/formula.h"

#include <algorithm>
#include <cmath>

#include "array/text.h"
#include "engine/expression/functions.h"
#include "materialize/options.h"
#include "materialize/scalars.h"
#include "materialize/syntax.h"

namespace scidb::materializing {
namespace {

using Kind = Syntax::Kind;

constexpr size_t most_group_calls = 100, most_group_columns = 100;

// The engine's errors do not know which attribute they are about.
void blaming(std::string_view attribute, FunctionRef<void()> work) {
  try {
    work();
  } catch (Error& failure) {
    const std::string place = fmt::format("attribute \"{}\"", attribute);
    if (failure.message.find(place) == std::string::npos) failure.message += " in " + place;
    throw;
  }
}

// The expressions read the fields, then i_(), then seg_, then the result of each group function.
class Binder {
 public:
  Binder(const Fields& fields, std::string_view attribute, std::vector<GroupCall>& calls)
      : fields_(fields), names_(names_of(fields)), attribute_(attribute), calls_(calls), read_(fields.size() + 2) {
    for (const Field& field : fields) schema_.attributes.push_back(field.attribute);
    schema_.attributes.push_back({"i_", TypeId::Int64, false});
    schema_.attributes.push_back({"seg_", TypeId::Int64, false});
  }

  const std::vector<bool>& read() const { return read_; }

  ExpressionPtr bind(const Syntax& syntax) {
    checkpoint();
    switch (syntax.kind) {
      case Kind::Number: return bind_number(syntax.text);
      case Kind::Text: return constant(Value::string(syntax.text));
      case Kind::Name: return bind_name(syntax.text);
      case Kind::Operator: return bind_operator(syntax);
      case Kind::Call: return bind_call(syntax);
      case Kind::Empty: return constant(Value::null());
      case Kind::List: break;
    }
    throw error(sqlstate::syntax_error, "a list stands where one value is needed")
        .with_hint("Arguments have semicolons between them.");
  }

 private:
  ExpressionPtr column(size_t place) {
    read_[place] = true;
    const ExpressionPtr values = attribute_of(schema_, place);
    return place < fields_.size() && fields_[place].is_padded ? without_padding(values) : values;
  }

  static ExpressionPtr bind_number(const std::string& text) {
    std::optional<Value> number = parse_value(TypeId::Int64, text);
    if (!number) number = parse_value(TypeId::Double, text);
    if (!number) throw error(sqlstate::out_of_range, "{:.200} is out of range", text);
    return constant(*number);
  }

  ExpressionPtr bind_name(const std::string& name) {
    if (std::find(names_.begin(), names_.end(), name) == names_.end()) {
      if (name == "NA") return constant(Value::null());
      if (name == "i_" || name == "seg_") return column(fields_.size() + (name == "seg_"));
    }
    return column(find_column(names_, name, attribute_));
  }

  // A balanced tree, since the list may be long.
  ExpressionPtr is_among(const ExpressionPtr& value, std::span<const Syntax> list) {
    if (list.size() == 1) return apply_operator("=", value, bind(list.front()));
    return logical_or(is_among(value, list.first(list.size() / 2)), is_among(value, list.subspan(list.size() / 2)));
  }

  ExpressionPtr bind_operator(const Syntax& syntax) {
    const ExpressionPtr left = bind(syntax.parts.front());
    if (syntax.parts.size() == 1) return apply_operator(syntax.text, left, nullptr);
    if (syntax.parts[1].kind != Kind::List) return apply_operator(syntax.text, left, bind(syntax.parts[1]));
    const ExpressionPtr is_member = is_among(left, syntax.parts[1].parts);
    return syntax.text == "=" ? is_member : apply_operator("~", is_member, nullptr);
  }

  ExpressionPtr bind_call(const Syntax& syntax) {
    const std::string name = to_lower(syntax.text);
    if (syntax.parts.empty() && (name == "i_" || name == "seg_")) return column(fields_.size() + (name == "seg_"));
    if (name.starts_with("g_")) return bind_group_call(find_group_function(name), syntax.parts);
    std::vector<ExpressionPtr> arguments;
    for (const Syntax& part : syntax.parts) arguments.push_back(bind(part));
    return apply_function(name, std::move(arguments));
  }

  static const GroupFunction& find_group_function(std::string_view name) {
    Names known;
    for (const GroupFunction& function : group_functions()) {
      if (function.name == name) return function;
      known.emplace_back(function.name);
    }
    throw error(sqlstate::undefined_function, "function \"{:.200}\" does not exist", name)
        .with_hint(spelling_hint(name, known));
  }

  Keys bind_columns(const Syntax& syntax, std::string_view function) {
    std::vector<size_t> places;
    for (const Syntax& part :
         syntax.kind == Kind::List ? std::span(syntax.parts) : std::span(&syntax, syntax.kind != Kind::Empty)) {
      if (part.kind != Kind::Name || places.size() == most_group_columns) {
        throw error(sqlstate::syntax_error, "{} is grouped and ordered by up to {} columns, and no expression",
                    function, most_group_columns);
      }
      places.push_back(find_column(names_, part.text, attribute_));
      read_[places.back()] = true;
    }
    return keys_of(fields_, places);
  }

  static Reach bind_reach(const Syntax& width, const Syntax& position, std::string_view function) {
    const std::optional<Value> parsed =
        width.kind == Kind::Number ? parse_value(TypeId::Int32, width.text) : std::nullopt;
    const int64_t others = parsed ? int64_t{parsed->as<int32_t>()} - 1 : -1;
    if (others < 0) throw error(sqlstate::invalid_parameter, "the width of {} must be a positive integer", function);
    if (position.kind == Kind::Empty || position.text == "lag") return {others, 0};
    if (position.text == "lead") return {0, others};
    if (position.text == "center") return {others - others / 2, others / 2};
    throw error(sqlstate::invalid_parameter, "the position of {} must be 'lag', 'lead' or 'center'", function);
  }

  static Error wrong_arguments(const GroupFunction& function) {
    std::string form;
    for (const char letter : function.parameters) form += {form.empty() ? '(' : ';', letter};
    return error(sqlstate::undefined_function, "{} takes the arguments {})", function.name, form);
  }

  ExpressionPtr bind_group_call(const GroupFunction& function, const std::vector<Syntax>& arguments) {
    const Syntax left_out;
    const auto argument = [&](char letter) -> const Syntax& {
      const size_t place = function.parameters.find(letter);
      return place < arguments.size() ? arguments[place] : left_out;
    };
    const bool has_value = function.parameters.find('X') != std::string_view::npos;
    if (arguments.size() > function.parameters.size() || (has_value && argument('X').kind == Kind::Empty)) {
      throw wrong_arguments(function);
    }
    GroupCall call{&function, bind_columns(argument('G'), function.name), bind_columns(argument('O'), function.name)};
    call.takes_part =
        argument('S').kind == Kind::Empty ? constant(Value::boolean(true)) : truth_of(bind(argument('S')));
    ExpressionPtr value = has_value ? bind(argument('X')) : constant(Value::integer(1));
    const bool only_compares = function.aggregate.empty() || function.aggregate == "max" || function.aggregate == "min";
    if (!only_compares || is_number(value->type.id) || value->type.id <= TypeId::Bool) value = number_of(value);
    call.value = if_else(call.takes_part, value, cast(constant(Value::null()), value->type));
    if (function.kind == GroupFunction::Kind::Moving)
      call.reach = bind_reach(argument('W'), argument('P'), function.name);
    if (calls_.size() == most_group_calls) {
      throw error(sqlstate::too_complex, "there are more than {} group functions", most_group_calls);
    }
    schema_.attributes.push_back({std::string(function.name), call.result_type()});
    calls_.push_back(std::move(call));
    return without_values(function, attribute_of(schema_, schema_.attributes.size() - 1));
  }

  // What a function gives where it has met no value yet.
  static ExpressionPtr without_values(const GroupFunction& function, const ExpressionPtr& result) {
    if (function.aggregate == "sum" || function.aggregate == "count")
      return if_null(number_of(result), constant(Value::integer(0)));
    if (function.kind != GroupFunction::Kind::Running || function.aggregate == "avg" || !is_number(result->type.id))
      return result;
    const bool is_highest = function.aggregate == "max";
    if (is_floating(result->type.id)) return if_null(result, constant(Value::real(is_highest ? -HUGE_VAL : HUGE_VAL)));
    return if_null(result, constant(Value::integer(is_highest ? INT64_MIN : INT64_MAX)));
  }

  const Fields& fields_;
  Names names_;
  std::string_view attribute_;
  std::vector<GroupCall>& calls_;
  Schema schema_;
  std::vector<bool> read_;
};

}  // namespace

Formula::Formula(std::string_view text, std::string_view attribute, const Fields& fields, Result result)
    : attribute_(attribute), width_(fields.size()) {
  Binder binder(fields, attribute, calls_);
  blaming(attribute, [&] {
    const ExpressionPtr value = binder.bind(parse_formula(text, attribute));
    root_.emplace(result == Result::Truth ? truth_of(value) : integer_of(value));
  });
  for (size_t place = 0; place < width_; ++place) {
    if (binder.read()[place]) columns_.push_back(place);
  }
  reads_row_number_ = binder.read()[width_];
  reads_segment_ = binder.read()[width_ + 1];
}

Column Formula::evaluate(const Batch& batch, int64_t first_number, const Column& segments) const {
  Tile tile = Tile::dense({{1, static_cast<Coordinate>(segments.size)}}, batch);
  tile.columns.resize(width_);
  tile.columns.push_back(reads_row_number_ ? sequence_column(first_number, tile.size) : Column());
  tile.columns.push_back(segments);
  Column values;
  blaming(attribute_, [&] {
    for (const GroupCall& call : calls_) tile.columns.push_back(call.evaluate(tile));
    values = root_->evaluate(tile);
  });
  return values;
}

void Formula::evaluate(const RowSet& rows, const Fields& fields, std::span<const Scope> scopes,
                       FunctionRef<Column(int64_t, size_t)> segments_of,
                       FunctionRef<void(const Column&, int64_t)> visit) const {
  const auto segments = [&](int64_t first, size_t count) {
    return reads_segment_ ? segments_of(first, count) : Column{TypeId::Int64, count};
  };
  const auto values_in = [&](const Batch& batch) {
    return widened(only_columns(batch, columns_, width_), std::span(fields).first(width_));
  };
  if (calls_.empty()) {
    for_each_batch(rows, [&](const Batch& held, int64_t start) {
      const int64_t end = start + static_cast<int64_t>(row_count(held));
      const Batch batch = values_in(held);
      auto scope =
          std::partition_point(scopes.begin(), scopes.end(), [&](const Scope& one) { return one.end <= start; });
      for (; scope != scopes.end() && scope->first < end; ++scope) {
        const int64_t first = std::max(start, scope->first), count = std::min(end, scope->end) - first;
        if (count == 0) continue;
        visit(evaluate(slice(batch, first - start, count), first - scope->first + 1, segments(first, count)), first);
      }
    });
    return;
  }
  for (const Scope& scope : scopes) {
    if (scope.first == scope.end) continue;
    std::vector<Batch> parts;
    read_rows(rows, scope.first, scope.end, [&](const Batch& batch, int64_t) { parts.push_back(values_in(batch)); });
    const Batch whole = concatenate(std::exchange(parts, {}));
    visit(evaluate(whole, 1, segments(scope.first, scope.end - scope.first)), scope.first);
  }
}

}  // namespace scidb::materializing
