// A function scan keeps every row before it returns the first. So a call of ours in FROM becomes a custom scan, which
// streams, and into which the same parts of a query are pushed as for a named array. A scan of a subquery or with
// pushed joins is a custom scan too, since only that can have several children.
#include <utility>

#include "pg/calls.h"
#include "pg/scan/execution.h"
#include "pg/scan/join_paths.h"
#include "pg/scan/trees.h"
#include "pg/snapshots.h"
#include "pg/typed_columns.h"

extern "C" {
#include <access/sysattr.h>
#include <executor/executor.h>
#include <nodes/extensible.h>
#include <nodes/makefuncs.h>
#include <optimizer/cost.h>
#include <optimizer/optimizer.h>
#include <optimizer/planner.h>
#include <parser/parsetree.h>
}

namespace scidb::pg {
namespace {

constexpr const char* scan_name = "AFL";

set_rel_pathlist_hook_type next_pathlist_hook;
set_join_pathlist_hook_type next_join_pathlist_hook;
create_upper_paths_hook_type next_upper_paths_hook;

struct CallScanState {
  CustomScanState state;
  ArrayScan* scan;
};

void begin_scan(CustomScanState* state, EState* query, int flags) {
  const CustomScan* plan = castNode(CustomScan, state->ss.ps.plan);
  for (Plan* child : Each<Plan*>(plan->custom_plans))
    state->custom_ps = lappend(state->custom_ps, ExecInitNode(child, query, flags));
  reinterpret_cast<CallScanState*>(state)->scan =
      begin_array_scan(&state->ss, plan->custom_private, plan->custom_exprs, state->custom_ps);
}

TupleTableSlot* next_row(CustomScanState* state) {
  return ExecScan(
      &state->ss, [](ScanState* scan) { return next_tuple(scan_of(castNode(CustomScanState, scan))); },
      [](ScanState*, TupleTableSlot*) { return true; });
}

void restart(CustomScanState* state) {
  restart_scan(scan_of(state));
  ExecScanReScan(&state->ss);
  for (PlanState* child : Each<PlanState*>(state->custom_ps)) {
    if (state->ss.ps.chgParam) UpdateChangedParamSet(child, state->ss.ps.chgParam);
    // One whose parameters have changed starts over when it is next read.
    if (!child->chgParam) ExecReScan(child);
  }
}

void end_scan(CustomScanState* state) {
  for (PlanState* child : Each<PlanState*>(state->custom_ps)) ExecEndNode(child);
}

::Node* create_state(CustomScan* /*plan*/) {
  static const CustomExecMethods methods = [] {
    CustomExecMethods own{};
    own.CustomName = scan_name;
    own.BeginCustomScan = begin_scan;
    own.ExecCustomScan = next_row;
    own.EndCustomScan = end_scan;
    own.ReScanCustomScan = restart;
    own.ExplainCustomScan = [](CustomScanState* state, List*, ExplainState* out) { explain_scan(scan_of(state), out); };
    return own;
  }();
  auto* state = &new_node<CallScanState>(T_CustomScanState)->state;
  state->methods = &methods;
  return as_node(state);
}

const CustomScanMethods scan_methods{scan_name, create_state};

Plan* make_plan(PlannerInfo* root, RelOptInfo* relation, CustomPath* path, List* targets, List* clauses,
                List* children) {
  const PlanParts parts = plan_scan(root, relation, path->custom_private, clauses);
  if (Plan* first = children ? static_cast<Plan*>(linitial(children)) : nullptr;
      first && IsA(first, SubqueryScan) && ScanPlan::unpack(parts.packed).reads_subquery()) {
    // The subquery's own scan gives no rows, and ours has its tests.
    first->qual = first->targetlist = NIL;
  }
  CustomScan* plan = makeNode(CustomScan);
  plan->scan.plan.targetlist = targets;
  plan->scan.plan.qual = parts.local_quals;
  plan->flags = path->flags;
  plan->custom_plans = children;
  plan->custom_exprs = parts.expressions;
  plan->custom_private = parts.packed;
  plan->custom_scan_tlist = parts.tuple;
  plan->methods = &scan_methods;
  return &plan->scan.plan;
}

const CustomPathMethods path_methods{scan_name, make_plan, nullptr};

// Null unless the entry is one call of ours, and nothing else.
RangeTblFunction* our_function(const RangeTblEntry* entry) {
  if (entry->rtekind != RTE_FUNCTION || entry->funcordinality || list_length(entry->functions) != 1) return nullptr;
  RangeTblFunction* function = linitial_node(RangeTblFunction, entry->functions);
  const bool is_ours = function->funccoltypes && IsA(function->funcexpr, FuncExpr) &&
                       returns_cells(castNode(FuncExpr, function->funcexpr)->funcid);
  return is_ours ? function : nullptr;
}

// Our tuple has no whole row. A query that may test a row again, after waiting for a writer, always asks for one.
bool reads_whole_row(const RelOptInfo* relation) {
  Bitmapset* numbers = nullptr;
  pull_varattnos(as_node(relation->reltarget->exprs), relation->relid, &numbers);
  for (const List* clauses : {relation->baserestrictinfo, relation->joininfo}) {
    for (RestrictInfo* clause : Each<RestrictInfo*>(clauses)) {
      pull_varattnos(as_node(clause->clause), relation->relid, &numbers);
    }
  }
  return bms_is_member(-FirstLowInvalidHeapAttributeNumber, numbers);
}

List* columns_of(const RangeTblFunction* function, Index place_in_query) {
  List* columns = NIL;
  for (int place = 0; place < list_length(function->funccoltypes); ++place) {
    columns = lappend(
        columns, makeVar(static_cast<int>(place_in_query), static_cast<AttrNumber>(place + 1),
                         list_nth_oid(function->funccoltypes, place), list_nth_int(function->funccoltypmods, place),
                         list_nth_oid(function->funccolcollations, place), 0));
  }
  return columns;
}

std::optional<Description> describe_call(FuncExpr* call) {
  if (!is_describable(call)) return std::nullopt;
  if (auto parsed = take_parsed_description(call->args)) return parsed;
  const BoundCall bound = bind_call(call, afl::Purpose::Describe, [&](int place) {
    const Const* argument = list_nth_node(Const, call->args, place);
    return NullableDatum{argument->constvalue, argument->constisnull};
  });
  if (!bound.node) return std::nullopt;
  return Description{bound.node->schema(), bound.node->estimated_cells()};
}

void replace_function_scan(PlannerInfo* root, RelOptInfo* relation, RangeTblFunction* function) {
  ScanSource* source = new_scan_source(root, relation, columns_of(function, relation->relid));
  source->call = castNode(FuncExpr, function->funcexpr);
  source->may_vary = true;
  source->cells = relation->tuples;
  entry_point([&] {
    std::optional<Description> description;
    with_planning_snapshot([&] { description = describe_call(source->call); });
    if (!description) return;
    check_column_list(description->schema, function->funccoltypes);
    source->describe(description->schema, description->cells);
  });
  relation->tuples = source->cells;
  relation->ppilist = NIL;
  set_baserel_size_estimates(root, relation);
  relation->pathlist = NIL;
  add_scan_paths(root, relation);
}

void add_paths(PlannerInfo* root, RelOptInfo* relation, Index place, RangeTblEntry* entry) {
  RangeTblFunction* function = our_function(entry);
  if (function && !IS_DUMMY_REL(relation) && !reads_whole_row(relation))
    replace_function_scan(root, relation, function);
  if (entry->rtekind == RTE_SUBQUERY && !entry->security_barrier && !IS_DUMMY_REL(relation) &&
      !reads_whole_row(relation))
    add_subquery_paths(root, relation);
  if (next_pathlist_hook) next_pathlist_hook(root, relation, place, entry);
}

void add_join_paths(PlannerInfo* root, RelOptInfo* join, RelOptInfo* outer, RelOptInfo* inner, JoinType type,
                    JoinPathExtraData* extra) {
  consider_join(root, join, outer, inner, type, extra);
  if (next_join_pathlist_hook) next_join_pathlist_hook(root, join, outer, inner, type, extra);
}

bool has_custom_scan(PlannerInfo* root, const RelOptInfo* relation) {
  return IS_SIMPLE_REL(relation) && relation->fdw_private &&
         (relation->rtekind == RTE_SUBQUERY || our_function(planner_rt_fetch(relation->relid, root)));
}

void add_upper_paths(PlannerInfo* root, UpperRelationKind stage, RelOptInfo* input, RelOptInfo* output, void* extra) {
  if (stage == UPPERREL_SETOP) add_set_operation_path(root, output);
  if (stage == UPPERREL_ORDERED && root->parse->setOperations) add_sorted_set_operation_path(root, input, output);
  if (input && (input->reloptkind == RELOPT_JOINREL || has_custom_scan(root, input)))
    add_upper_path(root, stage, input, output, extra);
  if (next_upper_paths_hook) next_upper_paths_hook(root, stage, input, output, extra);
}

}  // namespace

bool has_scan_source(PlannerInfo* root, const RelOptInfo* relation) {
  return is_array_relation(relation) || has_custom_scan(root, relation);
}

Path* new_call_path(List* path_private, List* children) {
  CustomPath* path = makeNode(CustomPath);
  path->path.pathtype = T_CustomScan;
  path->flags = CUSTOMPATH_SUPPORT_PROJECTION;
  path->custom_paths = children;
  path->custom_private = path_private;
  path->methods = &path_methods;
  return &path->path;
}

List* call_path_private(const Path* path) {
  const auto* custom = reinterpret_cast<const CustomPath*>(path);
  return IsA(path, CustomPath) && custom->methods == &path_methods ? custom->custom_private : NIL;
}

ArrayScan& scan_of(const CustomScanState* state) { return *reinterpret_cast<const CallScanState*>(state)->scan; }

void install_call_scans() {
  server([] { RegisterCustomScanMethods(&scan_methods); });
  next_pathlist_hook = std::exchange(set_rel_pathlist_hook, add_paths);
  next_join_pathlist_hook = std::exchange(set_join_pathlist_hook, add_join_paths);
  next_upper_paths_hook = std::exchange(create_upper_paths_hook, add_upper_paths);
}

// Calling it has loaded the library, and so installed the hooks above before the planner comes to them.
SCIDB_FUNCTION(scidb_plan_call) { PG_RETURN_POINTER(nullptr); }

}  // namespace scidb::pg
