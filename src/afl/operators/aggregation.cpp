// The operators that aggregate cells by their coordinates.
#include <algorithm>

#include "afl/call.h"
#include "afl/operators/arguments.h"
#include "cluster/beside_chunks.h"
#include "engine/nodes/nodes.h"

namespace scidb::afl {
namespace {

void read_chunk_lengths(Call& call, std::vector<Dimension>& dimensions) {
  if (!call.more()) return;
  for (Dimension& dimension : dimensions) dimension.chunk_length = call.integer("a chunk length for each dimension", 1);
}

// Groups in the input's order of dimensions, which keeps rows contiguous, and only then takes the order asked for.
NodePtr group_by(NodePtr input, const std::vector<size_t>& kept, std::vector<Aggregate> aggregates) {
  const std::vector<Dimension> all = input->schema().dimensions;
  std::vector<GroupAxis> axes(all.size());
  std::vector<Dimension> grouped;
  std::vector<AxisMap> maps;
  for (size_t d = 0; d < all.size(); ++d) {
    const size_t place = std::find(kept.begin(), kept.end(), d) - kept.begin();
    if (place == kept.size()) continue;
    axes[d].output = grouped.size();
    grouped.push_back(all[d]);
    grouped.back().overlap = 0;
    maps.push_back(AxisMap::identity(place));
  }
  std::vector<Dimension> ordered;
  ordered.reserve(kept.size());
  for (const size_t d : kept) ordered.push_back(grouped[axes[d].output.value_or(0)]);
  if (kept.empty()) grouped.push_back({"i", {0, 0}, 1});
  NodePtr result =
      cluster::group_beside_chunks(std::move(input), std::move(grouped), std::move(axes), std::move(aggregates));
  return std::is_sorted(kept.begin(), kept.end()) ? result
                                                  : make_remap(std::move(result), std::move(ordered), std::move(maps));
}

std::optional<size_t> only_reduced_dimension(const Schema& input, const std::vector<size_t>& kept) {
  if (kept.size() + 1 != input.rank()) return std::nullopt;
  size_t reduced = 0;
  while (std::find(kept.begin(), kept.end(), reduced) != kept.end()) ++reduced;
  return reduced;
}

NodePtr bind_aggregate_operator(Call& call) {
  const NodePtr input = call.array();
  std::vector<const Syntax*> phrases;
  do {
    phrases.push_back(&call.next("an aggregate"));
  } while (call.next_is(Syntax::Kind::Call));
  const std::vector<size_t> kept = distinct_dimensions(call, input->schema());
  const std::optional<size_t> reduced = only_reduced_dimension(input->schema(), kept);
  std::vector<Aggregate> aggregates;
  aggregates.reserve(phrases.size());
  for (const Syntax* phrase : phrases) aggregates.push_back(call.binder().aggregate(*phrase, input->schema(), reduced));
  NodePtr result = group_by(input, kept, std::move(aggregates));
  read_chunk_lengths(call, result->edit_schema().dimensions);
  return result;
}

// sum(array, attribute, dimension...), from before there was `aggregate`.
NodePtr bind_one_aggregate(Call& call, std::string function) {
  const NodePtr input = call.array();
  const Schema& schema = input->schema();
  Syntax phrase{Syntax::Kind::Call, 0, std::move(function)};
  if (phrase.text != "count") {
    const bool is_implied = !call.more() && schema.attributes.size() == 1;
    phrase.children.push_back(is_implied ? Syntax{Syntax::Kind::Name, 0, schema.attributes[0].name}
                                         : call.next("an attribute"));
    phrase.position = phrase.children[0].position;
  }
  return group_by(input, distinct_dimensions(call, schema), {call.binder().aggregate(phrase, schema)});
}

NodePtr bind_regrid(Call& call) {
  const NodePtr input = call.array();
  std::vector<Dimension> dimensions = input->schema().dimensions;
  std::vector<GroupAxis> axes;
  for (Dimension& axis : dimensions) {
    const std::string what = fmt::format("the block length of dimension \"{}\"", axis.name);
    if (call.next_is_aggregate()) throw call.error(sqlstate::syntax_error, "too few arguments: expected {}", what);
    const int64_t block = call.integer(what, 1);
    axes.push_back({axes.size(), block, axis.range.low});
    if (!axis.is_unbounded()) axis.range.high = axis.range.low + floor_divide(axis.range.length() - 1, block);
    axis.overlap = 0;
    if (!axis.labels || axis.labels.size == 0) continue;
    Vector<Row> firsts((axis.labels.size - 1) / block + 1);
    for (size_t i = 0; i < firsts.size(); ++i) firsts[i] = static_cast<Row>(i * block);
    axis.labels = take(axis.labels, firsts);
  }
  std::vector<Aggregate> aggregates = call.aggregates(input->schema());
  read_chunk_lengths(call, dimensions);
  return cluster::group_beside_chunks(input, std::move(dimensions), std::move(axes), std::move(aggregates));
}

NodePtr bind_window(Call& call) {
  const NodePtr input = call.array();
  const size_t rank = input->schema().rank();
  size_t numbers = 0;
  const auto is_number_at = [&](size_t place) {
    const Syntax& phrase = call.peek(place);
    const bool reads_cells = phrase.kind == Syntax::Kind::Call &&
                             std::any_of(phrase.children.begin(), phrase.children.end(),
                                         [](const Syntax& child) { return child.kind == Syntax::Kind::Name; });
    return !Binder::is_aggregate(phrase) && !reads_cells;
  };
  while (numbers < call.remaining() && is_number_at(numbers)) ++numbers;
  if (numbers != rank && numbers != 2 * rank) {
    throw call.error(sqlstate::syntax_error,
                     "expected {} widths, or {} counts of cells before and after, not {} numbers", rank, 2 * rank,
                     numbers);
  }
  std::vector<Reach> reach(rank);
  for (auto& [before, after] : reach) {
    if (numbers == rank) {
      const int64_t width = call.integer("a width", 1);
      before = width / 2;
      after = width - 1 - before;
    } else {
      before = call.integer("the count of cells before", 0);
      after = call.integer("the count of cells after", 0);
    }
  }
  std::vector<Aggregate> aggregates = call.aggregates(input->schema());
  if (const Syntax* method = call.optional("method")) {
    const std::string name = text_in(call, *method, "the method");
    if (name != "probe" && name != "materialize")
      throw call.error(sqlstate::invalid_parameter, "there is no method '{}'", name);
  }
  return make_window(input, std::move(reach), std::move(aggregates));
}

const Registration aggregate({
    .name = "aggregate",
    .family = "aggregation",
    .signature = "aggregate(array, aggregate... [, dimension...])",
    .summary = "Aggregates over all cells, or for each position of the dimensions that are named. An aggregate is "
               "written `avg(v)` or `avg(v) as name`, and may take an expression.",
    .example = "aggregate(build(<v:int64>[x=0:1, y=0:2], 10 * x + y), sum(v), count(*), x)",
    .example_result = "{x} v_sum,count\n{0} 3,3\n{1} 33,3\n",
    .bind = bind_aggregate_operator,
    .value_inputs = 1,
});

const Registration regrid({
    .name = "regrid",
    .family = "aggregation",
    .signature = "regrid(array, block..., aggregate...)",
    .summary = "Aggregates blocks of cells, counted from the start of each dimension. A block takes its first label.",
    .example = "regrid(build(<v:double>[x=0:4], x), 2, avg(v))",
    .example_result = "{x} v_avg\n{0} 0.5\n{1} 2.5\n{2} 4\n",
    .bind = bind_regrid,
    .value_inputs = 1,
});

const Registration window({
    .name = "window",
    .family = "aggregation",
    .signature = "window(array, before, after, ..., aggregate...) or window(array, width..., aggregate...)",
    .summary =
        "For each cell, aggregates the box around it, cut at the edges. An even width has one more cell before "
        "than after. For sum, count, avg, var, stdev, min and max, the steps for each cell do not grow with the width.",
    .example = "window(build(<v:int64>[x=1:4], x), 1, 1, sum(v))",
    .example_result = "{x} v_sum\n{1} 3\n{2} 6\n{3} 9\n{4} 7\n",
    .bind = bind_window,
    .value_inputs = 1,
});

#define SCIDB_ONE_AGGREGATE(function, arguments, result)                       \
  const Registration function##_operator({                                     \
      .name = #function,                                                       \
      .family = "aggregation",                                                 \
      .signature = #function "(array" arguments " [, dimension...])",          \
      .summary = "The older way to write aggregate with " #function " alone.", \
      .example = #function "(build(<v:double>[x=1:3], 2 * x))",                \
      .example_result = (result),                                              \
      .bind = [](Call& call) { return bind_one_aggregate(call, #function); },  \
  })
SCIDB_ONE_AGGREGATE(avg, " [, attribute]", "{i} v_avg\n{0} 4\n");
SCIDB_ONE_AGGREGATE(count, "", "{i} count\n{0} 3\n");
SCIDB_ONE_AGGREGATE(max, " [, attribute]", "{i} v_max\n{0} 6\n");
SCIDB_ONE_AGGREGATE(min, " [, attribute]", "{i} v_min\n{0} 2\n");
SCIDB_ONE_AGGREGATE(stdev, " [, attribute]", "{i} v_stdev\n{0} 2\n");
SCIDB_ONE_AGGREGATE(sum, " [, attribute]", "{i} v_sum\n{0} 12\n");
SCIDB_ONE_AGGREGATE(var, " [, attribute]", "{i} v_var\n{0} 4\n");

}  // namespace
}  // namespace scidb::afl
