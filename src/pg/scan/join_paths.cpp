#include <algorithm>
#include <tuple>
#include <utility>

#include "engine/collect/keyed_rows.h"
#include "pg/scan/join_paths.h"
#include "pg/scan/kernels.h"
#include "pg/scan/survey.h"
#include "pg/scan/value_ranges.h"

#include "pg/compat.h"

extern "C" {
#include <access/sysattr.h>
#include <catalog/pg_constraint.h>
#include <optimizer/clauses.h>
#include <parser/parsetree.h>
}

namespace scidb::pg {
namespace {

constexpr int most_relations = 8;
constexpr double most_kept_rows_per_cell = 4;
// A column of a joined relation stands for the keys that it was found by, and those may be columns of another.
constexpr double most_keys_behind_column = 32;

// In the planner's units: for each cell, and for each row that is found by its keys.
constexpr Cost one_key_cost = 3 * cell_cost, several_keys_cost = 20 * cell_cost, keyed_row_cost = 50 * cell_cost;

// One way that the planner has found to make a join: by adding a single relation to the others.
struct Addition {
  RelOptInfo *earlier, *added, *joined;
  JoinType type;
  List* clauses;
};

// They hang on the join's fdw_private, which no other wrapper uses once one of our arrays is in it.
List* additions_making(const RelOptInfo* join) {
  return IS_JOIN_REL(join) ? static_cast<List*>(join->fdw_private) : NIL;
}

// The additions that lie on a way from the streamed array to one of the last.
List* ways_to(const List* last, const RelOptInfo* streamed) {
  List *found = list_copy(last), *seen = NIL;
  for (int place = 0; place < list_length(found); ++place) {
    RelOptInfo* earlier = static_cast<Addition*>(list_nth(found, place))->earlier;
    if (!bms_is_subset(streamed->relids, earlier->relids) || list_member_ptr(seen, earlier)) continue;
    seen = lappend(seen, earlier);
    found = list_concat(found, additions_making(earlier));
  }
  return found;
}

// Whether it is on the right of a left, a semi or an anti join.
bool is_only_probed(const PlannerInfo* root, const RelOptInfo* relation) {
  for (const SpecialJoinInfo* join : Each<const SpecialJoinInfo*>(root->join_info_list)) {
    if (join->jointype != JOIN_FULL && bms_is_subset(relation->relids, join->syn_righthand)) return true;
  }
  return false;
}

bool fits_lookup(const RelOptInfo* relation) {
  return KeyedRows::fit(relation->rows, relation->rows * relation->reltarget->width);
}

class JoinDraft {
 public:
  JoinDraft(Draft& draft, PlannerInfo* root, RelOptInfo* streamed, PushedJoins& pushed)
      : draft_(draft), root_(root), streamed_(streamed), pushed_(pushed) {}

  bool push(const RelOptInfo* join, const List* last_additions) {
    draft_.plan.columns_above = column_terms(streamed_, 0).value_or(NIL);
    if (!draft_.plan.columns_above) return false;
    const List* additions = ways_to(last_additions, streamed_);
    for (const RelOptInfo* joined = streamed_; joined != join;) {
      const Addition* next = next_addition(additions, joined);
      if (!next || !push_relation(*next)) return false;
      joined = next->joined;
    }
    return list_length(draft_.plan.shown[ScanPlan::JoinCondition]) <= most_conditions;
  }

 private:
  // Unless the join is an inner one, such a clause decides what matches, and any other tests the joined rows.
  static bool decides_match(const RestrictInfo* clause, const Addition& addition) {
    return !IS_OUTER_JOIN(addition.type) || !RINFO_IS_PUSHED_DOWN(clause, addition.joined->relids);
  }

  // Which side of an equality reads the relation, where the other reads only earlier ones. -1 for any other clause.
  static int keyed_side(const RestrictInfo* clause, const Addition& addition) {
    if (!clause->can_join || !OidIsValid(clause->hashjoinoperator) || !decides_match(clause, addition)) return -1;
    if (bms_equal(clause->left_relids, addition.added->relids)) return 0;
    return bms_equal(clause->right_relids, addition.added->relids) ? 1 : -1;
  }

  static bool has_key(const Addition& addition) {
    for (const RestrictInfo* clause : Each<const RestrictInfo*>(addition.clauses)) {
      if (keyed_side(clause, addition) >= 0) return true;
    }
    return false;
  }

  // The one that leaves the fewest rows, with a key if any has one. Buckets lose the positions, and so come late.
  static const Addition* next_addition(const List* additions, const RelOptInfo* joined) {
    const auto rank = [](const Addition* addition) {
      const bool has_positions = is_array_relation(addition->added) && source_of(addition->added).dimensions > 0;
      return std::tuple(!has_key(*addition), !has_positions && !fits_lookup(addition->added), addition->joined->rows);
    };
    const Addition* best = nullptr;
    for (const Addition* addition : Each<const Addition*>(additions)) {
      if (addition->earlier == joined && (!best || rank(addition) < rank(best))) best = addition;
    }
    return best;
  }

  bool scans_in_engine(RelOptInfo* relation) const {
    if (!is_array_relation(relation)) return false;
    Draft trial(relation);
    push_conditions(trial, root_, relation, relation->baserestrictinfo);
    return trial.local_quals == NIL;
  }

  bool push_relation(const Addition& addition) {
    RelOptInfo* relation = addition.added;
    // That reads the cells twice.
    if (addition.type == JOIN_FULL && draft_.plan.may_vary) return false;
    JoinedRelation plan{.type = addition.type};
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
    plan.columns_above = column_terms(relation, plan.first_column).value_or(NIL);
    if (!plan.columns_above || !push_clauses(addition, plan) || !add_cost(addition, plan)) return false;
    draft_.plan.joined = lappend(draft_.plan.joined, plan.pack());
    return !draft_.local_quals;
  }

  // A guess. The scan decides when it starts.
  bool follows_axis(Term key) const {
    const bool is_shifted = sign_of_step(key) != 0 && !sole_column(key[1]);
    const Term column = is_shifted ? key[0] : key;
    return column.kind() == Term::Kind::Column && draft_.lowering.is_dimension(column);
  }

  // A semi join gives no columns, but the planner may name its key in place of the earlier one that this equals. No
  // term if any other part of such a relation is read.
  Term without_probed_columns(Term term) const {
    if (!term) return {};
    for (const List* packed : Each<const List*>(draft_.plan.joined)) {
      const JoinedRelation probed = JoinedRelation::unpack(packed);
      if (probed.type != JOIN_SEMI) continue;
      for (int key = 0; key < list_length(probed.own_keys); ++key) {
        if (equal(list_nth(probed.own_keys, key), term.list())) return Term(list_nth(probed.earlier_keys, key));
      }
      if (list_member(probed.columns_above, term.list())) return {};
    }
    Term changed(lappend(NIL, linitial(term.list())));
    for (int place = 0; place < term.size(); ++place)
      changed = changed.with_argument(without_probed_columns(term[place]));
    return changed;
  }

  bool push_clauses(const Addition& addition, JoinedRelation& plan) {
    const bool is_keyed = has_key(addition);
    if (!is_keyed && (addition.type == JOIN_FULL || !fits_lookup(addition.added))) return false;
    List* preconditions = NIL;
    for (const RestrictInfo* clause : Each<const RestrictInfo*>(addition.clauses)) {
      const Term term = without_probed_columns(draft_.lowering.expression(clause->clause));
      if (!term) return false;
      // A lookup for each row may read far less, and the planner cannot tell.
      if (!is_keyed && addition.type == JOIN_INNER && narrows_box(streamed_, clause)) return false;
      draft_.show(ScanPlan::JoinCondition, clause->clause);
      if (const int side = term.kind() == Term::Kind::Compare ? keyed_side(clause, addition) : -1; side >= 0) {
        plan.own_keys = lappend(plan.own_keys, term[side].list());
        plan.earlier_keys = lappend(plan.earlier_keys, term[1 - side].list());
      } else if (const Term bound = is_keyed ? Term() : as_bound(term, clause, addition, plan)) {
        plan.bounds = lappend(plan.bounds, bound.list());
      } else if (addition.type == JOIN_INNER || !decides_match(clause, addition)) {
        plan.other_conditions = lappend(plan.other_conditions, term.list());
      } else if (is_keyed && is_precondition(clause, addition)) {
        preconditions = lappend(preconditions, term.list());
      } else if (addition.type != JOIN_FULL) {
        plan.match_conditions = lappend(plan.match_conditions, term.list());
      } else {
        return false;
      }
    }
    if (is_keyed && !plan.own_keys) return false;
    // A null key matches nothing.
    for (const Term test : Each<Term>(preconditions)) {
      const Term key(linitial(plan.earlier_keys));
      linitial(plan.earlier_keys) =
          Term(Term::Kind::If, 0, key.type(), {test, key, {Term::Kind::Null, 0, key.type()}}).list();
    }
    return true;
  }

  // With the earlier value on its left. No term unless that is the one that the other bounds have.
  static Term as_bound(Term test, const RestrictInfo* clause, const Addition& addition, const JoinedRelation& plan) {
    if (test.kind() != Term::Kind::Compare || !clause->can_join || !decides_match(clause, addition)) return {};
    // A bound is computed for every row of its side.
    if (list_length(addition.clauses) > 1 && may_need_guard(clause->clause)) return {};
    const auto how = static_cast<Comparison>(test.number());
    const int own = bms_equal(clause->left_relids, addition.added->relids) ? 0 : 1;
    if (how == Comparison::Equal || how == Comparison::NotEqual || test[0].type() == BOOLOID ||
        computing_type(test[0].type()) == TypeId::String ||
        !bms_equal(own == 0 ? clause->left_relids : clause->right_relids, addition.added->relids) ||
        (plan.bounds && !equal(Term(linitial(plan.bounds))[0].list(), test[1 - own].list())))
      return {};
    return {Term::Kind::Compare, static_cast<int>(own == 0 ? mirrored(how) : how), BOOLOID, {test[1 - own], test[own]}};
  }

  // Whether it can be tested on each earlier row, before that is known to have a partner.
  static bool is_precondition(const RestrictInfo* clause, const Addition& addition) {
    return !bms_overlap(clause->clause_relids, addition.added->relids) && !contain_leaked_vars(as_node(clause->clause));
  }

  bool reads_joined_column(Term term) const {
    if (term.kind() == Term::Kind::Column) return term.number() >= streamed_->max_attr;
    for (int place = 0; place < term.size(); ++place) {
      if (reads_joined_column(term[place])) return true;
    }
    return false;
  }

  // Returns whether the join is safe to take.
  bool add_cost(const Addition& addition, const JoinedRelation& plan) {
    const int keys = list_length(plan.own_keys);
    const double rows = addition.earlier->rows, joined_rows = addition.joined->rows;
    if (addition.type == JOIN_FULL) pushed_.once += rows * several_keys_cost;
    if (plan.match_conditions) pushed_.each_pass += rows * one_key_cost;
    bool reads_joined_keys = false;
    int dimension_keys = 0;
    for (int key = 0; key < keys; ++key) {
      const Term earlier(list_nth(plan.earlier_keys, key));
      reads_joined_keys |= reads_joined_column(earlier);
      dimension_keys += follows_axis(earlier) && follows_axis(Term(list_nth(plan.own_keys, key)));
    }
    if (OidIsValid(plan.array) && dimension_keys > 0 && dimension_keys == source_of(addition.added).dimensions) {
      pushed_.each_pass += rows * cell_cost;
      return true;
    }
    if (keys == 0) {
      if (!plan.bounds) pushed_.each_pass += (rows * addition.added->rows - joined_rows) * several_keys_cost;
      // The ranges' value stands behind their columns, as a key would.
      keys_behind_ *= 2;
    }
    keys_behind_ = reads_joined_keys ? keys_behind_ * keys : std::max<double>(keys_behind_, keys);
    if (keys_behind_ > most_keys_behind_column) return false;
    pushed_.once += addition.added->rows * keyed_row_cost;
    if (fits_lookup(addition.added)) {
      pushed_.each_pass += rows * (keys <= 1 ? one_key_cost : several_keys_cost);
      pushed_.each_pass += std::max(0.0, joined_rows - rows) * several_keys_cost;
      return true;
    }
    // All the joined rows are kept before the first is used, where PostgreSQL would stream them.
    pushed_.once += (rows + joined_rows) * keyed_row_cost;
    return joined_rows <= most_kept_rows_per_cell * streamed_->rows;
  }

  Draft& draft_;
  PlannerInfo* root_;
  RelOptInfo* streamed_;
  PushedJoins& pushed_;
  double keys_behind_ = 1;
};

void add_join_path(PlannerInfo* root, RelOptInfo* streamed, Addition* last) {
  RelOptInfo* join = last->joined;
  Draft draft(streamed);
  PushedJoins joins;
  push_conditions(draft, root, streamed, streamed->baserestrictinfo);
  if (draft.local_quals || !JoinDraft(draft, root, streamed, joins).push(join, lappend(NIL, last))) return;
  for (Expr* column : Each<Expr*>(join->reltarget->exprs)) {
    if (!IsA(column, Var)) return;
    draft.plan.outputs = lappend(draft.plan.outputs, draft.lowering.expression(column).list());
  }
  draft.plan.row_major = shows_order(root->parse);
  List* parts = draft.parts(list_copy(join->reltarget->exprs), NIL);
  Path* path = new_drafted_path(streamed, join, join, join->rows, parts, joins.child_paths);
  const double cells = cells_read(root, streamed, streamed->baserestrictinfo);
  set_costs(root, path, cells * cell_cost + joins.each_pass, NIL, false);
  path->startup_cost += joins.once;
  path->total_cost += joins.once;
  add_path(join, path);
}

}  // namespace

RelOptInfo* streamed_array(PlannerInfo* root, const RelOptInfo* join) {
  if (!only_reads_once(root) || bms_num_members(root->all_baserels) > most_relations) return nullptr;
  const Bitmapset* members = bms_intersect(join->relids, root->all_baserels);
  RelOptInfo* largest = nullptr;
  for (int place = -1; (place = bms_next_member(members, place)) >= 0;) {
    RelOptInfo* relation = find_base_rel(root, place);
    if (!has_scan_source(root, relation) || is_only_probed(root, relation)) continue;
    if (!largest || relation->tuples > largest->tuples) largest = relation;
  }
  return largest;
}

bool push_joins(Draft& draft, PlannerInfo* root, const RelOptInfo* join, RelOptInfo* streamed, PushedJoins& pushed) {
  return JoinDraft(draft, root, streamed, pushed).push(join, additions_making(join));
}

void consider_join(PlannerInfo* root, RelOptInfo* join, RelOptInfo* outer, RelOptInfo* inner, JoinType type,
                   const JoinPathExtraData* extra) {
  const bool is_known =
      type == JOIN_INNER || type == JOIN_LEFT || type == JOIN_FULL || type == JOIN_SEMI || type == JOIN_ANTI;
  if (!is_known || type != extra->sjinfo->jointype || join->reloptkind != RELOPT_JOINREL || !IS_SIMPLE_REL(inner))
    return;
  RelOptInfo* streamed = streamed_array(root, join);
  if (!streamed || streamed == inner) return;
  auto* addition = new (palloc(sizeof(Addition))) Addition{outer, inner, join, type, extra->restrictlist};
  join->fdw_private = lappend(additions_making(join), addition);
  if (bms_is_subset(root->all_baserels, join->relids)) add_join_path(root, streamed, addition);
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
