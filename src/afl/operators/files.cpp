// The operators that read and write files.
#include <algorithm>

#include "afl/call.h"
#include "engine/nodes/nodes.h"
#include "formats/csv.h"
#include "formats/delimited_reader.h"
#include "formats/export.h"
#include "formats/image.h"
#include "formats/import.h"
#include "formats/netcdf/netcdf.h"
#include "formats/npy.h"

namespace scidb::afl {
namespace {

// A file that would be larger comes from a mistake, such as the dense form of a vast sparse array.
constexpr double largest_saved_file = 0x1p40;

std::string text_of(Call& call, const Syntax& phrase, std::string_view what) {
  return call.binder().constant(phrase, TypeId::String, what).bytes;
}

// There is one server, so the instance is only checked. It may be left out before a format.
std::string instance_and_format(Call& call, std::string_view default_format) {
  const bool format_is_next = call.more() && call.binder().constant(call.peek()).type == TypeId::String;
  const Syntax* instance = format_is_next ? call.keyword("instance") : call.optional("instance");
  if (instance && call.binder().integer(*instance, "the instance") < -2) {
    throw call.error(sqlstate::invalid_parameter, "the instance must be -2 or more");
  }
  const Syntax* format = call.optional("format");
  std::string name = format ? text_of(call, *format, "the format") : "";
  return name.empty() ? std::string(default_format) : name;
}

formats::ImportOptions import_options(Call& call, const Syntax* max_errors) {
  formats::ImportOptions options;
  options.warn = [&environment = call.environment()](const std::string& message) { environment.warn(message); };
  const int64_t count = max_errors ? call.binder().integer(*max_errors, "max_errors") : 0;
  if (count < 0) throw call.error(sqlstate::invalid_parameter, "max_errors cannot be negative");
  options.max_errors = count;
  return options;
}

NodePtr bind_file_as(Call& call, Schema schema) {
  const std::shared_ptr<InputFile> file = call.binder().file(call.next("a file"));
  const std::string format = instance_and_format(call, "text");
  formats::ImportOptions options = import_options(call, call.optional("max_errors"));
  if (const Syntax* strict = call.optional("strict")) {
    options.strict = call.binder().constant(*strict, TypeId::Bool, "strict").as<uint8_t>();
  }
  call.check_all_taken();
  return formats::make_input(std::move(schema), file, format, options);
}

NodePtr bind_input(Call& call) { return bind_file_as(call, call.schema()); }

NodePtr bind_load(Call& call) {
  const Syntax& target = call.next("an array's name");
  call.environment().catalog().store(call.binder().array_name(target),
                                     [&] { return bind_file_as(call, call.binder().schema(target)); });
  return nullptr;
}

void save(Call& call, Node& source, const std::string& path, std::string_view format) {
  call.check_all_taken();
  const std::unique_ptr<OutputFile> file = call.environment().create_file(path);
  formats::export_array(source, format, {call.environment().dialect, exact_digits, largest_saved_file},
                        [&](std::string_view bytes) { file->write(bytes); });
  file->commit();
}

NodePtr bind_save(Call& call) {
  const NodePtr source = call.array();
  const std::string path = call.text("a path");
  save(call, *source, path, instance_and_format(call, "store"));
  return nullptr;
}

NodePtr bind_read_npy(Call& call) { return formats::read_npy(call.binder().file(call.next("a file"))); }

NodePtr bind_read_image(Call& call) { return formats::read_image(*call.binder().file(call.next("a file"))); }

NodePtr bind_read_netcdf(Call& call) {
  const std::shared_ptr<InputFile> file = call.binder().file(call.next("a file"));
  std::vector<std::string> variables;
  while (call.more()) variables.push_back(call.text("a variable's name"));
  return formats::read_netcdf(*file, variables);
}

std::optional<bool> flag_keyword(Call& call, std::string_view name) {
  const Syntax* phrase = call.keyword(name);
  return phrase ? std::optional<bool>(call.binder().constant(*phrase, TypeId::Bool, name).as<uint8_t>()) : std::nullopt;
}

NodePtr bind_read_csv(Call& call) {
  const std::shared_ptr<InputFile> file = call.binder().file(call.next("a file"));
  formats::CsvOptions options;
  if (call.more()) options.schema = call.schema();
  options.header = flag_keyword(call, "header");
  options.day_first = flag_keyword(call, "day_first");
  options.serial_dates = flag_keyword(call, "serial_dates");
  options.import = import_options(call, call.keyword("max_errors"));
  if (const Syntax* encoding = call.keyword("encoding")) options.encoding = text_of(call, *encoding, "the encoding");
  if (const Syntax* skip = call.keyword("skip")) {
    const int64_t count = call.binder().integer(*skip, "skip");
    if (count < 0) throw call.error(sqlstate::invalid_parameter, "skip cannot be negative");
    options.skip = count;
  }
  if (const Syntax* delimiter = call.keyword("delimiter")) {
    const std::string text = text_of(call, *delimiter, "the delimiter");
    if (text.size() != 1 || text == "\"" || text == "\n" || text == "\r") {
      throw call.error(sqlstate::invalid_parameter, "the delimiter must be one character, and no quote or line end");
    }
    options.delimiter = text[0];
  }
  if (const Syntax* decimal = call.keyword("decimal")) {
    const std::string mark = text_of(call, *decimal, "the decimal mark");
    if (mark != "." && mark != ",") throw call.error(sqlstate::invalid_parameter, "decimal must be '.' or ','");
    options.decimal_comma = mark == ",";
  }
  call.check_all_taken();
  return formats::read_csv(file, std::move(options));
}

// The settings of accelerated_io_tools: `name: value`, or in its older releases 'name=value'.
class PluginSettings {
 public:
  explicit PluginSettings(Call& call, std::span<const std::string_view> known) : call_(call) {
    for (const std::string_view name : known) {
      const Syntax* phrase = call.keyword(name);
      if (phrase && phrase->kind == Syntax::Kind::Tuple && phrase->children.size() == 1) phrase = &phrase->children[0];
      if (name == "path" || name == "paths") {
        if (phrase) path_ = *phrase;
      } else if (phrase && phrase->kind != Syntax::Kind::Tuple) {
        values_.emplace_back(name, to_text(call.binder().constant(*phrase)));
      }
    }
    while (call.more()) add_positional(call.next("a setting"), known);
  }

  const Syntax& path() const {
    if (!path_) throw call_.error(sqlstate::invalid_parameter, "needs a path");
    return *path_;
  }
  std::string text(std::string_view name, std::string_view otherwise) const {
    const std::string* found = find_property(values_, name);
    return found ? *found : std::string(otherwise);
  }
  size_t count(std::string_view name, size_t least) const {
    const std::optional<Value> value = parse_value(TypeId::UInt32, text(name, "0"));
    if (value && value->as<uint32_t>() >= least) return value->as<uint32_t>();
    throw call_.error(sqlstate::invalid_parameter, "{} must be an integer of at least {}", name, least);
  }
  char character(std::string_view name, std::string_view otherwise) const {
    const std::string given = text(name, otherwise);
    if (given.size() == 2 && given[0] == '\\') return formats::unescape(given[1]);
    if (given.size() != 1) throw call_.error(sqlstate::invalid_parameter, "{} must be one character", name);
    return given[0];
  }
  void require_line_ends() const {
    if (character("line_delimiter", "\n") == '\n' || character("line_delimiter", "\n") == '\r') return;
    throw call_.error(sqlstate::not_supported, "line_delimiter must be a line end");
  }

 private:
  void add_positional(const Syntax& phrase, std::span<const std::string_view> known) {
    const std::string text = phrase.kind == Syntax::Kind::Literal ? phrase.value.bytes : "";
    const std::string name = text.substr(0, text.find('='));
    if (name == text || std::find(known.begin(), known.end(), name) == known.end()) {
      if (path_) throw call_.error(sqlstate::invalid_parameter, "does not know this setting");
      path_ = phrase;
    } else if (name == "path" || name == "paths") {
      path_.emplace(phrase).value = Value::string(text.substr(name.size() + 1));
    } else {
      values_.emplace_back(name, text.substr(name.size() + 1));
    }
  }

  Call& call_;
  Properties values_;
  std::optional<Syntax> path_;
};

NodePtr bind_aio_input(Call& call) {
  static constexpr std::string_view known[] = {
      "path",           "paths",     "num_attributes", "header",    "attribute_delimiter",
      "line_delimiter", "instances", "buffer_size",    "chunk_size"};
  const PluginSettings settings(call, known);
  settings.require_line_ends();
  const size_t count = settings.count("num_attributes", 1);
  if (count >= max_attributes)
    throw call.error(sqlstate::limit_exceeded, "num_attributes must be below {}", max_attributes);
  Schema schema = {{}, {{"tuple_no"}}};
  for (size_t place = 0; place < count; ++place)
    schema.attributes.push_back({fmt::format("a{}", place), TypeId::String});
  schema.attributes.push_back({"error", TypeId::String});

  formats::DelimitedLayout layout = {{settings.character("attribute_delimiter", "\t"), 0}};
  layout.header_records = settings.count("header", 0);
  const NodePtr lines = formats::make_import("aio_input", schema,
                                             [file = call.binder().file(settings.path()), layout](const Schema& flat) {
                                               return formats::read_split_lines(flat, *file, layout);
                                             });
  schema.dimensions.push_back({"dst_instance_id", {0, 0}});
  schema.dimensions.push_back({"src_instance_id", {0, 0}});
  return make_remap(lines, schema.dimensions, {AxisMap::identity(0)});
}

std::string aio_format(Call& call, const PluginSettings& settings) {
  std::string format = settings.text("format", "tdv");
  if (format == "arrow") {
    throw call.error(sqlstate::not_supported, "cannot write Arrow").with_hint("Use a binary template, or npy.");
  }
  if (format != "tdv") return format;
  settings.require_line_ends();
  const char delimiter = settings.character("attribute_delimiter", "\t");
  const std::string null = settings.text("null_pattern", "\\N");
  if ((delimiter != '\t' && delimiter != ',') || (!null.empty() && null != "\\N" && null != "null" && null != "?%")) {
    throw call.error(sqlstate::not_supported, "writes tabs or commas, and a null as \\N, null, ?% or nothing");
  }
  const auto is_set = [&](std::string_view name, std::string_view otherwise) {
    return settings.text(name, otherwise) == "true" || settings.text(name, otherwise) == "1";
  };
  return fmt::format("{}{}:{}{}", delimiter == ',' ? "csv" : "tsv", is_set("atts_only", "true") ? "" : "+",
                     null.empty()      ? 'E'
                     : null[0] == '\\' ? 'N'
                                       : null[0],
                     is_set("header", "false") ? "l" : "");
}

NodePtr bind_aio_save(Call& call) {
  static constexpr std::string_view known[] = {
      "path",      "paths",     "format",   "attribute_delimiter", "line_delimiter", "null_pattern",   "header",
      "atts_only", "precision", "instance", "instances",           "buffer_size",    "cells_per_chunk"};
  const NodePtr source = call.array();
  const PluginSettings settings(call, known);
  save(call, *source, text_of(call, settings.path(), "the path"), aio_format(call, settings));
  return nullptr;
}

const Registration input({
    .name = "input",
    .family = "files",
    .signature = "input(schema, file [, instance, format, max_errors, strict])",
    .summary = "Reads a file as an array with this schema. The format is text, csv, tsv, opaque or a binary template. "
               "The file is a path on the server or a bytea parameter.",
    .example = "save(build(<v:int64>[i=0:2], i * i), '/tmp/squares.csv', -2, 'csv'); "
               "input(<square:int64>[n=1:*], '/tmp/squares.csv', format: 'csv')",
    .example_result = "{n} square\n{1} 0\n{2} 1\n{3} 4\n",
    .bind = bind_input,
});

const Registration load({
    .name = "load",
    .family = "files",
    .signature = "load(name, file [, instance, format, max_errors, strict])",
    .summary = "Makes a file's cells the new version of a stored array, as store(input(...)) does. If the file is "
               "bad, nothing is stored.",
    .example = "save(build(<v:int64>[i=0:2], i * i), '/tmp/squares.txt'); create array squares <v:int64>[i=0:2]; "
               "load(squares, '/tmp/squares.txt'); scan(squares)",
    .example_result = "{i} v\n{0} 0\n{1} 1\n{2} 4\n",
    .bind = bind_load,
    .effect = Operator::Effect::Changes,
});

const Registration save_record({
    .name = "save",
    .family = "files",
    .signature = "save(array, path [, instance, format])",
    .summary = "Writes a file on the server, by default in the store format. It takes each format of afl_export, and "
               "numbers keep all their digits.",
    .example = "save(build(<v:double>[i=0:1], i / 4.0), '/tmp/quarters.tsv', -2, 'tsv+'); "
               "input(<i:int64, v:double>[line=0:*], '/tmp/quarters.tsv', -2, 'tsv')",
    .example_result = "{line} i,v\n{0} 0,0\n{1} 1,0.25\n",
    .bind = bind_save,
    .effect = Operator::Effect::Changes,
});

const Registration read_npy({
    .name = "read_npy",
    .family = "files",
    .signature = "read_npy(file)",
    .summary = "Reads a NumPy .npy file as attribute v, or a record's fields, over dimensions i0, i1, ... from 0.",
    .example = "save(build(<a:double>[x=1:2, y=1:2], x * y), '/tmp/table.npy', -2, 'npy'); read_npy('/tmp/table.npy')",
    .example_result = "{i0,i1} v\n{0,0} 1\n{0,1} 2\n{1,0} 2\n{1,1} 4\n",
    .bind = bind_read_npy,
});

const Registration read_netcdf({
    .name = "read_netcdf",
    .family = "files",
    .signature = "read_netcdf(file [, 'variable'...])",
    .summary = "Reads variables of a netCDF file, by default all that share the largest shape. They are unpacked, with "
               "fill values and NaN as null. Coordinate variables become labels, and CF times timestamps or ISO text.",
    .example = "save(build(<t:float>[level=1:2], 280 + level), '/tmp/levels.nc', -2, 'netcdf'); "
               "read_netcdf('/tmp/levels.nc', 't')",
    .example_result = "{level} t\n{1} 281\n{2} 282\n",
    .bind = bind_read_netcdf,
});

const Registration read_csv({
    .name = "read_csv",
    .family = "files",
    .signature = "read_csv(file [, schema, header: bool, delimiter: 'c', skip: n, decimal: 'c', day_first: bool, "
                 "serial_dates: bool, encoding: 'name', max_errors: n])",
    .summary = "Reads the columns of a CSV file as attributes over dimension i. The header, the delimiter and the "
               "types are inferred unless given. A file that could be read in two ways is an error.",
    .example = "save(build(<v:double>[x=1:2], x / 4.0), '/tmp/table.csv', -2, 'csv+:l'); read_csv('/tmp/table.csv')",
    .example_result = "{i} x,v\n{0} 1,0.25\n{1} 2,0.5\n",
    .bind = bind_read_csv,
});

const Registration read_image({
    .name = "read_image",
    .family = "files",
    .signature = "read_image(file)",
    .summary = "Reads a PNG or a JPEG as gray, or red, green and blue, and any alpha, over dimensions y and x.",
    .example = "save(build(<v:uint8>[y=0:0, x=0:2], 100 * x), '/tmp/ramp.png', -2, 'png'); read_image('/tmp/ramp.png')",
    .example_result = "{y,x} gray\n{0,0} 0\n{0,1} 100\n{0,2} 200\n",
    .bind = bind_read_image,
});

constexpr std::string_view aio_example =
    "aio_save(build(<v:int64>[i=0:1], i + 7), '/tmp/sevens.tsv'); "
    "project(aio_input('/tmp/sevens.tsv', num_attributes: 1), error)";
constexpr std::string_view aio_example_result =
    "{tuple_no,dst_instance_id,src_instance_id} error\n{0,0,0} null\n{1,0,0} null\n";

const Registration aio_input({
    .name = "aio_input",
    .family = "files",
    .signature = "aio_input(file, num_attributes: n [, header: lines, attribute_delimiter: character])",
    .summary = "Splits each line of a file into the strings a0, a1, ... The attribute error says whether the line was "
               "short or long, and holds the rest of a long one.",
    .example = aio_example,
    .example_result = aio_example_result,
    .bind = bind_aio_input,
});

const Registration aio_save({
    .name = "aio_save",
    .family = "files",
    .signature =
        "aio_save(array, path [, format: 'tdv' | template, header: true, atts_only: false, null_pattern: text])",
    .summary = "Writes a file of tab-separated values, or in any format of save.",
    .example = aio_example,
    .example_result = aio_example_result,
    .bind = bind_aio_save,
    .effect = Operator::Effect::Changes,
});

}  // namespace
}  // namespace scidb::afl
