#include "formats/import.h"

#include "array/text.h"
#include "formats/binary.h"
#include "formats/delimited_reader.h"
#include "formats/format_name.h"
#include "formats/literal.h"
#include "formats/opaque.h"
#include "formats/text_reader.h"

namespace scidb::formats {
namespace {

class ImportNode final : public BlockingNode {
 public:
  ImportNode(std::string name, Schema schema, std::function<NodePtr(const Schema&)> read)
      : BlockingNode(std::move(name), schema), declared_(std::move(schema)), read_(std::move(read)) {}

 private:
  NodePtr compute(const Request&) override {
    if (!cells_) cells_ = read_(declared_);
    return cells_;
  }

  Schema declared_;  // operators may edit the node's own, but the file was written for these chunks
  std::function<NodePtr(const Schema&)> read_;
  NodePtr cells_;
};

void require_one_dimension(const Schema& schema, const FormatName& format) {
  if (schema.rank() == 1) return;
  throw error(sqlstate::invalid_parameter, "format '{}' fills one dimension, but the schema has {}", format.base,
              schema.rank())
      .with_hint("Read the coordinates as attributes of a flat array, and redimension() it.");
}

char delimiter_of(const FormatName& format) {
  if (format.has('p')) return '|';
  if (format.has('t')) return '\t';
  return format.base == "csv" || format.has('c') ? ',' : '\t';
}

char quote_of(const FormatName& format) {
  if (format.base != "csv") return 0;
  if (format.has('d')) return '"';
  return format.has('s') ? '\'' : Punctuation::guess;
}

DelimitedLayout delimited_layout(const FormatName& format) {
  const bool csv = format.base == "csv";
  format.allow("lptcdsrEnN?");
  DelimitedLayout layout;
  Punctuation& punctuation = layout.punctuation;
  punctuation.delimiter = delimiter_of(format);
  punctuation.quote = quote_of(format);
  punctuation.escapes = !csv;
  punctuation.trims = csv;
  punctuation.guarded = !format.has('r');
  layout.header_records = format.has('l');
  return layout;
}

}  // namespace

NodePtr make_import(std::string name, Schema schema, std::function<NodePtr(const Schema&)> read) {
  return std::make_shared<ImportNode>(std::move(name), std::move(schema), std::move(read));
}

NodePtr make_input(Schema schema, InputFilePtr file, std::string_view format_text, const ImportOptions& options) {
  const FormatName format(format_text);
  std::function<NodePtr(const Schema&)> read;
  if (format.is_text_family() || format.base.empty()) {
    format.allow("ds");
    read = [file, options](const Schema& target) { return read_text(target, *file, options); };
  } else if (format.base == "csv" || format.base == "tsv") {
    require_one_dimension(schema, format);
    read = [file, options, layout = delimited_layout(format)](const Schema& target) {
      return read_delimited(target, *file, layout, options);
    };
  } else if (format.is_template()) {
    require_one_dimension(schema, format);
    read = [file, fields = parse_template(format.base, schema)](const Schema& target) {
      return read_binary(target, *file, fields);
    };
  } else if (format.base == "opaque") {
    format.allow("");
    return make_opaque_input(std::move(schema), std::move(file));
  } else {
    throw error(sqlstate::invalid_parameter, "format {} cannot be read", excerpt(format_text))
        .with_hint("The formats are text, dense, sparse, lsparse, store, csv, tsv, opaque, and binary templates.");
  }
  return make_import("input", std::move(schema), std::move(read));
}

NodePtr make_literal(Schema schema, std::string_view text) {
  return make_input(std::move(schema), file_in_memory(Bytes::copy_of(text)), "text", {});
}

CellSequence::CellSequence(const Schema& schema) : schema_(schema), free_(schema.dimensions[0].usable_range()) {}

void CellSequence::append(Tile cells) {
  if (cells.size == 0) return;
  if (static_cast<int64_t>(cells.size) > free_.length()) {
    const Dimension& dimension = schema_.dimensions[0];
    throw error(sqlstate::outside_bounds, "the file has more cells than the {} of dimension \"{}\"",
                dimension.usable_range().length(), dimension.name);
  }
  cells.box = {{free_.low, free_.low + static_cast<int64_t>(cells.size) - 1}};
  free_.low = cells.box[0].high + 1;
  tiles_->add(std::move(cells));
}

NodePtr CellSequence::finish() { return make_stored_tiles(schema_, tiles_); }

}  // namespace scidb::formats
