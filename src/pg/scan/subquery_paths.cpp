// A subquery or a UNION ALL whose rows the engine makes is a source of cells, as an array is. So what the query above
// does with those rows can be pushed too.
#include "pg/scan/join_paths.h"
#include "pg/scan/trees.h"

#include "pg/compat.h"

extern "C" {
#include <optimizer/cost.h>
#include <optimizer/optimizer.h>
#include <parser/parsetree.h>
}

namespace scidb::pg {
namespace {

// Only for a scan above, since it gives no rows. The input is a scanned relation or a join. Null if it is not ours.
Path* new_cells_path(PlannerInfo* root, RelOptInfo* input, PathTarget* target) {
  if (!only_reads_once(root)) return nullptr;
  RelOptInfo* scanned = IS_JOIN_REL(input)             ? streamed_array(root, input)
                        : has_scan_source(root, input) ? input
                                                       : nullptr;
  if (!scanned) return nullptr;
  Draft draft(scanned);
  PushedJoins joins;
  push_conditions(draft, root, scanned, scanned->baserestrictinfo);
  if (draft.local_quals || (input != scanned && !push_joins(draft, root, input, scanned, joins))) return nullptr;
  draft.push_subquery_columns(target->exprs);
  if (!draft.plan.offers_cells) return nullptr;
  List* columns = list_concat_unique(NIL, pull_var_clause(as_node(target->exprs), PVC_RECURSE_PLACEHOLDERS));
  for (const Var* column : Each<const Var*>(columns))
    draft.plan.outputs = lappend(draft.plan.outputs, Term(Term::Kind::Unused, 0, column->vartype).list());
  Path* path = new_drafted_path(scanned, input, input, input->rows, draft.parts(columns, NIL), joins.child_paths);
  path->pathtarget = target;
  const Cost pass = cells_read(root, scanned, scanned->baserestrictinfo) * cell_cost + joins.each_pass;
  set_costs(root, path, joins.once + pass, NIL, true);
  return path;
}

bool only_selects(const Query* query) {
  return !query->hasAggs && !query->groupClause && !query->groupingSets && !query->havingQual &&
         !query->hasWindowFuncs && !query->hasTargetSRFs && !query->distinctClause && !query->sortClause &&
         !query->limitCount && !query->limitOffset && !query->setOperations;
}

const Path* below_projections(const Path* path) {
  while (IsA(path, ProjectionPath)) path = reinterpret_cast<const ProjectionPath*>(path)->subpath;
  return path;
}

// Those of a plain Append, and NIL for any other path.
const List* appended_paths(const Path* path) {
  return IsA(path, AppendPath) && !path->param_info ? reinterpret_cast<const AppendPath*>(path)->subpaths : NIL;
}

// Nothing unless one of our scans is all that the path does.
std::optional<ScanPlan> plan_giving_cells(const Path* path) {
  // A set operation's scan is the only child of an Append.
  if (IS_UPPER_REL(path->parent) && list_length(appended_paths(path)) == 1)
    path = static_cast<const Path*>(linitial(appended_paths(path)));
  const List* packed = drafted_plan(below_projections(path));
  return packed ? std::optional(ScanPlan::unpack(packed)) : std::nullopt;
}

void add_branch(ScanSource& source, Path* path, const Path* ours) {
  source.branch_paths = lappend(source.branch_paths, path);
  source.branches = lappend_int(source.branches, ours ? ScanPlan::AsCells : ScanPlan::ByRows);
  source.branch_cost += ours ? ours->startup_cost : path->total_cost + path->rows * cpu_tuple_cost;
  if (const std::optional<ScanPlan> plan = ours ? plan_giving_cells(ours) : std::nullopt)
    source.may_vary |= plan->may_vary && !plan->grouped && !plan->windows;
}

bool has_every_column(const RelOptInfo* relation, const List* terms) {
  List* read = list_copy(relation->reltarget->exprs);
  for (RestrictInfo* clause : Each<RestrictInfo*>(relation->baserestrictinfo)) read = lappend(read, clause->clause);
  const Bitmapset* places = columns_read(relation, as_node(read));
  for (int place = -1; (place = bms_next_member(places, place)) >= 0;) {
    if (Term(list_nth(terms, place)).kind() == Term::Kind::Unused) return false;
  }
  return true;
}

bool read_subquery(ScanSource& source, const RelOptInfo* relation, const Path* path) {
  if (!IsA(path, SubqueryScanPath)) return false;
  // The planner frees a path that a better one replaces.
  SubqueryScanPath* own = makeNode(SubqueryScanPath);
  *own = *reinterpret_cast<const SubqueryScanPath*>(path);
  if (PlannerInfo* inner = relation->subroot; only_selects(inner->parse))
    own->subpath = new_cells_path(inner, own->subpath->parent, inner->upper_targets[UPPERREL_FINAL]);
  const std::optional<ScanPlan> plan = own->subpath ? plan_giving_cells(own->subpath) : std::nullopt;
  if (!plan || !plan->offers_cells || !has_every_column(relation, plan->subquery_columns)) return false;
  for (const Var* column : Each<const Var*>(source.columns)) {
    source.branch_columns =
        lappend(source.branch_columns, Term(Term::Kind::Column, column->varattno - 1, column->vartype).list());
  }
  add_branch(source, &own->path, own->subpath);
  source.cells = relation->tuples;
  return true;
}

}  // namespace

// The rows of a branch that is not ours are kept, so they must be the fewer.
bool read_union(ScanSource& source, const RelOptInfo* relation, const List* branches) {
  const std::optional<List*> columns = column_terms(relation, 0);
  if (!columns) return false;
  ScanSource found = source;
  double kept_rows = 0;
  for (Path* branch : Each<Path*>(branches)) {
    Path* ours = new_cells_path(source.root, branch->parent, branch->pathtarget);
    for (const Term column : Each<Term>(ours ? plan_giving_cells(ours)->subquery_columns : NIL)) {
      if (column.kind() == Term::Kind::Unused) ours = nullptr;
    }
    add_branch(found, ours ? ours : branch, ours);
    (ours ? found.cells : kept_rows) += branch->rows;
  }
  if (found.cells <= kept_rows) return false;
  found.cells += kept_rows;
  found.branch_columns = *columns;
  found.is_tested_below = true;
  // The first branch alone does not tell their lengths and collations.
  for (Var* column : Each<Var*>(relation->reltarget->exprs))
    lfirst(list_nth_cell(found.columns, column->varattno - 1)) = copyObjectImpl(column);
  source = found;
  return true;
}

void add_subquery_paths(PlannerInfo* root, RelOptInfo* relation) {
  if (!only_reads_once(root)) return;
  const RangeTblEntry* entry = planner_rt_fetch(relation->relid, root);
  // The branches of a union within another are that one's too.
  if (entry->inh && relation->reloptkind != RELOPT_BASEREL) return;
  ScanSource* source = new_scan_source(root, relation, NIL);
  for (TargetEntry* column : Each<TargetEntry*>(entry->subquery->targetList)) {
    if (!column->resjunk)
      source->columns = lappend(source->columns, makeVarFromTargetEntry(static_cast<int>(relation->relid), column));
  }
  for (const Path* path : Each<const Path*>(relation->pathlist)) {
    if (!(entry->inh ? read_union(*source, relation, appended_paths(path)) : read_subquery(*source, relation, path)))
      continue;
    if (relation->reloptkind == RELOPT_BASEREL) add_scan_paths(root, relation);
    return;
  }
  relation->fdw_private = nullptr;
}

}  // namespace scidb::pg
