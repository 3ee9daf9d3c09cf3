#include <algorithm>
#include <tuple>

#include "array/memory.h"
#include "pg/scan/draft.h"
#include "pg/scan/kernels.h"
#include "pg/scan/trees.h"

#include "pg/compat.h"

extern "C" {
#include <access/sysattr.h>
#include <nodes/makefuncs.h>
#include <optimizer/clauses.h>
#include <optimizer/cost.h>
#include <optimizer/optimizer.h>
#include <optimizer/restrictinfo.h>
#include <utils/lsyscache.h>
}

namespace scidb::pg {
namespace {

constexpr double most_top_rows = 100'000;

const Var* mention_among(const List* expressions, const Var* column) {
  for (const Var* other : Each<const Var*>(expressions)) {
    if (IsA(other, Var) && other->varno == column->varno && other->varattno == column->varattno) return other;
  }
  return nullptr;
}

List* private_list(PathKind kind, List* more) { return lcons(makeInteger(static_cast<int>(kind)), more); }

Path* path_reading(const ScanSource& source, List* path_private, List* joined) {
  Path* path = new_call_path(path_private, list_concat_copy(source.branch_paths, joined));
  path->startup_cost = source.branch_cost;
  return path;
}

// No relation has this place in a query, so the results can pass for its columns.
constexpr int results_relation = 0;

::Node* with_results_as_columns(::Node* node, List* results) {
  for (int place = 0; node && place < list_length(results); ++place) {
    if (!equal(list_nth(results, place), node)) continue;
    return as_node(
        makeVar(results_relation, static_cast<AttrNumber>(place + 1), exprType(node), -1, exprCollation(node), 0));
  }
  return expression_tree_mutator(node, tree_callback(with_results_as_columns), results);
}

Path* placed(Path* path, RelOptInfo* parent, double rows) {
  path->parent = parent;
  path->pathtarget = parent->reltarget;
  path->rows = rows;
  return path;
}

}  // namespace

List* in_testing_order(PlannerInfo* root, const List* clauses) {
  const auto rank = [&](void* clause) {
    QualCost cost;
    cost_qual_eval_node(&cost, as_node(clause), root);
    const auto* known = IsA(clause, RestrictInfo) ? static_cast<const RestrictInfo*>(clause) : nullptr;
    return std::tuple(!known || !known->pseudoconstant, known ? known->security_level : 0, cost.per_tuple);
  };
  List* ordered = NIL;
  for (void* clause : Each<void*>(clauses)) {
    int place = list_length(ordered);
    while (place > 0 && rank(clause) < rank(list_nth(ordered, place - 1))) --place;
    ordered = list_insert_nth(ordered, place, clause);
  }
  return ordered;
}

Draft::Draft(const RelOptInfo* relation) : lowering(source_of(relation).root->glob->subplans) {
  const ScanSource& source = source_of(relation);
  lowering.add_relation(relation->relid, relation->max_attr, source.dimensions, source.labelled,
                        OidIsValid(source.relation));
  plan.relation = source.relation;
  plan.branches = source.branches;
  plan.branch_columns = source.branch_columns;
  plan.may_vary = source.may_vary;
  if (!source.call) return;
  lowering.keep(&source.call->xpr);
  for (Var* column : Each<Var*>(source.columns)) plan.column_types = lappend_oid(plan.column_types, column->vartype);
}

void Draft::show(ScanPlan::Shown part, Expr* expression) {
  plan.shown[part] = lappend_int(plan.shown[part], lowering.keep(expression));
}

void Draft::add_results(List* computed) {
  results = computed;
  plan.first_result = lowering.add_relation(results_relation, list_length(results), 0, nullptr, true);
}

Term Draft::of_results(Expr* expression) {
  return lowering.expression(as_expression(with_results_as_columns(as_node(expression), results)));
}

Term Draft::sort_key_of_results(Expr* key, const SortGroupClause* clause) {
  return lowering.sort_key(as_expression(with_results_as_columns(as_node(key), results)), clause->sortop,
                           clause->nulls_first);
}

void Draft::push_subquery_columns(const List* expressions) {
  // A volatile function is called even if nobody reads its column.
  if (contain_volatile_functions(as_node(expressions))) return;
  plan.offers_cells = true;
  for (Expr* expression : Each<Expr*>(expressions)) {
    const Oid type = type_of(expression);
    const Term term = IsA(expression, Var) || can_hold(type) ? of_results(expression) : Term();
    plan.subquery_columns = lappend(plan.subquery_columns, (term ? term : Term(Term::Kind::Unused, 0, type)).list());
  }
}

// What EXPLAIN shows may name any column, so the tuple ends with those that it does, which stay null.
List* Draft::parts(List* outputs, List* left_to_executor) {
  auto* kept = static_cast<List*>(copyObjectImpl(lowering.kept()));
  for (Var* column : Each<Var*>(pull_var_clause(as_node(kept), PVC_RECURSE_AGGREGATES | PVC_RECURSE_WINDOWFUNCS))) {
    if (mention_among(outputs, column)) continue;
    outputs = lappend(outputs, copyObjectImpl(column));
    plan.outputs = lappend(plan.outputs, Term(Term::Kind::Unused, 0, column->vartype).list());
  }
  // From PostgreSQL 16 on, a column is marked with the joins and grouping sets that can make it null. Each mention must
  // bear the mark that the tuple has for it.
  for (Var* column : Each<Var*>(pull_var_clause(as_node(kept), PVC_INCLUDE_AGGREGATES | PVC_INCLUDE_WINDOWFUNCS))) {
    if (IsA(column, Var)) *column = *mention_among(outputs, column);
  }
  List* all = NIL;
  for (List* part : {plan.pack(), kept, target_entries(outputs), left_to_executor}) all = lappend(all, part);
  return all;
}

// After a clause that stays behind, only those go ahead that can neither fail nor leak a value, since it may be there
// to guard them. The same holds behind a security barrier, since the engine may test a label or a dictionary's entry
// that only hidden cells have.
void push_conditions(Draft& draft, PlannerInfo* root, RelOptInfo* relation, const List* clauses) {
  if (source_of(relation).is_tested_below) return;
  for (RestrictInfo* clause : Each<RestrictInfo*>(in_testing_order(root, clauses))) {
    const bool may_go_ahead = list_length(draft.pushed_quals) < most_conditions &&
                              restriction_is_securely_promotable(clause, relation) &&
                              (draft.local_quals == NIL || !contain_leaked_vars(as_node(clause->clause)));
    if (const Term term = may_go_ahead ? draft.lowering.expression(clause->clause) : Term()) {
      draft.plan.conditions = lappend(draft.plan.conditions, term.list());
      draft.pushed_quals = lappend(draft.pushed_quals, clause->clause);
      draft.show(ScanPlan::Filter, clause->clause);
    } else {
      draft.local_quals = lappend(draft.local_quals, clause->clause);
    }
  }
}

List* testing_rows(const List* clauses) {
  List* of_rows = NIL;
  for (RestrictInfo* clause : Each<RestrictInfo*>(clauses)) {
    if (!clause->pseudoconstant) of_rows = lappend(of_rows, clause);
  }
  return of_rows;
}

bool can_hold(Oid type) { return is_computable(type) || type == UUIDOID || type == BYTEAOID || type_is_enum(type); }

std::optional<List*> column_terms(const RelOptInfo* relation, int first_column) {
  List* terms = NIL;
  for (const Var* column : Each<const Var*>(relation->reltarget->exprs)) {
    if (!IsA(column, Var) || column->varattno <= 0 || !can_hold(column->vartype)) return std::nullopt;
    terms = lappend(terms, Term(Term::Kind::Column, first_column + column->varattno - 1, column->vartype).list());
  }
  return terms;
}

Bitmapset* columns_read(const RelOptInfo* relation, ::Node* expression) {
  Bitmapset *numbers = nullptr, *places = nullptr;
  pull_varattnos(expression, relation->relid, &numbers);
  const bool whole_row = bms_is_member(-FirstLowInvalidHeapAttributeNumber, numbers);
  for (int place = 0; place < list_length(source_of(relation).columns); ++place) {
    if (whole_row || bms_is_member(place + 1 - FirstLowInvalidHeapAttributeNumber, numbers)) {
      places = bms_add_member(places, place);
    }
  }
  return places;
}

bool narrows_box(const RelOptInfo* relation, const RestrictInfo* clause) {
  int place = 0;
  return bms_get_singleton_member(columns_read(relation, as_node(clause->clause)), &place) &&
         place < source_of(relation).dimensions && Draft(relation).lowering.expression(clause->clause);
}

bool only_reads_once(const PlannerInfo* root) {
  const CmdType command = root->parse->commandType;
  // A row that is locked or changed may have to be made again.
  const bool only_reads = (command == CMD_SELECT || command == CMD_INSERT) && !root->rowMarks;
  return only_reads && !root->hasLateralRTEs && !root->hasPseudoConstantQuals;
}

bool shows_order(const Query* query) {
  if (query->commandType == CMD_UPDATE || query->commandType == CMD_DELETE) return false;
  return query->sortClause == NIL || query->hasAggs || query->hasWindowFuncs;
}

double cells_read(PlannerInfo* root, const RelOptInfo* relation, const List* clauses) {
  List* narrowing = NIL;
  for (RestrictInfo* clause : Each<RestrictInfo*>(clauses)) {
    if (narrows_box(relation, clause)) narrowing = lappend(narrowing, clause);
  }
  return source_of(relation).cells * clauselist_selectivity(root, narrowing, relation->relid, JOIN_INNER, nullptr);
}

Path* new_path(const RelOptInfo* scanned, RelOptInfo* parent, PathKind kind, double rows, List* more) {
  List* path_private = private_list(kind, more);
  const ScanSource& source = source_of(scanned);
  return placed(OidIsValid(source.relation) ? new_foreign_path(path_private) : path_reading(source, path_private, NIL),
                parent, rows);
}

Path* new_drafted_path(const RelOptInfo* scanned, const RelOptInfo* input, RelOptInfo* parent, double rows, List* parts,
                       List* children) {
  if (input == scanned) return new_path(scanned, parent, PathKind::Drafted, rows, parts);
  Path* path = path_reading(source_of(scanned), private_list(PathKind::Drafted, parts), children);
  if (parent == input) return placed(path, parent, rows);
  // EXPLAIN qualifies columns only by the relations of a scan's parent, and a grouping has none.
  auto* named = static_cast<RelOptInfo*>(palloc(sizeof(RelOptInfo)));
  *named = *parent;
  named->relids = input->relids;
  return placed(path, named, rows);
}

const List* drafted_plan(const Path* path) {
  const List* parts = IsA(path, ForeignPath) ? foreign_path_private(path) : call_path_private(path);
  const bool is_drafted = parts && static_cast<PathKind>(intVal(linitial(parts))) == PathKind::Drafted;
  return is_drafted ? lsecond_node(List, parts) : NIL;
}

void set_costs(PlannerInfo* root, Path* path, Cost engine, List* local_quals, bool blocks) {
  QualCost quals;
  cost_qual_eval(&quals, local_quals, root);
  const double made = path->rows / std::max(clauselist_selectivity(root, local_quals, 0, JOIN_INNER, nullptr), 1e-9);
  path->startup_cost += opening_cost + quals.startup + path->pathtarget->cost.startup + (blocks ? engine : 0);
  path->total_cost = path->startup_cost + (blocks ? 0 : engine) + made * (cpu_tuple_cost + quals.per_tuple) +
                     path->rows * path->pathtarget->cost.per_tuple;
}

int rows_wanted(const PlannerInfo* root, const RelOptInfo* relation) {
  const Query* query = root->parse;
  const bool only_limits = query->commandType == CMD_SELECT && !query->groupingSets && !query->hasWindowFuncs &&
                           !query->distinctClause && !query->hasTargetSRFs && !query->rowMarks;
  if (!only_limits || !query->limitCount || query->limitOption == LIMIT_OPTION_WITH_TIES) return 0;
  double rows = 0;
  for (::Node* count : {query->limitCount, query->limitOffset}) {
    if (!count) continue;
    if (!IsA(count, Const) || castNode(Const, count)->constisnull) return 0;
    rows += std::max<double>(DatumGetInt64(castNode(Const, count)->constvalue), 0);
  }
  const double affordable = static_cast<double>(memory_limit()) / 64 / (relation->reltarget->width + 64);
  return rows <= std::min(most_top_rows, affordable) ? static_cast<int>(rows) : 0;
}

List* target_entries(const List* expressions) {
  List* entries = NIL;
  for (Expr* expression : Each<Expr*>(expressions)) {
    entries = lappend(entries, makeTargetEntry(static_cast<Expr*>(copyObjectImpl(expression)),
                                               static_cast<AttrNumber>(list_length(entries) + 1), nullptr, false));
  }
  return entries;
}

}  // namespace scidb::pg
