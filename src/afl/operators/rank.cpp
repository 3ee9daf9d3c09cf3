// Order statistics, over the whole array or within the groups that some dimensions make.
#include <algorithm>
#include <atomic>
#include <cmath>

#include "afl/call.h"
#include "afl/operators/arguments.h"
#include "engine/collect/cell_collector.h"
#include "engine/collect/rows.h"
#include "engine/collect/sorting.h"
#include "engine/expression/functions.h"
#include "engine/nodes/nodes.h"

namespace scidb::afl {
namespace {

using Run = SortedRuns::Run;

struct Ranking {
  // Takes the rest of the call's arguments.
  Ranking(Call& call, NodePtr array)
      : input(std::move(array)),
        attribute(call.more() ? call.attribute(input->schema()) : 0),
        groups(distinct_dimensions(call, input->schema())) {}

  NodePtr input;
  size_t attribute;
  std::vector<size_t> groups;
};

template <class T>
void mark_nans(const T* values, size_t size, uint8_t* flags) {
  for (size_t row = 0; row < size; ++row) flags[row] = std::isnan(values[row]);
}

// 1 for each value that has no place in the order: a missing one or a NaN.
Column unranked(const Column& values) {
  Column flags{TypeId::Bool, values.size, Buffer::filled(values.size, 0)};
  auto* flag = flags.data<uint8_t>();
  if (values.type == TypeId::Double) mark_nans(values.data<double>(), values.size, flag);
  if (values.type == TypeId::Float) mark_nans(values.data<float>(), values.size, flag);
  if (const uint8_t* missing = values.missing_bytes()) {
    for (size_t row = 0, size = values.size; row < size; ++row) flag[row] |= missing[row] != 0;
  }
  return flags;
}

// The rows hold the coordinates, the value, and whether that is unranked. They are sorted by the given coordinates,
// then by that flag, and then by the value.
SortedRuns sort_within_groups(const Ranking& ranking, const Expressions& coordinates, std::span<const size_t> groups) {
  const ExpressionPtr value = attribute_of(ranking.input->schema(), ranking.attribute);
  RowSet rows;
  for_each_batch(*ranking.input, coordinates + Expressions{value}, TileReader::Order::Any,
                 [&](Batch batch, uint64_t sequence) {
                   batch.push_back(unranked(batch.back()));
                   rows.add(std::move(batch), sequence);
                 });
  rows.close();
  std::vector<SortKey> keys;
  for (size_t group : groups) keys.push_back({group});
  keys.push_back({coordinates.size() + 1});
  keys.push_back({coordinates.size()});
  make_comparable(value->type, {{{&rows, &keys.back().column}}});
  return {rows, keys};
}

NodePtr rank_cells(const Ranking& ranking, bool averages_ties, const Schema& schema) {
  CellCollector cells(schema, CellCollector::Collisions::Error);
  const size_t group_keys = ranking.groups.size() + 1;
  sort_within_groups(ranking, coordinates_of(schema), ranking.groups).for_each_part([&](const SortedRuns::Part& part) {
    Batch rows = part.rows;
    Column ranks = Column::allocate(TypeId::Double, row_count(rows));
    part.for_each_inner_run(group_keys, group_keys + 1, [&](const Run& group, const Run& ties) {
      const bool is_ranked = rows[schema.rank() + 1].data<uint8_t>()[ties.first] == 0;
      const double first = is_ranked ? static_cast<double>(ties.start - group.start + 1) : NAN;
      std::fill(ranks.data<double>() + ties.first, ranks.data<double>() + ties.end,
                averages_ties ? first + static_cast<double>(ties.length - 1) / 2 : first);
    });
    if (const uint8_t* missing = rows[schema.rank()].missing_bytes()) {
      ranks.missing = Buffer::allocate(ranks.size);
      std::transform(missing, missing + ranks.size, ranks.missing_bytes(),
                     [](uint8_t code) { return code != 0 ? plain_null : 0; });
    }
    rows.resize(schema.rank() + 1);
    rows.push_back(std::move(ranks));
    cells.add_rows(std::move(rows), part.start);
  });
  return cells.finish();
}

template <bool AveragesTies>
NodePtr bind_rank(Call& call) {
  const Ranking ranking(call, call.array());
  Schema schema = ranking.input->schema();
  const Attribute ranked = schema.attributes[ranking.attribute];
  schema.attributes = {ranked, {ranked.name + "_rank", TypeId::Double}};
  return make_blocking(AveragesTies ? "avg_rank" : "rank", schema, {ranking.input},
                       [=](const Request&) { return rank_cells(ranking, AveragesTies, schema); });
}

// Quantile k of `parts` is the value of rank max(1, ceil(k * count / parts)).
struct Quantiles {
  // From 0.
  int64_t place_of(int64_t k, int64_t count) const {
    return std::max<int64_t>(static_cast<int64_t>((__int128{k} * count + parts - 1) / parts) - 1, 0);
  }
  // The wanted quantiles whose places are in the range.
  Range at_places(Range places, int64_t count) const {
    const auto last_up_to = [&](int64_t place) { return static_cast<int64_t>(__int128{place + 1} * parts / count); };
    return intersect(wanted, {places.low == 0 ? 0 : last_up_to(places.low - 1) + 1, last_up_to(places.high)});
  }
  Column percentages(const Column& numbers) const {
    Column shares = Column::allocate(TypeId::Double, numbers.size);
    for (size_t row = 0; row < numbers.size; ++row) {
      shares.data<double>()[row] = static_cast<double>(numbers.data<int64_t>()[row]) / static_cast<double>(parts);
    }
    return shares;
  }

  int64_t parts;
  Range wanted;
};

NodePtr overall_quantiles(const Ranking& ranking, const Quantiles& quantiles, const Schema& schema) {
  RowSet values;
  std::atomic<bool> has_cells = false;
  for_each_batch(*ranking.input, {attribute_of(ranking.input->schema(), ranking.attribute)}, TileReader::Order::Any,
                 [&](Batch batch, uint64_t sequence) {
                   has_cells = true;
                   values.add(without_missing(std::move(batch), 1), sequence);
                 });
  values.close();
  if (!has_cells) return make_tiles(schema, {});
  const Column numbers = sequence_column(quantiles.wanted.low, quantiles.wanted.length());
  size_t key = 0;
  make_comparable(schema.attributes[1].type, {{{&values, &key}}});
  const Batch picked = select_ranks(values, key, [&](int64_t count) {
    Vector<int64_t> places(numbers.size);
    for (size_t row = 0; row < places.size(); ++row)
      places[row] = quantiles.place_of(numbers.data<int64_t>()[row], count);
    return places;
  });
  const Column found =
      picked.empty() ? Column::repeat(Value::null(schema.attributes[1].type.id), numbers.size) : picked[0];
  return make_tiles(schema, {Tile::dense({quantiles.wanted}, {quantiles.percentages(numbers), found})});
}

// The rows hold a group's coordinates and then a value.
void add_quantiles(const SortedRuns::Part& part, size_t group_count, const Quantiles& quantiles, CellCollector& cells) {
  Vector<Row> rows;
  ColumnBuilder numbers(TypeId::Int64);
  const auto flush = [&] {
    checkpoint();
    if (rows.empty()) return;
    Batch picked = take_detached(part.rows, rows);
    Column value = picked[group_count];
    value.missing = picked[group_count + 1].values;
    picked.resize(group_count);
    picked.push_back(numbers.finish());
    cells.add(picked, {quantiles.percentages(picked.back()), value}, part.start);
    rows.clear();
  };
  part.for_each_inner_run(group_count, group_count + 1, [&](const Run& group, const Run& run) {
    // Unranked values give nulls, where there is nothing else.
    if (part.rows[group_count + 1].data<uint8_t>()[run.first] != 0 && run.length < group.length) return;
    const int64_t first_row = run.start - part.start;
    const Range here{static_cast<int64_t>(run.first) - first_row, static_cast<int64_t>(run.end) - 1 - first_row};
    const Range found = quantiles.at_places(here, run.length);
    for (int64_t k = found.low; k <= found.high; ++k) {
      rows.push_back(first_row + quantiles.place_of(k, run.length));
      numbers.push(k);
      if (rows.size() == piece_rows) flush();
    }
  });
  flush();
}

// A group without cells gets nulls, as in SciDB, unless there are so many groups that the result must stay sparse.
NodePtr with_empty_groups(NodePtr found, int64_t parts) {
  constexpr double most_filled_cells = 1 << 22;
  const Schema schema = found->schema();
  if (volume(schema.box()) > most_filled_cells) return found;
  const ExpressionPtr share = call_function(
      "/", {cast(coordinate_of(schema.rank() - 1), TypeId::Double), constant(Value::real(static_cast<double>(parts)))});
  const ExpressionPtr nothing = constant(Value::null(schema.attributes[1].type.id));
  return make_merge(
      schema, {std::move(found), make_compute(make_grid(schema.dimensions), schema.attributes, {share, nothing})});
}

NodePtr grouped_quantiles(const Ranking& ranking, const Quantiles& quantiles, const Schema& schema) {
  Expressions coordinates;
  std::vector<size_t> columns;
  for (size_t dimension : ranking.groups) {
    columns.push_back(coordinates.size());
    coordinates.push_back(coordinate_of(dimension));
  }
  CellCollector cells(schema, CellCollector::Collisions::Error);
  sort_within_groups(ranking, coordinates, columns).for_each_part([&](const SortedRuns::Part& part) {
    add_quantiles(part, columns.size(), quantiles, cells);
  });
  return with_empty_groups(cells.finish(), quantiles.parts);
}

NodePtr bind_quantile(Call& call) {
  constexpr int64_t most_parts = 1'000'000;
  NodePtr input = call.array();
  const int64_t parts = call.integer("the count of quantiles", 1);
  if (parts > most_parts) throw call.error(sqlstate::limit_exceeded, "there can be at most {} quantiles", most_parts);
  const Ranking ranking(call, std::move(input));
  const Schema& from = ranking.input->schema();
  const Attribute& ranked = from.attributes[ranking.attribute];
  Schema schema{.attributes = {{"percentage", TypeId::Double, false}, {ranked.name + "_quantile", ranked.type}},
                .dimensions = {},
                .name = from.name};
  for (size_t dimension : ranking.groups) schema.dimensions.push_back(from.dimensions[dimension]);
  schema.dimensions.push_back({"quantile", {0, parts}, parts + 1});
  return make_blocking("quantile", schema, {ranking.input}, [=](const Request& request) {
    const Quantiles quantiles{parts, request.box.back()};
    return (ranking.groups.empty() ? overall_quantiles : grouped_quantiles)(ranking, quantiles, schema);
  });
}

const Registration rank(
    {.name = "rank",
     .family = "order",
     .signature = "rank(array [, attribute [, dimension...]])",
     .summary = "Gives each cell its value and its rank from 1, among the cells that share the "
                "listed dimensions. Ties get the lowest of their ranks, and a null or a NaN stays one.",
     .example = "rank(build(<v:int64>[i=0:2], i % 2))",
     .example_result = "{i} v,v_rank\n{0} 0,1\n{1} 1,3\n{2} 0,1\n",
     .bind = bind_rank<false>,
     .value_inputs = 1});

const Registration avg_rank({.name = "avg_rank",
                             .family = "order",
                             .signature = "avg_rank(array [, attribute [, dimension...]])",
                             .summary = "As rank, but ties get the mean of their ranks.",
                             .example = "avg_rank(build(<v:int64>[i=0:2], i % 2))",
                             .example_result = "{i} v,v_rank\n{0} 0,1.5\n{1} 1,3\n{2} 0,1.5\n",
                             .bind = bind_rank<true>,
                             .value_inputs = 1});

const Registration quantile(
    {.name = "quantile",
     .family = "order",
     .signature = "quantile(array, q [, attribute [, dimension...]])",
     .summary = "Gives the q + 1 values that cut each group into q equal parts. At share p of "
                "n values it is the one of rank max(1, ceil(p * n)). Nulls and NaN are left out.",
     .example = "quantile(build(<v:int64>[i=1:9], i * 10), 2)",
     .example_result = "{quantile} percentage,v_quantile\n{0} 0,10\n{1} 0.5,50\n{2} 1,90\n",
     .bind = bind_quantile,
     .value_inputs = 1});

}  // namespace
}  // namespace scidb::afl
