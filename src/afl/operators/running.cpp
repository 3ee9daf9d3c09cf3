#include "engine/running/running.h"

#include "afl/call.h"

namespace scidb::afl {
namespace {

NodePtr bind_cumulate(Call& call) {
  const NodePtr input = call.array();
  std::vector<Aggregate> aggregates = call.aggregates(input->schema());
  return make_cumulate(input, call.more() ? call.dimension(input->schema()) : 0, std::move(aggregates));
}

NodePtr bind_variable_window(Call& call) {
  const NodePtr input = call.array();
  const size_t dimension = call.dimension(input->schema());
  const int64_t before = call.integer("the count of cells before", 0),
                after = call.integer("the count of cells after", 0);
  return make_variable_window(input, dimension, {before, after}, call.aggregates(input->schema()));
}

const Registration cumulate({.name = "cumulate",
                             .family = "aggregation",
                             .signature = "cumulate(array, aggregate... [, dimension])",
                             .summary = "Running aggregates along one dimension, by default the first.",
                             .example = "cumulate(build(<v:int64>[i=1:3], i), sum(v), max(v))",
                             .example_result = "{i} v_sum,v_max\n{1} 1,1\n{2} 3,2\n{3} 6,3\n",
                             .bind = bind_cumulate,
                             .value_inputs = 1});

const Registration variable_window(
    {.name = "variable_window",
     .family = "aggregation",
     .signature = "variable_window(array, dimension, before, after, aggregate...)",
     .summary = "Moving aggregates along one dimension, over a count of cells and not of positions: empty cells are "
                "stepped over.",
     .example = "variable_window(filter(build(<v:int64>[i=1:9], i), i % 4 = 1), i, 1, 0, sum(v))",
     .example_result = "{i} v_sum\n{1} 1\n{5} 6\n{9} 14\n",
     .bind = bind_variable_window,
     .value_inputs = 1});

}  // namespace
}  // namespace scidb::afl
