// The foreign-data wrapper through which plain SQL sees a named array.
#include "pg/modify.h"
#include "pg/scan/execution.h"
#include "pg/scan/parallel.h"
#include "pg/scan/planning.h"
#include "pg/scan/statistics.h"
#include "pg/scan/trees.h"
#include "pg/snapshots.h"
#include "pg/store/store.h"

extern "C" {
#include <access/table.h>
#include <foreign/fdwapi.h>
#include <nodes/makefuncs.h>
#include <optimizer/cost.h>
#include <optimizer/planmain.h>
#include <utils/rel.h>
}

namespace scidb::pg {
namespace {

List* columns_of(Oid table, Index place_in_query) {
  Relation relation = table_open(table, NoLock);
  List* columns = NIL;
  for (int place = 0; place < RelationGetNumberOfAttributes(relation); ++place) {
    const Form_pg_attribute column = TupleDescAttr(RelationGetDescr(relation), place);
    columns = lappend(columns, makeVar(static_cast<int>(place_in_query), column->attnum, column->atttypid,
                                       column->atttypmod, column->attcollation, 0));
  }
  table_close(relation, NoLock);
  return columns;
}

void estimate_size(PlannerInfo* root, RelOptInfo* relation, Oid table) {
  ScanSource* source = new_scan_source(root, relation, columns_of(table, relation->relid));
  source->relation = table;
  entry_point([&] {
    with_planning_snapshot([&] {
      const auto array = open_array(table);
      source->describe(array->schema(), static_cast<double>(array->cell_count()));
    });
  });
  relation->tuples = source->cells;
  set_baserel_size_estimates(root, relation);
}

bool is_our_wrapper(const FdwRoutine* routine) { return routine && routine->GetForeignRelSize == estimate_size; }

void add_upper_paths(PlannerInfo* root, UpperRelationKind stage, RelOptInfo* input, RelOptInfo* output, void* extra) {
  if (is_array_relation(input)) add_upper_path(root, stage, input, output, extra);
}

ForeignScan* make_plan(PlannerInfo* root, RelOptInfo* relation, Oid /*table*/, ForeignPath* path, List* targets,
                       List* clauses, Plan* /*outer*/) {
  const PlanParts parts = plan_scan(root, relation, path->fdw_private, clauses);
  // A row is tested again when a row that was joined to it turns out to have changed.
  List* rechecked = root->rowMarks || root->parse->commandType != CMD_SELECT ? parts.pushed_quals : NIL;
  return make_foreignscan(targets, parts.local_quals, IS_SIMPLE_REL(relation) ? relation->relid : 0, parts.expressions,
                          parts.packed, parts.tuple, rechecked, nullptr);
}

void begin_scan(ForeignScanState* state, int /*flags*/) {
  const ForeignScan* plan = castNode(ForeignScan, state->ss.ps.plan);
  state->fdw_state = begin_array_scan(&state->ss, plan->fdw_private, plan->fdw_exprs);
}

FdwRoutine* make_routine() {
  FdwRoutine* routine = makeNode(FdwRoutine);
  routine->GetForeignRelSize = estimate_size;
  routine->GetForeignPaths = [](PlannerInfo* root, RelOptInfo* relation, Oid) {
    add_scan_paths(root, relation);
    add_parallel_path(root, relation);
  };
  routine->GetForeignUpperPaths = add_upper_paths;
  routine->GetForeignPlan = make_plan;
  routine->BeginForeignScan = begin_scan;
  routine->IterateForeignScan = [](ForeignScanState* state) { return next_tuple(scan_of(state)); };
  routine->ReScanForeignScan = [](ForeignScanState* state) { restart_scan(scan_of(state)); };
  routine->EndForeignScan = [](ForeignScanState*) {};
  routine->ExplainForeignScan = [](ForeignScanState* state, ExplainState* out) { explain_scan(scan_of(state), out); };
  routine->AnalyzeForeignTable = analyze_array;
  add_modify_routines(routine);
  add_parallel_routines(routine);
  return routine;
}

}  // namespace

Path* new_foreign_path(List* path_private) {
  ForeignPath* path = makeNode(ForeignPath);
  path->path.pathtype = T_ForeignScan;
  path->fdw_private = path_private;
  return &path->path;
}

List* foreign_path_private(const Path* path) {
  const bool is_ours = IsA(path, ForeignPath) && is_our_wrapper(path->parent->fdwroutine);
  return is_ours ? reinterpret_cast<const ForeignPath*>(path)->fdw_private : NIL;
}

bool is_array_relation(const RelOptInfo* relation) {
  return IS_SIMPLE_REL(relation) && relation->fdw_private && is_our_wrapper(relation->fdwroutine);
}

ArrayScan& scan_of(const ForeignScanState* state) { return *static_cast<ArrayScan*>(state->fdw_state); }

SCIDB_FUNCTION(scidb_fdw_handler) { return PointerGetDatum(server(make_routine)); }

}  // namespace scidb::pg
