#include <cstdlib>
#include <deque>

#include "engine/runtime.h"
#include "formats/cell_order.h"
#include "formats/netcdf/library.h"
#include "formats/netcdf/netcdf.h"
#include "formats/netcdf/packing.h"
#include "formats/text_blocks.h"

namespace scidb::formats {
namespace {

void check_written(int status, std::string_view name = {}) {
  if (status == NC_NOERR) return;
  throw error(status == NC_ENOMEM ? sqlstate::out_of_memory : sqlstate::data_exception, "cannot write {} as netCDF: {}",
              name.empty() ? "the array" : excerpt(name), nc_strerror(status));
}

// Only our own data reaches libnetcdf here, so it runs in this process, on the backend's thread.
class NewFile {
 public:
  NewFile() { check_written(nc_create_mem("export", NC_NETCDF4, 0, &id_)); }
  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;
  ~NewFile() {
    if (NC_memio image = {}; id_ >= 0 && nc_close_memio(id_, &image) == NC_NOERR) std::free(image.memory);
  }

  int add_dimension(const std::string& name, size_t length) const {
    int dimension = 0;
    check_written(nc_def_dim(id_, name.c_str(), length, &dimension), name);
    return dimension;
  }

  int add_variable(const std::string& name, const Packing& packing, std::span<const int> dimensions) const {
    int variable = 0;
    check_written(
        nc_def_var(id_, name.c_str(), netcdf_type_of(packing.type()), dimensions.size(), dimensions.data(), &variable),
        name);
    if (is_number(packing.type()) && !find_property(packing.properties(), "_FillValue")) {
      check_written(nc_def_var_fill(id_, variable, NC_NOFILL, nullptr), name);
    }
    add_properties(variable, packing.properties());
    return variable;
  }

  void add_properties(int variable, const Properties& properties) const {
    for (const auto& [key, text] : properties) {
      checkpoint();
      // The other names with an underscore are libnetcdf's own.
      if (key.find('/') != std::string::npos || (key.starts_with('_') && key != "_FillValue")) continue;
      if (const std::vector<Value> numbers = numbers_in(properties, key); !numbers.empty()) {
        const Column column = Column::from_values(numbers[0].type, numbers);
        check_written(
            nc_put_att(id_, variable, key.c_str(), netcdf_type_of(column.type), column.size, column.data<void>()), key);
      } else {
        check_written(nc_put_att_text(id_, variable, key.c_str(), text.size(), text.data()), key);
      }
    }
  }

  // `box` counts from 0.
  void write(int variable, const Box& box, const Column& values) const {
    std::vector<size_t> start, count;
    for (const Range& range : box) {
      start.push_back(range.low);
      count.push_back(range.length());
    }
    if (values.type != TypeId::String)
      return check_written(nc_put_vara(id_, variable, start.data(), count.data(), values.data<void>()));
    TextArena terminated;
    Vector<const char*> strings;
    for (const std::string_view text : std::span(values.data<std::string_view>(), values.size)) {
      strings.push_back(terminated.copy(std::string(text) + '\0').data());
    }
    check_written(nc_put_vara_string(id_, variable, start.data(), count.data(), strings.data()));
  }

  void close(ByteSink sink) {
    NC_memio image = {};
    check_written(nc_close_memio(std::exchange(id_, -1), &image));
    const std::unique_ptr<char, void (*)(void*)> bytes(static_cast<char*>(image.memory), std::free);
    constexpr size_t piece = size_t{1} << 20;
    for (size_t first = 0; first < image.size; first += piece) {
      checkpoint();
      sink({bytes.get() + first, std::min(piece, image.size - first)});
    }
  }

 private:
  int id_ = -1;
};

// With a coordinate variable if the axis has labels, or does not start at 0.
int add_axis(const NewFile& file, const Dimension& dimension, Range range) {
  const int id = file.add_dimension(dimension.name, dimension.is_unbounded() ? NC_UNLIMITED : range.length());
  if (!dimension.is_labelled() && range.low == 0) return id;
  const Column labels = dimension.is_labelled() ? dimension.labels : sequence_column(range.low, range.length());
  Packing packing(dimension.name, dimension.value_type(), dimension.properties);
  if (labels.size > 0) packing.survey(labels, {});
  packing.finish_survey(false);
  const int variable = file.add_variable(dimension.name, packing, {&id, 1});
  if (!range.empty()) file.write(variable, {{0, range.length() - 1}}, packing.apply(labels, {}));
  return id;
}

// libnetcdf keeps the whole file in memory.
double expected_size(const DenseView& view) {
  constexpr double bytes_per_string = 64;
  double cell_bytes = 0;
  for (const Attribute& attribute : view.schema().attributes) {
    const TypeId type = attribute.type.id;
    cell_bytes += is_number(type) || type == TypeId::Bool ? width_of(type)
                  : is_bytes(type)                        ? bytes_per_string
                                                          : sizeof(double);
  }
  return volume(view.box()) * cell_bytes;
}

}  // namespace

void write_netcdf(Node& node, const ExportOptions& options, ByteSink sink) {
  const DenseView view(node, true);
  check_size(expected_size(view), options);
  const Reservation reservation(static_cast<size_t>(expected_size(view)));
  Schema schema = storable(view.schema());
  std::deque<Packing> packings;
  for (const Attribute& attribute : schema.attributes)
    packings.emplace_back(attribute.name, attribute.type.id, attribute.properties);
  std::atomic<size_t> cells = 0;
  view.survey([&](const Tile& tile) {
    cells += tile.size;
    for (size_t place = 0; place < packings.size(); ++place) packings[place].survey(tile.columns[place], tile.absent);
  });

  NewFile file;
  if (!find_property(schema.properties, "Conventions")) schema.properties.emplace_back("Conventions", "CF-1.8");
  file.add_properties(NC_GLOBAL, schema.properties);
  std::vector<int> dimensions, variables;
  for (size_t axis = 0; axis < schema.rank(); ++axis)
    dimensions.push_back(add_axis(file, schema.dimensions[axis], view.box()[axis]));
  for (size_t place = 0; place < packings.size(); ++place) {
    packings[place].finish_survey(static_cast<double>(cells) < volume(view.box()));
    variables.push_back(file.add_variable(schema.attributes[place].name, packings[place], dimensions));
  }
  view.for_each_slab([&](const Tile& tile) {
    Box box = tile.box;
    for (size_t axis = 0; axis < box.size(); ++axis) {
      box[axis] = {box[axis].low - view.box()[axis].low, box[axis].high - view.box()[axis].low};
    }
    for (size_t place = 0; place < packings.size(); ++place) {
      file.write(variables[place], box, packings[place].apply(tile.columns[place], tile.absent));
    }
  });
  file.close(sink);
}

}  // namespace scidb::formats
