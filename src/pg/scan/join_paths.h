// Taking a query's joins into an array's scan. These are server calls.
#pragma once

#include "pg/scan/draft.h"

namespace scidb::pg {

// The array whose cells are streamed past the join's other relations. Null if the join is not of our kind.
RelOptInfo* streamed_array(PlannerInfo* root, const RelOptInfo* join);

// What the pushed joins add to a path.
struct PushedJoins {
  List* child_paths = NIL;  // of the relations that PostgreSQL reads
  Cost once = 0, each_pass = 0;
};
// The draft is that of the streamed array. Returns whether the engine can do all of the join.
bool push_joins(Draft& draft, PlannerInfo* root, const RelOptInfo* join, RelOptInfo* streamed, PushedJoins& pushed);

// Notes one way to make a join of two parts. If that is the join of all the query's relations, adds a path in which the
// engine makes its rows.
void consider_join(PlannerInfo* root, RelOptInfo* join, RelOptInfo* outer, RelOptInfo* inner, JoinType type,
                   const JoinPathExtraData* extra);

// Whether a primary key among the keys decides the column, which can then be a key too.
bool follows_from_keys(PlannerInfo* root, const Var* column, const List* keys);

}  // namespace scidb::pg
