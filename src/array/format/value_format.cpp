#include "array/format/value_format.h"

#include <algorithm>

#include "array/format/block.h"
#include "array/format/codecs.h"

namespace scidb {
namespace {

constexpr std::string_view schema_magic = "SS", array_magic = "SA";
constexpr uint8_t format_version = 1;

void write_magic(ByteWriter& out, std::string_view magic) {
  out.append(magic);
  out.put(format_version);
}

void read_magic(ByteReader& in, std::string_view magic) {
  if (in.take(magic.size()) != magic) throw corrupt("it has no header");
  if (in.get<uint8_t>() != format_version) throw corrupt("it has an unknown format version");
}

std::string read_name(ByteReader& in) {
  const std::string_view name = in.get_text();
  if (name.find('\0') != std::string_view::npos) throw corrupt("a name holds a zero byte");
  return std::string(name);
}

void write_attribute(ByteWriter& out, const Attribute& attribute) {
  out.put_text(attribute.name);
  out.put(attribute.type.id);
  out.put_text(attribute.type.sql_name);
  out.put_count(attribute.nullable);
  out.put_count(attribute.default_value.has_value());
  if (attribute.default_value) out.put_value(*attribute.default_value);
  out.put_text(attribute.compression);
  write_properties(out, attribute.properties);
}

Attribute read_attribute(ByteReader& in) {
  Attribute attribute;
  attribute.name = read_name(in);
  attribute.type.id = in.get_type();
  attribute.type.sql_name = read_name(in);
  if ((attribute.type.id == TypeId::Sql) == attribute.type.sql_name.empty()) throw corrupt("a type is unknown");
  attribute.nullable = in.get_flag();
  if (in.get_flag()) attribute.default_value = in.get_value(attribute.type.id);
  attribute.compression = read_name(in);
  attribute.properties = read_properties(in);
  return attribute;
}

void write_dimension(ByteWriter& out, const Dimension& dimension) {
  out.put_text(dimension.name);
  out.put_signed(dimension.range.low);
  out.put_signed(dimension.range.high);
  out.put_count(dimension.chunk_length);
  out.put_count(dimension.overlap);
  write_properties(out, dimension.properties);
  out.put(dimension.label_type);
  if (!dimension.is_labelled()) return;
  out.put_count(static_cast<bool>(dimension.labels));
  if (!dimension.labels) return;
  out.put_count(dimension.labels.size);
  encode_values(out, dimension.labels);
}

Dimension read_dimension(ByteReader& in) {
  Dimension dimension;
  dimension.name = read_name(in);
  dimension.range = {in.get_signed(), in.get_signed()};
  const Range& range = dimension.range;
  if (!Range().contains(range.low) || range.high > max_coordinate || range.high < range.low - 1) {
    throw corrupt("a dimension lies outside all coordinates");
  }
  dimension.chunk_length = in.get_count(INT64_MAX);
  dimension.overlap = in.get_count(INT64_MAX);
  dimension.properties = read_properties(in);
  dimension.label_type = in.get_type();
  if (dimension.is_labelled() && in.get_flag()) {
    const size_t count = in.get_count(std::min<int64_t>(range.length(), no_row - 1));
    dimension.labels = decode_checked_values(in, dimension.label_type, count);
  }
  return dimension;
}

}  // namespace

void write_properties(ByteWriter& out, const Properties& properties) {
  if (properties.size() > max_properties) {
    throw error(sqlstate::limit_exceeded, "more than {} properties cannot be stored", max_properties);
  }
  out.put_count(properties.size());
  for (const auto& [key, text] : properties) {
    out.put_text(key);
    out.put_text(text);
  }
}

Properties read_properties(ByteReader& in) {
  Properties properties(in.get_count(std::min(in.remaining(), max_properties)));
  for (auto& [key, text] : properties) {
    key = in.get_text();
    text = in.get_text();
  }
  return properties;
}

Bytes encode_schema(const Schema& schema) {
  ByteWriter out;
  write_magic(out, schema_magic);
  out.put_count(schema.dataframe);
  write_properties(out, schema.properties);
  out.put_count(schema.attributes.size());
  for (const Attribute& attribute : schema.attributes) write_attribute(out, attribute);
  out.put_count(schema.rank());
  for (const Dimension& dimension : schema.dimensions) write_dimension(out, dimension);
  return out.bytes();
}

Schema decode_schema(std::string_view bytes) {
  // The labels may share the bytes, and outlive the caller's.
  ByteReader in(Bytes::copy_of(bytes));
  read_magic(in, schema_magic);
  Schema schema;
  schema.dataframe = in.get_flag();
  schema.properties = read_properties(in);
  for (size_t left = in.get_count(max_attributes); left > 0; --left) schema.attributes.push_back(read_attribute(in));
  for (size_t left = in.get_count(max_dimensions); left > 0; --left) schema.dimensions.push_back(read_dimension(in));
  in.expect_end();
  if (schema.rank() == 0 || (schema.dataframe && schema.rank() != 1))
    throw corrupt("it has the wrong count of dimensions");
  return schema;
}

Bytes encode_array(const Schema& schema, std::span<const Bytes> chunks) {
  ByteWriter header;
  write_magic(header, array_magic);
  header.put_text(encode_schema(schema).view());
  header.put_count(chunks.size());
  size_t chunk_bytes = 0;
  for (const Bytes& chunk : chunks) {
    header.put_count(chunk.size);
    chunk_bytes += aligned(chunk.size);
  }
  ByteWriter out(aligned(header.size()) + chunk_bytes);
  out.append(header.view());
  for (const Bytes& chunk : chunks) {
    out.align();
    out.append(chunk.view());
  }
  return out.bytes();
}

EncodedArray decode_array(const Bytes& bytes) {
  ByteReader in(bytes);
  read_magic(in, array_magic);
  EncodedArray array = {decode_schema(in.get_text()), {}};
  for (const Dimension& dimension : array.schema.dimensions) {
    if (dimension.is_labelled() && !dimension.labels) throw corrupt("an axis lacks its labels");
  }
  Vector<uint64_t> sizes(in.get_count(std::min(in.remaining(), max_value_chunks)));
  for (uint64_t& size : sizes) size = in.get_count();
  for (const uint64_t size : sizes) {
    in.align();
    array.chunks.push_back(in.share(size));
    check_directory(read_directory(array.chunks.back().view()), array.schema);
  }
  in.expect_end();
  return array;
}

}  // namespace scidb
