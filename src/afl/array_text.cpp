// <t:float NULL> [day(date)=*,1000,0] labels(0,0,'2020-01-01') property(attribute,0,'units','K') [(281.5)]
//
// labels takes a dimension's place, its first position and the labels. property takes what it belongs to.
#include "afl/array_text.h"

#include "afl/binder.h"
#include "afl/parser.h"
#include "array/format/value_format.h"
#include "engine/array_value.h"
#include "formats/literal.h"
#include "formats/text_scanner.h"
#include "formats/text_writer.h"
#include "formats/value_writer.h"

namespace scidb::afl {
namespace {

using formats::TextScanner;

void write_properties(ByteWriter& out, std::string_view owner, size_t place, const Properties& properties) {
  for (const auto& [key, text] : properties) {
    out.append(fmt::format("property({},{},{},{}) ", owner, place, quote_text(key), quote_text(text)));
  }
}

void write_labels(ByteWriter& out, size_t place, const Dimension& dimension) {
  const formats::ValueStyle style;
  out.append(fmt::format("labels({},{}", place, dimension.range.low));
  for (size_t row = 0; row < dimension.labels.size; ++row) {
    checkpoint();
    out.put(',');
    formats::write_value(out, dimension.labels, row, style);
  }
  out.append(") ");
}

Error malformed(const TextScanner& in, std::string_view what) {
  return error(sqlstate::invalid_text, "invalid scidb_array: expected {} at {}", what, formats::excerpt(in.rest()))
      .with_hint("A value is a schema and then its cells, such as <v:double> [i=0:2] [1,2,3].");
}

void expect(TextScanner& in, char next) {
  if (!in.accept(next)) throw malformed(in, fmt::format("\"{}\"", next));
}

Value next_value(TextScanner& in, TypeId type) {
  const char* start = in.position();
  const formats::Field field = in.read_value();
  std::optional<Value> value = field.fault || field.raw.empty() ? std::nullopt : parse_value(type, field.text);
  if (value) return std::move(*value);
  in.move_to(start);
  throw malformed(in, "a value of type " + type_name(type));
}

size_t next_place(TextScanner& in, size_t count) {
  const size_t place = next_value(in, TypeId::UInt32).as<uint32_t>();
  if (place >= count) throw malformed(in, fmt::format("a place below {} before the comma", count));
  expect(in, ',');
  return place;
}

void read_labels(TextScanner& in, Schema& schema) {
  Dimension& dimension = schema.dimensions[next_place(in, schema.rank())];
  const auto low = next_value(in, TypeId::Int64).as<Coordinate>();
  if (!dimension.is_labelled() || !Range().contains(low)) throw malformed(in, "no labels for this dimension");
  const Coordinate high = clamp_coordinate(__int128{low} + dimension.range.length() - 1);
  dimension.range = {low, dimension.is_unbounded() ? max_coordinate : high};
  ColumnBuilder labels(dimension.label_type);
  while (static_cast<int64_t>(labels.size()) < dimension.range.length() && in.accept(',')) {
    checkpoint();
    labels.push_value(next_value(in, dimension.label_type));
  }
  dimension.labels = labels.finish();
}

Properties& next_owner(TextScanner& in, Schema& schema) {
  const std::string owner = next_value(in, TypeId::String).bytes;
  expect(in, ',');
  if (owner == "attribute") return schema.attributes[next_place(in, schema.attributes.size())].properties;
  if (owner == "dimension") return schema.dimensions[next_place(in, schema.rank())].properties;
  if (owner != "array") throw malformed(in, "attribute, dimension or array before the comma");
  next_place(in, 1);
  return schema.properties;
}

void read_property(TextScanner& in, Schema& schema) {
  Properties& properties = next_owner(in, schema);
  if (properties.size() == max_properties) throw malformed(in, "fewer properties");
  std::string key = next_value(in, TypeId::String).bytes;
  expect(in, ',');
  properties.emplace_back(std::move(key), next_value(in, TypeId::String).bytes);
}

// AFL cannot declare an axis of no length, but an empty file or selection has one.
bool has_no_length(const DimensionSyntax& axis) {
  const auto is_integer = [](const std::optional<Syntax>& bound) {
    return bound && bound->kind == Syntax::Kind::Literal && bound->value.type == TypeId::Int64;
  };
  if (!is_integer(axis.high)) return false;
  const auto high = axis.high->value.as<int64_t>();
  return axis.label_type.empty() ? is_integer(axis.low) && high == axis.low->value.as<int64_t>() - 1 : high == 0;
}

Schema read_leading_schema(std::string_view& text, Environment& environment) {
  Syntax phrase = parse_leading_schema(text);
  const std::shared_ptr<const SchemaSyntax> written = phrase.schema;
  SchemaSyntax declarable = *written;
  for (DimensionSyntax& axis : declarable.dimensions) {
    if (has_no_length(axis)) axis.high.reset();
  }
  phrase.schema = std::make_shared<SchemaSyntax>(std::move(declarable));
  Schema schema = Binder(environment, Purpose::Execute).schema(phrase);
  for (size_t place = 0; place < written->dimensions.size(); ++place) {
    Range& range = schema.dimensions[place].range;
    if (has_no_length(written->dimensions[place])) range.high = range.low - 1;
  }
  check_limits(schema);
  return schema;
}

void read_annotations(TextScanner& in, Schema& schema) {
  while (in.peek() != '[' && in.peek() != '{') {
    checkpoint();
    if (!in.rest().starts_with("labels") && !in.rest().starts_with("property")) throw malformed(in, "cells");
    const bool is_labels = in.read_value().raw == "labels";
    expect(in, '(');
    if (is_labels) {
      read_labels(in, schema);
    } else {
      read_property(in, schema);
    }
    expect(in, ')');
  }
}

}  // namespace

void write_array_text(const Bytes& value, formats::ByteSink sink) {
  const NodePtr node = scan_array_value(value);
  const Schema& schema = node->schema();
  ByteWriter out;
  // Without a word between them, a dataframe's cells would pass for its dimensions.
  out.append(schema_text(schema, Dialect::Classic) + (schema.dataframe ? " dataframe " : " "));
  for (size_t place = 0; place < schema.rank(); ++place) {
    if (schema.dimensions[place].is_labelled()) write_labels(out, place, schema.dimensions[place]);
    write_properties(out, "dimension", place, schema.dimensions[place].properties);
  }
  for (size_t place = 0; place < schema.attributes.size(); ++place) {
    write_properties(out, "attribute", place, schema.attributes[place].properties);
  }
  write_properties(out, "array", 0, schema.properties);
  sink(out.view());
  formats::write_literal(*node, sink);
}

Bytes parse_array_text(std::string_view text, Environment& environment) {
  Schema schema = read_leading_schema(text, environment);
  TextScanner in(text);
  if (schema.dataframe && in.read_value().raw != "dataframe") throw malformed(in, "dimensions or the word dataframe");
  read_annotations(in, schema);
  return make_array_value(*formats::make_literal(std::move(schema), in.rest()));
}

}  // namespace scidb::afl
