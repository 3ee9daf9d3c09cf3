// Runs the joins of a plan, one relation after another.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "engine/collect/keyed_rows.h"
#include "pg/scan/restriction.h"

namespace scidb::pg {

// The joined rows as cells, and what the plan's columns are in those.
class Joining {
 public:
  // These are of the streamed array.
  Joining(const NodePtr& source, const ScanPlan& plan, const PlanExpressions& expressions);

  // Both return the name of the method that they took.
  std::string_view add_array(const JoinedRelation& plan, const NodePtr& array);
  // The child gives the relation's `columns_above`, and is run to its end.
  std::string_view add_rows(const JoinedRelation& plan, PlanState* child);

  const Selection& selection() const { return *selection_; }
  Translator translator() const { return {cells_->schema(), expressions_, columns_}; }

 private:
  Joining(const Selection& selection, const Translator& translate, const List* columns_above);

  std::string_view add(const JoinedRelation& plan, const Selection& theirs, const Translator& translate);
  std::string_view join(const JoinedRelation& plan, const Selection& theirs, const Translator& translate);
  std::string_view join_fully(JoinedRelation plan, const Selection& theirs, const Translator& translate);
  bool join_by_position(const JoinedRelation& plan, const Selection& theirs, const Translator& translate);
  std::string_view join_by_keys(const JoinedRelation& plan, const Selection& theirs, const Translator& translate);
  std::string_view join_without_keys(const JoinedRelation& plan, const Selection& theirs, const Translator& translate);
  // The rows have the keys, and then the relation's `columns_above`, which are the last attributes of the schema. A
  // partner must also pass the `tests`, and the plan's `match_conditions`.
  void join_keyed_rows(const JoinedRelation& plan, const Expressions& keys, const Schema& schema, const Batch& rows,
                       const List* tests = NIL);
  void keep_passing_partners(const JoinedRelation& plan, const KeyedRows& keyed,
                             FunctionRef<ExpressionPtr(ExpressionPtr row)> test_of);
  void join_in_buckets(const JoinedRelation& plan, Node& theirs);
  Expressions take_columns_above();
  void go_on_with(NodePtr cells);
  void add_attribute(ExpressionPtr value);
  ExpressionPtr last_attribute() const;
  void require(const ExpressionPtr& test);

  const PlanExpressions& expressions_;
  NodePtr cells_;
  std::optional<Selection> selection_;
  std::vector<PlanColumn> columns_;
  std::vector<Term> columns_above_;  // of the relations so far
};

}  // namespace scidb::pg
