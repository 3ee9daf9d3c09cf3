#include "pg/scan/survey.h"

#include <cmath>
#include <string_view>

#include "pg/compat.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <optimizer/optimizer.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
}

namespace scidb::pg {
namespace {

bool survey_node(::Node* node, Survey* survey) {
  if (!node) return false;
  ++survey->nodes;
  if (const auto* test = reinterpret_cast<const SubPlan*>(node);
      IsA(node, SubPlan) && test->subLinkType == ANY_SUBLINK && test->parParam == NIL) {
    survey->has_subquery = true;
  } else if (IsA(node, PlaceHolderVar) || IsA(node, SubPlan) || IsA(node, AlternativeSubPlan) || IsA(node, SubLink) ||
             IsA(node, CurrentOfExpr) || IsA(node, WindowFunc)) {
    survey->is_opaque = true;
    return false;
  }
  if ((IsA(node, FuncExpr) || IsA(node, OpExpr) || IsA(node, CoerceViaIO)) && !contain_var_clause(node)) {
    survey->has_only_plain_inputs = false;
  }
  if (IsA(node, Var) && bms_is_member(castNode(Var, node)->varno, survey->relations)) {
    Var* column = castNode(Var, node);
    survey->is_opaque |= column->varattno <= 0;
    survey->reads_several |=
        survey->column && (survey->column->varno != column->varno || survey->column->varattno != column->varattno);
    survey->column = column;
  }
  return expression_tree_walker(node, tree_callback(survey_node), survey);
}

::Node* replace_column(::Node* node, Var* column) {
  if (!node) return nullptr;
  if (!IsA(node, Var) || castNode(Var, node)->varno != column->varno) {
    return expression_tree_mutator(node, tree_callback(replace_column), column);
  }
  CoerceToDomainValue* value = makeNode(CoerceToDomainValue);
  value->typeId = column->vartype;
  value->typeMod = column->vartypmod;
  value->collation = column->varcollid;
  value->location = -1;
  return as_node(value);
}

bool finds_added_function(::Node* node, void* /*context*/) {
  if (!node) return false;
  const auto is_added = [](Oid function, void*) { return !is_built_in(function); };
  return IsA(node, CoerceToDomain) || check_functions_in_node(node, is_added, nullptr) ||
         expression_tree_walker(node, tree_callback(finds_added_function), nullptr);
}

// A CASE inside has a stand-in of its own, and so has the cast of an array.
::Node* replace_tested(::Node* node, Expr* tested) {
  if (!node || IsA(node, CaseExpr) || IsA(node, ArrayCoerceExpr)) return node;
  if (IsA(node, CaseTestExpr)) return as_node(tested);
  return expression_tree_mutator(node, tree_callback(replace_tested), tested);
}

bool finds_partial_function(::Node* node, void* /*context*/) {
  if (!node || IsA(node, Var) || IsA(node, Const) || IsA(node, Param) || IsA(node, Aggref)) return false;
  bool is_total = IsA(node, List) || IsA(node, RelabelType) || IsA(node, BoolExpr) || IsA(node, NullTest);
  if (IsA(node, FuncExpr)) is_total = castNode(FuncExpr, node)->funcformat == COERCE_IMPLICIT_CAST;
  if (IsA(node, OpExpr) && is_built_in(castNode(OpExpr, node)->opno)) {
    const std::string_view name = get_opname(castNode(OpExpr, node)->opno);
    is_total = name.find_first_not_of("+-*<=>") == std::string_view::npos;
  }
  return !is_total || expression_tree_walker(node, tree_callback(finds_partial_function), nullptr);
}

}  // namespace

Survey survey_of(const Expr* expression, const Bitmapset* relations) {
  Survey survey{relations};
  survey_node(as_node(expression), &survey);
  return survey;
}

bool calls_added_function(const Expr* expression) { return finds_added_function(as_node(expression), nullptr); }

bool may_need_guard(const void* expression) { return finds_partial_function(as_node(expression), nullptr); }

Expr* uncast(Expr* expression) {
  if (!IsA(expression, FuncExpr)) return nullptr;
  const FuncExpr* call = castNode(FuncExpr, expression);
  if (call->funcformat == COERCE_EXPLICIT_CALL || !is_built_in(call->funcid) || list_length(call->args) != 1) {
    return nullptr;
  }
  Expr* argument = expression_at(call->args, 0);
  const Oid type = type_of(argument);
  return is_number_type(type) || type == NUMERICOID || type == BOOLOID ? argument : nullptr;
}

double double_of(const Const* number) {
  const Datum value = number->constvalue;
  switch (number->consttype) {
    case NUMERICOID: return DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, value));
    case FLOAT8OID: return DatumGetFloat8(value);
    case FLOAT4OID: return DatumGetFloat4(value);
    case INT2OID: return DatumGetInt16(value);
    case INT4OID: return DatumGetInt32(value);
    default: return static_cast<double>(DatumGetInt64(value));
  }
}

std::optional<int> small_integer_of(const void* expression) {
  if (!expression || !IsA(expression, Const)) return std::nullopt;
  const auto* given = static_cast<const Const*>(expression);
  if (given->constisnull || !is_integer_type(given->consttype)) return std::nullopt;
  const double number = double_of(given);
  return std::fabs(number) < INT32_MAX ? std::optional(static_cast<int>(number)) : std::nullopt;
}

Expr* constant_of(Oid type, Oid collation, Datum value, bool is_null) {
  int16 length = 0;
  bool by_value = false;
  get_typlenbyval(type, &length, &by_value);
  return &makeConst(type, -1, collation, length, value, is_null, by_value)->xpr;
}

Expr* with_column_as_value(Expr* expression, Var* column) {
  return as_expression(replace_column(as_node(expression), column));
}

Expr* with_tested_value(Expr* test, Expr* tested) { return as_expression(replace_tested(as_node(test), tested)); }

}  // namespace scidb::pg
