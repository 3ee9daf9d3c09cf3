// Which calls of aggregates the engine takes.
#include <optional>

#include "pg/scan/aggregates.h"
#include "pg/scan/built_ins.h"
#include "pg/scan/kernels.h"
#include "pg/scan/lowering.h"
#include "pg/scan/percentiles.h"
#include "pg/scan/survey.h"

extern "C" {
#include <catalog/pg_aggregate.h>
#include <nodes/makefuncs.h>
#include <parser/parse_func.h>
#include <utils/array.h>
#include <utils/fmgroids.h>
#include <utils/lsyscache.h>
}

namespace scidb::pg {
namespace {

// Constants. None unless all are from 0 to 1 and any array of them is a plain list.
List* fractions_of(const Aggref* percentile) {
  Expr* given = expression_at(percentile->aggdirectargs, 0);
  if (!IsA(given, Const) || castNode(Const, given)->constisnull) return NIL;
  Datum* values = &castNode(Const, given)->constvalue;
  int count = 1;
  if (type_of(given) != FLOAT8OID) {
    ArrayType* array = DatumGetArrayTypeP(*values);
    if (ARR_NDIM(array) != 1 || ARR_LBOUND(array)[0] != 1 || array_contains_nulls(array)) return NIL;
    deconstruct_array(array, FLOAT8OID, sizeof(double), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE, &values, nullptr, &count);
  }
  List* fractions = NIL;
  for (const Datum value : std::span(values, count)) {
    if (!(DatumGetFloat8(value) >= 0 && DatumGetFloat8(value) <= 1) || count > Percentile::most_fractions) return NIL;
    fractions = lappend(fractions, constant_of(FLOAT8OID, InvalidOid, value, false));
  }
  return fractions;
}

// The aggregate that gives the first of some values in an order.
Oid first_in_order(Oid type, bool descends) {
  if (type == BOOLOID) return descends ? F_BOOL_OR : F_BOOL_AND;
  const Oid argument = is_text_type(type) ? TEXTOID : type;
  List* name = lappend(lappend(NIL, makeString(pstrdup("pg_catalog"))), makeString(pstrdup(descends ? "max" : "min")));
  return LookupFuncName(name, 1, &argument, false);
}

}  // namespace

Term Lowering::aggregate(Aggref* source) {
  if (!is_built_in(source->aggfnoid) || !may_lower(&source->xpr)) return {};
  const int count = list_length(source->args);
  Expr* first = count == 0 ? nullptr : linitial_node(TargetEntry, source->args)->expr;
  const Oid type = first ? type_of(first) : InvalidOid;
  const std::optional<AggregateKind> kind = find_sql_aggregate(get_func_name(source->aggfnoid), type);
  if (!kind || (source->aggorder && source->aggkind != AGGKIND_ORDERED_SET)) return {};

  Oid function = source->aggfnoid, collation = source->inputcollid;
  List* fractions = NIL;
  if (source->aggorder) {
    const SortGroupClause* order = linitial_node(SortGroupClause, source->aggorder);
    const Term sort = sorted_by({Term::Kind::Null, 0, is_text_type(type) ? TEXTOID : type}, order->sortop, false);
    if (!sort) return {};
    if (kind == AggregateKind::Mode) {
      function = first_in_order(type, sort.number() == Term::Descending);
      collation = exprCollation(as_node(first));
    } else {
      fractions = fractions_of(source);
      if (!fractions || sort.number() == Term::Descending) return {};
    }
  }

  // Only PostgreSQL knows the order of most text, and it is asked about each distinct value once.
  const bool collates = kind != AggregateKind::Count && computing_type(type) == TypeId::String &&
                        (type == BPCHAROID || !orders_bytes(collation));
  const bool is_distinct = source->aggdistinct || collates || kind == AggregateKind::Mode;
  if (is_distinct && (count != 1 || !groups_by_bits(first))) return {};

  const int kept_before = list_length(kept_);
  const Term filter = source->aggfilter ? lower(source->aggfilter, false) : Term();
  Term term(Term::Kind::Aggregate, static_cast<int>(*kind), source->aggtype);
  for (int place = 0; place < (source->aggfilter ? Max(count, 1) : count); ++place) {
    Expr* given =
        first ? list_nth_node(TargetEntry, source->args, place)->expr : as_expression(makeBoolConst(true, false));
    Term value = lower(given, source->aggfilter != nullptr);
    // A row that FILTER drops gives nulls, which aggregates leave out.
    if (value && source->aggfilter) {
      const Term null = is_computable(value.type()) ? Term(Term::Kind::Null, 0, value.type()) : Term();
      value = Term(Term::Kind::If, 0, value.type(), {filter, value, null});
    }
    term = term.with_argument(value);
  }
  for (Expr* fraction : Each<Expr*>(fractions)) term = term.with_argument(lower(fraction, false));
  return attempt(term, kept_before)
      .with_details({static_cast<int>(function), static_cast<int>(collation), is_distinct});
}

}  // namespace scidb::pg
