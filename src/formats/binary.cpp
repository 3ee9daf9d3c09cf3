#include "formats/binary.h"

#include <algorithm>

#include "array/calendar.h"
#include "array/format/bytes.h"
#include "engine/expression/functions.h"
#include "formats/cell_order.h"
#include "formats/import.h"

namespace scidb::formats {
namespace {

constexpr uint8_t present_mark = 0xff;
constexpr size_t binary_block_bytes = size_t{1} << 20;
constexpr size_t widest_template_field = size_t{1} << 20;

// SciDB's times are whole seconds, and its datetimetz is the local time and then the offset.
struct SecondsWithOffset {
  int64_t local, offset;
};

size_t natural_width(TypeId type) {
  if (type == TypeId::DateTimeTz) return sizeof(SecondsWithOffset);
  return type == TypeId::Uuid ? 16 : is_bytes(type) ? 0 : width_of(type);
}

Error bad_template(std::string_view cause) {
  return error(sqlstate::invalid_parameter, "invalid binary template: {}", cause)
      .with_hint("A template looks like (int64, double null, string, string(8), skip(4)).");
}

TemplateField parse_field(std::string_view text, size_t& next_attribute) {
  TemplateField field;
  std::string_view rest = trim(text);
  const std::string_view name = rest.substr(0, rest.find_first_of(" \t\r\n("));
  rest = trim(rest.substr(name.size()));
  if (name != "skip" && name != "dummy" && name != "void") {
    const std::optional<TypeId> type = find_type(name);
    if (!type) throw bad_template(excerpt(name) + " is not a type");
    field = {next_attribute++, *type, natural_width(*type)};
  }
  if (const size_t end = rest.find(')'); rest.starts_with('(') && end != std::string_view::npos) {
    const uint32_t width = parse_value(TypeId::UInt32, rest.substr(1, end - 1)).value_or(Value()).as<uint32_t>();
    if (width == 0 || width > widest_template_field || (field.width != 0 && field.width != width)) {
      throw bad_template(excerpt(trim(text)) + " has a width that it cannot take");
    }
    field.width = width;
    rest = trim(rest.substr(end + 1));
  }
  field.nullable = rest == "null";
  if (!field.nullable && !rest.empty() && rest != "not null")
    throw bad_template(excerpt(trim(text)) + " is not a field");
  return field;
}

int64_t seconds_to_microseconds(int64_t seconds) {
  int64_t microseconds = seconds;
  if (!is_infinite_time(seconds) && __builtin_mul_overflow(seconds, microseconds_per_second, &microseconds)) {
    throw error(sqlstate::datetime_overflow, "{} seconds are out of range for a time", seconds);
  }
  return microseconds;
}

int64_t to_seconds(int64_t microseconds) {
  if (is_infinite_time(microseconds)) return microseconds;
  if (microseconds % microseconds_per_second == 0) return microseconds / microseconds_per_second;
  throw error(sqlstate::data_exception, "a binary template holds whole seconds, not {}", format_datetime(microseconds))
      .with_hint("Write the field as a string, or use another format.");
}

template <class T>
T load(std::string_view bytes) {
  T content;
  std::memcpy(&content, bytes.data(), sizeof content);
  return content;
}

void push_bytes(ColumnBuilder& builder, TypeId type, std::string_view bytes) {
  switch (type) {
    case TypeId::Bool: return builder.push<uint8_t>(bytes[0] != 0);
    case TypeId::DateTime: return builder.push(seconds_to_microseconds(load<int64_t>(bytes)));
    case TypeId::DateTimeTz: {
      const auto [local, offset] = load<SecondsWithOffset>(bytes);
      if (offset <= -86400 || offset >= 86400)
        throw error(sqlstate::invalid_binary, "{} seconds are no time zone", offset);
      return builder.push<std::string_view>(
          ZonedTime{seconds_to_microseconds(local - offset), static_cast<int32_t>(offset)}.to_bytes());
    }
    case TypeId::String: return builder.push(bytes.substr(0, bytes.find('\0')));
    case TypeId::Numeric: return builder.push_value(cast_value(Value::string(bytes.substr(0, bytes.find('\0'))), type));
    default:
      if (is_bytes(type)) return builder.push(bytes);
      with_width(bytes.size(), [&]<class T>(T) { builder.push(load<T>(bytes)); });
  }
}

struct RawField {
  uint8_t mark;
  std::string_view bytes;
};

// Takes one cell off the start of the bytes, unless they end inside it.
bool split_cell(std::string_view& bytes, const std::vector<TemplateField>& fields, std::vector<RawField>& cell) {
  size_t at = 0;
  for (size_t place = 0; place < fields.size(); ++place) {
    const TemplateField& field = fields[place];
    const size_t prefix = field.nullable + (field.width == 0 ? sizeof(uint32_t) : 0);
    if (bytes.size() - at < prefix) return false;
    cell[place].mark = field.nullable ? bytes[at] : present_mark;
    const size_t width = field.width != 0 ? field.width : load<uint32_t>(bytes.substr(at + field.nullable));
    if (bytes.size() - (at += prefix) < width) return false;
    cell[place].bytes = bytes.substr(at, width);
    at += width;
  }
  bytes.remove_prefix(at);
  return true;
}

Column converted(const Column& column, TypeId type) {
  // The text of a SQL type is held as a string is.
  if (column.type == TypeId::String && type == TypeId::Sql)
    return {type, column.size, column.values, column.missing, column.text};
  return column.type == type ? column : cast_column(column, type);
}

// Takes whole cells off the start of the bytes. `number` counts them, for messages.
Tile read_cells(std::string_view& bytes, const Schema& schema, const std::vector<TemplateField>& fields,
                uint64_t& number) {
  std::vector<ColumnBuilder> builders;
  for (const TemplateField& field : fields) {
    if (field.attribute) builders.emplace_back(field.type);
  }
  Tile tile;
  for (std::vector<RawField> cell(fields.size()); split_cell(bytes, fields, cell); ++tile.size, ++number) {
    for (size_t place = 0; place < fields.size(); ++place) {
      const std::optional<size_t> attribute = fields[place].attribute;
      const uint8_t mark = cell[place].mark;
      if (!attribute) continue;
      if (mark == present_mark) {
        push_bytes(builders[*attribute], fields[place].type, cell[place].bytes);
      } else if (mark > max_missing_code) {
        throw error(sqlstate::invalid_binary, "cell {}, field {}: byte {} is no missing code", number, place + 1, mark);
      } else if (!schema.attributes[*attribute].nullable) {
        throw error(sqlstate::not_null_violation,
                    "cell {}, field {}: the value is null, but attribute \"{}\" is NOT NULL", number, place + 1,
                    schema.attributes[*attribute].name)
            .with_hint("Declare the attribute NULL; substitute() can replace the nulls afterwards.");
      } else {
        builders[*attribute].push_missing(mark + 1);
      }
    }
  }
  for (size_t attribute = 0; attribute < builders.size(); ++attribute) {
    tile.columns.push_back(converted(builders[attribute].finish(), schema.attributes[attribute].type.id));
  }
  return tile;
}

void write_sized(ByteWriter& out, const TemplateField& field, std::string_view bytes) {
  const bool terminated = field.type == TypeId::String || field.type == TypeId::Numeric;
  if (field.width == 0) {
    out.put<uint32_t>(bytes.size() + terminated);
  } else if (bytes.size() > field.width) {
    throw error(sqlstate::data_exception, "{} is longer than its field of {} bytes", excerpt(bytes), field.width);
  }
  out.append(bytes);
  out.fill(field.width == 0 ? terminated : field.width - bytes.size());
}

void write_template_field(ByteWriter& out, const TemplateField& field, const Column& column, size_t row) {
  const uint8_t missing = column.missing ? column.missing_bytes()[row] : 0;
  if (field.nullable) out.put<uint8_t>(missing - 1);
  if (!field.attribute || missing != 0) return out.fill(field.width != 0 ? field.width : sizeof(uint32_t));
  if (field.type == TypeId::DateTime) return out.put(to_seconds(column.data<int64_t>()[row]));
  if (field.type == TypeId::DateTimeTz) {
    const ZonedTime time = ZonedTime::from_bytes(column.data<std::string_view>()[row]);
    return out.put(SecondsWithOffset{to_seconds(time.local()), time.offset});
  }
  if (is_bytes(field.type)) return write_sized(out, field, column.data<std::string_view>()[row]);
  with_width(field.width, [&]<class T>(T) { out.put(column.data<T>()[row]); });
}

Bytes write_cells(const CellBatch& cells, const Schema& schema, const std::vector<TemplateField>& fields) {
  Batch columns(fields.size());
  for (size_t place = 0; place < fields.size(); ++place) {
    const TemplateField& field = fields[place];
    if (!field.attribute) continue;
    Column& column = columns[place] = cells.values[*field.attribute];
    if (column.type == TypeId::Sql) column.type = TypeId::String;
    column = converted(column, field.type);
    if (field.nullable || !column.has_missing()) continue;
    throw error(sqlstate::not_null_violation, "attribute \"{}\" has a null, but its field in the template allows none",
                schema.attributes[*field.attribute].name)
        .with_hint("Write null after the field's type, or use substitute().");
  }
  ByteWriter out(cells.size() * fields.size() * 9);
  for (size_t row = 0; row < cells.size(); ++row) {
    checkpoint();
    for (size_t place = 0; place < fields.size(); ++place)
      write_template_field(out, fields[place], columns[place], row);
  }
  return out.bytes();
}

}  // namespace

std::vector<TemplateField> parse_template(std::string_view text, const Schema& schema) {
  if (!text.ends_with(')')) throw bad_template("it does not end with \")\"");
  text = text.substr(1, text.size() - 2);
  std::vector<TemplateField> fields;
  size_t attributes = 0;
  for (size_t first = 0; first <= text.size();) {
    if (fields.size() == 2 * max_attributes) throw bad_template("it has too many fields");
    const size_t comma = std::min(text.find(',', first), text.size());
    fields.push_back(parse_field(text.substr(first, comma - first), attributes));
    first = comma + 1;
  }
  if (attributes != schema.attributes.size()) {
    throw bad_template(fmt::format("it has {} fields for {} attributes", attributes, schema.attributes.size()));
  }
  return fields;
}

NodePtr read_binary(const Schema& schema, const InputFile& file, const std::vector<TemplateField>& fields) {
  CellSequence cells(schema);
  uint64_t number = 1;
  for (uint64_t offset = 0, wanted = binary_block_bytes; offset < file.size();) {
    checkpoint();
    const Bytes block = file.read_up_to(offset, wanted);
    std::string_view rest = block.view();
    cells.append(read_cells(rest, schema, fields, number));
    if (!rest.empty() && offset + block.size == file.size()) {
      throw error(sqlstate::bad_file_format, "the file ends inside cell {}", number)
          .with_hint("It is truncated, or was written with another template.");
    }
    offset += block.size - rest.size();
    wanted = rest.size() == block.size ? 2 * wanted : binary_block_bytes;
  }
  return cells.finish();
}

void write_binary(Node& node, const std::vector<TemplateField>& fields, ByteSink sink) {
  for_each_batch(node, Order::Chunks, [&](std::span<const CellBatch> batches) {
    std::vector<Bytes> written(batches.size());
    parallel_for(batches.size(),
                 [&](size_t place) { written[place] = write_cells(batches[place], node.schema(), fields); });
    for (const Bytes& bytes : written) sink(bytes.view());
  });
}

}  // namespace scidb::formats
