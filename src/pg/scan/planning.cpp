#include <algorithm>

#include "array/memory.h"
#include "pg/scan/lowering.h"
#include "pg/scan/planning.h"
#include "pg/symbols.h"
#include "pg/types.h"

#include "pg/compat.h"
#include "pg/guard.h"

extern "C" {
#include <access/sysattr.h>
#include <catalog/pg_operator.h>
#include <nodes/makefuncs.h>
#include <optimizer/clauses.h>
#include <optimizer/cost.h>
#include <optimizer/optimizer.h>
#include <optimizer/restrictinfo.h>
#include <optimizer/tlist.h>
#include <utils/selfuncs.h>
}

namespace scidb::pg {
namespace {

using Node = ::Node;

// In the planner's units, where making a row costs 0.01.
constexpr Cost opening_cost = 5;
constexpr Cost cell_cost = 0.0001;
// A lookup reads whole chunks for a few of their cells.
constexpr Cost looked_up_cell_cost = 0.02;
constexpr double most_top_rows = 100'000;
// The engine tests them as one expression, whose depth is limited.
constexpr int most_conditions = 64;

// The first of a path's private list.
enum class PathKind { AnyOrder, RowMajor, Top, Grouped };

ScanSource& source_of(const RelOptInfo* relation) { return *static_cast<ScanSource*>(relation->fdw_private); }
Node* node_of(void* expression) { return static_cast<Node*>(expression); }

// A plan in the making.
class Draft {
 public:
  explicit Draft(const RelOptInfo* relation)
      : lowering(relation->relid, source_of(relation).dimensions, source_of(relation).labelled) {
    const ScanSource& source = source_of(relation);
    plan.relation = source.relation;
    if (!source.call) return;
    lowering.keep(&source.call->xpr);
    for (Var* column : Each<Var*>(source.columns)) plan.column_types = lappend_oid(plan.column_types, column->vartype);
  }

  void show(ScanPlan::Shown part, Expr* expression) {
    plan.shown[part] = lappend_int(plan.shown[part], lowering.keep(expression));
  }

  ScanPlan plan;
  Lowering lowering;
  List* local_quals = NIL;
  List* pushed_quals = NIL;
};

// Pushes what it can of clauses that are in the order to test them. After one that stays behind, only those go ahead
// that can neither fail nor leak a value, since it may be there to guard them. The same holds behind a security
// barrier, since the engine may test a label or a dictionary's entry that only hidden cells have.
void push_conditions(Draft& draft, RelOptInfo* relation, const List* clauses) {
  for (RestrictInfo* clause : Each<RestrictInfo*>(clauses)) {
    const bool may_go_ahead = list_length(draft.pushed_quals) < most_conditions &&
                              restriction_is_securely_promotable(clause, relation) &&
                              (draft.local_quals == NIL || !contain_leaked_vars(node_of(clause->clause)));
    if (const Term term = may_go_ahead ? draft.lowering.expression(clause->clause) : Term()) {
      draft.plan.conditions = lappend(draft.plan.conditions, term.list());
      draft.pushed_quals = lappend(draft.pushed_quals, clause->clause);
      draft.show(ScanPlan::Filter, clause->clause);
    } else {
      draft.local_quals = lappend(draft.local_quals, clause->clause);
    }
  }
}

// As the executor orders them: those that read no row, then by security level, then by cost.
List* in_testing_order(PlannerInfo* root, const List* clauses) {
  const auto rank = [&](RestrictInfo* clause) {
    QualCost cost;
    cost_qual_eval_node(&cost, node_of(clause), root);
    return std::tuple(!clause->pseudoconstant, clause->security_level, cost.per_tuple);
  };
  List* ordered = NIL;
  for (RestrictInfo* clause : Each<RestrictInfo*>(clauses)) {
    int place = list_length(ordered);
    while (place > 0 && rank(clause) < rank(list_nth_node(RestrictInfo, ordered, place - 1))) --place;
    ordered = list_insert_nth(ordered, place, clause);
  }
  return ordered;
}

// The places of the columns that an expression reads, where a whole row reads them all.
Bitmapset* columns_read(const RelOptInfo* relation, Node* expression) {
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

// Whether the clause reads one dimension and nothing else of the array, and so may spare reading chunks.
bool narrows_box(const RelOptInfo* relation, const RestrictInfo* clause) {
  int place = 0;
  return bms_get_singleton_member(columns_read(relation, node_of(clause->clause)), &place) &&
         place < source_of(relation).dimensions && Draft(relation).lowering.expression(clause->clause);
}

double cells_read(PlannerInfo* root, const RelOptInfo* relation, const List* clauses) {
  List* narrowing = NIL;
  for (RestrictInfo* clause : Each<RestrictInfo*>(clauses)) {
    if (narrows_box(relation, clause)) narrowing = lappend(narrowing, clause);
  }
  return source_of(relation).cells * clauselist_selectivity(root, narrowing, relation->relid, JOIN_INNER, nullptr);
}

Path* new_path(const RelOptInfo* scanned, RelOptInfo* parent, PathKind kind, double rows, List* more = NIL) {
  List* path_private = lcons(makeInteger(static_cast<int>(kind)), more);
  Path* path = source_of(scanned).call ? new_call_path(path_private) : new_foreign_path(path_private);
  path->parent = parent;
  path->pathtarget = parent->reltarget;
  path->rows = rows;
  return path;
}

// The engine's work comes before the first row if `blocks`.
void set_costs(PlannerInfo* root, Path* path, Cost engine, List* local_quals, bool blocks) {
  QualCost quals;
  cost_qual_eval(&quals, local_quals, root);
  const double made = path->rows / std::max(clauselist_selectivity(root, local_quals, 0, JOIN_INNER, nullptr), 1e-9);
  path->startup_cost = opening_cost + quals.startup + path->pathtarget->cost.startup + (blocks ? engine : 0);
  path->total_cost = path->startup_cost + (blocks ? 0 : engine) + made * (cpu_tuple_cost + quals.per_tuple) +
                     path->rows * path->pathtarget->cost.per_tuple;
}

// Labels need not rise with their positions, so the known order ends at the first labelled dimension.
List* row_major_pathkeys(PlannerInfo* root, RelOptInfo* relation) {
  const ScanSource& source = source_of(relation);
  List* pathkeys = NIL;
  for (int place = 0; place < source.dimensions && !bms_is_member(place, source.labelled); ++place) {
    List* found = existing_pathkey(root, list_nth_node(Var, source.columns, place), Int8LessOperator, relation->relids);
    if (found == NIL) break;
    if (!EC_MUST_BE_REDUNDANT(linitial_node(PathKey, found)->pk_eclass))
      pathkeys = list_concat_unique_ptr(pathkeys, found);
  }
  return truncate_useless_pathkeys(root, relation, pathkeys);
}

// Rows are in row-major order unless the query sorts them anyway. Aggregates such as array_agg see the order.
bool shows_order(const Query* query) {
  if (query->commandType == CMD_UPDATE || query->commandType == CMD_DELETE) return false;
  return query->sortClause == NIL || query->hasAggs || query->hasWindowFuncs;
}

void add_plain_path(PlannerInfo* root, RelOptInfo* relation, const Draft& draft, Cost engine) {
  List* pathkeys = row_major_pathkeys(root, relation);
  const PathKind kind = pathkeys || shows_order(root->parse) ? PathKind::RowMajor : PathKind::AnyOrder;
  Path* path = new_path(relation, relation, kind, relation->rows);
  path->pathkeys = pathkeys;
  path->param_info = get_baserel_parampathinfo(root, relation, relation->lateral_relids);
  if (path->param_info) path->rows = path->param_info->ppi_rows;
  set_costs(root, path, engine, draft.local_quals, false);
  add_path(relation, path);
}

bool is_same_column(PlannerInfo* /*root*/, RelOptInfo* /*relation*/, EquivalenceClass* /*equal_values*/,
                    EquivalenceMember* member, void* column) {
  return equal(member->em_expr, column);
}

// The sets of other relations whose rows could each narrow the box: those of each clause, and all of them together.
List* lookup_partners(PlannerInfo* root, RelOptInfo* relation) {
  const ScanSource& source = source_of(relation);
  List* clauses = list_copy(relation->joininfo);
  for (int place = 0; relation->has_eclass_joins && place < source.dimensions; ++place) {
    clauses = list_concat(
        clauses, generate_implied_equalities_for_column(root, relation, is_same_column, list_nth(source.columns, place),
                                                        relation->lateral_referencers));
  }
  List* partners = NIL;
  Relids everyone = nullptr;
  for (RestrictInfo* clause : Each<RestrictInfo*>(clauses)) {
    if (!join_clause_is_movable_to(clause, relation) || !narrows_box(relation, clause)) continue;
    Relids others = bms_del_member(bms_union(clause->clause_relids, relation->lateral_relids), relation->relid);
    if (bms_is_empty(others)) continue;
    partners = lappend(partners, others);
    everyone = bms_union(everyone, others);
  }
  return everyone ? lappend(partners, everyone) : NIL;
}

// Keeping a lookup's rows costs more than making them again, but the planner expects repeats among the keys. These
// operators serve only to decide on a Memoize node.
void forbid_memoizing(const ParamPathInfo* parameters) {
  for (RestrictInfo* clause : Each<RestrictInfo*>(parameters->ppi_clauses)) {
    clause->left_hasheqoperator = clause->right_hasheqoperator = InvalidOid;
  }
}

void add_lookup_paths(PlannerInfo* root, RelOptInfo* relation) {
  List* tried = NIL;
  for (Relids partners : Each<Relids>(lookup_partners(root, relation))) {
    ParamPathInfo* parameters = get_baserel_parampathinfo(root, relation, partners);
    if (list_member_ptr(tried, parameters)) continue;
    tried = lappend(tried, parameters);
    constexpr double most_memoized_rows = 100;
    if (parameters->ppi_rows > most_memoized_rows) forbid_memoizing(parameters);
    Path* path = new_path(relation, relation, PathKind::RowMajor, parameters->ppi_rows);
    path->param_info = parameters;
    const double cells =
        cells_read(root, relation, list_concat_copy(relation->baserestrictinfo, parameters->ppi_clauses));
    // Long runs of cells cost no more than in a scan.
    constexpr double scattered_cells = 1000;
    set_costs(root, path, std::min(cells, scattered_cells) * looked_up_cell_cost + cells * cell_cost, NIL, false);
    add_path(relation, path);
  }
}

// How many of the first rows the query can return, or 0 if that is not known or too many.
int rows_wanted(const PlannerInfo* root, const RelOptInfo* relation) {
  const Query* query = root->parse;
  const bool only_limits = query->commandType == CMD_SELECT && !query->groupingSets && !query->hasWindowFuncs &&
                           !query->distinctClause && !query->hasTargetSRFs && !query->rowMarks;
  if (!only_limits || !query->limitCount || query->limitOption == LIMIT_OPTION_WITH_TIES) return 0;
  double rows = 0;
  for (Node* count : {query->limitCount, query->limitOffset}) {
    if (!count) continue;
    if (!IsA(count, Const) || castNode(Const, count)->constisnull) return 0;
    rows += std::max<double>(DatumGetInt64(castNode(Const, count)->constvalue), 0);
  }
  const double affordable = static_cast<double>(memory_limit()) / 64 / (relation->reltarget->width + 64);
  return rows <= std::min(most_top_rows, affordable) ? static_cast<int>(rows) : 0;
}

// The same, if those rows are the cells of the relation.
int cells_wanted(const PlannerInfo* root, const RelOptInfo* relation) {
  const bool is_alone = relation->reloptkind == RELOPT_BASEREL && bms_membership(root->all_baserels) == BMS_SINGLETON;
  const bool groups = root->parse->hasAggs || root->parse->groupClause || root->hasHavingQual;
  return is_alone && !groups ? rows_wanted(root, relation) : 0;
}

bool push_sort_keys(Draft& draft, const PlannerInfo* root) {
  for (SortGroupClause* clause : Each<SortGroupClause*>(root->parse->sortClause)) {
    auto* key = reinterpret_cast<Expr*>(get_sortgroupclause_expr(clause, root->processed_tlist));
    const Term term = draft.lowering.sort_key(key, clause->sortop, clause->nulls_first);
    if (!term) return false;
    draft.plan.sort_keys = lappend(draft.plan.sort_keys, term.list());
    draft.show(ScanPlan::SortKey, key);
  }
  return true;
}

void add_top_path(PlannerInfo* root, RelOptInfo* relation, Draft draft, Cost engine) {
  const int wanted = root->sort_pathkeys ? cells_wanted(root, relation) : 0;
  if (wanted == 0 || draft.local_quals || !push_sort_keys(draft, root)) return;
  Path* path = new_path(relation, relation, PathKind::Top, std::min<double>(wanted, relation->rows),
                        lappend(NIL, makeInteger(wanted)));
  path->pathkeys = root->sort_pathkeys;
  set_costs(root, path, engine + relation->rows * cell_cost * 2, NIL, true);
  add_path(relation, path);
}

// The group keys and the aggregates of a query.
struct GroupOutputs {
  List* keys;
  List* aggregates;
};

// Finds the aggregates. Stops at a column that is neither in one of them nor in a key.
bool reads_single_rows(Node* node, GroupOutputs* outputs) {
  if (!node || list_member(outputs->keys, node)) return false;
  if (IsA(node, Aggref)) {
    outputs->aggregates = list_append_unique(outputs->aggregates, node);
    return false;
  }
  if (IsA(node, Var) || IsA(node, PlaceHolderVar) || IsA(node, GroupingFunc)) return true;
  return expression_tree_walker(node, tree_callback(reads_single_rows), outputs);
}

bool push_output(Draft& draft, ScanPlan::Shown part, Expr* expression, Term term) {
  if (!term) return false;
  draft.plan.outputs = lappend(draft.plan.outputs, term.list());
  draft.show(part, expression);
  return true;
}

// An aggregate, as a column of the grouped plan's outputs. No term for anything else.
Term output_column(const GroupOutputs& outputs, void* expression) {
  for (int place = 0; place < list_length(outputs.aggregates); ++place) {
    if (!equal(list_nth(outputs.aggregates, place), expression)) continue;
    return {Term::Kind::Column, list_length(outputs.keys) + place, exprType(node_of(expression))};
  }
  return {};
}

void push_group_pruning(Draft& draft, const PlannerInfo* root, const RelOptInfo* grouped, const GroupOutputs& outputs,
                        const List* having) {
  for (Expr* clause : Each<Expr*>(having)) {
    if (!IsA(clause, OpExpr)) continue;
    const OpExpr* test = castNode(OpExpr, clause);
    const Term term = draft.lowering.estimated_test(output_column(outputs, linitial(test->args)), test);
    if (term) draft.plan.group_conditions = lappend(draft.plan.group_conditions, term.list());
  }
  const int wanted = having == NIL && outputs.keys && root->sort_pathkeys ? rows_wanted(root, grouped) : 0;
  if (wanted == 0) return;
  SortGroupClause* first = linitial_node(SortGroupClause, root->parse->sortClause);
  Node* key = get_sortgroupclause_expr(first, root->processed_tlist);
  const Term term = sorted_by(output_column(outputs, key), first->sortop, first->nulls_first);
  if (!term) return;
  draft.plan.sort_keys = lappend(NIL, term.list());
  draft.plan.limit = wanted;
}

bool has_distinct_aggregate(const ScanPlan& plan) {
  for (const Term output : Each<Term>(plan.outputs)) {
    if (output.kind() == Term::Kind::Aggregate && output.detail(Term::IsDistinct)) return true;
  }
  return false;
}

List* target_entries(const List* expressions) {
  List* entries = NIL;
  for (Expr* expression : Each<Expr*>(expressions)) {
    entries = lappend(entries, makeTargetEntry(static_cast<Expr*>(copyObjectImpl(expression)),
                                               static_cast<AttrNumber>(list_length(entries) + 1), nullptr, false));
  }
  return entries;
}

// What EXPLAIN shows may name any column, so the tuple ends with those that it does, which stay null.
List* grouped_tuple(Draft& draft, const GroupOutputs& outputs) {
  List* expressions = list_concat_copy(outputs.keys, outputs.aggregates);
  for (Var* column : Each<Var*>(pull_var_clause(node_of(draft.lowering.kept()), PVC_RECURSE_AGGREGATES))) {
    if (list_member(expressions, column)) continue;
    expressions = lappend(expressions, column);
    draft.plan.outputs = lappend(draft.plan.outputs, Term(Term::Kind::Unused, 0, column->vartype).list());
  }
  return target_entries(expressions);
}

void push_columns(Draft& draft, const RelOptInfo* relation) {
  List* read = list_concat_copy(relation->reltarget->exprs, draft.local_quals);
  const Bitmapset* needed = columns_read(relation, node_of(read));
  for (Var* column : Each<Var*>(source_of(relation).columns)) {
    const int place = column->varattno - 1;
    const Term::Kind kind = bms_is_member(place, needed) ? Term::Kind::Column : Term::Kind::Unused;
    draft.plan.outputs = lappend(draft.plan.outputs, Term(kind, place, column->vartype).list());
  }
}

}  // namespace

void ScanSource::describe(const Schema& schema, double cell_count) {
  dimensions = static_cast<int>(shown_dimensions(schema));
  dataframe = schema.dataframe;
  cells = cell_count;
  for (int place = 0; place < dimensions; ++place) {
    if (schema.dimensions[place].is_labelled()) labelled = server([&] { return bms_add_member(labelled, place); });
  }
}

ScanSource* new_scan_source(RelOptInfo* relation, List* columns) {
  auto* source = static_cast<ScanSource*>(palloc0(sizeof(ScanSource)));
  source->columns = columns;
  relation->fdw_private = source;
  return source;
}

void add_scan_paths(PlannerInfo* root, RelOptInfo* relation) {
  Draft draft(relation);
  List* clauses = NIL;
  for (RestrictInfo* clause : Each<RestrictInfo*>(relation->baserestrictinfo)) {
    if (!clause->pseudoconstant) clauses = lappend(clauses, clause);
  }
  push_conditions(draft, relation, in_testing_order(root, clauses));
  const Cost engine = cells_read(root, relation, clauses) * cell_cost;
  add_plain_path(root, relation, draft, engine);
  add_top_path(root, relation, draft, engine);
  if (!source_of(relation).call) add_lookup_paths(root, relation);
}

void add_grouping_path(PlannerInfo* root, RelOptInfo* input, RelOptInfo* grouped, const GroupPathExtraData* extra) {
  if (input->reloptkind != RELOPT_BASEREL || IS_DUMMY_REL(input) || root->parse->groupingSets) return;
  Draft draft(input);
  draft.plan.grouped = true;
  push_conditions(draft, input, in_testing_order(root, input->baserestrictinfo));
  if (draft.local_quals) return;

  GroupOutputs outputs{};
  for (SortGroupClause* clause : Each<SortGroupClause*>(root->parse->groupClause)) {
    auto* key = reinterpret_cast<Expr*>(get_sortgroupclause_expr(clause, root->processed_tlist));
    if (list_member(outputs.keys, key)) continue;
    if (!push_output(draft, ScanPlan::GroupKey, key, draft.lowering.group_key(key, clause->eqop))) return;
    outputs.keys = lappend(outputs.keys, key);
  }
  if (reads_single_rows(node_of(grouped->reltarget->exprs), &outputs)) return;
  if (reads_single_rows(extra->havingQual, &outputs) || (!outputs.keys && !outputs.aggregates)) return;
  for (Aggref* aggregate : Each<Aggref*>(outputs.aggregates)) {
    if (!push_output(draft, ScanPlan::Aggregates, &aggregate->xpr, draft.lowering.aggregate(aggregate))) return;
  }
  // Each DISTINCT takes a pass of its own, and a call might give other cells the next time.
  if (source_of(input).call && list_length(outputs.aggregates) > 1 && has_distinct_aggregate(draft.plan)) return;

  auto* having = reinterpret_cast<List*>(extra->havingQual);
  push_group_pruning(draft, root, grouped, outputs, having);
  List* tuple = grouped_tuple(draft, outputs);
  List* parts = NIL;
  for (List* part : {draft.plan.pack(), draft.lowering.kept(), tuple, having}) parts = lappend(parts, part);
  const double groups = outputs.keys ? estimate_num_groups(root, outputs.keys, input->rows, nullptr, nullptr) : 1;
  const double rows = clamp_row_est(groups * clauselist_selectivity(root, having, 0, JOIN_INNER, nullptr));
  Path* path = new_path(input, grouped, PathKind::Grouped, rows, parts);
  set_costs(root, path, (cells_read(root, input, input->baserestrictinfo) + input->rows) * cell_cost, having, true);
  // The planner counts costs within 1% as equal, and would then keep its own path, which came first.
  path->startup_cost -= opening_cost / 2;
  path->total_cost -= opening_cost / 2;
  add_path(grouped, path);
}

PlanParts plan_scan(PlannerInfo* root, RelOptInfo* relation, const List* path_private, List* clauses) {
  const auto kind = static_cast<PathKind>(intVal(linitial(path_private)));
  if (kind == PathKind::Grouped) {
    const auto part = [&](int place) { return static_cast<List*>(list_nth(path_private, place)); };
    return {part(1), part(2), part(3), part(4), NIL};
  }
  List* row_clauses = NIL;
  for (RestrictInfo* clause : Each<RestrictInfo*>(clauses)) {
    if (!clause->pseudoconstant) row_clauses = lappend(row_clauses, clause);
  }
  Draft draft(relation);
  push_conditions(draft, relation, in_testing_order(root, row_clauses));
  push_columns(draft, relation);
  draft.plan.row_major = kind == PathKind::RowMajor;
  draft.plan.with_row_id = source_of(relation).dataframe && root->parse->commandType != CMD_SELECT;
  if (kind == PathKind::Top) {
    draft.plan.limit = intVal(lsecond(path_private));
    push_sort_keys(draft, root);
  } else if (const FuncExpr* call = source_of(relation).call; call && !clauses && !root->parse->sortClause) {
    if (c_symbol_of(call->funcid).starts_with("scidb_uaf_rows")) draft.plan.limit = cells_wanted(root, relation);
  }
  List* tuple = source_of(relation).call ? target_entries(source_of(relation).columns) : NIL;
  return {draft.plan.pack(), draft.lowering.kept(), tuple, draft.local_quals, draft.pushed_quals};
}

}  // namespace scidb::pg
