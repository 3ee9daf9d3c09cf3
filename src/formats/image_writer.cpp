#include <algorithm>
#include <cmath>

#include "array/error.h"
#include "engine/mutex.h"
#include "formats/cell_order.h"
#include "formats/image.h"
#include "plot/heatmap.h"
#include "plot/picture.h"

namespace scidb::formats {
namespace {

constexpr int64_t longest_side = 1'000'000;  // libpng's limit

// The dimensions that run down and across. A list has none that runs down.
struct Plane {
  Range rows(const Box& box) const { return down ? box[*down] : Range{0, 0}; }

  std::optional<size_t> down;
  size_t across;
};

// Beyond two, dimensions must have one position.
Plane plane_of(const DenseView& view) {
  const Box& box = view.box();
  if (is_empty(box)) throw error(sqlstate::invalid_parameter, "an array without positions makes no picture");
  std::vector<size_t> axes;
  size_t spare = box.size() > 2 ? box.size() - 2 : 0;
  for (size_t axis = 0; axis < box.size(); ++axis) {
    if (spare > 0 && box[axis].length() == 1) {
      --spare;
    } else {
      axes.push_back(axis);
    }
  }
  if (axes.size() > 2) {
    throw error(sqlstate::invalid_parameter, "a picture has two dimensions, but the array has {}", axes.size())
        .with_hint("Use slice() or aggregate() first.");
  }
  return {axes.size() == 2 ? std::optional(axes[0]) : std::nullopt, axes.back()};
}

void require_number(const Attribute& attribute) {
  if (is_number(attribute.type.id) || attribute.type.id == TypeId::Bool) return;
  throw error(sqlstate::type_mismatch, "attribute \"{}\" is a {}, and only numbers can be drawn", attribute.name,
              type_name(attribute.type));
}

// NaN for each row that has no value.
Vector<double> levels_of(const Tile& tile, size_t attribute) {
  const Column& column = tile.columns[attribute];
  Vector<double> levels(tile.size);
  with_storage_type(column.type, [&]<class T>(T) {
    if constexpr (std::is_arithmetic_v<T>) std::copy_n(column.data<T>(), tile.size, levels.begin());
  });
  for (size_t row = 0; (tile.absent || column.missing) && row < tile.size; ++row) {
    if (tile.is_absent(row) || column.is_missing(row)) levels[row] = NAN;
  }
  return levels;
}

struct PixelFormat {
  size_t colours;    // 1 or 3
  bool given_alpha;  // by an attribute
  bool has_alpha;    // that, or gaps to leave clear
  int bits;
  double black = 0, white;  // the values that are drawn so
};

// Attributes that are a picture's channels keep their values. Any other runs from black to white.
PixelFormat pixel_format(const DenseView& view) {
  const std::vector<Attribute>& attributes = view.schema().attributes;
  const size_t count = attributes.size();
  if (count > 4 || (count == 2 && !attributes[1].name.starts_with("alpha"))) {
    throw error(sqlstate::invalid_parameter, "a PNG takes one attribute or three, and then perhaps alpha, not these {}",
                count)
        .with_hint("Choose them with project().");
  }
  std::for_each(attributes.begin(), attributes.end(), require_number);
  Mutex mutex;
  double pixels = 0, least = INFINITY, greatest = -INFINITY;
  view.survey([&](const Tile& tile) {
    double drawn = 0, low = INFINITY, high = -INFINITY;
    for (size_t attribute = 0; attribute < count; ++attribute) {
      for (const double level : levels_of(tile, attribute)) {
        drawn += !std::isnan(level);
        if (std::isfinite(level)) low = std::min(low, level), high = std::max(high, level);
      }
    }
    const std::lock_guard lock(mutex);
    pixels += drawn, least = std::min(least, low), greatest = std::max(greatest, high);
  });
  const TypeId type = attributes[0].type.id;
  const bool is_channel =
      count > 1 || type == TypeId::UInt8 || type == TypeId::UInt16 || attributes[0].name.starts_with("gray");
  const int bits = type == TypeId::UInt16 || (is_channel && greatest >= 4096) ? 16 : 8;
  PixelFormat format = {
      count < 3 ? 1U : 3U,    count % 2 == 0, count % 2 == 0 || pixels < count * volume(view.box()), bits, 0,
      std::ldexp(1, bits) - 1};
  if (!is_channel && least < greatest) format.black = least, format.white = greatest;
  return format;
}

// Big-endian, as PNG has them.
void append_pixels(Vector<unsigned char>& out, const Tile& tile, const PixelFormat& format) {
  std::vector<Vector<double>> channels;
  while (channels.size() < tile.columns.size()) channels.push_back(levels_of(tile, channels.size()));
  const unsigned brightest = (1U << format.bits) - 1;
  const auto append = [&](unsigned sample) {
    if (format.bits == 16) out.push_back(sample >> 8);
    out.push_back(sample);
  };
  for (size_t row = 0; row < tile.size; ++row) {
    const bool clear =
        std::any_of(channels.begin(), channels.end(), [&](const auto& levels) { return std::isnan(levels[row]); });
    for (const Vector<double>& levels : channels) {
      append(clear ? 0 : std::lround(brightest * plot::share_of(levels[row], format.black, format.white)));
    }
    if (format.has_alpha && !format.given_alpha) append(clear ? 0 : brightest);
  }
}

std::string title_of(const std::string& name, const Properties& properties, bool with_units) {
  const std::string* long_name = find_property(properties, "long_name");
  const std::string* units = with_units ? find_property(properties, "units") : nullptr;
  return (long_name ? *long_name : name) + (units && !units->empty() ? " (" + *units + ")" : "");
}

plot::Axis axis_of(const Dimension& dimension, Range range) {
  return {title_of(dimension.name, dimension.properties, is_number(dimension.value_type())), range, dimension.labels};
}

// The mean of the cells under each pixel.
plot::Raster raster_of(const DenseView& view, const Plane& plane) {
  const Range rows = plane.rows(view.box()), columns = view.box()[plane.across];
  plot::Raster raster = {static_cast<size_t>(std::min(rows.length(), plot::tallest_raster)),
                         static_cast<size_t>(std::min(columns.length(), plot::widest_raster)),
                         {}};
  raster.values.assign(raster.height * raster.width, 0);
  Vector<double> counts(raster.values.size(), 0);
  const auto pixel_at = [](Coordinate at, Range range, size_t pixels) {
    return std::min(pixels - 1, static_cast<size_t>((at - range.low + 0.5) * pixels / range.length()));
  };
  Mutex mutex;
  view.survey([&](const Tile& tile) {
    const Vector<double> levels = levels_of(tile, 0);
    const Column across = tile.coordinate_column(plane.across),
                 down = plane.down ? tile.coordinate_column(*plane.down) : Column();
    const std::lock_guard lock(mutex);
    for (size_t row = 0; row < tile.size; ++row) {
      if (!std::isfinite(levels[row])) continue;
      const size_t y = down ? pixel_at(down.data<Coordinate>()[row], rows, raster.height) : 0;
      const size_t pixel = y * raster.width + pixel_at(across.data<Coordinate>()[row], columns, raster.width);
      const double count = ++counts[pixel];
      raster.values[pixel] += levels[row] / count - raster.values[pixel] / count;
    }
  });
  for (size_t pixel = 0; pixel < counts.size(); ++pixel) {
    if (counts[pixel] == 0) raster.values[pixel] = NAN;
  }
  return raster;
}

}  // namespace

void write_png(Node& node, const ExportOptions& options, ByteSink sink) {
  const DenseView view(node, true);
  const Plane plane = plane_of(view);
  const int64_t height = plane.rows(view.box()).length(), width = view.box()[plane.across].length();
  if (std::max(height, width) > longest_side) {
    throw error(sqlstate::limit_exceeded, "a PNG has at most {} pixels a side, not {} by {}", longest_side, height,
                width)
        .with_hint("Use regrid() or subarray() first, or the heatmap format.");
  }
  check_size(volume(view.box()) * view.schema().attributes.size(), options);
  const PixelFormat format = pixel_format(view);
  plot::PngEncoder encoder(sink);
  encoder.start(height, width, format.colours + format.has_alpha, format.bits);
  Vector<unsigned char> pixels;
  view.for_each_slab([&](const Tile& tile) {
    append_pixels(pixels, tile, format);
    pixels.erase(pixels.begin(), pixels.begin() + encoder.write_rows(pixels));
  });
  encoder.finish();
}

void write_heatmap(Node& node, ByteSink sink) {
  const Schema& schema = node.schema();
  require_number(schema.attributes.at(0));
  const DenseView view(node, false);
  const Plane plane = plane_of(view);
  plot::Heatmap heatmap = {title_of(schema.attributes[0].name, schema.attributes[0].properties, true),
                           axis_of(schema.dimensions[plane.across], view.box()[plane.across]), std::nullopt,
                           raster_of(view, plane)};
  if (plane.down) heatmap.vertical = axis_of(schema.dimensions[*plane.down], view.box()[*plane.down]);
  sink(plot::draw_png(heatmap));
}

}  // namespace scidb::formats
