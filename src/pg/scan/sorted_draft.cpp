#include "pg/scan/sorted_draft.h"

#include "array/memory.h"
#include "pg/scan/kernels.h"
#include "pg/scan/trees.h"

#include "pg/compat.h"

extern "C" {
#include <optimizer/cost.h>
#include <optimizer/optimizer.h>
#include <optimizer/tlist.h>
}

namespace scidb::pg {

List* outputs_in(void* expression) {
  return pull_var_clause(as_node(expression),
                         PVC_INCLUDE_WINDOWFUNCS | PVC_INCLUDE_PLACEHOLDERS | PVC_INCLUDE_AGGREGATES);
}

SortedDraft::SortedDraft(PlannerInfo* root, RelOptInfo* input, RelOptInfo* scanned, PathTarget* target)
    : root_(root), input_(input), target_(target), draft_(scanned), scanned_(scanned) {
  draft_.plan.row_major = true;
}

bool SortedDraft::push_rows() {
  push_conditions(draft_, root_, scanned_, scanned_->baserestrictinfo);
  if (draft_.local_quals || (input_ != scanned_ && !push_joins(draft_, root_, input_, scanned_, joins_))) return false;
  outputs_ = list_concat_unique(NIL, outputs_in(target_->exprs));
  for (Expr* output : Each<Expr*>(outputs_)) {
    if (IsA(output, WindowFunc)) calls_ = lappend(calls_, output);
  }
  draft_.add_results(calls_);
  const List* read = outputs_in(targets_read());
  for (Expr* output : Each<Expr*>(outputs_)) {
    Term term = draft_.of_results(output);
    if (!term || term.kind() != Term::Kind::Column) return false;
    if (!list_member(read, output)) term = {Term::Kind::Unused, 0, term.type()};
    draft_.plan.outputs = lappend(draft_.plan.outputs, term.list());
  }
  return true;
}

// All but the columns that are only listed as keys of windows.
List* SortedDraft::targets_read() const {
  const Query* query = root_->parse;
  List* read = NIL;
  for (TargetEntry* entry : Each<TargetEntry*>(root_->processed_tlist)) {
    const bool is_only_key = entry->resjunk && entry->ressortgroupref != 0 && IsA(entry->expr, Var) &&
                             !get_sortgroupref_clause_noerr(entry->ressortgroupref, query->sortClause) &&
                             !get_sortgroupref_clause_noerr(entry->ressortgroupref, query->distinctClause);
    if (!is_only_key) read = lappend(read, entry->expr);
  }
  return read;
}

Term SortedDraft::order_of(const List* partition_clauses, const List* order_clauses) {
  const int partition_keys = list_length(partition_clauses);
  sorted_by_ = list_concat_copy(partition_clauses, order_clauses);
  if (list_length(sorted_by_) > most_window_keys) return {};
  Term term(Term::Kind::Window, partition_keys, InvalidOid);
  bool has_their_order = true;
  for (int place = 0; place < list_length(sorted_by_); ++place) {
    SortGroupClause* clause = list_nth_node(SortGroupClause, sorted_by_, place);
    auto* key = as_expression(get_sortgroupclause_expr(clause, root_->processed_tlist));
    Term sort = draft_.lowering.sort_key(key, clause->sortop, clause->nulls_first);
    // Any order brings a partition's rows together.
    if (!sort && place < partition_keys && computing_type(type_of(key)) == TypeId::String) {
      sort = Term(Term::Kind::Sort, 0, type_of(key), {draft_.lowering.group_key(key, clause->eqop)});
      has_their_order = false;
    }
    term = term.with_argument(sort);
  }
  if (!has_their_order) sorted_by_ = NIL;
  return term;
}

Cost SortedDraft::pass_cost() const {
  return joins_.each_pass + cells_read(root_, scanned_, scanned_->baserestrictinfo) * cell_cost;
}

Cost SortedDraft::sorting_cost() const {
  // Rows that come in the window's order pass through PostgreSQL without being kept.
  const double bytes = input_->rows * (input_->reltarget->width + target_->width);
  const bool spills = bytes > static_cast<double>(memory_limit()) / 3;
  return input_->rows * sorted_row_cost + (spills ? 4 * seq_page_cost * bytes / BLCKSZ : 0);
}

void SortedDraft::add_path_to(RelOptInfo* output, double rows, Cost more) {
  if (root_->parent_root && !draft_.local_quals)
    draft_.push_subquery_columns(get_tlist_exprs(root_->processed_tlist, false));
  List* parts = draft_.parts(outputs_, draft_.local_quals);
  Path* path = new_drafted_path(scanned_, input_, output, rows, parts, joins_.child_paths);
  path->pathtarget = target_;
  path->pathkeys = make_pathkeys_for_sortclauses(root_, sorted_by_, root_->processed_tlist);
  set_costs(root_, path, joins_.once + pass_cost() + more, draft_.local_quals, true);
  add_path(output, path);
}

}  // namespace scidb::pg
