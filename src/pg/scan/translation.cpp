#include <algorithm>
#include <numeric>

#include "engine/expression/functions.h"
#include "engine/expression/tables.h"
#include "pg/scan/arithmetic.h"
#include "pg/scan/decimals.h"
#include "pg/scan/kernels.h"
#include "pg/scan/on_server.h"
#include "pg/scan/subquery_values.h"
#include "pg/scan/translation.h"
#include "pg/scan/trees.h"
#include "pg/scan/width_bucket.h"
#include "pg/sql_arrays.h"

extern "C" {
#include <catalog/pg_type.h>
#include <datatype/timestamp.h>
#include <executor/executor.h>
#include <pgtime.h>
#include <utils/array.h>
}

namespace scidb::pg {
namespace {

using Kind = Term::Kind;

// Marks the expressions that a plan's terms refer to. The others are only there for EXPLAIN.
void mark_used(Term term, std::vector<bool>& used) {
  if (term.kind() == Kind::Input || term.kind() == Kind::OfValue || term.kind() == Kind::InQuery)
    used[term.number()] = true;
  for (int place = 0; place < term.size(); ++place) mark_used(term[place], used);
}

// From a time on, the session's zone changes its offset only by whole steps of so many seconds, and only between them.
struct ZoneSteps {
  pg_time_t from;
  int64_t seconds;
};

// The steps divide the unit. Until late in the last century, some zones were odd minutes and seconds from Greenwich.
std::optional<ZoneSteps> steps_of_zone(int64_t unit) {
  constexpr pg_time_t year_1900 = -2'208'988'800, year_2100 = 4'102'444'800, quarter_hour = 900;
  ZoneSteps steps{year_1900, unit};
  for (pg_time_t time = year_1900, next = 0; time < year_2100; time = next) {
    long offset = 0, next_offset = 0;
    int is_summer = 0, next_is_summer = 0;
    const int found =
        pg_next_dst_boundary(&time, &offset, &is_summer, &next, &next_offset, &next_is_summer, session_timezone);
    if (found <= 0) next = year_2100;
    steps.seconds = std::gcd(steps.seconds, std::gcd(offset, next));
    if (found >= 0 && steps.seconds >= std::min(unit, quarter_hour)) continue;
    if (found <= 0 || next >= year_2100) return std::nullopt;
    steps = {(next / SECS_PER_DAY + 1) * SECS_PER_DAY, unit};
  }
  return steps;
}

bool is_null_constant(const ExpressionPtr& expression) {
  return expression->kind == Expression::Kind::Constant && expression->constant.is_null();
}

}  // namespace

PlanExpressions::PlanExpressions(PlanState* owner, const ScanPlan& plan, List* expressions)
    : owner_(owner), own_count_(list_length(expressions)), states_(own_count_) {
  std::vector<bool> used(own_count_);
  const auto mark = [&](std::initializer_list<const List*> lists) {
    for (const List* terms : lists) {
      for (const Term term : Each<Term>(terms)) mark_used(term, used);
    }
  };
  mark({plan.conditions, plan.outputs, plan.sort_keys, plan.group_conditions, plan.windows, plan.result_conditions,
        plan.subquery_columns});
  if (plan.copies) mark_used(Term(plan.copies), used);
  for (const List* outputs : Each<const List*>(plan.grouping_sets)) mark({outputs});
  for (const List* packed : Each<const List*>(plan.joined)) {
    const JoinedRelation joined = JoinedRelation::unpack(packed);
    mark({joined.conditions, joined.own_keys, joined.earlier_keys, joined.bounds, joined.match_conditions,
          joined.other_conditions});
  }
  const auto prepare = [&](Expr* expression) { return server([&] { return ExecInitExpr(expression, owner); }); };
  for (int place = 0; place < own_count_; ++place) {
    if (used[place]) states_[place] = prepare(expression_at(expressions, place));
  }
  if (plan.reads_call()) {
    for (Expr* argument : Each<Expr*>(linitial_node(FuncExpr, expressions)->args)) states_.push_back(prepare(argument));
  }
  context_ = server([&] { return CreateExprContext(owner->state); });
}

NullableDatum PlanExpressions::evaluate(int place, NullableDatum value) const {
  context_->domainValue_datum = value.value;
  context_->domainValue_isNull = value.isnull;
  return server([&] {
    NullableDatum result{};
    result.value = ExecEvalExpr(states_[place], context_, &result.isnull);
    return result;
  });
}

const SubqueryValues& PlanExpressions::values_of(Term test) const {
  std::shared_ptr<SubqueryValues>& values = subqueries_[test.detail(Term::PlanNumber)];
  if (!values) values = std::make_shared<SubqueryValues>(test, owner_->state);
  return *values;
}

void PlanExpressions::forget_changed_subqueries() {
  std::erase_if(subqueries_, [&](const auto& known) { return !known.second || known.second->reads(owner_->chgParam); });
}

void place_column(std::vector<PlanColumn>& columns, size_t number, PlanColumn column) {
  columns.resize(std::max(columns.size(), number + 1));
  columns[number] = std::move(column);
}

void place_as_attributes(std::vector<PlanColumn>& columns, const List* terms, size_t first) {
  for (const Term term : Each<Term>(terms)) place_column(columns, term.number(), {{Field::Kind::Attribute, first++}});
}

std::vector<PlanColumn> columns_from(const Schema& schema, size_t first) {
  std::vector<PlanColumn> columns(first);
  for (const Field& field : every_field(schema)) columns.push_back({field});
  return columns;
}

std::vector<PlanColumn> source_columns(const ScanPlan& plan, const Schema& schema) {
  if (!plan.branches) return columns_from(schema, 0);
  std::vector<PlanColumn> columns;
  place_as_attributes(columns, plan.branch_columns, 0);
  return columns;
}

void Translator::set_column(size_t number, ExpressionPtr value) {
  if (columns_.empty()) columns_ = columns_from(schema_, 0);
  place_column(columns_, number, {{}, std::move(value)});
}

std::vector<ExpressionPtr> Translator::each(const List* terms) const {
  std::vector<ExpressionPtr> expressions;
  for (const Term term : Each<Term>(terms)) expressions.push_back((*this)(term));
  return expressions;
}

ExpressionPtr Translator::operator()(Term term) const { return with_tables_extended(expression(term)); }

ExpressionPtr Translator::expression(Term term) const {
  const auto argument = [&](int place) { return expression(term[place]); };
  const auto arguments = [&] {
    return term.size() == 1 ? std::vector{argument(0)} : std::vector{argument(0), argument(1)};
  };
  switch (term.kind()) {
    case Kind::Null: return constant(Value::null(computing_type(term.type())));
    case Kind::Column: return column(term);
    case Kind::Input: {
      const NullableDatum input = expressions_.evaluate(term.number());
      return constant(value_of_datum(computing_type(term.type()), term.type(), input.value, input.isnull));
    }
    case Kind::OfValue: return of_value(term);
    case Kind::Function: return sql_call(term.number(), arguments());
    case Kind::Decimal: return decimal_call(static_cast<DecimalOperation>(term.number()), arguments());
    case Kind::Days: return date_arithmetic(static_cast<char>(term.number()), argument(0), argument(1));
    case Kind::Like: return sql_like(argument(0), argument(1)->constant.bytes);
    case Kind::Compare: return comparison(term);
    case Kind::Cast: return sql_cast(argument(0), computing_type(term.type()));
    case Kind::In: return membership(term);
    case Kind::InQuery: return expressions_.values_of(term).hold(argument(0));
    case Kind::WidthBucket:
      return sql_width_bucket(argument(0), argument(1)->constant.as<double>(), argument(2)->constant.as<double>(),
                              argument(3)->constant.as<int32_t>());
    case Kind::If: return if_else(argument(0), argument(1), argument(2));
    case Kind::And: return logical_and(argument(0), argument(1));
    case Kind::Or: return logical_or(argument(0), argument(1));
    case Kind::Not: return call_function("not", {argument(0)});
    case Kind::IsNull: return call_function("is_null", {argument(0)});
    default: throw error(sqlstate::internal, "a term of kind {} is not an expression", static_cast<int>(term.kind()));
  }
}

std::optional<size_t> Translator::dimension_in(Term term) const {
  const Field field = term.kind() == Kind::Column ? field_of(term) : Field();
  return field.kind == Field::Kind::Dimension ? std::optional(field.place) : std::nullopt;
}

std::optional<KeyAxis> Translator::sole_dimension(const List* terms) const {
  const std::optional<size_t> place = list_length(terms) == 1 ? dimension_in(Term(linitial(terms))) : std::nullopt;
  return place ? std::optional(KeyAxis{*place, schema_.dimensions[*place].usable_range()}) : std::nullopt;
}

ExpressionPtr Translator::column(Term term) const {
  const auto [kind, place] = field_of(term);
  if (kind == Field::Kind::Nothing) return columns_[term.number()].value;
  ExpressionPtr value = kind == Field::Kind::Dimension ? dimension_of(schema_, place) : attribute_of(schema_, place);
  const TypeId computing = computing_type(term.type());
  return computing == TypeId::Void ? value : sql_cast(std::move(value), computing);
}

ExpressionPtr Translator::of_value(Term term) const {
  const auto [kind, place] = field_of(term[0]);
  if (kind == Field::Kind::Dimension && schema_.dimensions[place].is_labelled()) {
    const Dimension& axis = schema_.dimensions[place];
    return of_entries(evaluated_on_server(term, expressions_, function_input(axis.label_type)), axis.labels,
                      coordinate_of(place), axis.range.low);
  }
  const ExpressionPtr value = column(term[0]);
  const auto by_value = [&] {
    return remembered(evaluated_on_server(term, expressions_, function_input(value->type)), value);
  };
  const auto by_step = [&](int64_t seconds) {
    const ExpressionPtr start = time_of_step(function_input(TypeId::Int64), seconds);
    return remembered(evaluated_on_server(term, expressions_, start), step_of_time(value, seconds));
  };
  const int unit = term.detail(Term::StepSeconds);
  if (unit == 0) return by_value();
  if (term[0].type() != TIMESTAMPTZOID) return by_step(unit);
  if (long offset = 0; pg_get_timezone_offset(session_timezone, &offset)) return by_step(std::gcd(unit, offset));
  const std::optional<ZoneSteps> steps = steps_of_zone(unit);
  if (!steps) return by_value();
  const ExpressionPtr from = constant(Value::of<int64_t>(TypeId::DateTime, steps->from * USECS_PER_SEC));
  return if_else(sql_compare(Comparison::Less, value, from), by_value(), by_step(steps->seconds));
}

ExpressionPtr Translator::comparison(Term term) const {
  ExpressionPtr left = expression(term[0]), right = expression(term[1]);
  // So that a lookup for a null reads nothing.
  if (is_null_constant(left) || is_null_constant(right)) return constant(Value::null(TypeId::Bool));
  return sql_compare(static_cast<Comparison>(term.number()), std::move(left), std::move(right));
}

ExpressionPtr Translator::membership(Term term) const {
  IntegerSet set = integers(term[1]);
  const ExpressionPtr unknown = constant(Value::null(TypeId::Bool));
  if (set.members.empty()) return set.has_null || set.is_null ? unknown : constant(Value::boolean(false));
  ExpressionPtr found = is_among(expression(term[0]), std::move(set.members));
  return set.has_null ? logical_or(std::move(found), unknown) : found;
}

IntegerSet Translator::integers(Term input) const {
  const NullableDatum given = expressions_.evaluate(input.number());
  IntegerSet set;
  set.is_null = given.isnull;
  if (given.isnull) return set;
  const SqlArray elements = unpack_array(given.value);
  for (size_t place = 0; place < elements.values.size(); ++place) {
    const Datum value = elements.values[place];
    set.has_null |= elements.nulls[place];
    if (elements.nulls[place]) continue;
    set.members.push_back(elements.type == INT8OID   ? DatumGetInt64(value)
                          : elements.type == INT4OID ? DatumGetInt32(value)
                                                     : DatumGetInt16(value));
  }
  std::sort(set.members.begin(), set.members.end());
  set.members.erase(std::unique(set.members.begin(), set.members.end()), set.members.end());
  return set;
}

}  // namespace scidb::pg
