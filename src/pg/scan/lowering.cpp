#include <cmath>
#include <optional>
#include <string_view>
#include <utility>

#include "array/decimal.h"
#include "engine/collect/keyed_rows.h"
#include "pg/scan/arithmetic.h"
#include "pg/scan/built_ins.h"
#include "pg/scan/decimals.h"
#include "pg/scan/kernels.h"
#include "pg/scan/lowering.h"
#include "pg/scan/survey.h"
#include "pg/scan/width_bucket.h"

#include "pg/compat.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <optimizer/clauses.h>
#include <optimizer/optimizer.h>
#include <utils/array.h>
#include <utils/builtins.h>
#include <utils/fmgroids.h>
#include <utils/lsyscache.h>
#include <utils/typcache.h>
}

namespace scidb::pg {
namespace {

using Kind = Term::Kind;

std::optional<Comparison> comparison_named(std::string_view name) {
  constexpr std::string_view names[] = {"<", "<=", "=", "<>", ">=", ">"};
  for (size_t place = 0; place < std::size(names); ++place) {
    if (names[place] == name) return static_cast<Comparison>(place);
  }
  return std::nullopt;
}

// The type in which PostgreSQL compares the two.
Oid compared_type(Oid left, Oid right) {
  if (left == right) return left;
  if (is_integer_type(left) && is_integer_type(right)) return get_typlen(left) > get_typlen(right) ? left : right;
  return is_float_type(left) && is_float_type(right) ? FLOAT8OID : InvalidOid;
}

Term decimal_term(DecimalOperation operation, Oid type, std::initializer_list<Term> arguments) {
  return {Kind::Decimal, static_cast<int>(operation), type, arguments};
}

Term cast_to(Term value, Oid type) {
  if (!value || value.type() == type) return value;
  if (is_integer_type(value.type()) && type == NUMERICOID)
    return decimal_term(DecimalOperation::OfInteger, type, {value});
  if (value.type() == NUMERICOID && type == FLOAT8OID) return decimal_term(DecimalOperation::ToDouble, type, {value});
  if (value.type() == NUMERICOID && is_integer_type(type))
    return cast_to(decimal_term(DecimalOperation::ToInteger, INT8OID, {value}), type);
  const bool converts = type == NUMERICOID
                            ? is_float_type(value.type())
                            : is_number_type(type) && (is_number_type(value.type()) || value.type() == BOOLOID);
  return converts ? Term(Kind::Cast, 0, type, {value}) : Term();
}

// A comparison with a bare label is as quick in the engine as anywhere.
bool compares_bare_column(Expr* expression) {
  if (!IsA(expression, OpExpr) || type_of(expression) != BOOLOID) return false;
  for (Expr* argument : Each<Expr*>(castNode(OpExpr, expression)->args)) {
    if (IsA(argument, Var)) return true;
  }
  return false;
}

}  // namespace

int Lowering::add_relation(Index relation, int columns, int dimensions, const Bitmapset* labelled, bool knows_lengths) {
  const int first = std::exchange(column_count_, column_count_ + columns);
  const auto place_in_query = static_cast<int>(relation);
  relations_ = bms_add_member(relations_, place_in_query);
  while (list_length(first_columns_) <= place_in_query) first_columns_ = lappend_int(first_columns_, 0);
  lfirst_int(list_nth_cell(first_columns_, place_in_query)) = first;
  for (int place = 0; place < dimensions; ++place) {
    dimensions_ = bms_add_member(dimensions_, first + place);
    if (bms_is_member(place, labelled)) labelled_ = bms_add_member(labelled_, first + place);
  }
  knows_lengths_ &= knows_lengths;
  return first;
}

Term Lowering::column_term(const Var* column) const {
  return {Kind::Column, list_nth_int(first_columns_, column->varno) + column->varattno - 1, column->vartype};
}

int Lowering::keep(Expr* source) {
  // Equal expressions then give equal terms, which are computed once.
  for (int place = 0; place < list_length(kept_); ++place) {
    if (equal(list_nth(kept_, place), source)) return place;
  }
  kept_ = lappend(kept_, source);
  return list_length(kept_) - 1;
}

Term Lowering::input(Oid type, Datum value) {
  return {Kind::Input, keep(constant_of(type, InvalidOid, value, false)), type};
}

Term Lowering::attempt(Term term, int kept_before) {
  if (!term) kept_ = list_truncate(kept_, kept_before);
  return term;
}

Term Lowering::expression(Expr* source) { return may_lower(source) ? lower(source, false) : Term(); }

bool Lowering::may_lower(Expr* source) const {
  // The engine's trees are walked recursively on threads with small stacks.
  constexpr int most_nodes = 400;
  const Survey survey = survey_of(source, relations_);
  return !survey.is_opaque && survey.nodes <= most_nodes && !contain_volatile_functions(as_node(source));
}

Term Lowering::lower(Expr* source, bool guarded) {
  check_stack_depth();
  const int kept_before = list_length(kept_);
  const Survey survey = survey_of(source, relations_);
  const Oid type = type_of(source);
  if (survey.has_subquery) return attempt(lower_node(source, guarded), kept_before);
  if (!survey.column) {
    if (!is_computable(type)) return {};
    if (!guarded || survey.nodes == 1) return {Kind::Input, keep(source), type};
  } else if (IsA(source, Var)) {
    return column_term(survey.column);
  } else if (!survey.reads_several && bms_is_member(column_term(survey.column).number(), labelled_)) {
    const Term direct = compares_bare_column(source) ? attempt(lower_node(source, guarded), kept_before) : Term();
    return direct ? direct : of_value(source, survey.column);
  }
  if (const Term term = attempt(lower_node(source, guarded), kept_before)) return term;
  const bool has_one_input = survey.column && !survey.reads_several;
  return has_one_input && is_worth_remembering(source, survey.column) ? of_value(source, survey.column) : Term();
}

// Floats and positions hardly repeat. A user's function may be slow, and is not called for rows past a LIMIT.
bool Lowering::is_worth_remembering(Expr* source, const Var* column) const {
  return !is_dimension(column_term(column)) && !is_floating(computing_type(column->vartype)) &&
         !calls_added_function(source);
}

Term Lowering::of_value(Expr* source, Var* column) {
  const Oid type = type_of(source);
  if (get_typtype(type) == TYPTYPE_PSEUDO) return {};
  const int place = keep(with_column_as_value(source, column));
  const bool is_harmless = !contain_leaked_vars(as_node(source)) && survey_of(source, relations_).has_only_plain_inputs;
  return Term(Kind::OfValue, place, type, {column_term(column)}).with_details({is_harmless, time_step_of(source)});
}

Term Lowering::lower_node(Expr* source, bool guarded) {
  switch (nodeTag(source)) {
    case T_OpExpr: {
      const OpExpr* call = castNode(OpExpr, source);
      if (!is_built_in(call->opno)) return {};
      return operation(get_opname(call->opno), call->args, call->opresulttype, call->inputcollid, guarded);
    }
    case T_FuncExpr: {
      if (Expr* argument = uncast(source)) return cast_to(lower(argument, guarded), type_of(source));
      const FuncExpr* call = castNode(FuncExpr, source);
      if (call->funcid == F_WIDTH_BUCKET_FLOAT8_FLOAT8_FLOAT8_INT4) return width_bucket(call->args, guarded);
      if (!is_built_in(call->funcid)) return {};
      return operation(get_func_name(call->funcid), call->args, call->funcresulttype, call->inputcollid, guarded);
    }
    case T_NullTest: {
      const NullTest* test = castNode(NullTest, source);
      if (test->argisrow) return {};
      const Term is_null(Kind::IsNull, 0, BOOLOID, {lower(test->arg, guarded)});
      return test->nulltesttype == IS_NULL ? is_null : Term(Kind::Not, 0, BOOLOID, {is_null});
    }
    case T_RelabelType: {
      Expr* argument = castNode(RelabelType, source)->arg;
      const bool is_same =
          type_of(argument) == type_of(source) || (is_text_type(type_of(argument)) && is_text_type(type_of(source)));
      return is_same ? lower(argument, guarded) : Term();
    }
    case T_ScalarArrayOpExpr: return membership(castNode(ScalarArrayOpExpr, source), guarded);
    case T_SubPlan: return subquery_test(castNode(SubPlan, source), guarded);
    case T_BoolExpr: return logic(castNode(BoolExpr, source), guarded);
    case T_CaseExpr: return choice(castNode(CaseExpr, source), guarded);
    case T_BooleanTest: return truth_test(castNode(BooleanTest, source), guarded);
    case T_DistinctExpr:
    case T_NullIfExpr: return of_equality(reinterpret_cast<const OpExpr*>(source), guarded);
    case T_MinMaxExpr: return extreme(castNode(MinMaxExpr, source), guarded);
    case T_CoalesceExpr: return first_present(castNode(CoalesceExpr, source), guarded);
    default: return {};
  }
}

// An operator on numbers of two types works in the type of its result.
Term Lowering::operation(const char* name, const List* arguments, Oid type, Oid collation, bool guarded) {
  const int count = list_length(arguments);
  if (const auto how = comparison_named(name); how && count == 2) {
    return comparison(*how, expression_at(arguments, 0), expression_at(arguments, 1), collation, guarded);
  }
  if (const std::string_view symbol = name; symbol == "~~" || symbol == "!~~") {
    const Term matches = like(expression_at(arguments, 0), expression_at(arguments, 1), collation, guarded);
    return symbol == "~~" ? matches : Term(Kind::Not, 0, BOOLOID, {matches});
  }
  if (type == NUMERICOID) return decimal_operation(name, arguments, guarded);
  const Oid first_type = count == 0 ? InvalidOid : type_of(expression_at(arguments, 0));
  if (count == 2 && (first_type == DATEOID || first_type == TEXTOID)) return of_date_or_text(name, arguments, guarded);
  const int kernel = is_number_type(type) ? find_kernel(name, computing_type(type), count) : -1;
  if (kernel < 0) return {};
  const Term first = cast_to(lower(expression_at(arguments, 0), guarded), type);
  if (count == 1) return {Kind::Function, kernel, type, {first}};
  return {Kind::Function, kernel, type, {first, cast_to(lower(expression_at(arguments, 1), guarded), type)}};
}

// For two arguments, the first of which is a date or a text.
Term Lowering::of_date_or_text(std::string_view name, const List* arguments, bool guarded) {
  Expr *left = expression_at(arguments, 0), *right = expression_at(arguments, 1);
  const auto made = [&](Kind kind, int number, Oid type) {
    return Term(kind, number, type, {lower(left, guarded), lower(right, guarded)});
  };
  if (type_of(left) == TEXTOID) {
    const int kernel = type_of(right) == TEXTOID ? find_kernel(name, TypeId::String, 2) : -1;
    return kernel < 0 ? Term() : made(Kind::Function, kernel, TEXTOID);
  }
  if (name == "-" && type_of(right) == DATEOID) return made(Kind::Days, '-', INT4OID);
  return (name == "+" || name == "-") && type_of(right) == INT4OID ? made(Kind::Days, name[0], DATEOID) : Term();
}

Term Lowering::decimal_operation(const char* name, const List* arguments, bool guarded) {
  using enum DecimalOperation;
  const int count = list_length(arguments);
  const std::optional<DecimalOperation> operation = find_decimal_operation(name, count);
  if (!operation || type_of(expression_at(arguments, 0)) != NUMERICOID) return {};
  const Term first = lower(expression_at(arguments, 0), guarded);
  if (takes_two_decimals(*operation)) {
    Expr* given = expression_at(arguments, 1);
    const Term second = type_of(given) == NUMERICOID ? lower(given, guarded) : Term();
    // That has more digits than the engine holds.
    if (*operation == Multiply && first && second && has_quotient(first) && has_quotient(second)) return {};
    return decimal_term(*operation, NUMERICOID, {first, second});
  }
  if (!takes_integer(*operation)) return decimal_term(*operation, NUMERICOID, {first});

  const std::optional<int> integer = count == 1 ? 0 : small_integer_of(expression_at(arguments, 1));
  if (!integer) return {};
  const int digits = rounds(*operation) ? *integer : DecimalModifier(*integer).scale;
  if (digits < 0 || digits > most_int64_scale || *integer < 0) return {};
  const auto with = [&](DecimalOperation step, Term value, int32 second) {
    return decimal_term(step, NUMERICOID, {value, input(INT4OID, Int32GetDatum(second))});
  };
  return rounds(*operation) ? with(*operation, first, digits) : with(*operation, with(Round, first, digits), *integer);
}

Term Lowering::width_bucket(const List* arguments, bool guarded) {
  const auto constant_at = [&](int place) {
    const auto* given = static_cast<const Const*>(list_nth(arguments, place));
    return IsA(given, Const) && !given->constisnull ? double_of(given) : NAN;
  };
  if (!suit_width_bucket(constant_at(1), constant_at(2), small_integer_of(llast(arguments)).value_or(0))) return {};
  Term term(Kind::WidthBucket, 0, INT4OID);
  for (Expr* argument : Each<Expr*>(arguments)) term = term.with_argument(lower(argument, guarded));
  return term;
}

Term Lowering::like(Expr* text, Expr* pattern, Oid collation, bool guarded) {
  if (computing_type(type_of(text)) != TypeId::String || !compares_bytes(collation) || !is_simple_pattern(pattern))
    return {};
  return {Kind::Like, 0, BOOLOID, {lower(text, guarded), lower(pattern, guarded)}};
}

Term Lowering::comparison(Comparison how, Expr* left, Expr* right, Oid collation, bool guarded) {
  const Oid type = compared_type(type_of(left), type_of(right));
  if (type == NUMERICOID) {
    const Term of_integers = IsA(right, Const) ? decimal_comparison(how, left, right, guarded)
                                               : decimal_comparison(mirrored(how), right, left, guarded);
    if (of_integers) return of_integers;
  }
  const bool is_equality = how == Comparison::Equal || how == Comparison::NotEqual;
  if (!is_computable(type)) return {};
  if (computing_type(type) == TypeId::String && !(is_equality ? compares_bytes(collation) : orders_bytes(collation)))
    return {};
  if (type == BPCHAROID) {
    // Blanks at the end do not count, so both sides must have the same length.
    Expr* padded = is_equality && knows_lengths_ ? padded_like(right, left) : nullptr;
    if (!padded) return {};
    right = padded;
  }
  const auto side = [&](Expr* given) {
    return is_text_type(type) ? lower(given, guarded) : cast_to(lower(given, guarded), type);
  };
  return {Kind::Compare, static_cast<int>(how), BOOLOID, {side(left), side(right)}};
}

// For an integer, x < 2.5 is x < 3.
Term Lowering::decimal_comparison(Comparison how, Expr* integer, Expr* decimal, bool guarded) {
  Expr* argument = uncast(integer);
  if (!argument || !is_integer_type(type_of(argument)) || !IsA(decimal, Const)) return {};
  const Const* bound = castNode(Const, decimal);
  if (bound->constisnull) return {};
  constexpr double within_int64 = 9e18;
  if (!(std::fabs(double_of(bound)) < within_int64)) return {};
  const Datum below = DirectFunctionCall1(numeric_int8, DirectFunctionCall1(numeric_floor, bound->constvalue));
  const Datum above = DirectFunctionCall1(numeric_int8, DirectFunctionCall1(numeric_ceil, bound->constvalue));
  if (below != above && (how == Comparison::Equal || how == Comparison::NotEqual)) return {};
  const Datum whole = how == Comparison::Less || how == Comparison::GreaterOrEqual ? above : below;
  return comparison(how, argument, constant_of(INT8OID, InvalidOid, whole, false), InvalidOid, guarded);
}

// x IN (...) and x NOT IN (...)
Term Lowering::membership(const ScalarArrayOpExpr* test, bool guarded) {
  const Comparison how = test->useOr ? Comparison::Equal : Comparison::NotEqual;
  if (!is_built_in(test->opno) || comparison_named(get_opname(test->opno)) != how) return {};
  Expr *tested = expression_at(test->args, 0), *set = expression_at(test->args, 1);
  const Oid element = get_element_type(type_of(set));
  const Survey of_set = survey_of(set, relations_);
  if (is_integer_type(type_of(tested)) && is_integer_type(element)) {
    if (of_set.column || (guarded && of_set.nodes > 1)) return {};
    const Term found(Kind::In, 0, BOOLOID,
                     {cast_to(lower(tested, guarded), INT8OID), Term(Kind::Input, keep(set), type_of(set))});
    return test->useOr ? found : Term(Kind::Not, 0, BOOLOID, {found});
  }

  constexpr int most_elements = 32;
  // The chain repeats what is tested, so that must be a column or a cast of one.
  if (!IsA(set, Const) || castNode(Const, set)->constisnull || survey_of(tested, relations_).nodes > 2) return {};
  ArrayType* array = DatumGetArrayTypeP(castNode(Const, set)->constvalue);
  if (ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)) > most_elements) return {};
  ArrayIterator elements = array_create_iterator(array, 0, nullptr);
  Term chain;
  Datum value = 0;
  for (bool is_null = false; array_iterate(elements, &value, &is_null);) {
    Expr* candidate = constant_of(element, exprCollation(as_node(set)), value, is_null);
    const Term link = comparison(how, tested, candidate, test->inputcollid, guarded);
    if (!link) return {};
    chain = chain ? Term(test->useOr ? Kind::Or : Kind::And, 0, BOOLOID, {chain, link}) : link;
  }
  return chain;
}

// x IN (SELECT ...), where a parameter stands for each value of the subquery.
Term Lowering::subquery_test(const SubPlan* test, bool guarded) {
  if (!subplans_ || !IsA(test->testexpr, OpExpr) || list_length(test->paramIds) != 1) return {};
  const OpExpr* equality = castNode(OpExpr, test->testexpr);
  if (!is_built_in(equality->opno) || comparison_named(get_opname(equality->opno)) != Comparison::Equal) return {};
  Expr* member = expression_at(equality->args, 1);
  const Oid type = compared_type(type_of(expression_at(equality->args, 0)), type_of(member));
  if (IsA(member, RelabelType) && is_text_type(type)) member = castNode(RelabelType, member)->arg;
  if (!IsA(member, Param) || !is_computable(type) || !is_computable(type_of(member)) || type == BPCHAROID) return {};
  if (is_text_type(type) && !compares_bytes(equality->inputcollid)) return {};
  // Its values are all kept, where PostgreSQL would read them from a file for each row. They may take half the memory.
  const auto* plan = static_cast<const Plan*>(list_nth(subplans_, test->plan_id - 1));
  if (!test->useHashTable && !KeyedRows::fit(plan->plan_rows / 4, plan->plan_rows / 4 * plan->plan_width)) return {};
  // The executor learns from this copy that the scan has the subquery.
  auto* bare = static_cast<SubPlan*>(copyObjectImpl(test));
  bare->testexpr = nullptr;
  bare->useHashTable = false;
  const Term tested = lower(expression_at(equality->args, 0), guarded);
  return Term(Kind::InQuery, keep(&bare->xpr), BOOLOID,
              {is_text_type(type) ? tested : cast_to(tested, type), {Kind::Column, 0, type_of(member)}})
      .with_details({test->plan_id});
}

Term Lowering::group_key(Expr* source, Oid equality) {
  if (!groups_by_bits(source) || equality != lookup_type_cache(type_of(source), TYPECACHE_EQ_OPR)->eq_opr) return {};
  return survey_of(source, relations_).column ? expression(source) : Term();
}

Term Lowering::sort_key(Expr* source, Oid order, bool nulls_first) {
  const Oid type = type_of(source);
  if (!is_computable(type) || type == BPCHAROID) return {};
  if (is_text_type(type) && !orders_bytes(exprCollation(as_node(source)))) return {};
  return sorted_by(expression(source), order, nulls_first);
}

Term Lowering::estimated_test(Term tested, const OpExpr* test) {
  if (!tested || !is_built_in(test->opno) || list_length(test->args) != 2 || !IsA(lsecond(test->args), Const))
    return {};
  const std::optional<Comparison> how = comparison_named(get_opname(test->opno));
  const Const* bound = lsecond_node(Const, test->args);
  if (!how || bound->constisnull || (!is_number_type(bound->consttype) && bound->consttype != NUMERICOID)) return {};
  const double number = double_of(bound);
  if (!std::isfinite(number)) return {};
  return {Kind::Compare, static_cast<int>(*how), BOOLOID, {tested, input(FLOAT8OID, Float8GetDatum(number))}};
}

Term sorted_by(Term value, Oid order, bool nulls_first) {
  if (!value) return {};
  const TypeCacheEntry* orders = lookup_type_cache(value.type(), TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
  if (order != orders->lt_opr && order != orders->gt_opr) return {};
  const int flags = (order == orders->gt_opr ? Term::Descending : 0) | (nulls_first ? Term::NullsFirst : 0);
  return {Kind::Sort, flags, value.type(), {value}};
}

}  // namespace scidb::pg
