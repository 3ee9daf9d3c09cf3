#include <algorithm>

#include "engine/nodes/nodes.h"
#include "pg/calls.h"
#include "pg/progress.h"
#include "pg/scan/children.h"
#include "pg/scan/execution.h"
#include "pg/scan/explain.h"
#include "pg/scan/group_results.h"
#include "pg/scan/grouping.h"
#include "pg/scan/joining.h"
#include "pg/scan/narrowing.h"
#include "pg/scan/parallel.h"
#include "pg/scan/restriction.h"
#include "pg/scan/top.h"
#include "pg/scan/trees.h"
#include "pg/scan/windows.h"
#include "uaf/statement.h"

extern "C" {
#include <executor/executor.h>
}

namespace scidb::pg {
namespace {

std::vector<SqlType> output_types(const ScanPlan& plan, TupleDesc tuple) {
  std::vector<SqlType> types(list_length(plan.tuple_columns()));
  for (int place = 0; place < std::ssize(types); ++place) {
    const Form_pg_attribute column = TupleDescAttr(tuple, place);
    if (Term(list_nth(plan.tuple_columns(), place)).kind() != Term::Kind::Unused)
      types[place] = {column->atttypid, column->atttypmod};
  }
  return types;
}

// For a call that gives no array.
NodePtr no_cells(const List* column_types) {
  Schema schema{{}, {{"i"}}, true};
  for (int place = 0; place < list_length(column_types); ++place) {
    schema.attributes.push_back({"column", afl_type_of(list_nth_oid(column_types, place))});
  }
  return make_tiles(std::move(schema), {});
}

}  // namespace

class ArrayScan {
 public:
  ArrayScan(ScanState* state, const List* packed_plan, List* expressions, const List* children)
      : state_(state),
        plan_(ScanPlan::unpack(packed_plan)),
        planned_(expressions),
        children_(children),
        expressions_(&state->ps, plan_, expressions),
        cursor_(output_types(plan_, state->ss_ScanTupleSlot->tts_tupleDescriptor)) {}

  TupleTableSlot* next() {
    TupleTableSlot* slot = ExecClearTuple(state_->ss_ScanTupleSlot);
    if (!cursor_.advance_quickly() && !entry_point([&] { return advance(); })) return slot;
    cursor_.copy_row(slot->tts_values, slot->tts_isnull);
    ExecStoreVirtualTuple(slot);
    if (plan_.with_row_id) slot->tts_tid = row_id_of(cursor_.integer_at(list_length(plan_.outputs)));
    return slot;
  }

  void restart() {
    cursor_.start(nullptr);
    started_ = false;
    expressions_.forget_changed_subqueries();
    if (!reads_table() && state_->ps.chgParam) source_.reset();
  }

  void share(SharedScan& shared) { shared_ = &shared; }

  void explain(ExplainState* output) {
    explain_pushed(plan_, state_->ps.plan, planned_, output);
    const std::optional<BoundCall> described = source_ || output->analyze ? std::nullopt : describe();
    const NodePtr node = source_ ? source_->node : described ? described->node : nullptr;
    if (!node) return;
    const std::vector<NodePtr> joined = source_ ? joined_arrays_ : open_joined_arrays(afl::Purpose::Describe);
    explain_work(plan_, {node, joined, join_methods_, gave_cells_, by_segment_}, output);
  }

  NodePtr subquery_cells() {
    gave_cells_ = true;
    NodePtr cells;
    const auto compute = [&](const Selection& selection, const Translator& translate) {
      Expressions values;
      for (const Term column : Each<Term>(plan_.subquery_columns))
        values.push_back(column.kind() == Term::Kind::Unused ? constant(Value::null(TypeId::Bool)) : translate(column));
      cells = selection.computed(std::move(values));
    };
    with_selection([&](const Selection& selection, const Translator& translate) {
      if (!plan_.grouped) return compute(selection, translate);
      with_groups(*group_cells(selection, plan_, translate, by_segment_), plan_, translate, compute);
    });
    return cells;
  }

 private:
  bool reads_table() const { return OidIsValid(plan_.relation); }
  FuncExpr* call() const { return plan_.reads_call() ? linitial_node(FuncExpr, planned_) : nullptr; }

  bool advance() {
    const ContextSwitch for_this_row(state_->ps.ps_ExprContext->ecxt_per_tuple_memory);
    if (!std::exchange(started_, true)) start();
    return cursor_.advance();
  }

  // The source, for an EXPLAIN that does not run the query.
  std::optional<BoundCall> describe() {
    if (plan_.branches || (call() && !is_describable(call()))) return std::nullopt;
    return bind(afl::Purpose::Describe);
  }

  BoundCall bind(afl::Purpose purpose) {
    if (plan_.branches) return {nullptr, open_branches(plan_, children_)};
    if (reads_table()) {
      const auto array = open_array(plan_.relation, state_->ps.state->es_snapshot);
      by_segment_ = plan_.grouped && !plan_.grouping_sets && !plan_.joined &&
                    groups_by_segment(plan_.outputs, array->schema(), array->segmentation());
      return {nullptr, array->scan(std::nullopt, purpose == afl::Purpose::Execute)};
    }
    source_memory_.reset();
    const ContextSwitch for_source(source_memory_.get());
    BoundCall bound = bind_call(
        call(), purpose, [&](int place) { return expressions_.evaluate(expressions_.first_argument() + place); });
    if (bound.node) check_column_list(bound.node->schema(), plan_.column_types);
    if (!bound.node) bound.node = no_cells(plan_.column_types);
    if (plan_.grouped || plan_.sort_keys || plan_.windows) uaf::expect_full_reading(*bound.node);
    if (plan_.limit > 0 && !plan_.sort_keys) bound.node = uaf::first_rows(bound.node, plan_.limit);
    return bound;
  }

  // Null for each relation that a child reads.
  std::vector<NodePtr> open_joined_arrays(afl::Purpose purpose) const {
    std::vector<NodePtr> arrays;
    for (const List* packed : Each<const List*>(plan_.joined)) {
      const Oid relation = JoinedRelation::unpack(packed).array;
      const auto array = OidIsValid(relation) ? open_array(relation, state_->ps.state->es_snapshot) : nullptr;
      arrays.push_back(array ? array->scan(std::nullopt, purpose == afl::Purpose::Execute) : nullptr);
    }
    return arrays;
  }

  // Visits the cells that pass the conditions and the joins, with the results of any windows.
  void with_selection(SelectionVisitor visit) {
    if (!plan_.windows || plan_.grouped) return with_joins(visit);
    with_joins([&](const Selection& selection, const Translator& translate) {
      with_windows(selection, plan_, translate, visit);
    });
  }

  void with_joins(SelectionVisitor visit) {
    if (!source_) source_ = bind(afl::Purpose::Execute);
    if (!plan_.joined) {
      const Translator translate(source_->node->schema(), expressions_, source_columns(plan_, source_->node->schema()));
      return visit(Selection(source_for_run(), plan_.conditions, translate), translate);
    }
    if (joined_arrays_.empty()) joined_arrays_ = open_joined_arrays(afl::Purpose::Execute);
    Joining joining(source_for_run(), plan_, expressions_);
    join_methods_.clear();
    for (int place = 0, child = list_length(plan_.branches); place < list_length(plan_.joined); ++place) {
      const JoinedRelation joined = JoinedRelation::unpack(list_nth_node(List, plan_.joined, place));
      join_methods_.push_back(joined_arrays_[place]
                                  ? joining.add_array(joined, joined_arrays_[place])
                                  : joining.add_rows(joined, static_cast<PlanState*>(list_nth(children_, child++))));
    }
    visit(joining.selection(), joining.translator());
  }

  RowSourcePtr computed_rows(const Selection& selection, const Translator& translate) const {
    Expressions values;
    std::vector<Field> shown;
    for (const Term output : Each<Term>(plan_.tuple_columns())) {
      const bool is_used = output.kind() != Term::Kind::Unused;
      shown.push_back(is_used ? Field{Field::Kind::Attribute, values.size()} : Field{});
      if (is_used) values.push_back(translate(output));
    }
    return read_cells(selection.computed(std::move(values)), std::move(shown), order());
  }

  TileReader::Order order() const { return plan_.row_major ? TileReader::Order::RowMajor : TileReader::Order::Any; }

  // Listing every chunk once is cheaper than looking some up again and again, when the lookups are many enough.
  NodePtr source_for_run() {
    constexpr double least_lookups = 4, chunks_per_lookup = 16;
    ++runs_;
    if (!reads_table() || shared_ ||
        runs_ < least_lookups + source_->node->estimated_cells() / chunk_cells / chunks_per_lookup) {
      return source_->node;
    }
    if (!kept_open_) kept_open_ = keep_open(source_->node);
    return kept_open_;
  }

  void start() {
    TupleTableSlot* slot = state_->ss_ScanTupleSlot;
    std::fill_n(slot->tts_isnull, slot->tts_tupleDescriptor->natts, true);
    report_progress(0, 0);
    with_selection(
        [&](const Selection& selection, const Translator& translate) { cursor_.start(rows_of(selection, translate)); });
  }

  RowSourcePtr grouped_rows(const Selection& selection, const Translator& translate) const {
    RowSourcePtr groups = group_cells(selection, plan_, translate, by_segment_), rows;
    if (!plan_.reworks_groups()) return groups;
    with_groups(*groups, plan_, translate,
                [&](const Selection& cells, const Translator& of_results) { rows = computed_rows(cells, of_results); });
    return rows;
  }

  RowSourcePtr rows_of(const Selection& selection, const Translator& translate) const {
    if (plan_.grouped) return grouped_rows(selection, translate);
    if (plan_.joined || plan_.windows) return computed_rows(selection, translate);
    if (plan_.sort_keys)
      return given_rows(top_cells(selection, fields(translate), plan_.sort_keys, translate, plan_.limit));
    const NodePtr cells = selection.cells();
    if (shared_) return read_shared_cells(cells, fields(translate), *shared_);
    RowSourcePtr few = reads_table() && runs_ > 1 ? read_few_cells(*cells, fields(translate)) : nullptr;
    return few ? std::move(few) : read_cells(cells, fields(translate), order());
  }

  std::vector<Field> fields(const Translator& translate) const {
    std::vector<Field> shown;
    for (const Term output : Each<Term>(plan_.outputs)) {
      shown.push_back(output.kind() == Term::Kind::Unused ? Field{} : translate.field_of(output));
    }
    if (plan_.with_row_id) shown.push_back({Field::Kind::Position, 0});
    return shown;
  }

  ScanState* state_;
  ScanPlan plan_;
  List* planned_;
  const List* children_;
  PlanExpressions expressions_;
  ScratchContext source_memory_;
  std::optional<BoundCall> source_;
  NodePtr kept_open_;
  std::vector<NodePtr> joined_arrays_;
  std::vector<std::string_view> join_methods_;
  SharedScan* shared_ = nullptr;
  RowCursor cursor_;
  bool by_segment_ = false;
  bool gave_cells_ = false;
  bool started_ = false;
  double runs_ = 0;
};

ArrayScan* begin_array_scan(ScanState* state, const List* packed_plan, List* expressions, const List* children) {
  make_windows_printable(state->ps.plan);
  return entry_point([&] {
    return make_in_context<ArrayScan>(state->ps.state->es_query_cxt, state, packed_plan, expressions, children);
  });
}

TupleTableSlot* next_tuple(ArrayScan& scan) { return scan.next(); }

void restart_scan(ArrayScan& scan) {
  entry_point([&] { scan.restart(); });
}

NodePtr subquery_cells(ArrayScan& scan) { return scan.subquery_cells(); }

void share_scan(ArrayScan& scan, SharedScan& shared) { scan.share(shared); }

void explain_scan(ArrayScan& scan, ExplainState* output) {
  entry_point([&] { scan.explain(output); });
}

}  // namespace scidb::pg
