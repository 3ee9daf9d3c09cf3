#include "formats/netcdf/classic_size.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "array/error.h"
#include "formats/netcdf/contents.h"

namespace scidb::formats {
namespace {

constexpr int netcdf_char = 2;

Error invalid(std::string_view cause) { return error(sqlstate::bad_file_format, "invalid netCDF file: {}", cause); }
// Sizes are doubles, which cannot overflow.
double padded(double bytes) { return 4 * std::ceil(bytes / 4); }

class HeaderWalk {
 public:
  explicit HeaderWalk(std::string_view file) : rest_(file), version_(number(4) & 0xff) {}

  double data_end() {
    const uint64_t records = count();
    for (uint64_t left = list_length(); left > 0; --left) {
      skip(count());
      lengths_.push_back(count());
    }
    skip_attributes();
    for (uint64_t left = list_length(); left > 0; --left) add_variable();
    // All bits set means that the size of the file tells the count.
    if (records == 0 || records == (version_ == 5 ? UINT64_MAX : UINT32_MAX)) return fixed_end_;
    const double stride = record_variables_ == 1 ? last_record_bytes_ : record_bytes_;
    return std::max(fixed_end_, first_record_end_ + (records - 1) * stride);
  }

 private:
  void skip(double bytes) {
    if (padded(bytes) > rest_.size()) throw invalid("it is truncated inside its header");
    rest_.remove_prefix(static_cast<size_t>(padded(bytes)));
  }
  uint64_t number(size_t width) {
    const std::string_view bytes = rest_.substr(0, width);
    skip(width);
    uint64_t value = 0;
    for (const unsigned char byte : bytes) value = value << 8 | byte;
    return value;
  }
  uint64_t count() { return number(version_ == 5 ? 8 : 4); }
  uint64_t list_length() {
    number(4);
    return count();
  }
  size_t type_width() {
    const int code = static_cast<int>(number(4));
    const TypeId type = code == netcdf_char ? TypeId::Char : type_from_netcdf(code);
    if (type == TypeId::Void || type == TypeId::String) throw invalid("its header names an unknown type");
    return width_of(type);
  }

  void skip_attributes() {
    for (uint64_t left = list_length(); left > 0; --left) {
      skip(count());
      const double width = type_width();
      skip(width * count());
    }
  }

  void add_variable() {
    skip(count());
    double bytes = 1;
    bool has_records = false;
    for (uint64_t left = count(); left > 0; --left) {
      const uint64_t dimension = count();
      if (dimension >= lengths_.size()) throw invalid("its header names an unknown dimension");
      has_records |= lengths_[dimension] == 0;
      bytes *= std::max<uint64_t>(lengths_[dimension], 1);
    }
    skip_attributes();
    bytes *= type_width();
    count();
    double& end = has_records ? first_record_end_ : fixed_end_;
    end = std::max(end, number(version_ == 1 ? 4 : 8) + bytes);
    if (!has_records) return;
    ++record_variables_;
    record_bytes_ += padded(bytes);
    last_record_bytes_ = bytes;
  }

  std::string_view rest_;
  uint64_t version_;
  std::vector<uint64_t> lengths_;
  size_t record_variables_ = 0;
  double fixed_end_ = 0, first_record_end_ = 0, record_bytes_ = 0, last_record_bytes_ = 0;
};

}  // namespace

void check_classic_size(std::string_view file) {
  const double end = HeaderWalk(file).data_end();
  if (end > file.size()) throw invalid(fmt::format("it is truncated, with {} of {:.0f} bytes", file.size(), end));
}

}  // namespace scidb::formats
