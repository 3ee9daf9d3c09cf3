#include <algorithm>

#include "pg/scan/join_paths.h"
#include "pg/scan/planning.h"
#include "pg/scan/trees.h"
#include "pg/symbols.h"
#include "pg/types.h"

#include "pg/compat.h"
#include "pg/guard.h"

extern "C" {
#include <catalog/pg_operator.h>
#include <optimizer/optimizer.h>
#include <optimizer/restrictinfo.h>
#include <optimizer/tlist.h>
}

namespace scidb::pg {
namespace {

// A lookup reads whole chunks for a few of their cells.
constexpr Cost looked_up_cell_cost = 0.02;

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

// As rows_wanted, if those rows are the cells of the relation.
int cells_wanted(const PlannerInfo* root, const RelOptInfo* relation) {
  const bool is_alone = relation->reloptkind == RELOPT_BASEREL && bms_membership(root->all_baserels) == BMS_SINGLETON;
  const bool groups = root->parse->hasAggs || root->parse->groupClause || root->hasHavingQual;
  return is_alone && !groups ? rows_wanted(root, relation) : 0;
}

bool push_sort_keys(Draft& draft, const PlannerInfo* root) {
  for (SortGroupClause* clause : Each<SortGroupClause*>(root->parse->sortClause)) {
    auto* key = as_expression(get_sortgroupclause_expr(clause, root->processed_tlist));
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

void push_columns(Draft& draft, const RelOptInfo* relation) {
  List* read = list_concat_copy(relation->reltarget->exprs, draft.local_quals);
  const Bitmapset* needed = columns_read(relation, as_node(read));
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

ScanSource* new_scan_source(PlannerInfo* root, RelOptInfo* relation, List* columns) {
  auto* source = static_cast<ScanSource*>(palloc0(sizeof(ScanSource)));
  source->root = root;
  source->columns = columns;
  relation->fdw_private = source;
  return source;
}

void add_scan_paths(PlannerInfo* root, RelOptInfo* relation) {
  Draft draft(relation);
  const List* clauses = testing_rows(relation->baserestrictinfo);
  push_conditions(draft, root, relation, clauses);
  const Cost engine = cells_read(root, relation, clauses) * cell_cost;
  if (draft.plan.conditions || !draft.plan.branches) add_plain_path(root, relation, draft, engine);
  add_top_path(root, relation, draft, engine);
  if (OidIsValid(draft.plan.relation)) add_lookup_paths(root, relation);
}

void add_upper_path(PlannerInfo* root, UpperRelationKind stage, RelOptInfo* input, RelOptInfo* output, void* extra) {
  if (IS_OTHER_REL(input) || IS_DUMMY_REL(input)) return;
  RelOptInfo* scanned = IS_JOIN_REL(input) ? streamed_array(root, input) : input;
  if (!scanned) return;
  if (stage == UPPERREL_ORDERED || (stage == UPPERREL_DISTINCT && root->parse->hasDistinctOn))
    return add_order_path(root, stage, input, scanned, output);
  if (stage == UPPERREL_GROUP_AGG || stage == UPPERREL_DISTINCT)
    add_grouping_path(root, stage, input, scanned, output, extra);
  if (stage == UPPERREL_WINDOW) add_window_path(root, input, scanned, output);
}

PlanParts plan_scan(PlannerInfo* root, RelOptInfo* relation, const List* path_private, List* clauses) {
  const auto kind = static_cast<PathKind>(intVal(linitial(path_private)));
  if (kind == PathKind::Drafted) {
    const auto part = [&](int place) { return static_cast<List*>(list_nth(path_private, place)); };
    return {part(1), part(2), part(3), part(4), NIL};
  }
  Draft draft(relation);
  push_conditions(draft, root, relation, testing_rows(clauses));
  push_columns(draft, relation);
  draft.plan.row_major = kind == PathKind::RowMajor;
  draft.plan.with_row_id = source_of(relation).dataframe && root->parse->commandType != CMD_SELECT;
  if (kind == PathKind::Top) {
    draft.plan.limit = intVal(lsecond(path_private));
    push_sort_keys(draft, root);
  } else if (const FuncExpr* call = source_of(relation).call; call && !clauses && !root->parse->sortClause) {
    if (c_symbol_of(call->funcid).starts_with("scidb_uaf_rows")) draft.plan.limit = cells_wanted(root, relation);
  }
  List* tuple = OidIsValid(draft.plan.relation) ? NIL : target_entries(source_of(relation).columns);
  return {draft.plan.pack(), draft.lowering.kept(), tuple, draft.local_quals, draft.pushed_quals};
}

}  // namespace scidb::pg
