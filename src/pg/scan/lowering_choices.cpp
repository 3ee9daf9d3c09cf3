// The part of Lowering that chooses between values: AND, OR, CASE, and what can be written as a CASE.
#include <string_view>

#include "pg/scan/kernels.h"
#include "pg/scan/lowering.h"
#include "pg/scan/survey.h"

extern "C" {
#include <utils/lsyscache.h>
}

namespace scidb::pg {
namespace {

using Kind = Term::Kind;

int count_nodes(Term term) {
  int count = 1;
  for (int place = 0; place < term.size(); ++place) count += count_nodes(term[place]);
  return count;
}

// The engine computes a term once for each of its uses, so only a small one may be used again. Else no term.
Term repeated(Term term) {
  constexpr int most_nodes = 32;
  return term && count_nodes(term) <= most_nodes ? term : Term();
}

Term is_null(Term value) { return {Kind::IsNull, 0, BOOLOID, {value}}; }
Term choose(Oid type, Term test, Term then, Term otherwise) { return {Kind::If, 0, type, {test, then, otherwise}}; }
Term compared(Comparison how, Term a, Term b) { return {Kind::Compare, static_cast<int>(how), BOOLOID, {a, b}}; }

}  // namespace

Term Lowering::logic(const BoolExpr* source, bool guarded) {
  Term chain = lower(expression_at(source->args, 0), guarded);
  if (source->boolop == NOT_EXPR) return {Kind::Not, 0, BOOLOID, {chain}};
  for (int place = 1; chain && place < list_length(source->args); ++place) {
    chain = Term(source->boolop == AND_EXPR ? Kind::And : Kind::Or, 0, BOOLOID,
                 {chain, lower(expression_at(source->args, place), true)});
  }
  return chain;
}

Term Lowering::choice(const CaseExpr* source, bool guarded) {
  if (!is_computable(source->casetype) || (source->arg && !IsA(source->arg, Var))) return {};
  Term chain = lower(source->defresult, true);
  for (int place = list_length(source->args) - 1; chain && place >= 0; --place) {
    const auto* branch = static_cast<CaseWhen*>(list_nth(source->args, place));
    Expr* test = source->arg ? with_tested_value(branch->expr, source->arg) : branch->expr;
    chain =
        Term(Kind::If, 0, source->casetype, {lower(test, guarded || place > 0), lower(branch->result, true), chain});
  }
  return chain;
}

Term Lowering::first_present(const CoalesceExpr* source, bool guarded) {
  const int last = list_length(source->args) - 1;
  if (!is_computable(source->coalescetype)) return {};
  Term chain = lower(expression_at(source->args, last), guarded || last > 0);
  for (int place = last - 1; chain && place >= 0; --place) {
    const Term value = repeated(lower(expression_at(source->args, place), guarded || place > 0));
    chain = choose(source->coalescetype, is_null(value), chain, value);
  }
  return chain;
}

// IS TRUE and its kin
Term Lowering::truth_test(const BooleanTest* source, bool guarded) {
  const BoolTestType type = source->booltesttype;
  Term test = lower(source->arg, guarded);
  if (type == IS_FALSE || type == IS_NOT_FALSE) test = {Kind::Not, 0, BOOLOID, {test}};
  if (type == IS_UNKNOWN || type == IS_NOT_UNKNOWN) test = is_null(test);
  const bool is_negated = type == IS_NOT_TRUE || type == IS_NOT_FALSE || type == IS_NOT_UNKNOWN;
  return choose(BOOLOID, test, input(BOOLOID, BoolGetDatum(!is_negated)), input(BOOLOID, BoolGetDatum(is_negated)));
}

// IS DISTINCT FROM, and NULLIF
Term Lowering::of_equality(const OpExpr* source, bool guarded) {
  if (!is_built_in(source->opno) || std::string_view(get_opname(source->opno)) != "=") return {};
  Expr *left = expression_at(source->args, 0), *right = expression_at(source->args, 1);
  const bool is_null_if = IsA(source, NullIfExpr);
  const Term test = repeated(
      comparison(is_null_if ? Comparison::Equal : Comparison::NotEqual, left, right, source->inputcollid, guarded));
  if (!test) return {};
  const Term first = lower(left, guarded);
  if (is_null_if) return choose(source->opresulttype, test, {Kind::Null, 0, source->opresulttype}, first);
  const Term one_is_null = compared(Comparison::NotEqual, is_null(first), is_null(lower(right, guarded)));
  return choose(BOOLOID, is_null(test), one_is_null, test);
}

// GREATEST and LEAST leave out nulls, and keep the first of equal values.
Term Lowering::extreme(const MinMaxExpr* source, bool guarded) {
  const Oid type = source->minmaxtype;
  if (!is_computable(type) || computing_type(type) == TypeId::String) return {};
  const Comparison beats = source->op == IS_GREATEST ? Comparison::Greater : Comparison::Less;
  Term best = lower(expression_at(source->args, 0), guarded);
  for (int place = 1; place < list_length(source->args); ++place) {
    const Term known = repeated(best), next = repeated(lower(expression_at(source->args, place), guarded));
    best = choose(type, {Kind::Or, 0, BOOLOID, {compared(beats, next, known), is_null(known)}}, next, known);
  }
  return best;
}

}  // namespace scidb::pg
