#include <algorithm>
#include <new>

#include "cluster/shipment.h"
#include "pg/scan/aggregates.h"
#include "pg/scan/draft.h"
#include "pg/scan/execution.h"
#include "pg/scan/parallel.h"
#include "pg/scan/survey.h"
#include "pg/snapshots.h"
#include "pg/store/store.h"

#include "pg/guard.h"

extern "C" {
#include <optimizer/cost.h>
#include <optimizer/optimizer.h>
#include <optimizer/pathnode.h>
#include <optimizer/paths.h>
#include <optimizer/restrictinfo.h>
#include <utils/lsyscache.h>
}

namespace scidb::pg {
namespace {

static_assert(std::atomic<uint64_t>::is_always_lock_free, "processes share it");

// Whether it has an aggregate whose result the order of the rows could change, as it does the last digits of a mean.
bool sees_order(::Node* node, void* /*context*/) {
  if (!node || !IsA(node, Aggref)) return node && expression_tree_walker(node, tree_callback(sees_order), nullptr);
  const Aggref* call = castNode(Aggref, node);
  const Oid type = call->args ? type_of(linitial_node(TargetEntry, call->args)->expr) : InvalidOid;
  const auto kind =
      is_built_in(call->aggfnoid) ? find_sql_aggregate(get_func_name(call->aggfnoid), type) : std::nullopt;
  return !kind || (is_float_type(type) && kind != AggregateKind::Count && kind != AggregateKind::Minimum &&
                   kind != AggregateKind::Maximum);
}

// Rows come in row-major order unless the query cannot tell, or is a join, which promises none.
bool may_run_in_workers(PlannerInfo* root, RelOptInfo* relation, RangeTblEntry* /*entry*/) {
  const Query* query = root->parse;
  if (relation->reloptkind != RELOPT_BASEREL || query->commandType != CMD_SELECT || root->rowMarks) return false;
  return bms_membership(root->all_baserels) == BMS_MULTIPLE ||
         (query->hasAggs && !sees_order(as_node(query->targetList), nullptr) &&
          !sees_order(query->havingQual, nullptr));
}

// A worker has none of its leader's connections to other servers.
bool is_on_this_server(Oid relation) {
  bool is_here = false;
  entry_point([&] {
    with_planning_snapshot(
        [&] { is_here = !cluster::streams_from_servers(*open_array(relation)->scan(std::nullopt, false)); });
  });
  return is_here;
}

// As the server reckons it for a table.
double processes_for(int workers) {
  return workers + (parallel_leader_participation ? std::max(0.0, 1 - 0.3 * workers) : 0);
}

void share(ForeignScanState* state, void* memory) {
  share_scan(*static_cast<ArrayScan*>(state->fdw_state), *static_cast<SharedScan*>(memory));
}

}  // namespace

RowSourcePtr read_shared_cells(NodePtr node, std::vector<Field> fields, SharedScan& shared) {
  if (cluster::streams_from_servers(*node)) {
    throw error(sqlstate::serialization_failure, "array \"{}\" was spread after the query was planned",
                node->schema().name)
        .with_hint("Run the query again.");
  }
  Regions regions = node->open(request_for_fields(node->schema(), fields));
  if (int64_t first = -1;
      !shared.region_count.compare_exchange_strong(first, std::ssize(regions)) && first != std::ssize(regions))
    throw error(sqlstate::internal, "the processes of a parallel scan disagree on its regions");
  const auto next_box = [&shared, regions = std::move(regions)]() -> const Box* {
    const uint64_t place = shared.next_region++;
    return place < regions.size() ? &regions[place].box : nullptr;
  };
  return read_boxes(std::move(node), std::move(fields), next_box);
}

void add_parallel_path(PlannerInfo* root, RelOptInfo* relation) {
  if (!relation->consider_parallel || !bms_is_empty(relation->lateral_relids)) return;
  // The pages of a narrow table with these rows.
  constexpr double rows_per_page = 200;
  const double cells = cells_read(root, relation, relation->baserestrictinfo);
  const int workers = compute_parallel_worker(relation, cells / rows_per_page, -1, max_parallel_workers_per_gather);
  if (workers <= 0 || !is_on_this_server(source_of(relation).relation)) return;
  Draft draft(relation);
  push_conditions(draft, root, relation, testing_rows(relation->baserestrictinfo));
  Path* path = new_path(relation, relation, PathKind::AnyOrder, clamp_row_est(relation->rows / processes_for(workers)));
  path->parallel_aware = path->parallel_safe = true;
  path->parallel_workers = workers;
  set_costs(root, path, cells * cell_cost, draft.local_quals, false);
  add_partial_path(relation, path);
}

void add_parallel_routines(FdwRoutine* routine) {
  routine->IsForeignScanParallelSafe = may_run_in_workers;
  routine->EstimateDSMForeignScan = [](ForeignScanState*, ParallelContext*) { return sizeof(SharedScan); };
  routine->InitializeDSMForeignScan = routine->ReInitializeDSMForeignScan =
      [](ForeignScanState* state, ParallelContext*, void* memory) { share(state, new (memory) SharedScan); };
  routine->InitializeWorkerForeignScan = [](ForeignScanState* state, shm_toc*, void* memory) { share(state, memory); };
}

}  // namespace scidb::pg
