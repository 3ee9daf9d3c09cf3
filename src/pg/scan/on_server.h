// The parts of a pushed query that PostgreSQL's own functions compute, on the backend's thread.
#pragma once

#include <functional>
#include <vector>

#include "engine/aggregate/aggregate.h"
#include "pg/scan/translation.h"

namespace scidb::pg {

// The type in which the engine holds values of a SQL type.
Type held_type(Oid type);

// The expression of an OfValue term, for each value of `input`.
ExpressionPtr evaluated_on_server(Term term, const PlanExpressions& expressions, ExpressionPtr input);

// The aggregate of a term, by its own transition function. Its states cannot be merged.
Aggregate aggregated_on_server(Term aggregate, std::vector<ExpressionPtr> arguments);

// Takes the next rows' arguments, and each row's int64 place in its run. Gives the aggregate from the start of the run
// to each of the `wanted` rows, which rise. It is called on the backend's thread.
using ServerScanner =
    std::function<Column(std::span<const Column> arguments, const Column& places, std::span<const Row> wanted)>;
ServerScanner running_on_server(Term aggregate);

// Runs something that is worth knowing early, but that the query might never have needed. Returns false, and leaves no
// trace of the failure, if it fails on its data or cannot be tried.
bool try_ahead(FunctionRef<void()> attempt);

}  // namespace scidb::pg
