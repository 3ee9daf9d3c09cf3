// Paths in which the engine does an ORDER BY or a DISTINCT ON. To it, both are windows.
#include "pg/scan/sorted_draft.h"
#include "pg/scan/trees.h"

#include "pg/compat.h"

extern "C" {
#include <optimizer/optimizer.h>
#include <utils/selfuncs.h>
}

namespace scidb::pg {
namespace {

class OrderDraft : SortedDraft {
 public:
  OrderDraft(PlannerInfo* root, RelOptInfo* input, RelOptInfo* scanned, PathTarget* target)
      : SortedDraft(root, input, scanned, target) {}

  void add_sorted_path(RelOptInfo* output) {
    if (push_rows() && push_window(order_of(NIL, root_->parse->sortClause)))
      add_path_to(output, input_->rows, sorter_opening_cost + sorting_cost());
  }

  // The first row of each partition.
  void add_distinct_path(RelOptInfo* output) {
    const Query* query = root_->parse;
    if (!push_rows()) return;
    const int column = draft_.lowering.add_column();
    const Term edge = Term(Term::Kind::Edge, static_cast<int>(FrameEdge::Partition), InvalidOid).with_details({0});
    const Term number = Term(Term::Kind::Over, static_cast<int>(WindowFunction::RowNumber), INT8OID, {edge, edge})
                            .with_details({column, 0, static_cast<int>(FrameExclusion::Nothing)});
    const List* order = list_difference(query->sortClause, query->distinctClause);
    if (!push_window(order_of(query->distinctClause, order).with_argument(number))) return;
    const Term is_first(Term::Kind::Compare, static_cast<int>(Comparison::Equal), BOOLOID,
                        {{Term::Kind::Column, column, INT8OID}, draft_.lowering.input(INT8OID, Int64GetDatum(1))});
    draft_.plan.result_conditions = lappend(NIL, is_first.list());
    List* keys = get_sortgrouplist_exprs(query->distinctClause, root_->processed_tlist);
    for (Expr* key : Each<Expr*>(keys)) draft_.show(ScanPlan::GroupKey, key);
    add_path_to(output, estimate_num_groups(root_, keys, input_->rows, nullptr, nullptr),
                sorter_opening_cost + sorting_cost());
  }

 private:
  bool push_window(Term window) {
    draft_.plan.windows = lappend(NIL, window.list());
    for (Expr* key : Each<Expr*>(get_sortgrouplist_exprs(root_->parse->sortClause, root_->processed_tlist)))
      draft_.show(ScanPlan::SortKey, key);
    return static_cast<bool>(window);
  }
};

}  // namespace

void add_order_path(PlannerInfo* root, UpperRelationKind stage, RelOptInfo* input, RelOptInfo* scanned,
                    RelOptInfo* output) {
  if (root->parse->hasTargetSRFs || root->rowMarks) return;
  // Keeping only the first rows is quicker, even if PostgreSQL does it.
  if (stage == UPPERREL_ORDERED && rows_wanted(root, input) > 0) return;
  OrderDraft draft(root, input, scanned, root->upper_targets[stage]);
  stage == UPPERREL_DISTINCT ? draft.add_distinct_path(output) : draft.add_sorted_path(output);
}

}  // namespace scidb::pg
