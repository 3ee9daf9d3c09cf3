// The parts of a pushed query that PostgreSQL's own functions compute, on the backend's thread.
#pragma once

#include <vector>

#include "engine/aggregate/aggregate.h"
#include "pg/scan/translation.h"

namespace scidb::pg {

// The type in which the engine holds values of a SQL type.
TypeId held_type(Oid type);

// The expression of an OfValue term, for each value of `input`.
ExpressionPtr evaluated_on_server(Term term, const PlanExpressions& expressions, ExpressionPtr input);

// The aggregate of a term, by its own transition function. Its states cannot be merged.
Aggregate aggregated_on_server(Term aggregate, std::vector<ExpressionPtr> arguments);

// Runs something that is worth knowing early, but that the query might never have needed. Returns false, and leaves no
// trace of the failure, if it fails on its data or cannot be tried.
bool try_ahead(FunctionRef<void()> attempt);

}  // namespace scidb::pg
