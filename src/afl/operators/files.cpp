// The operators that read and write files.
#include "afl/operators/files.h"

#include "afl/call.h"
#include "afl/operators/arguments.h"
#include "formats/csv.h"
#include "formats/export.h"
#include "formats/image.h"
#include "formats/import.h"
#include "formats/netcdf/netcdf.h"
#include "formats/npy.h"

namespace scidb::afl {
namespace {

// There is one server, so the instance is only checked. It may be left out before a format.
std::string instance_and_format(Call& call, std::string_view default_format) {
  const bool format_is_next = call.more() && call.binder().constant(call.peek()).type == TypeId::String;
  const Syntax* instance = format_is_next ? call.keyword("instance") : call.optional("instance");
  if (instance && call.binder().integer(*instance, "the instance") < -2) {
    throw call.error(sqlstate::invalid_parameter, "the instance must be -2 or more");
  }
  const Syntax* format = call.optional("format");
  std::string name = format ? text_in(call, *format, "the format") : "";
  return name.empty() ? std::string(default_format) : name;
}

formats::Warn warner(const Call& call) {
  return [&environment = call.environment()](const std::string& message) { environment.warn(message); };
}

formats::ImportOptions import_options(Call& call, const Syntax* max_errors) {
  formats::ImportOptions options;
  options.warn = warner(call);
  const int64_t count = max_errors ? call.binder().integer(*max_errors, "max_errors") : 0;
  if (count < 0) throw call.error(sqlstate::invalid_parameter, "max_errors cannot be negative");
  options.max_errors = count;
  return options;
}

NodePtr bind_file_as(Call& call, Schema schema) {
  const std::shared_ptr<InputFile> file = call.binder().file(call.next("a file"));
  const std::string format = instance_and_format(call, "text");
  formats::ImportOptions options = import_options(call, call.optional("max_errors"));
  if (const Syntax* strict = call.optional("strict")) options.strict = flag_in(call, strict, "strict");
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

NodePtr bind_save(Call& call) {
  const NodePtr source = call.array();
  const std::string path = call.text("a path");
  save_file(call, *source, path, instance_and_format(call, "store"));
  return nullptr;
}

NodePtr bind_read_npy(Call& call) { return formats::read_npy(call.binder().file(call.next("a file")), warner(call)); }

NodePtr bind_read_image(Call& call) { return formats::read_image(*call.binder().file(call.next("a file"))); }

NodePtr bind_read_netcdf(Call& call) {
  const std::shared_ptr<InputFile> file = call.binder().file(call.next("a file"));
  std::vector<std::string> variables;
  while (call.more()) variables.push_back(call.text("a variable's name"));
  return formats::read_netcdf(*file, variables);
}

NodePtr bind_read_csv(Call& call) {
  const std::shared_ptr<InputFile> file = call.binder().file(call.next("a file"));
  formats::CsvOptions options;
  if (call.more()) options.schema = call.schema();
  options.header = keyword_choice(call, "header");
  options.day_first = keyword_choice(call, "day_first");
  options.serial_dates = keyword_choice(call, "serial_dates");
  options.import = import_options(call, call.keyword("max_errors"));
  if (const Syntax* encoding = call.keyword("encoding")) options.encoding = text_in(call, *encoding, "the encoding");
  if (const Syntax* skip = call.keyword("skip")) {
    const int64_t count = call.binder().integer(*skip, "skip");
    if (count < 0) throw call.error(sqlstate::invalid_parameter, "skip cannot be negative");
    options.skip = count;
  }
  if (const Syntax* delimiter = call.keyword("delimiter")) {
    const std::string text = text_in(call, *delimiter, "the delimiter");
    if (text.size() != 1 || text == "\"" || text == "\n" || text == "\r") {
      throw call.error(sqlstate::invalid_parameter, "the delimiter must be one character, and no quote or line end");
    }
    options.delimiter = text[0];
  }
  if (const Syntax* decimal = call.keyword("decimal")) {
    const std::string mark = text_in(call, *decimal, "the decimal mark");
    if (mark != "." && mark != ",") throw call.error(sqlstate::invalid_parameter, "decimal must be '.' or ','");
    options.decimal_comma = mark == ",";
  }
  call.check_all_taken();
  return formats::read_csv(file, std::move(options));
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

}  // namespace

void save_file(Call& call, Node& source, const std::string& path, std::string_view format, int digits) {
  // A file that would be larger comes from a mistake, such as the dense form of a vast sparse array.
  constexpr double largest_saved_file = 0x1p40;
  call.check_all_taken();
  const std::unique_ptr<OutputFile> file = call.environment().create_file(path);
  formats::export_array(source, format, {call.environment().dialect, digits, largest_saved_file},
                        [&](std::string_view bytes) { file->write(bytes); });
  file->commit();
}

}  // namespace scidb::afl
