#include <algorithm>
#include <atomic>

#include "afl/operators/dense_groups.h"
#include "afl/operators/rank.h"
#include "engine/aggregate/accumulators.h"
#include "engine/collect/cell_collector.h"
#include "engine/nodes/nodes.h"

namespace scidb::afl {
namespace {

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
  part.for_each_inner_run(group_count, group_count + 1, [&](const SortedRuns::Run& group, const SortedRuns::Run& run) {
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

// Puts the values at those places, which rise and count from `offset`, where they would stand in sorted order.
void select_places(std::span<double> values, int64_t offset, std::span<const int64_t> places) {
  while (!places.empty()) {
    const int64_t middle = places[places.size() / 2];
    select_rank(values, middle - offset);
    const auto [first, end] = std::equal_range(places.begin(), places.end(), middle);
    select_places(values.first(middle - offset), offset, {places.begin(), first});
    values = values.subspan(middle + 1 - offset);
    offset = middle + 1;
    places = {end, places.end()};
  }
}

// The values are doubles.
Tile quantiles_of_lines(const Tile& lines, Box groups, const Quantiles& quantiles) {
  const size_t length = lines.size / static_cast<size_t>(volume(groups)), wanted = quantiles.wanted.length();
  groups.push_back(quantiles.wanted);
  Tile result = Tile::dense(std::move(groups));
  result.absent = Buffer::filled(result.size, 1);
  ColumnBuilder found(TypeId::Double, result.size);
  Vector<double> values(length);
  Vector<int64_t> places(wanted);
  for_each_line(lines, length, [&](size_t first, std::span<const Row> rows) {
    if (count_zeros(lines.absent.from(first).as<uint8_t>(), length) > 0)
      std::fill_n(result.absent_bytes() + first / length * wanted, wanted, 0);
    for (size_t i = 0; i < rows.size(); ++i) values[i] = lines.columns[0].data<double>()[rows[i]];
    for (size_t k = 0; k < wanted; ++k)
      places[k] = quantiles.place_of(quantiles.wanted.low + static_cast<int64_t>(k), std::ssize(rows));
    if (!rows.empty()) select_places(std::span(values).first(rows.size()), 0, places);
    for (const int64_t place : places) rows.empty() ? found.push_missing() : found.push(values[place]);
  });
  result.columns = {quantiles.percentages(result.coordinate_column(result.box.size() - 1)), found.finish()};
  return result;
}

// Null, with nothing read, if the groups or the type do not suit.
NodePtr dense_quantiles(const Ranking& ranking, const Quantiles& quantiles, const Schema& schema) {
  const TypeId type = schema.attributes[1].type.id;
  if (!is_floating(type) && !(is_integer(type) && width_of(type) < sizeof(double))) return nullptr;
  const std::optional<DenseGroups> groups = DenseGroups::open(ranking);
  if (!groups || static_cast<double>(quantiles.wanted.length()) > groups->cells_in_each()) return nullptr;
  return groups->map(schema, [&](const Tile& cells) {
    Tile lines = groups->in_lines(cells);
    lines.columns[0] = cast_column(lines.columns[0], TypeId::Double);
    Tile found = quantiles_of_lines(lines, groups->groups_in(cells.box), quantiles);
    found.columns[1] = cast_column(found.columns[1], type);
    return found;
  });
}

NodePtr grouped_quantiles(const Ranking& ranking, const Quantiles& quantiles, const Schema& schema) {
  if (NodePtr found = dense_quantiles(ranking, quantiles, schema))
    return with_empty_groups(std::move(found), quantiles.parts);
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
