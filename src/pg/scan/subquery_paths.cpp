// A subquery that the engine sorts, or whose windows it computes, is a source of cells, as an array is. So what the
// query above does with its rows can be pushed too.
#include "pg/scan/draft.h"
#include "pg/scan/trees.h"

#include "pg/compat.h"

extern "C" {
#include <optimizer/optimizer.h>
#include <parser/parsetree.h>
}

namespace scidb::pg {
namespace {

// The terms of a subquery's columns, if one of our scans is all that it does.
const List* columns_as_terms(const Path* path) {
  if (!IsA(path, SubqueryScanPath)) return NIL;
  const Path* below = reinterpret_cast<const SubqueryScanPath*>(path)->subpath;
  while (IsA(below, ProjectionPath)) below = reinterpret_cast<const ProjectionPath*>(below)->subpath;
  const List* packed = drafted_plan(below);
  return packed ? ScanPlan::unpack(packed).subquery_columns : NIL;
}

List* columns_of(const RelOptInfo* relation, const Query* subquery) {
  List* columns = NIL;
  for (TargetEntry* entry : Each<TargetEntry*>(subquery->targetList)) {
    if (!entry->resjunk) columns = lappend(columns, makeVarFromTargetEntry(static_cast<int>(relation->relid), entry));
  }
  return columns;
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

}  // namespace

void add_subquery_paths(PlannerInfo* root, RelOptInfo* relation) {
  if (relation->reloptkind != RELOPT_BASEREL || !only_reads_once(root)) return;
  for (const Path* path : Each<const Path*>(relation->pathlist)) {
    const List* terms = columns_as_terms(path);
    if (!terms) continue;
    ScanSource* source =
        new_scan_source(relation, columns_of(relation, planner_rt_fetch(relation->relid, root)->subquery));
    if (!has_every_column(relation, terms)) return void(relation->fdw_private = nullptr);
    source->cells = relation->tuples;
    // The planner frees a path that a better one replaces.
    source->subquery = makeNode(SubqueryScanPath);
    *source->subquery = *reinterpret_cast<const SubqueryScanPath*>(path);
    return add_scan_paths(root, relation);
  }
}

}  // namespace scidb::pg
