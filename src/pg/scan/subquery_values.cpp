#include "pg/scan/subquery_values.h"

#include "engine/collect/by_value.h"
#include "engine/expression/functions.h"
#include "pg/scan/arithmetic.h"
#include "pg/scan/children.h"
#include "pg/scan/kernels.h"

#include "pg/lifetime.h"

extern "C" {
#include <executor/executor.h>
}

namespace scidb::pg {

SubqueryValues::SubqueryValues(Term test, const EState* query) {
  auto* plan = static_cast<PlanState*>(list_nth(query->es_subplanstates, test.detail(Term::PlanNumber) - 1));
  parameters_ = plan->plan->extParam;
  const ContextSwitch for_query(query->es_query_cxt);
  // Another node may have the same subquery, and learns from these that its copy of the values is stale.
  Bitmapset* changed = server([&] { return bms_copy(plan->chgParam); });
  server([&] { ExecReScan(plan); });
  const NodePtr rows = read_child(plan, server([&] { return lappend(NIL, test[1].list()); }));
  plan->chgParam = changed;

  const ExpressionPtr value = attribute_of(rows->schema(), 0);
  const Expressions key{sql_cast(value, computing_type(test[0].type()))};
  auto kept = collect_rows(*rows, key, TileReader::Order::Any);
  for (size_t number = 0; !has_null_ && number < kept->batch_count(); ++number)
    has_null_ = kept->batch(number)[0].has_missing();
  if (!KeyedRows::fit(static_cast<double>(kept->size()), static_cast<double>(kept->bytes())))
    kept = group_by_value(rows, key, {}, {.on_grid = true});
  if (kept->size() > 0) values_.emplace(kept->all(), 1, KeyedRows::Matching::EqualKeys);
}

ExpressionPtr SubqueryValues::hold(ExpressionPtr value) const {
  const ExpressionPtr unknown = constant(Value::null(TypeId::Bool));
  if (!values_) return has_null_ ? unknown : constant(Value::boolean(false));
  const ExpressionPtr is_found = values_->has_key(std::move(value));
  return has_null_ ? logical_or(is_found, unknown) : is_found;
}

}  // namespace scidb::pg
