#include "array/labels.h"
#include "engine/runtime.h"
#include "formats/cell_order.h"
#include "formats/records.h"
#include "formats/text_writer.h"
#include "formats/value_writer.h"

namespace scidb::formats {
namespace {

using Quoting = ValueStyle::Quoting;

struct LineStyle {
  ValueStyle values;
  char delimiter = ',';
  size_t coordinates = 0;  // how many lead each line
  bool braces = false;     // around them
};

ValueStyle value_style(const FormatName& format, const ExportOptions& options) {
  const bool tsv = format.base.starts_with("tsv"), csv = format.base.starts_with("csv");
  ValueStyle style = {tsv ? Quoting::None : csv ? Quoting::Csv : Quoting::Backslash};
  style.digits = options.digits;
  // A spreadsheet knows only double quotes, and would split a string in single ones into formulas.
  const bool for_spreadsheet = csv && !format.has('r') && !options.is_printed;
  const bool single = format.has('s') || (options.dialect == Dialect::Modern && !format.has('d') && !for_spreadsheet);
  style.quote = single ? '\'' : '"';
  style.guarded = csv && !single && !format.has('r');
  if (format.has('E')) {
    style.null = "";
  } else if (format.has('?')) {
    style.null = "?0";
  } else if (format.has('N') || (tsv && !format.has('n'))) {
    style.null = "\\N";
  }
  return style;
}

void write_line(ByteWriter& out, size_t fields, const LineStyle& style, FunctionRef<void(size_t)> write_field) {
  if (style.braces) out.put('{');
  for (size_t field = 0; field < fields; ++field) {
    if (field > 0) out.put(style.braces && field == style.coordinates ? ' ' : style.delimiter);
    write_field(field);
    if (style.braces && field + 1 == style.coordinates) out.put('}');
  }
  out.put('\n');
}

Bytes header_line(const Schema& schema, const LineStyle& style) {
  ByteWriter out;
  write_line(out, style.coordinates + schema.attributes.size(), style, [&](size_t field) {
    const std::string& name =
        field < style.coordinates ? schema.dimensions[field].name : schema.attributes[field - style.coordinates].name;
    const bool plain = name.find_first_of(",;\"'\\\t\r\n") == std::string::npos && !needs_guard(name);
    plain ? out.append(name) : write_string(out, name, style.values);
  });
  return out.bytes();
}

Bytes lines_of(const CellBatch& cells, const Schema& schema, const LineStyle& style) {
  Batch columns;
  for (size_t axis = 0; axis < style.coordinates; ++axis) {
    columns.push_back(dimension_values(schema.dimensions[axis], cells.coordinates[axis]));
  }
  columns.insert(columns.end(), cells.values.begin(), cells.values.end());
  ByteWriter out(cells.size() * columns.size() * 16);
  for (size_t row = 0; row < cells.size(); ++row) {
    checkpoint();
    write_line(out, columns.size(), style, [&](size_t field) { write_value(out, columns[field], row, style.values); });
  }
  return out.bytes();
}

}  // namespace

void write_lines(Node& node, const FormatName& format, const ExportOptions& options, ByteSink sink) {
  format.allow("ldsrEnN?");
  const Schema& schema = node.schema();
  const bool dcsv = format.base == "dcsv";
  LineStyle style = {value_style(format, options), format.base.starts_with("tsv") ? '\t' : ','};
  style.coordinates = !schema.dataframe && (dcsv || format.base.ends_with('+')) ? schema.rank() : 0;
  style.braces = dcsv && style.coordinates > 0;
  if (dcsv || format.has('l')) sink(header_line(schema, style).view());
  for_each_batch(node, Order::Chunks, [&](std::span<const CellBatch> batches) {
    std::vector<Bytes> lines(batches.size());
    parallel_for(batches.size(), [&](size_t place) { lines[place] = lines_of(batches[place], schema, style); });
    for (const Bytes& text : lines) sink(text.view());
  });
}

}  // namespace scidb::formats
