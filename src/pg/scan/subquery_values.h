// The right side of an IN or a NOT IN that PostgreSQL has not made a join of.
#pragma once

#include <optional>

#include "engine/collect/keyed_rows.h"

#include "pg/scan/plan.h"

extern "C" {
#include <nodes/execnodes.h>
}

namespace scidb::pg {

class SubqueryValues {
 public:
  // Runs the subquery of an InQuery term.
  SubqueryValues(Term test, const EState* query);

  // SQL's IN, which is null where only a null could be equal.
  ExpressionPtr hold(ExpressionPtr value) const;
  bool reads(const Bitmapset* parameters) const { return bms_overlap(parameters, parameters_); }

 private:
  const Bitmapset* parameters_;
  std::optional<KeyedRows> values_;
  bool has_null_ = false;
};

}  // namespace scidb::pg
