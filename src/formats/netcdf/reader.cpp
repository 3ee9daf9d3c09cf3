#include <algorithm>
#include <tuple>

#include "engine/collect/tile_store.h"
#include "engine/runtime.h"
#include "formats/netcdf/dataset.h"
#include "formats/netcdf/netcdf.h"
#include "formats/netcdf/unpacking.h"
#include "formats/text_blocks.h"

namespace scidb::formats {
namespace {

bool is_axis(const NetcdfContents& contents, const NetcdfVariable& variable) {
  return variable.type != TypeId::Void && variable.dimensions.size() == 1 &&
         contents.dimensions[variable.dimensions[0]].name == variable.name();
}

Box box_of(const NetcdfContents& contents, const NetcdfVariable& variable) {
  Box box;
  for (const size_t dimension : variable.dimensions) box.push_back({0, contents.dimensions[dimension].length - 1});
  return box;
}

std::string signature_of(const NetcdfContents& contents, const NetcdfVariable& variable) {
  std::string names;
  for (const size_t dimension : variable.dimensions)
    names += (names.empty() ? "" : ", ") + contents.dimensions[dimension].name;
  return fmt::format("{}({})", variable.path, names);
}

// Axes and the bounds of their cells count only in a file that has nothing else.
std::vector<size_t> largest_variables(const NetcdfContents& contents) {
  std::vector<std::string> bounds;
  for (const NetcdfVariable& variable : contents.variables) {
    if (const std::string* name = find_property(variable.properties, "bounds")) bounds.push_back(*name);
  }
  std::vector<size_t> chosen;
  std::tuple<bool, double, size_t> best = {false, -1, 0};
  for (size_t place = 0; place < contents.variables.size(); ++place) {
    checkpoint();
    const NetcdfVariable& variable = contents.variables[place];
    if (variable.type == TypeId::Void) continue;
    const bool is_data =
        !is_axis(contents, variable) && std::find(bounds.begin(), bounds.end(), variable.name()) == bounds.end();
    const std::tuple standing = {is_data, volume(box_of(contents, variable)), variable.dimensions.size()};
    if (standing > best) chosen.clear(), best = standing;
    if (standing == best && (chosen.empty() || contents.variables[chosen[0]].dimensions == variable.dimensions)) {
      chosen.push_back(place);
    }
  }
  if (chosen.empty()) throw error(sqlstate::undefined_column, "the netCDF file has no variable of numbers or strings");
  return chosen;
}

size_t find_variable(const NetcdfContents& contents, std::string_view path) {
  constexpr size_t longest_list = 1000;
  std::string list;
  for (size_t place = 0; place < contents.variables.size(); ++place) {
    const NetcdfVariable& variable = contents.variables[place];
    if (variable.path == path.substr(path.starts_with('/'))) {
      if (variable.type != TypeId::Void) return place;
      throw error(sqlstate::not_supported, "variable {} has a compound, opaque or ragged type", excerpt(path));
    }
    if (list.size() < longest_list) list += (list.empty() ? "" : ", ") + signature_of(contents, variable);
  }
  throw error(sqlstate::undefined_column, "the netCDF file has no variable {}", excerpt(path))
      .with_hint(fmt::format("It has {}.", list.empty() ? "none" : list));
}

std::vector<size_t> named_variables(const NetcdfContents& contents, std::span<const std::string> paths) {
  std::vector<size_t> chosen;
  for (const std::string& path : paths) {
    const NetcdfVariable& variable = contents.variables[chosen.emplace_back(find_variable(contents, path))];
    const NetcdfVariable& first = contents.variables[chosen[0]];
    if (variable.dimensions == first.dimensions) continue;
    throw error(sqlstate::invalid_parameter, "variables {} and {} have different dimensions",
                signature_of(contents, first), signature_of(contents, variable))
        .with_hint("Read them apart, and pair them with cross_join().");
  }
  return chosen;
}

// An axis that has a gap in its coordinates stays plain, as a label cannot be null.
Dimension dimension_of(const NetcdfDataset& dataset, size_t place) {
  const NetcdfContents& contents = dataset.contents();
  const NetcdfDimension& source = contents.dimensions[place];
  Dimension dimension = {source.name, {0, source.unlimited ? max_coordinate : source.length - 1}};
  const auto axis = std::find_if(
      contents.variables.begin(), contents.variables.end(),
      [&](const NetcdfVariable& variable) { return is_axis(contents, variable) && variable.dimensions[0] == place; });
  if (axis == contents.variables.end()) return dimension;
  const Unpacking unpacking(*axis, true);
  const Column labels = unpacking.apply(dataset.read(axis - contents.variables.begin(), box_of(contents, *axis)));
  if (labels.missing) return dimension;
  dimension.label_type = labels.type;
  dimension.labels = labels;
  dimension.properties = unpacking.properties();
  return dimension;
}

// Small chunks are read several at a time, and a large one in parts that follow each other.
Regions regions_by_chunk(const Box& box, std::vector<int64_t> edges) {
  double cells = 1;
  for (size_t axis = 0; axis < edges.size(); ++axis) cells *= std::min(edges[axis], box[axis].length());
  for (size_t axis = edges.size(); axis-- > 0;) {
    for (; 2 * cells <= chunk_cells && edges[axis] < box[axis].length(); cells *= 2) edges[axis] *= 2;
  }
  Regions regions;
  for (const Region& chunk : grid_regions(box, edges)) {
    const Regions parts =
        chunk.cells > chunk_cells ? grid_regions(chunk.box, balanced_edges(chunk.box)) : Regions{chunk};
    regions.insert(regions.end(), parts.begin(), parts.end());
  }
  return regions;
}

class NetcdfScan final : public Node {
 public:
  struct Source {
    size_t variable;
    Unpacking unpacking;
  };

  NetcdfScan(Schema schema, std::unique_ptr<NetcdfDataset> dataset, std::vector<Source> sources)
      : Node("read_netcdf", std::move(schema)), dataset_(std::move(dataset)), sources_(std::move(sources)) {
    extent_ = box_of(dataset_->contents(), dataset_->contents().variables[sources_[0].variable]);
    is_scalar_ = extent_.empty();
    if (is_scalar_) extent_ = {{0, 0}};
  }

  void produce(const Box& wanted, TileSink sink) const override {
    const Box box = intersect(wanted, extent_);
    if (volume(box) > 2 * chunk_cells) {
      for (const Region& part : grid_regions(box, balanced_edges(box))) sink(read_tile(part.box));
    } else if (!is_empty(box)) {
      sink(read_tile(box));
    }
  }

  double estimated_cells() const override { return volume(extent_); }

 private:
  Regions prepare(const Request& request) override {
    attributes_ = request.attributes;
    const Box box = intersect(request.box, extent_);
    if (is_empty(box)) return {};
    const std::vector<int64_t>& chunk = dataset_->contents().variables[sources_[0].variable].chunk;
    return chunk.empty() ? grid_regions(box, balanced_edges(box)) : regions_by_chunk(box, chunk);
  }

  Tile read_tile(const Box& box) const {
    Tile tile = Tile::dense(box, std::vector<Column>(sources_.size()));
    for (size_t place = 0; place < sources_.size(); ++place) {
      const Source& source = sources_[place];
      if (attributes_[place])
        tile.columns[place] = source.unpacking.apply(dataset_->read(source.variable, is_scalar_ ? Box() : box));
    }
    return tile;
  }

  std::unique_ptr<NetcdfDataset> dataset_;
  std::vector<Source> sources_;
  Box extent_;
  bool is_scalar_;
  std::vector<bool> attributes_;
};

}  // namespace

NodePtr read_netcdf(const InputFile& file, std::span<const std::string> variables) {
  auto dataset = std::make_unique<NetcdfDataset>(file);
  const NetcdfContents& contents = dataset->contents();
  Schema schema;
  std::vector<NetcdfScan::Source> sources;
  for (const size_t place : variables.empty() ? largest_variables(contents) : named_variables(contents, variables)) {
    const NetcdfVariable& variable = contents.variables[place];
    sources.push_back({place, Unpacking(variable, false)});
    schema.attributes.push_back({std::string(variable.name()), sources.back().unpacking.type()});
    schema.attributes.back().properties = sources.back().unpacking.properties();
  }
  for (const size_t dimension : contents.variables[sources[0].variable].dimensions) {
    schema.dimensions.push_back(dimension_of(*dataset, dimension));
  }
  if (schema.dimensions.empty()) schema.dimensions.push_back({"i", {0, 0}});
  schema.properties = contents.properties;
  check_limits(schema);
  const NetcdfVariable& first = contents.variables[sources[0].variable];
  const bool outgrows_cache =
      !first.chunk.empty() && volume(box_of(contents, first)) * width_of(first.type) > chunk_cache_bytes;
  const NodePtr scan = std::make_shared<NetcdfScan>(std::move(schema), std::move(dataset), std::move(sources));
  // A reader that wants boxes of another shape would have each chunk decompressed again and again.
  return outgrows_cache ? make_buffer(scan) : scan;
}

}  // namespace scidb::formats
