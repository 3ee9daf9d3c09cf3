// What the paths that sort a query's rows in the engine have in common. These are server calls.
#pragma once

#include "pg/scan/join_paths.h"

namespace scidb::pg {

// Those of its functions that return a bool tell whether the engine can do that part.
class SortedDraft {
 protected:
  // The input is the scanned array, or a join of it.
  SortedDraft(PlannerInfo* root, RelOptInfo* input, RelOptInfo* scanned, PathTarget* target);

  // The conditions, the joins, and the columns and window functions that the target reads.
  bool push_rows();
  // A Window, without calls yet.
  Term order_of(const List* partition_clauses, const List* order_clauses);
  // Of one pass over the joined rows, and of one sort.
  Cost pass_cost() const;
  Cost sorting_cost() const;
  // `more` is the engine's work beyond one pass.
  void add_path_to(RelOptInfo* output, double rows, Cost more);

  PlannerInfo* root_;
  RelOptInfo* input_;
  PathTarget* target_;
  Draft draft_;
  List* calls_ = NIL;
  List* sorted_by_ = NIL;  // the clauses of the last window, if the rows are in their order

 private:
  List* targets_read() const;

  RelOptInfo* scanned_;
  PushedJoins joins_;
  List* outputs_ = NIL;
};

// The columns and the calls that an expression reads.
List* outputs_in(void* expression);

}  // namespace scidb::pg
