#include <algorithm>
#include <atomic>

#include "afl/operators/rank.h"
#include "engine/aggregate/accumulators.h"
#include "engine/collect/cell_collector.h"
#include "engine/collect/tile_store.h"
#include "engine/nodes/nodes.h"
#include "engine/nodes/offsets.h"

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

// For groups that are small and fill their boxes. A task then reads whole ones, and nothing is sorted.
class DenseQuantiles {
 public:
  DenseQuantiles(const Ranking& ranking, const Quantiles& quantiles) : ranking_(ranking), quantiles_(quantiles) {}

  // Null, with nothing read, if the groups do not suit.
  NodePtr compute(const Schema& schema) {
    const TypeId type = schema.attributes[1].type.id;
    if (!is_floating(type) && !(is_integer(type) && width_of(type) < sizeof(double))) return nullptr;
    Node& input = *ranking_.input;
    const Regions regions = input.open(request_for(input.schema(), {attribute_of(input.schema(), ranking_.attribute)}));
    extent_ = bounding_box(regions);
    if (regions.empty() || !suits_dense(extent_, total_cells(regions))) return nullptr;
    const double group_cells = volume(extent_) / volume(groups_in(extent_));
    const double task_groups = std::min(4 * chunk_cells, static_cast<double>(memory_limit()) / 1024) / group_cells;
    // Each chunk is read once for each task that takes a part of it.
    constexpr double most_readings = 16;
    const auto is_cut_fine = [&](const Region& region) {
      return volume(groups_in(region.box)) > most_readings * task_groups;
    };
    if (task_groups < 1 || static_cast<double>(quantiles_.wanted.length()) > group_cells ||
        std::any_of(regions.begin(), regions.end(), is_cut_fine)) {
      return nullptr;
    }
    const Regions tasks = grid_regions(groups_in(extent_), balanced_edges(groups_in(extent_), task_groups));
    auto tiles = std::make_shared<TileStore>();
    parallel_for(tasks.size(), [&](size_t task) {
      Tile found = of_lines(lines_of(tasks[task].box), tasks[task].box);
      found.columns[1] = cast_column(found.columns[1], type);
      tiles->add(std::move(found));
    });
    return make_stored_tiles(schema, std::move(tiles));
  }

 private:
  Box groups_in(const Box& box) const {
    Box groups;
    for (const size_t dimension : ranking_.groups) groups.push_back(box[dimension]);
    return groups;
  }

  // The cells of each group one after the other, with the value as a double in the only column.
  Tile lines_of(const Box& groups) const {
    Box box = extent_;
    for (size_t place = 0; place < groups.size(); ++place) box[ranking_.groups[place]] = groups[place];
    Tile cells = gather(*ranking_.input, box);
    if (cells.size == 0) return cells;
    cells.columns = {cells.columns[ranking_.attribute]};
    cells = assemble_dense({&cells, 1}, box);
    std::vector<size_t> order = ranking_.groups;
    for (size_t dimension = 0; dimension < box.size(); ++dimension) {
      if (std::find(order.begin(), order.end(), dimension) == order.end()) order.push_back(dimension);
    }
    const std::vector<size_t> strides = strides_of(box);
    AxisOffsets offsets;
    for (const size_t dimension : order) offsets.push_back(spaced_offsets(box[dimension].length(), strides[dimension]));
    cells = take_grid(cells, offsets, box);
    cells.columns[0] = cast_column(cells.columns[0], TypeId::Double);
    return cells;
  }

  Tile of_lines(const Tile& lines, Box groups) const {
    const auto count = static_cast<size_t>(volume(groups));
    const size_t length = lines.size / count, wanted = quantiles_.wanted.length();
    groups.push_back(quantiles_.wanted);
    Tile result = Tile::dense(std::move(groups));
    result.absent = Buffer::filled(result.size, 1);
    const Buffer skipped = length > 0 ? either(lines.absent, unranked(lines.columns[0]).values, lines.size) : Buffer();
    ColumnBuilder found(TypeId::Double, result.size);
    Vector<Row> rows(length);
    Vector<double> values(length);
    Vector<int64_t> places(wanted);
    for (size_t group = 0; group < count; ++group) {
      checkpoint();
      const size_t first = group * length;
      const int64_t size = list_zeros(skipped.as<uint8_t>() + first, length, first, rows.data()) - rows.data();
      if (count_zeros(lines.absent.from(first).as<uint8_t>(), length) > 0)
        std::fill_n(result.absent_bytes() + group * wanted, wanted, 0);
      for (int64_t i = 0; i < size; ++i) values[i] = lines.columns[0].data<double>()[rows[i]];
      for (size_t k = 0; k < wanted; ++k)
        places[k] = quantiles_.place_of(quantiles_.wanted.low + static_cast<int64_t>(k), size);
      if (size > 0) select_places(std::span(values).first(size), 0, places);
      for (const int64_t place : places) size > 0 ? found.push(values[place]) : found.push_missing();
    }
    result.columns = {quantiles_.percentages(result.coordinate_column(result.box.size() - 1)), found.finish()};
    return result;
  }

  const Ranking& ranking_;
  const Quantiles& quantiles_;
  Box extent_;
};

NodePtr grouped_quantiles(const Ranking& ranking, const Quantiles& quantiles, const Schema& schema) {
  if (NodePtr found = DenseQuantiles(ranking, quantiles).compute(schema))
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
