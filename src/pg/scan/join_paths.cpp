#include <algorithm>
#include <utility>

#include "engine/collect/keyed_rows.h"
#include "pg/scan/join_paths.h"
#include "pg/scan/kernels.h"
#include "pg/scan/trees.h"
#include "pg/scan/value_ranges.h"

#include "pg/compat.h"

extern "C" {
#include <access/sysattr.h>
#include <catalog/pg_constraint.h>
#include <parser/parsetree.h>
#include <utils/lsyscache.h>
}

namespace scidb::pg {
namespace {

constexpr int most_relations = 8, most_join_conditions = 64;
constexpr double most_kept_rows_per_cell = 4;
// A column of a joined relation stands for the keys that it was found by, and those may be columns of another.
constexpr double most_keys_behind_column = 32;

// In the planner's units: for each cell, and for each row that is found by its keys.
constexpr Cost one_key_cost = 3 * cell_cost, several_keys_cost = 20 * cell_cost, keyed_row_cost = 50 * cell_cost;

bool has_only_plain_joins(const PlannerInfo* root) {
  for (const EquivalenceClass* equal_values : Each<const EquivalenceClass*>(root->eq_classes)) {
    if (equal_values->ec_broken) return false;
  }
  const CmdType command = root->parse->commandType;
  // A row that is locked or changed may have to be joined again.
  const bool only_reads = (command == CMD_SELECT || command == CMD_INSERT) && !root->rowMarks;
  return only_reads && !root->join_info_list && !root->hasLateralRTEs && !root->hasPseudoConstantQuals;
}

// The columns of a relation that are read above its scan. None if the engine cannot hold one of them.
List* column_terms(const RelOptInfo* relation, int first_column) {
  List* terms = NIL;
  for (const Var* column : Each<const Var*>(relation->reltarget->exprs)) {
    if (!IsA(column, Var) || column->varattno <= 0) return NIL;
    const Oid type = column->vartype;
    if (!is_computable(type) && type != UUIDOID && type != BYTEAOID && !type_is_enum(type)) return NIL;
    terms = lappend(terms, Term(Term::Kind::Column, first_column + column->varattno - 1, type).list());
  }
  return terms;
}

bool fits_lookup(const RelOptInfo* relation) {
  return KeyedRows::fit(relation->rows, relation->rows * relation->reltarget->width);
}

class JoinDraft {
 public:
  JoinDraft(Draft& draft, PlannerInfo* root, RelOptInfo* streamed, PushedJoins& pushed)
      : draft_(draft),
        root_(root),
        streamed_(streamed),
        pushed_(pushed),
        joined_(bms_copy(streamed->relids)),
        rows_(streamed->rows) {}

  bool push(const RelOptInfo* join) {
    draft_.plan.columns_above = column_terms(streamed_, 0);
    if (!draft_.plan.columns_above) return false;
    while (!bms_equal(joined_, join->relids)) {
      RelOptInfo* next = next_relation(bms_difference(join->relids, joined_));
      if (!next || !push_relation(next)) return false;
      rows_ = rows_with(next);
      joined_ = bms_add_members(joined_, next->relids);
    }
    return list_length(draft_.plan.shown[ScanPlan::JoinCondition]) <= most_join_conditions;
  }

 private:
  List* clauses_with(RelOptInfo* relation) const {
    Relids both = bms_union(joined_, relation->relids);
    List* clauses = implied_join_clauses(root_, both, joined_, relation);
    for (RestrictInfo* clause : Each<RestrictInfo*>(relation->joininfo)) {
      if (bms_is_subset(clause->required_relids, both)) clauses = lappend(clauses, clause);
    }
    return clauses;
  }

  // Which side of an equality reads the relation, where the other reads only earlier ones. -1 for any other clause.
  static int keyed_side(const RestrictInfo* clause, const RelOptInfo* relation) {
    if (!clause->can_join || !OidIsValid(clause->hashjoinoperator)) return -1;
    return bms_equal(clause->left_relids, relation->relids)    ? 0
           : bms_equal(clause->right_relids, relation->relids) ? 1
                                                               : -1;
  }

  double rows_with(const RelOptInfo* relation) const {
    const RelOptInfo* both = find_join_rel(root_, bms_union(joined_, relation->relids));
    return both ? both->rows : rows_;
  }

  // Of those that have a key, the one that leaves the fewest rows. Buckets lose the positions, and so come last.
  RelOptInfo* next_relation(const Bitmapset* left) const {
    const auto rank = [&](const RelOptInfo* relation) {
      const bool has_positions = is_array_relation(relation) && source_of(relation).dimensions > 0;
      return std::pair(!has_positions && !fits_lookup(relation), rows_with(relation));
    };
    RelOptInfo* best = nullptr;
    for (int place = -1; (place = bms_next_member(left, place)) >= 0;) {
      RelOptInfo* relation = find_base_rel(root_, place);
      for (const RestrictInfo* clause : Each<const RestrictInfo*>(clauses_with(relation))) {
        if (keyed_side(clause, relation) >= 0 && (!best || rank(relation) < rank(best))) best = relation;
      }
    }
    return best;
  }

  bool scans_in_engine(RelOptInfo* relation) const {
    if (!is_array_relation(relation)) return false;
    Draft trial(relation);
    push_conditions(trial, root_, relation, relation->baserestrictinfo);
    return trial.local_quals == NIL;
  }

  bool push_relation(RelOptInfo* relation) {
    JoinedRelation plan;
    if (scans_in_engine(relation)) {
      const ScanSource& source = source_of(relation);
      plan.array = source.relation;
      plan.first_column =
          draft_.lowering.add_relation(relation->relid, relation->max_attr, source.dimensions, source.labelled, true);
      List* earlier = std::exchange(draft_.plan.conditions, NIL);
      push_conditions(draft_, root_, relation, relation->baserestrictinfo);
      plan.conditions = std::exchange(draft_.plan.conditions, earlier);
      pushed_.once += opening_cost + cells_read(root_, relation, relation->baserestrictinfo) * cell_cost;
    } else {
      // All its rows are kept, where PostgreSQL would keep those of the smaller side.
      if (relation->rows > streamed_->rows) return false;
      const bool is_table = planner_rt_fetch(relation->relid, root_)->rtekind == RTE_RELATION;
      plan.first_column = draft_.lowering.add_relation(relation->relid, relation->max_attr, 0, nullptr, is_table);
      pushed_.child_paths = lappend(pushed_.child_paths, relation->cheapest_total_path);
      pushed_.once += relation->cheapest_total_path->total_cost;
    }
    plan.columns_above = column_terms(relation, plan.first_column);
    if (!plan.columns_above || !push_clauses(relation, plan)) return false;
    draft_.plan.joined = lappend(draft_.plan.joined, plan.pack());
    return !draft_.local_quals;
  }

  // A guess. The scan decides when it starts.
  bool follows_axis(Term key) const {
    const bool is_shifted = sign_of_step(key) != 0 && !sole_column(key[1]);
    const Term column = is_shifted ? key[0] : key;
    return column.kind() == Term::Kind::Column && draft_.lowering.is_dimension(column);
  }

  bool push_clauses(RelOptInfo* relation, JoinedRelation& plan) {
    bool reads_joined_keys = false;
    int dimension_keys = 0;
    for (const RestrictInfo* clause : Each<const RestrictInfo*>(clauses_with(relation))) {
      const Term term = draft_.lowering.expression(clause->clause);
      if (!term) return false;
      draft_.show(ScanPlan::JoinCondition, clause->clause);
      const int side = term.kind() == Term::Kind::Compare ? keyed_side(clause, relation) : -1;
      if (side < 0) {
        plan.other_conditions = lappend(plan.other_conditions, term.list());
        continue;
      }
      plan.own_keys = lappend(plan.own_keys, term[side].list());
      plan.earlier_keys = lappend(plan.earlier_keys, term[1 - side].list());
      reads_joined_keys |= !bms_equal(side == 0 ? clause->right_relids : clause->left_relids, streamed_->relids);
      dimension_keys += follows_axis(term[0]) && follows_axis(term[1]);
    }
    const int keys = list_length(plan.own_keys);
    if (OidIsValid(plan.array) && dimension_keys > 0 && dimension_keys == source_of(relation).dimensions) {
      pushed_.each_pass += rows_ * cell_cost;
      return true;
    }
    keys_behind_ = reads_joined_keys ? keys_behind_ * keys : std::max<double>(keys_behind_, keys);
    return keys > 0 && keys_behind_ <= most_keys_behind_column && add_cost_by_value(relation, keys);
  }

  // Returns whether the join is safe to take.
  bool add_cost_by_value(const RelOptInfo* relation, int keys) {
    const double joined_rows = rows_with(relation);
    pushed_.once += relation->rows * keyed_row_cost;
    if (fits_lookup(relation)) {
      pushed_.each_pass += rows_ * (keys == 1 ? one_key_cost : several_keys_cost);
      pushed_.each_pass += std::max(0.0, joined_rows - rows_) * several_keys_cost;
      return true;
    }
    // All the joined rows are kept before the first is used, where PostgreSQL would stream them.
    pushed_.once += (rows_ + joined_rows) * keyed_row_cost;
    return joined_rows <= most_kept_rows_per_cell * streamed_->rows;
  }

  Draft& draft_;
  PlannerInfo* root_;
  RelOptInfo* streamed_;
  PushedJoins& pushed_;
  Relids joined_;
  double rows_;  // of those
  double keys_behind_ = 1;
};

}  // namespace

RelOptInfo* streamed_array(PlannerInfo* root, const RelOptInfo* join) {
  if (bms_num_members(join->relids) > most_relations || !has_only_plain_joins(root)) return nullptr;
  RelOptInfo* largest = nullptr;
  for (int place = -1; (place = bms_next_member(join->relids, place)) >= 0;) {
    RelOptInfo* relation = find_base_rel(root, place);
    if (has_scan_source(root, relation) && (!largest || relation->tuples > largest->tuples)) largest = relation;
  }
  return largest;
}

bool push_joins(Draft& draft, PlannerInfo* root, const RelOptInfo* join, RelOptInfo* streamed, PushedJoins& pushed) {
  return JoinDraft(draft, root, streamed, pushed).push(join);
}

void add_join_path(PlannerInfo* root, RelOptInfo* join) {
  const bool is_whole = join->reloptkind == RELOPT_JOINREL && bms_equal(join->relids, root->all_baserels);
  RelOptInfo* streamed = is_whole ? streamed_array(root, join) : nullptr;
  if (!streamed) return;
  Draft draft(streamed);
  PushedJoins joins;
  push_conditions(draft, root, streamed, streamed->baserestrictinfo);
  if (draft.local_quals || !push_joins(draft, root, join, streamed, joins)) return;
  for (Expr* column : Each<Expr*>(join->reltarget->exprs)) {
    if (!IsA(column, Var)) return;
    draft.plan.outputs = lappend(draft.plan.outputs, draft.lowering.expression(column).list());
  }
  draft.plan.row_major = shows_order(root->parse);
  List* parts = draft.parts(list_copy(join->reltarget->exprs), draft.lowering.kept(), NIL);
  Path* path = new_joining_path(join, join, join->rows, parts, joins.child_paths);
  const double cells = cells_read(root, streamed, streamed->baserestrictinfo);
  set_costs(root, path, cells * cell_cost + joins.each_pass, NIL, false);
  path->startup_cost += joins.once;
  path->total_cost += joins.once;
  add_path(join, path);
}

bool follows_from_keys(PlannerInfo* root, const Var* column, const List* keys) {
  const RangeTblEntry* table = planner_rt_fetch(column->varno, root);
  if (table->rtekind != RTE_RELATION || (table->inh && table->relkind != RELKIND_PARTITIONED_TABLE)) return false;
  Oid constraint = InvalidOid;
  Bitmapset* lacking = get_primary_key_attnos(table->relid, false, &constraint);
  if (!lacking) return false;
  for (const Var* key : Each<const Var*>(keys)) {
    if (IsA(key, Var) && key->varno == column->varno)
      lacking = bms_del_member(lacking, key->varattno - FirstLowInvalidHeapAttributeNumber);
  }
  return bms_is_empty(lacking);
}

}  // namespace scidb::pg
