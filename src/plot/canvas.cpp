#include "plot/canvas.h"

#include <cmath>
#include <numbers>

#include "array/encoding.h"
#include "array/error.h"

namespace scidb::plot {
namespace {

constexpr double tick_length = 5, text_gap = 4, ink = 0.15;
constexpr size_t longest_text = 200;

void check(cairo_status_t status) {
  if (status == CAIRO_STATUS_SUCCESS) return;
  throw error(status == CAIRO_STATUS_NO_MEMORY ? sqlstate::out_of_memory : sqlstate::data_exception,
              "cannot draw the picture: {}", cairo_status_to_string(status));
}

// Cairo draws nothing more once it has met a byte that is not UTF-8.
std::string drawable(std::string_view text) {
  std::string clean(text.substr(0, longest_text));
  while (const auto invalid = find_invalid_utf8(clean)) clean[*invalid] = '?';
  for (char& byte : clean) byte = static_cast<unsigned char>(byte) < ' ' ? ' ' : byte;
  return clean;
}

}  // namespace

Canvas::Surface Canvas::new_surface(int width, int height) {
  Surface surface(cairo_image_surface_create(CAIRO_FORMAT_RGB24, width, height), cairo_surface_destroy);
  check(cairo_surface_status(surface.get()));
  return surface;
}

Canvas::Canvas(int width, int height)
    : surface_(new_surface(width, height)), pen_(cairo_create(surface_.get()), cairo_destroy) {
  cairo_t* pen = pen_.get();
  cairo_set_source_rgb(pen, 1, 1, 1);
  cairo_paint(pen);
  cairo_set_source_rgb(pen, ink, ink, ink);
  cairo_set_line_width(pen, 1);
  cairo_select_font_face(pen, "sans-serif", CAIRO_FONT_SLANT_NORMAL, CAIRO_FONT_WEIGHT_NORMAL);
}

void Canvas::fill_grid(const Rectangle& area, size_t rows, size_t columns,
                       FunctionRef<Colour(size_t, size_t)> colour_at) {
  const Surface grid = new_surface(columns, rows);
  const auto byte = [](double channel) { return static_cast<uint32_t>(std::lround(255 * channel)); };
  for (size_t row = 0; row < rows; ++row) {
    auto* pixels = reinterpret_cast<uint32_t*>(cairo_image_surface_get_data(grid.get()) +
                                               row * cairo_image_surface_get_stride(grid.get()));
    for (size_t column = 0; column < columns; ++column) {
      const Colour colour = colour_at(row, column);
      pixels[column] = byte(colour.red) << 16 | byte(colour.green) << 8 | byte(colour.blue);
    }
  }
  cairo_surface_mark_dirty(grid.get());
  cairo_t* pen = pen_.get();
  cairo_save(pen);
  cairo_translate(pen, area.left, area.top);
  cairo_scale(pen, area.width / columns, area.height / rows);
  cairo_set_source_surface(pen, grid.get(), 0, 0);
  cairo_pattern_set_filter(cairo_get_source(pen), CAIRO_FILTER_NEAREST);
  cairo_paint(pen);
  cairo_restore(pen);
}

void Canvas::outline(const Rectangle& area) {
  cairo_rectangle(pen_.get(), area.left - 0.5, area.top - 0.5, area.width + 1, area.height + 1);
  cairo_stroke(pen_.get());
}

void Canvas::draw_ticks(const Rectangle& area, Side side, std::span<const Tick> ticks) {
  cairo_t* pen = pen_.get();
  const bool below = side == Side::Bottom;
  const double outwards = side == Side::Left ? -1 : 1;
  const TextStyle style = {.anchor = below ? 0.5 : side == Side::Left ? 1 : 0, .room = below ? 150.0 : 84.0};
  double last = -INFINITY, last_width = 0;
  for (const Tick& tick : ticks) {
    const double x = below                ? std::floor(area.left + tick.share * area.width) + 0.5
                     : side == Side::Left ? area.left
                                          : area.right();
    const double y = below ? area.bottom() : std::floor(area.bottom() - tick.share * area.height) + 0.5;
    cairo_move_to(pen, x, y);
    cairo_rel_line_to(pen, below ? 0 : outwards * tick_length, below ? tick_length : 0);
    cairo_stroke(pen);
    if (!below) {
      draw_text(tick.text, x + outwards * (tick_length + text_gap), y, style);
    } else if (const double width = width_of(fitted(tick.text, style));
               std::abs(x - last) > (width + last_width) / 2 + text_gap) {
      draw_text(tick.text, x, y + tick_length + text_gap + style.size / 2, style);
      last = x;
      last_width = width;
    }
  }
}

double Canvas::width_of(const std::string& text) {
  cairo_text_extents_t extents;
  cairo_text_extents(pen_.get(), text.c_str(), &extents);
  return extents.x_advance;
}

std::string Canvas::fitted(std::string_view text, const TextStyle& style) {
  cairo_set_font_size(pen_.get(), style.size);
  std::string kept = drawable(text);
  if (width_of(kept) <= style.room) return kept;
  while (!kept.empty() && width_of(kept + "…") > style.room) kept.resize(utf8_prefix(kept, kept.size() - 1).size());
  return kept + "…";
}

void Canvas::draw_text(std::string_view text, double x, double y, const TextStyle& style) {
  const std::string shown = fitted(text, style);
  cairo_t* pen = pen_.get();
  cairo_save(pen);
  cairo_translate(pen, x, y);
  if (style.upwards) cairo_rotate(pen, -std::numbers::pi / 2);
  cairo_move_to(pen, -style.anchor * width_of(shown), 0.35 * style.size);
  cairo_show_text(pen, shown.c_str());
  cairo_new_path(pen);
  cairo_restore(pen);
}

std::string Canvas::png() const {
  check(cairo_status(pen_.get()));
  std::string file;
  const auto append = [](void* target, const unsigned char* bytes, unsigned count) {
    try {
      static_cast<std::string*>(target)->append(reinterpret_cast<const char*>(bytes), count);
      return CAIRO_STATUS_SUCCESS;
    } catch (const std::bad_alloc&) {
      return CAIRO_STATUS_NO_MEMORY;
    }
  };
  check(cairo_surface_write_to_png_stream(surface_.get(), append, &file));
  return file;
}

}  // namespace scidb::plot
