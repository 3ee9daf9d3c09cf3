// What a netCDF file holds, in our types.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "array/format/bytes.h"
#include "array/schema.h"

namespace scidb::formats {

struct NetcdfDimension {
  std::string name;
  int64_t length;
  bool unlimited;
};

struct NetcdfVariable {
  std::string_view name() const { return std::string_view(path).substr(path.rfind('/') + 1); }

  std::string path;  // with its groups, as in forecast/wind
  TypeId type;       // Void for one that we cannot read; characters make strings, without their last dimension
  bool prefilled;
  std::vector<size_t> dimensions;
  Properties properties;
  std::vector<int64_t> chunk = {};  // its edges, if the variable is stored in chunks
};

struct NetcdfContents {
  static NetcdfContents read(ByteReader& in);
  void write(ByteWriter& out) const;

  std::vector<NetcdfDimension> dimensions;
  std::vector<NetcdfVariable> variables;
  Properties properties;
};

// A netCDF attribute becomes a property. Numbers are written out with spaces between them, and their type goes in a
// second property, under this key; no netCDF name has a slash.
inline std::string type_key(std::string_view key) { return std::string(key) + "/type"; }
// None unless the property holds numbers.
std::vector<Value> numbers_in(const Properties& properties, std::string_view key);
void erase_properties(Properties& properties, std::initializer_list<std::string_view> keys);

// Void if there is none.
TypeId type_from_netcdf(int netcdf_type);
// For a number or a string.
int netcdf_type_of(TypeId type);
// What libnetcdf leaves where no number was written.
Value default_fill(TypeId type);

}  // namespace scidb::formats
