#include <atomic>

#include "engine/collect/cell_collector.h"
#include "engine/running/lines.h"
#include "engine/running/running.h"

namespace scidb {
namespace {

bool has_gaps(Node& input, const std::vector<Aggregate>& aggregates) {
  const Regions regions = input.open(request_for(input.schema(), arguments_of(aggregates)));
  if (regions.empty()) return false;
  const double positions = volume(bounding_box(regions));
  if (total_cells(regions) < positions) return true;
  std::atomic<size_t> cells = 0;
  for_each_tile(input, regions, [&](size_t, const Tile& tile) { cells += tile.cell_count(); });
  return static_cast<double>(cells) < positions;
}

// Closes the gaps along the dimension. The last attribute holds where each cell was.
NodePtr close_gaps(Node& input, size_t dimension) {
  Schema schema = input.schema();
  schema.dimensions[dimension] = {"place"};
  schema.attributes.push_back({"position", TypeId::Int64, false});
  CellCollector cells(schema, CellCollector::Collisions::Error);
  sort_into_lines(input, dimension, Request::everything(input.schema()).attributes)
      .for_each_part([&](const SortedRuns::Part& part) {
        Batch rows = part.rows;
        rows.push_back(std::exchange(rows[dimension], part.places_in_runs(schema.rank() - 1, 0)));
        cells.add_rows(std::move(rows), part.start);
      });
  return cells.finish();
}

NodePtr window_over_gaps(const NodePtr& input, size_t dimension, const std::vector<Reach>& reach,
                         std::vector<Aggregate> aggregates, const Schema& schema) {
  const NodePtr closed = close_gaps(*with_arguments_as_attributes(input, {}, aggregates), dimension);
  const NodePtr windows = make_window(closed, reach, std::move(aggregates));
  const Regions regions = windows->open(Request::everything(schema));
  CellCollector cells(schema, CellCollector::Collisions::Error);
  for_each_tile(*windows, regions, [&](size_t region, const Tile& tile) {
    const Tile results = to_sparse(tile);
    if (results.size == 0) return;
    // Stored tiles give all their attributes, whatever the window asked of them.
    const Tile sources = gather(*closed, results.box);
    Batch coordinates = results.coordinates;
    coordinates[dimension] = take(sources.columns.back(), locate(sources, results.coordinates));
    cells.add(std::move(coordinates), results.columns, region);
  });
  return cells.finish();
}

}  // namespace

NodePtr make_variable_window(NodePtr input, size_t dimension, Reach reach, std::vector<Aggregate> aggregates) {
  Schema schema = input->schema();
  schema.attributes = result_attributes(aggregates);
  std::vector<Reach> reaches(schema.rank(), {0, 0});
  reaches[dimension] = reach;
  const auto compute = [=, aggregates = std::move(aggregates)](const Request&) {
    return has_gaps(*input, aggregates) ? window_over_gaps(input, dimension, reaches, aggregates, schema)
                                        : make_window(input, reaches, aggregates);
  };
  return make_blocking("variable_window", std::move(schema), {std::move(input)}, compute);
}

}  // namespace scidb
