#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <utility>

#include "array/calendar.h"
#include "array/error.h"
#include "engine/runtime.h"
#include "formats/npy.h"
#include "formats/npy_header.h"
#include "formats/text_blocks.h"

namespace scidb::formats {
namespace {

// Reading this much more costs about as much as one more call.
constexpr size_t tolerable_gap = 4096;
constexpr size_t largest_read = size_t{1} << 20;

float from_half(uint16_t bits) {
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  float size = std::ldexp(static_cast<float>(exponent == 0 ? 2 * fraction : 1024 + fraction), exponent - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return bits >> 15 ? -size : size;
}

Error time_out_of_range(int64_t count, std::string_view unit) {
  return error(sqlstate::datetime_overflow, "datetime64[{}] value {} is out of range", unit, count);
}

int64_t to_microseconds(int64_t count, std::string_view unit) {
  if (unit == "ns") return floor_divide(count, 1000);
  __int128 time = count;
  if ((unit == "Y" || unit == "M") && std::abs(count) < INT32_MAX) {
    const int64_t months = unit == "Y" ? 12 * count : count, years = floor_divide(months, 12);
    time = days_from_civil({1970 + years, static_cast<int>(months - 12 * years) + 1, 1});
  }
  time *= unit == "us"   ? 1
          : unit == "ms" ? 1000
          : unit == "s"  ? microseconds_per_second
          : unit == "m"  ? 60 * microseconds_per_second
          : unit == "h"  ? 3600 * microseconds_per_second
                         : (unit == "W" ? 7 : 1) * microseconds_per_day;
  if (time > INT64_MIN && time <= INT64_MAX) return static_cast<int64_t>(time);
  throw time_out_of_range(count, unit);
}

// `on_loss` is called for a time with digits below a microsecond.
Column times_of(const NpyField& field, const Column& counts, FunctionRef<void()> on_loss) {
  const bool has_nanoseconds = field.kind == 'M' && field.unit == "ns";
  ColumnBuilder times(field.type, counts.size);
  for (const int64_t count : std::span(counts.data<int64_t>(), counts.size)) {
    if (count == INT64_MIN) {
      times.push_missing();
    } else if (field.type == TypeId::Date) {
      if (!std::in_range<int32_t>(count)) throw time_out_of_range(count, field.unit);
      times.push(static_cast<int32_t>(count));
    } else {
      if (has_nanoseconds && count % 1000 != 0) on_loss();
      times.push(field.kind == 'm' ? count : to_microseconds(count, field.unit));
    }
  }
  return times.finish();
}

// Opening a converter costs far more than a short string does, so ASCII goes without one.
std::string_view from_utf32(std::string_view text, bool big_endian, std::string& storage) {
  storage.resize(text.size() / sizeof(uint32_t));
  uint32_t all_bits = 0;
  for (size_t at = 0; at < storage.size(); ++at) {
    uint32_t letter = 0;
    std::memcpy(&letter, text.data() + at * sizeof letter, sizeof letter);
    if (big_endian) letter = __builtin_bswap32(letter);
    all_bits |= letter;
    storage[at] = static_cast<char>(letter);
  }
  if (all_bits < 0x80) return storage;
  storage.clear();
  if (transcode(text, big_endian ? "UTF-32BE" : "UTF-32LE", "UTF-8", [&](std::string_view part) { storage += part; }))
    throw error(sqlstate::bad_file_format, "invalid npy file: a string is not Unicode");
  return storage;
}

Column strings_of(const NpyField& field, const char* records, size_t stride, size_t count) {
  ColumnBuilder strings(field.type, count);
  std::string decoded;
  for (size_t row = 0; row < count; ++row) {
    std::string_view text(records + row * stride + field.offset, field.width);
    if (field.kind == 'U') text = from_utf32(text, field.big_endian, decoded);
    if (field.kind != 'V') text = text.substr(0, text.find_last_not_of('\0') + 1);
    if (field.kind != 'V' && text.find('\0') != std::string_view::npos) {
      throw error(sqlstate::data_exception, "the string {} holds a zero byte", excerpt(text));
    }
    strings.push(text);
  }
  return strings.finish();
}

Column column_of(const NpyField& field, const Buffer& records, size_t stride, size_t count,
                 FunctionRef<void()> on_loss) {
  if (is_bytes(field.type)) return strings_of(field, records.as<char>(), stride, count);
  Column column = {field.type, count, records};
  if (stride != field.width) {
    column.values = Buffer::allocate(count, field.width);
    with_width(field.width, [&]<class T>(T) {
      const char* first = records.as<char>() + field.offset;
      for (size_t row = 0; row < count; ++row) std::memcpy(column.data<T>() + row, first + row * stride, sizeof(T));
    });
  }
  char* bytes = column.data<char>();
  for (size_t row = 0; field.big_endian && row < count; ++row) {
    std::reverse(bytes + row * field.width, bytes + (row + 1) * field.width);
  }
  if (field.kind == 'b') std::transform(bytes, bytes + count, bytes, [](char byte) { return byte != 0; });
  if (field.kind == 'M' || field.kind == 'm') return times_of(field, column, on_loss);
  if (field.kind != 'f' || field.width != 2) return column;
  Column floats = Column::allocate(TypeId::Float, count);
  std::transform(column.data<uint16_t>(), column.data<uint16_t>() + count, floats.data<float>(), from_half);
  return floats;
}

Schema schema_of(const NpyHeader& header) {
  Schema schema;
  for (const NpyField& field : header.fields) {
    schema.attributes.push_back({field.name, field.type, field.kind == 'M' || field.kind == 'm'});
    if (field.kind == 'm') schema.attributes.back().properties = {{"units", field.unit}};
  }
  for (const int64_t length : header.shape)
    schema.dimensions.push_back({fmt::format("i{}", schema.rank()), {0, length - 1}});
  check_limits(schema);
  return schema;
}

class NpyScan final : public Node {
 public:
  NpyScan(InputFilePtr file, NpyHeader header, Warn warn)
      : Node("read_npy", schema_of(header)),
        file_(std::move(file)),
        header_(std::move(header)),
        warn_(std::move(warn)) {
    for (const int64_t length : header_.shape) file_box_.push_back({0, length - 1});
    file_box_ = in_file_order(file_box_);
  }

  void produce(const Box& wanted, TileSink sink) const override {
    const Box box = intersect(wanted, in_file_order(file_box_));
    if (volume(box) > 2 * region_cells()) {
      for (const Region& part : regions_of(box)) sink(read_tile(part.box));
    } else if (!is_empty(box)) {
      sink(read_tile(box));
    }
  }

 private:
  Regions prepare(const Request& request) override {
    attributes_ = request.attributes;
    return regions_of(intersect(request.box, in_file_order(file_box_)));
  }

  double region_cells() const { return std::clamp(4.0 * largest_read / header_.record_width, 1.0, chunk_cells); }
  Regions regions_of(const Box& box) const { return grid_regions(box, balanced_edges(box, region_cells())); }

  Box in_file_order(Box box) const {
    if (header_.fortran_order) std::reverse(box.begin(), box.end());
    return box;
  }

  void warn_of_nanoseconds() const {
    if (has_warned_ || has_warned_.exchange(true)) return;
    on_backend_thread([&] { warn_("the npy file has times with nanoseconds, which are cut to microseconds"); });
  }

  Tile read_tile(const Box& box) const {
    checkpoint();
    Tile tile = Tile::dense(in_file_order(box), std::vector<Column>(header_.fields.size()));
    if (std::find(attributes_.begin(), attributes_.end(), true) != attributes_.end()) {
      const Buffer records = read_records(tile.box, tile.size);
      for (size_t place = 0; place < header_.fields.size(); ++place) {
        if (attributes_[place])
          tile.columns[place] = column_of(header_.fields[place], records, header_.record_width, tile.size,
                                          [&] { warn_of_nanoseconds(); });
      }
    }
    if (!header_.fortran_order) return tile;
    const std::vector<size_t> strides = strides_of(tile.box);
    AxisOffsets offsets(box.size());
    for (size_t axis = 0; axis < box.size(); ++axis) {
      for (int64_t at = 0; at < box[axis].length(); ++at) offsets[axis].push_back(at * strides[box.size() - 1 - axis]);
    }
    return take_grid(tile, offsets, box);
  }

  // A row at a time, or several with the gaps between them where those are small.
  Buffer read_records(const Box& box, size_t count) const {
    const size_t width = header_.record_width, row_bytes = box.back().length() * width;
    const std::vector<size_t> strides = strides_of(file_box_);
    Vector<uint64_t> rows;
    Point at = low_corner(box);
    do {
      rows.push_back(header_.data_offset + offset_at(at, strides) * width);
    } while (next_point({at.data(), at.size() - 1}, box));

    Buffer records = Buffer::allocate(count, width);
    for (size_t first = 0, end = 1; first < rows.size(); first = end++) {
      while (end < rows.size() && rows[end] - rows[end - 1] <= row_bytes + tolerable_gap &&
             rows[end] - rows[first] < largest_read)
        ++end;
      checkpoint();
      const Bytes bytes = file_->read(rows[first], rows[end - 1] - rows[first] + row_bytes);
      for (size_t row = first; row < end; ++row) {
        std::memcpy(records.as<char>() + row * row_bytes, bytes.view().data() + (rows[row] - rows[first]), row_bytes);
      }
    }
    return records;
  }

  InputFilePtr file_;
  NpyHeader header_;
  Warn warn_;
  mutable std::atomic<bool> has_warned_ = false;
  Box file_box_;
  std::vector<bool> attributes_;
};

}  // namespace

NodePtr read_npy(InputFilePtr file, Warn warn) {
  NpyHeader header = read_npy_header(*file);
  return std::make_shared<NpyScan>(std::move(file), std::move(header), std::move(warn));
}

}  // namespace scidb::formats
