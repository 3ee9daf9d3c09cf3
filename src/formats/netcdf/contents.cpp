#include "formats/netcdf/contents.h"

#include <netcdf.h>

#include <algorithm>

#include "array/format/value_format.h"
#include "array/text.h"

namespace scidb::formats {
namespace {

constexpr std::pair<int, TypeId> type_pairs[] = {
    {NC_BYTE, TypeId::Int8},   {NC_SHORT, TypeId::Int16},   {NC_INT, TypeId::Int32},     {NC_INT64, TypeId::Int64},
    {NC_UBYTE, TypeId::UInt8}, {NC_USHORT, TypeId::UInt16}, {NC_UINT, TypeId::UInt32},   {NC_UINT64, TypeId::UInt64},
    {NC_FLOAT, TypeId::Float}, {NC_DOUBLE, TypeId::Double}, {NC_STRING, TypeId::String}, {NC_CHAR, TypeId::String}};

}  // namespace

NetcdfContents NetcdfContents::read(ByteReader& in) {
  NetcdfContents contents;
  for (size_t left = in.get_count(); left > 0; --left) {
    contents.dimensions.push_back(
        {std::string(in.get_text()), static_cast<int64_t>(in.get_count(max_coordinate)), in.get_flag()});
  }
  for (size_t left = in.get_count(); left > 0; --left) {
    NetcdfVariable variable = {std::string(in.get_text()), in.get_type(), in.get_flag(), {}, read_properties(in)};
    for (size_t axes = in.get_count(); axes > 0; --axes) {
      if (variable.dimensions.emplace_back(in.get_count()) >= contents.dimensions.size())
        throw corrupt("a dimension is unknown");
    }
    variable.chunk.resize(in.get_flag() ? variable.dimensions.size() : 0);
    for (int64_t& edge : variable.chunk) edge = std::max<int64_t>(1, in.get_count(max_coordinate));
    contents.variables.push_back(std::move(variable));
  }
  contents.properties = read_properties(in);
  return contents;
}

void NetcdfContents::write(ByteWriter& out) const {
  out.put_count(dimensions.size());
  for (const NetcdfDimension& dimension : dimensions) {
    out.put_text(dimension.name);
    out.put_count(dimension.length);
    out.put_count(dimension.unlimited);
  }
  out.put_count(variables.size());
  for (const NetcdfVariable& variable : variables) {
    out.put_text(variable.path);
    out.put(variable.type);
    out.put_count(variable.prefilled);
    write_properties(out, variable.properties);
    out.put_count(variable.dimensions.size());
    for (const size_t dimension : variable.dimensions) out.put_count(dimension);
    out.put_count(!variable.chunk.empty());
    for (const int64_t edge : variable.chunk) out.put_count(edge);
  }
  write_properties(out, properties);
}

std::vector<Value> numbers_in(const Properties& properties, std::string_view key) {
  const std::string* text = find_property(properties, key);
  const std::string* type_text = find_property(properties, type_key(key));
  const TypeId type = text && type_text ? find_type(*type_text).value_or(TypeId::Void) : TypeId::Void;
  std::vector<Value> numbers;
  for (size_t first = 0; is_number(type) && first < text->size();) {
    const size_t end = std::min(text->find(' ', first), text->size());
    const std::optional<Value> number = parse_value(type, std::string_view(*text).substr(first, end - first));
    if (!number) return {};
    numbers.push_back(*number);
    first = end + 1;
  }
  return numbers;
}

void erase_properties(Properties& properties, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    std::erase_if(properties,
                  [&](const auto& property) { return property.first == key || property.first == type_key(key); });
  }
}

TypeId type_from_netcdf(int netcdf_type) {
  for (const auto& [theirs, ours] : type_pairs) {
    if (theirs == netcdf_type) return ours;
  }
  return TypeId::Void;
}

int netcdf_type_of(TypeId type) {
  for (const auto& [theirs, ours] : type_pairs) {
    if (ours == type) return theirs;
  }
  return NC_NAT;
}

Value default_fill(TypeId type) {
  switch (type) {
    case TypeId::Int8: return Value::of<int8_t>(type, NC_FILL_BYTE);
    case TypeId::Int16: return Value::of<int16_t>(type, NC_FILL_SHORT);
    case TypeId::Int32: return Value::of<int32_t>(type, NC_FILL_INT);
    case TypeId::Int64: return Value::of<int64_t>(type, NC_FILL_INT64);
    case TypeId::UInt8: return Value::of<uint8_t>(type, NC_FILL_UBYTE);
    case TypeId::UInt16: return Value::of<uint16_t>(type, NC_FILL_USHORT);
    case TypeId::UInt32: return Value::of<uint32_t>(type, NC_FILL_UINT);
    case TypeId::UInt64: return Value::of<uint64_t>(type, NC_FILL_UINT64);
    case TypeId::Float: return Value::of<float>(type, NC_FILL_FLOAT);
    default: return Value::real(NC_FILL_DOUBLE);
  }
}

}  // namespace scidb::formats
