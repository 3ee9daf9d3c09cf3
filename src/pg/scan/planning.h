// Paths and plans for the two kinds of scan: of a foreign table, and of a call such as afl_rows or a subquery in FROM.
// They differ only in the server's node that carries them. These are server calls.
#pragma once

#include "array/schema.h"

#include "pg/scan/plan.h"

extern "C" {
#include <access/htup.h>
#include <nodes/pathnodes.h>
}

namespace scidb::pg {

// What the planner knows of an array. It hangs on the RelOptInfo's fdw_private.
struct ScanSource {
  // Takes the facts that a schema has.
  void describe(const Schema& schema, double cell_count);

  PlannerInfo* root;
  Oid relation;        // the foreign table, or
  FuncExpr* call;      // the call, or
  List* branch_paths;  // a subquery, or the branches of a UNION ALL
  List* branches;      // this, and the next two, as in a ScanPlan
  List* branch_columns;
  bool may_vary;
  bool is_tested_below;  // the branches test the relation's conditions
  Cost branch_cost;
  List* columns;        // a Var for each
  int dimensions;       // how many of them are known to be dimensions
  Bitmapset* labelled;  // the places of those with labels
  bool dataframe;
  double cells;
  HeapTuple* statistics;  // for each dimension, made when first asked for
};

ScanSource* new_scan_source(PlannerInfo* root, RelOptInfo* relation, List* columns);

// Adds the plain scan, and any lookups for a join and any ORDER BY ... LIMIT that the engine can do.
void add_scan_paths(PlannerInfo* root, RelOptInfo* relation);
// Makes a subquery or a UNION ALL a source, and does the same, if the engine can make its rows.
void add_subquery_paths(PlannerInfo* root, RelOptInfo* relation);
// Gives the source those paths as its branches, each with the columns of the relation's target. False, and no change,
// unless the engine can make most of their rows.
bool read_union(ScanSource& source, const RelOptInfo* relation, const List* branches);
// For each leaf of a query's set operations, and then for each operation. Adds a path in which the engine does that
// operation and those below it, if it can.
void add_set_operation_path(PlannerInfo* root, RelOptInfo* relation);
// The same for the last operation, with the query's ORDER BY.
void add_sorted_set_operation_path(PlannerInfo* root, RelOptInfo* relation, RelOptInfo* ordered);
// At the stage of GROUP BY, of windows, of DISTINCT or of ORDER BY, adds a path in which the engine does all of that
// and any joins, if it can.
void add_upper_path(PlannerInfo* root, UpperRelationKind stage, RelOptInfo* input, RelOptInfo* output, void* extra);
// Its kinds. The input is the scanned array, or a join of it.
void add_grouping_path(PlannerInfo* root, UpperRelationKind stage, RelOptInfo* input, RelOptInfo* scanned,
                       RelOptInfo* output, void* extra);
void add_window_path(PlannerInfo* root, RelOptInfo* input, RelOptInfo* scanned, RelOptInfo* windowed);
void add_order_path(PlannerInfo* root, UpperRelationKind stage, RelOptInfo* input, RelOptInfo* scanned,
                    RelOptInfo* output);

struct GroupingClauses {
  List* entries;  // the target entries that the keys refer to
  List* keys;     // SortGroupClauses
  PathTarget* target;
  List* having;
  // With either of these, the entries are the keys.
  Expr* copies = nullptr;  // a bigint: how many rows each group gives, if above 0
  List* order = NIL;       // SortGroupClauses
};
// Null unless the engine can do all of it.
Path* new_grouping_path(PlannerInfo* root, RelOptInfo* input, RelOptInfo* scanned, RelOptInfo* output,
                        const GroupingClauses& clauses);

// What a ForeignScan and a CustomScan both hold.
struct PlanParts {
  List* packed;        // a ScanPlan
  List* expressions;   // the ones that its terms refer to
  List* tuple;         // target entries that describe the scan's tuple
  List* local_quals;   // left to the executor
  List* pushed_quals;  // as they were written
};
PlanParts plan_scan(PlannerInfo* root, RelOptInfo* relation, const List* path_private, List* clauses);

// The two kinds' own files supply these.
Path* new_foreign_path(List* path_private);
// It also carries a plan with joins, and the paths of the relations that PostgreSQL reads for that.
Path* new_call_path(List* path_private, List* children = NIL);
// The private list of such a path, and NIL for any other.
List* foreign_path_private(const Path* path);
List* call_path_private(const Path* path);
bool is_array_relation(const RelOptInfo* relation);
// Whether it is of either kind.
bool has_scan_source(PlannerInfo* root, const RelOptInfo* relation);

void install_call_scans();

}  // namespace scidb::pg
