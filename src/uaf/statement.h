// The way into UAF: from a parsed statement to its rows or its effect. An error that is thrown from here carries the
// statement's text, and a position in it where there is one.
#pragma once

#include "engine/node.h"
#include "uaf/environment.h"
#include "uaf/syntax.h"

namespace scidb::uaf {

// For a statement that returns rows: a dataframe that is computed when it is opened. The environment must outlive it.
NodePtr bind_query(const Statement& statement, Environment& environment);
// The first rows of a node that bind_query gave. A function then computes few more series than those take.
NodePtr first_rows(NodePtr rows, int64_t count);
// Promises that all rows of such a node will be read, as by an aggregate. A function then need not keep them.
void expect_full_reading(Node& rows);
// Runs any statement, and discards its rows.
void execute(const Statement& statement, Environment& environment);

// The dataframe that holds a layer's rows.
Schema layer_schema(const Art& art, const Layer& layer);

}  // namespace scidb::uaf
