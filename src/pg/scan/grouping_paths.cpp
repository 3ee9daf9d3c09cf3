// Paths in which the engine does all of a GROUP BY or a DISTINCT.
#include "pg/scan/join_paths.h"
#include "pg/scan/percentiles.h"
#include "pg/scan/survey.h"

#include "pg/compat.h"

extern "C" {
#include <optimizer/optimizer.h>
#include <optimizer/tlist.h>
#include <utils/selfuncs.h>
#include <utils/typcache.h>
}

namespace scidb::pg {
namespace {

// Each takes a pass over the cells.
constexpr int most_grouping_sets = 64;

// What the groups' rows hold, in this order.
struct GroupOutputs {
  List* keys = NIL;
  List* aggregates = NIL;
  List* grouping_calls = NIL;  // of GROUPING
  List* strays = NIL;          // columns that are in none of those
};

// Finds all but the keys.
bool find_outputs(::Node* node, GroupOutputs* outputs) {
  if (!node || list_member(outputs->keys, node)) return false;
  if (IsA(node, Aggref) || IsA(node, GroupingFunc)) {
    List*& found = IsA(node, Aggref) ? outputs->aggregates : outputs->grouping_calls;
    found = list_append_unique(found, node);
    return false;
  }
  if (!IsA(node, Var) && !IsA(node, PlaceHolderVar))
    return expression_tree_walker(node, tree_callback(find_outputs), outputs);
  outputs->strays = list_append_unique(outputs->strays, node);
  return false;
}

// Those of its functions that return a bool tell whether the engine can do that part.
class GroupingDraft {
 public:
  // The input is the scanned array, or a join of it.
  GroupingDraft(PlannerInfo* root, RelOptInfo* input, RelOptInfo* scanned, const GroupingClauses& clauses)
      : root_(root),
        input_(input),
        scanned_(scanned),
        entries_(clauses.entries),
        key_clauses_(clauses.keys),
        target_(clauses.target),
        having_(in_testing_order(root, clauses.having)),
        copies_(clauses.copies),
        order_(clauses.order),
        draft_(scanned) {
    draft_.plan.grouped = true;
  }

  Path* path_for(RelOptInfo* grouped) {
    push_conditions(draft_, root_, scanned_, scanned_->baserestrictinfo);
    if (draft_.local_quals || (input_ != scanned_ && !push_joins(draft_, root_, input_, scanned_, joins_)))
      return nullptr;
    if (!push_keys() || !push_aggregates()) return nullptr;
    if (root_->parse->groupingSets) {
      if (!push_grouping_sets()) return nullptr;
    } else {
      if (outputs_.grouping_calls) return nullptr;
      push_pruning(grouped);
    }
    if (draft_.plan.may_vary && takes_several_passes()) return nullptr;
    if (root_->parent_root || copies_ || order_) offer_groups_as_cells();
    if ((copies_ || order_) && !push_reworking()) return nullptr;
    return make_path(grouped);
  }

 private:
  bool push_output(ScanPlan::Shown part, Expr* expression, Term term) {
    if (!term) return false;
    draft_.plan.outputs = lappend(draft_.plan.outputs, term.list());
    draft_.show(part, expression);
    return true;
  }

  bool push_key(Expr* key, Oid equality) {
    if (list_member(outputs_.keys, key)) return true;
    outputs_.keys = lappend(outputs_.keys, key);
    return push_output(ScanPlan::GroupKey, key, draft_.lowering.group_key(key, equality));
  }

  bool push_keys() {
    for (SortGroupClause* clause : Each<SortGroupClause*>(key_clauses_)) {
      if (!push_key(as_expression(get_sortgroupclause_expr(clause, entries_)), clause->eqop)) return false;
    }
    find_outputs(as_node(target_->exprs), &outputs_);
    find_outputs(as_node(having_), &outputs_);
    find_outputs(as_node(copies_), &outputs_);
    for (Var* column : Each<Var*>(outputs_.strays)) {
      if (root_->parse->groupingSets || !IsA(column, Var) || !follows_from_keys(root_, column, outputs_.keys) ||
          !push_key(&column->xpr, lookup_type_cache(column->vartype, TYPECACHE_EQ_OPR)->eq_opr))
        return false;
    }
    return true;
  }

  bool push_aggregates() {
    for (Aggref* aggregate : Each<Aggref*>(outputs_.aggregates)) {
      if (!push_output(ScanPlan::Aggregates, &aggregate->xpr, draft_.lowering.aggregate(aggregate))) return false;
    }
    return outputs_.keys || outputs_.aggregates;
  }

  // By now the planner has expanded ROLLUP and CUBE into lists of references to keys.
  bool push_grouping_sets() {
    const List* sets = root_->parse->groupingSets;
    const bool has_equal_keys = list_length(outputs_.keys) != list_length(key_clauses_);
    if (!outputs_.aggregates || has_equal_keys || list_length(sets) > most_grouping_sets) return false;
    for (const List* set : Each<const List*>(sets)) {
      List* outputs = list_copy(draft_.plan.outputs);
      for (int key = 0; key < list_length(key_clauses_); ++key) {
        if (list_member_int(set, list_nth_node(SortGroupClause, key_clauses_, key)->tleSortGroupRef)) continue;
        lfirst(list_nth_cell(outputs, key)) = Term(Term::Kind::Null, 0, Term(list_nth(outputs, key)).type()).list();
      }
      for (const GroupingFunc* call : Each<const GroupingFunc*>(outputs_.grouping_calls)) {
        int left_out = 0;
        for (int place = 0; place < list_length(call->refs); ++place)
          left_out = 2 * left_out + !list_member_int(set, list_nth_int(call->refs, place));
        outputs = lappend(outputs, draft_.lowering.input(INT4OID, Int32GetDatum(left_out)).list());
      }
      draft_.plan.grouping_sets = lappend(draft_.plan.grouping_sets, outputs);
    }
    draft_.plan.outputs = list_copy(static_cast<List*>(linitial(draft_.plan.grouping_sets)));
    return true;
  }

  // An aggregate, as a column of the outputs. No term for anything else.
  Term output_column(void* expression) const {
    for (int place = 0; place < list_length(outputs_.aggregates); ++place) {
      if (!equal(list_nth(outputs_.aggregates, place), expression)) continue;
      return {Term::Kind::Column, list_length(outputs_.keys) + place, type_of(as_expression(expression))};
    }
    return {};
  }

  void push_pruning(const RelOptInfo* grouped) {
    for (Expr* clause : Each<Expr*>(having_)) {
      if (!IsA(clause, OpExpr)) continue;
      const OpExpr* test = castNode(OpExpr, clause);
      const Term term = draft_.lowering.estimated_test(output_column(linitial(test->args)), test);
      if (term) draft_.plan.group_conditions = lappend(draft_.plan.group_conditions, term.list());
    }
    const int wanted = !having_ && !order_ && outputs_.keys && root_->sort_pathkeys ? rows_wanted(root_, grouped) : 0;
    if (wanted == 0) return;
    SortGroupClause* first = linitial_node(SortGroupClause, root_->parse->sortClause);
    const Term term =
        sorted_by(output_column(get_sortgroupclause_expr(first, entries_)), first->sortop, first->nulls_first);
    if (!term) return;
    draft_.plan.sort_keys = lappend(NIL, term.list());
    draft_.plan.limit = wanted;
  }

  void offer_groups_as_cells() {
    const Query* query = root_->parse;
    if (query->groupingSets || query->hasWindowFuncs || query->hasTargetSRFs) return;
    // What reads no group would be computed at the start, ahead of its guard.
    if (list_length(having_) > most_conditions || (list_length(having_) > 1 && may_need_guard(having_))) return;
    draft_.add_results(list_concat_copy(outputs_.keys, outputs_.aggregates));
    for (const Expr* result : Each<const Expr*>(draft_.results)) {
      if (!can_hold(type_of(result))) return;
    }
    for (Expr* clause : Each<Expr*>(having_)) {
      const Term test = draft_.of_results(clause);
      if (!test) return;
      draft_.plan.result_conditions = lappend(draft_.plan.result_conditions, test.list());
    }
    draft_.push_subquery_columns(get_tlist_exprs(entries_, false));
  }

  bool push_reworking() {
    if (!draft_.plan.offers_cells || list_length(order_) > most_window_keys) return false;
    having_ = NIL;  // the engine tests it
    draft_.plan.row_major = true;
    if (copies_) {
      draft_.plan.copies = draft_.of_results(copies_).list();
      if (!draft_.plan.copies) return false;
      draft_.show(ScanPlan::Copies, copies_);
    }
    Term window(Term::Kind::Window, 0, InvalidOid);
    for (SortGroupClause* clause : Each<SortGroupClause*>(order_)) {
      Expr* key = as_expression(get_sortgroupclause_expr(clause, entries_));
      window = window.with_argument(draft_.sort_key_of_results(key, clause));
      draft_.show(ScanPlan::SortKey, key);
    }
    if (order_) draft_.plan.windows = lappend(NIL, window.list());
    return static_cast<bool>(window);
  }

  // Each DISTINCT aggregate takes one of its own, and a percentile may.
  bool takes_several_passes() const {
    for (const Term output : Each<Term>(draft_.plan.outputs)) {
      const bool takes_one =
          output.kind() == Term::Kind::Aggregate && (output.detail(Term::IsDistinct) || Percentile::is_one(output));
      if (takes_one && list_length(outputs_.aggregates) > 1) return true;
    }
    return list_length(draft_.plan.grouping_sets) > 1;
  }

  Path* make_path(RelOptInfo* grouped) {
    List* outputs = list_concat(list_concat_copy(outputs_.keys, outputs_.aggregates), outputs_.grouping_calls);
    List* parts = draft_.parts(outputs, having_);
    const double groups = outputs_.keys ? estimate_num_groups(root_, outputs_.keys, input_->rows, nullptr, nullptr) : 1;
    const double rows = clamp_row_est(groups * clauselist_selectivity(root_, having_, 0, JOIN_INNER, nullptr));
    Path* path = new_drafted_path(scanned_, input_, grouped, rows, parts, joins_.child_paths);
    path->pathtarget = target_;
    const Cost pass =
        (cells_read(root_, scanned_, scanned_->baserestrictinfo) + input_->rows) * cell_cost + joins_.each_pass;
    set_costs(root_, path, joins_.once + pass * Max(list_length(draft_.plan.grouping_sets), 1), having_, true);
    // The planner counts costs within 1% as equal, and would then keep its own path, which came first.
    path->startup_cost -= opening_cost / 2;
    path->total_cost -= opening_cost / 2;
    return path;
  }

  PlannerInfo* root_;
  RelOptInfo *input_, *scanned_;
  List* entries_;
  const List* key_clauses_;
  PathTarget* target_;
  List* having_;
  Expr* copies_;
  const List* order_;
  Draft draft_;
  PushedJoins joins_;
  GroupOutputs outputs_;
};

}  // namespace

Path* new_grouping_path(PlannerInfo* root, RelOptInfo* input, RelOptInfo* scanned, RelOptInfo* output,
                        const GroupingClauses& clauses) {
  return GroupingDraft(root, input, scanned, clauses).path_for(output);
}

void add_grouping_path(PlannerInfo* root, UpperRelationKind stage, RelOptInfo* input, RelOptInfo* scanned,
                       RelOptInfo* output, void* extra) {
  const Query* query = root->parse;
  GroupingClauses clauses{root->processed_tlist, query->distinctClause, root->upper_targets[stage], NIL};
  if (stage == UPPERREL_GROUP_AGG) {
    auto* having = reinterpret_cast<List*>(static_cast<GroupPathExtraData*>(extra)->havingQual);
    clauses = {root->processed_tlist, query->groupClause, output->reltarget, having};
  } else if (query->hasTargetSRFs) {
    return;
  }
  if (Path* path = new_grouping_path(root, input, scanned, output, clauses)) add_path(output, path);
}

}  // namespace scidb::pg
