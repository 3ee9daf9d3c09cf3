// Paths in which the engine computes all of a query's window functions.
#include <algorithm>
#include <optional>
#include <string_view>

#include "engine/collect/keyed_rows.h"
#include "pg/scan/kernels.h"
#include "pg/scan/planned_frame.h"
#include "pg/scan/sorted_draft.h"
#include "pg/scan/survey.h"

#include "pg/compat.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <optimizer/clauses.h>
#include <optimizer/optimizer.h>
#include <utils/lsyscache.h>
#include <utils/selfuncs.h>
}

namespace scidb::pg {
namespace {

constexpr int most_window_calls = 64;
// In the planner's units: for each row, and for each partition that is looked up.
constexpr Cost window_call_cost = 5 * cell_cost, total_cost = 100 * cell_cost;

// A built-in window function, and which of its arguments is the constant.
struct KnownFunction {
  std::string_view name;
  WindowFunction function;
  int steps_at = -1, sign = 1;
};
constexpr KnownFunction known_functions[] = {
    {"row_number", WindowFunction::RowNumber},      {"rank", WindowFunction::Rank},
    {"dense_rank", WindowFunction::DenseRank},      {"percent_rank", WindowFunction::PercentRank},
    {"cume_dist", WindowFunction::CumulativeShare}, {"ntile", WindowFunction::Tile, 0},
    {"lag", WindowFunction::Lead, 1, -1},           {"lead", WindowFunction::Lead, 1},
    {"first_value", WindowFunction::NthValue},      {"nth_value", WindowFunction::NthValue, 1},
    {"last_value", WindowFunction::LastValue}};

Aggref* as_aggregate(const WindowFunc* call) {
  Aggref* aggregate = makeNode(Aggref);
  aggregate->aggfnoid = call->winfnoid;
  aggregate->aggtype = call->wintype;
  aggregate->inputcollid = call->inputcollid;
  aggregate->args = target_entries(call->args);
  aggregate->aggfilter = call->aggfilter;
  for (const Expr* argument : Each<const Expr*>(call->args))
    aggregate->aggargtypes = lappend_oid(aggregate->aggargtypes, type_of(argument));
  return aggregate;
}

class WindowDraft : SortedDraft {
 public:
  WindowDraft(PlannerInfo* root, RelOptInfo* input, RelOptInfo* scanned, bool looks_up_totals)
      : SortedDraft(root, input, scanned, root->upper_targets[UPPERREL_WINDOW]) {
    draft_.plan.looks_up_totals = looks_up_totals;
    draft_.plan.row_major = !looks_up_totals || !root->parse->sortClause;
  }

  void add_windowed_path(RelOptInfo* windowed) {
    if (!push_rows() || !calls_ || list_length(calls_) > most_window_calls || !push_windows()) return;
    if (draft_.plan.looks_up_totals) sorted_by_ = NIL;
    const Cost each_window = draft_.plan.looks_up_totals ? pass_cost() : sorting_cost();
    add_path_to(windowed, input_->rows,
                list_length(draft_.plan.windows) * each_window + totals_ * total_cost +
                    input_->rows * list_length(calls_) * window_call_cost);
  }

 private:
  const WindowClause* window_of(const WindowFunc* call) const {
    for (const WindowClause* window : Each<const WindowClause*>(root_->parse->windowClause)) {
      if (window->winref == call->winref) return window;
    }
    return nullptr;
  }

  // Windows that differ only in their frames share a sort.
  bool push_windows() {
    List* pushed = NIL;
    for (const WindowFunc* first : Each<const WindowFunc*>(calls_)) {
      if (list_member_ptr(pushed, first)) continue;
      const WindowClause* window = window_of(first);
      if (draft_.plan.looks_up_totals && !has_few_totals(window)) return false;
      Term term = order_of(window->partitionClause, window->orderClause);
      for (int place = 0; place < list_length(calls_); ++place) {
        WindowFunc* call = list_nth_node(WindowFunc, calls_, place);
        const WindowClause* own = window_of(call);
        if (!equal(own->partitionClause, window->partitionClause) || !equal(own->orderClause, window->orderClause))
          continue;
        term = term.with_argument(call_of(call, draft_.plan.first_result + place));
        pushed = lappend(pushed, call);
        draft_.show(ScanPlan::WindowFunctions, &call->xpr);
        for (Expr* test : Each<Expr*>(run_conditions(own, call))) {
          if (!push_run_condition(test)) return false;
        }
      }
      if (!term) return false;
      draft_.plan.windows = lappend(draft_.plan.windows, term.list());
    }
    return true;
  }

  // The query above may have handed its test of a rank to the window, and then no longer makes it.
  bool push_run_condition(Expr* test) {
    if (list_member(run_conditions_, test)) return true;
    if (list_difference(outputs_in(test), calls_) != NIL) return false;
    run_conditions_ = lappend(run_conditions_, test);
    if (const Term term = draft_.of_results(test)) {
      draft_.plan.result_conditions = lappend(draft_.plan.result_conditions, term.list());
      draft_.show(ScanPlan::WindowFilter, test);
    } else {
      draft_.local_quals = lappend(draft_.local_quals, test);
    }
    return true;
  }

  bool has_few_totals(const WindowClause* window) {
    List* keys = get_sortgrouplist_exprs(window->partitionClause, root_->processed_tlist);
    const double groups = estimate_num_groups(root_, keys, input_->rows, nullptr, nullptr);
    totals_ += groups;
    return !window->orderClause && KeyedRows::fit(groups, groups * target_->width);
  }

  Term call_of(const WindowFunc* call, int column) {
    const std::optional<PlannedFrame> frame = PlannedFrame::of(root_, window_of(call), draft_.lowering);
    if (!frame || !is_built_in(call->winfnoid)) return {};
    if (draft_.plan.looks_up_totals && !(call->winagg && frame->is_whole_partition())) return {};
    // There PostgreSQL takes the row itself for the first of its ties, though it lies outside the frame.
    if (!call->winagg && frame->exclusion == FrameExclusion::Ties && !frame->spans_own_row() &&
        (window_of(call)->frameOptions & FRAMEOPTION_ROWS))
      return {};
    int steps = 1;
    const Term term = call->winagg ? aggregate_of(call, *frame) : function_of(call, steps);
    return term.with_argument(frame->start)
        .with_argument(frame->end)
        .with_details({column, steps, static_cast<int>(frame->exclusion)});
  }

  Term aggregate_of(const WindowFunc* call, const PlannedFrame& frame) {
    // PostgreSQL computes nothing for a row that is in no frame.
    const bool can_fail = contain_leaked_vars(as_node(call->args)) || contain_leaked_vars(as_node(call->aggfilter));
    if (can_fail && !frame.holds_own_row()) return {};
    const Term aggregate = draft_.lowering.aggregate(as_aggregate(call));
    if (!aggregate || aggregate.detail(Term::IsDistinct)) return {};
    return {Term::Kind::Over, static_cast<int>(WindowFunction::Aggregate), call->wintype, {aggregate}};
  }

  Term function_of(const WindowFunc* call, int& steps) {
    const KnownFunction* known =
        std::ranges::find(known_functions, get_func_name(call->winfnoid), &KnownFunction::name);
    if (known == std::end(known_functions)) return {};
    Term term(Term::Kind::Over, static_cast<int>(known->function), call->wintype);
    for (int place = 0; place < list_length(call->args); ++place) {
      Expr* argument = expression_at(call->args, place);
      if (place == known->steps_at) {
        const std::optional<int> given = small_integer_of(argument);
        if (!given || (*given <= 0 && known->function != WindowFunction::Lead)) return {};
        steps = *given;
      } else {
        // PostgreSQL computes an argument only for the rows that it takes a value from, so it must not fail on others.
        if (contain_leaked_vars(as_node(argument))) return {};
        term = term.with_argument(draft_.lowering.expression(argument));
      }
    }
    steps *= known->sign;
    return term;
  }

  List* run_conditions_ = NIL;
  double totals_ = 0;
};

}  // namespace

void add_window_path(PlannerInfo* root, RelOptInfo* input, RelOptInfo* scanned, RelOptInfo* windowed) {
  if (root->parse->hasTargetSRFs) return;
  WindowDraft(root, input, scanned, false).add_windowed_path(windowed);
  // That takes several passes.
  if (!source_of(scanned).may_vary) WindowDraft(root, input, scanned, true).add_windowed_path(windowed);
}

}  // namespace scidb::pg
