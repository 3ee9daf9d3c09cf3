// The file formats.
#include "formats/export.h"
#include "formats/geometry.h"
#include "formats/image.h"
#include "formats/netcdf/classic_size.h"
#include "formats/netcdf/unpacking.h"
#include "plot/figure.h"
#include "support/database.h"
#include "support/target.h"

namespace scidb::fuzz {
namespace {

// A statement, a zero byte, and the file $1.
void read_file(std::string_view input) {
  const auto [statement, file] = split_at_zero(input);
  Database database;
  database.parameters = {afl::FileParameter{borrowed(file)}};
  database.run(statement);
}

std::vector<std::string> opaque_files() {
  std::vector<std::string> seeds;
  const auto add = [&](Node& cells) {
    std::string& seed = seeds.emplace_back(
        fmt::format("input({}, $1, 'opaque'){}", schema_text(cells.schema(), Dialect::Classic), '\0'));
    formats::export_array(cells, "opaque", {}, [&](std::string_view part) { seed += part; });
  };
  Database().run(R"(apply(build(<v:double>[x=0:2, y=0:3], x / 4.0), s, string(y));
relabel(filter(build(<v:int64 null>[x=0:40], iif(x = 9, null, x)), x % 9 = 0), x, x / 2.0))",
                 add);
  return seeds;
}

void read_picture(std::string_view file) { formats::read_picture(file, 1 << 16); }

void draw_geometry(std::string_view text) {
  formats::Geometry geometry;
  if (!geometry.add(text)) return;
  require(geometry.x.size() == (geometry.parts.empty() ? 0 : geometry.parts.back().end), "each vertex is in a part");
  const plot::Panel panel = {.title = std::string(text),
                             .marks = {plot::Shapes{geometry.x, geometry.y, geometry.parts}},
                             .keeps_shapes = true};
  plot::draw({.panels = {panel}}, plot::ImageFormat::Svg);
}

// A netCDF variable's attributes, as `name=text` between commas: CF times, packing and fill values.
void unpack_variable(std::string_view text) {
  formats::NetcdfVariable variable{"v", TypeId::Void, true, {}, {}};
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find(',', start), text.size());
    const std::string_view attribute = text.substr(start, end - start), name = attribute.substr(0, attribute.find('='));
    variable.properties.emplace_back(name, attribute.substr(std::min(name.size() + 1, attribute.size())));
  }
  const std::vector<Value> values = formats::numbers_in(variable.properties, "values");
  if (values.empty()) return;
  variable.type = values.front().type;
  const Column unpacked = formats::Unpacking(variable, false).apply(Column::from_values(variable.type, values));
  if (const auto time = formats::CfTime::of(variable.properties)) time->to_numbers(unpacked);
}

// What the process that runs libnetcdf says of a file.
void read_netcdf_contents(std::string_view reply) {
  ByteReader in(reply);
  formats::NetcdfContents::read(in);
}

std::vector<std::string> netcdf_contents() {
  ByteWriter out;
  formats::NetcdfContents{{{"time", 3, true}}, {{"t", TypeId::Float, true, {0}, {{"units", "K"}}, {2}}}, {}}.write(out);
  return {std::string(out.view())};
}

}  // namespace

std::vector<Parser> parsers() {
  return {{'f', Parser::Input::Bytes, read_file, opaque_files},
          {'p', Parser::Input::Bytes, read_picture},
          {'g', Parser::Input::Phrases, draw_geometry},
          {'u', Parser::Input::Phrases, unpack_variable},
          {'h', Parser::Input::Bytes, formats::check_classic_size},
          {'c', Parser::Input::Bytes, read_netcdf_contents, netcdf_contents}};
}

}  // namespace scidb::fuzz
