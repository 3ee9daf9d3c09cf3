#include "formats/export.h"

#include "array/error.h"
#include "engine/collect/rows.h"
#include "formats/binary.h"
#include "formats/image.h"
#include "formats/netcdf/netcdf.h"
#include "formats/npy.h"
#include "formats/opaque.h"
#include "formats/text_blocks.h"
#include "formats/text_writer.h"

namespace scidb::formats {
namespace {

constexpr std::string_view text_formats = "text, dense, sparse, lsparse, store, dcsv, csv, csv+, tsv, tsv+";

bool has_lines(const FormatName& format) {
  const std::string& name = format.base;
  return name == "csv" || name == "csv+" || name == "tsv" || name == "tsv+" || name == "dcsv";
}

// A dataframe's positions are hidden, and those of a table's segments lie far apart.
NodePtr without_gaps(Node& dataframe) {
  const Schema& schema = dataframe.schema();
  const Expressions columns = every_attribute(schema);
  return make_numbered(schema, collect_rows(dataframe, columns, TileReader::Order::RowMajor));
}

}  // namespace

void check_size(double bytes, const ExportOptions& options) {
  if (bytes <= options.size_limit) return;
  throw error(sqlstate::limit_exceeded, "the output would take {:.3g} GB, and the limit is {:.4g} GB",
              bytes / (1 << 30), options.size_limit / (1 << 30))
      .with_hint("This format has room for every position, empty or not. Narrow the bounds with subarray().");
}

void export_array(Node& array, std::string_view format_text, const ExportOptions& options, ByteSink sink) {
  const FormatName format(format_text);
  const bool has_room_for_gaps = !has_lines(format) && !format.is_template() && format.base != "opaque";
  const NodePtr packed = array.schema().dataframe && has_room_for_gaps ? without_gaps(array) : nullptr;
  Node& node = packed ? *packed : array;
  if (format.is_text_family()) return write_text(node, format, options, sink);
  if (has_lines(format)) return write_lines(node, format, options, sink);
  if (format.is_template()) return write_binary(node, parse_template(format.base, node.schema()), sink);
  format.allow("");
  if (format.base == "opaque") return write_opaque(node, sink);
  if (format.base == "npy") return write_npy(node, options, sink);
  if (format.base == "netcdf") return write_netcdf(node, options, sink);
  if (format.base == "png") return write_png(node, options, sink);
  if (format.base == "heatmap") return write_heatmap(node, sink);
  throw error(sqlstate::invalid_parameter, "format {} is unknown", excerpt(format_text))
      .with_hint(
          fmt::format("The formats are {}, opaque, npy, netcdf, png, heatmap, and binary templates.", text_formats));
}

void print_array(Node& node, std::string_view format_text, Dialect dialect, ByteSink sink) {
  if (const FormatName format(format_text); !format.is_text_family() && !has_lines(format)) {
    throw error(sqlstate::invalid_parameter, "format {} is not a text format", excerpt(format_text))
        .with_hint(fmt::format("Those are {}. afl_export() writes the others.", text_formats));
  }
  export_array(node, format_text, {.dialect = dialect, .digits = display_digits, .is_printed = true}, sink);
}

}  // namespace scidb::formats
