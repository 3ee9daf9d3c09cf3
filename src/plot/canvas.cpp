// Cairo draws the pixels and measures text. SVG is written here, because cairo's has outlines in place of text.
#include "plot/canvas.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "array/encoding.h"
#include "array/error.h"
#include "engine/runtime.h"
#include "plot/cairo_library.h"

namespace scidb::plot {
namespace {

constexpr size_t longest_text = 300;
constexpr double baseline_drop = 0.35;  // of the text's size
// Cairo cannot be interrupted, and slows down as edges cross, so it is given a bounded amount at a time.
constexpr size_t steps_per_stroke = 32;
constexpr double travel_per_fill = 100'000;

using Surface = std::unique_ptr<cairo_surface_t, void (*)(cairo_surface_t*)>;
using Context = std::unique_ptr<cairo_t, void (*)(cairo_t*)>;

void check(cairo_status_t status) {
  if (status == CAIRO_STATUS_SUCCESS) return;
  throw error(status == CAIRO_STATUS_NO_MEMORY ? sqlstate::out_of_memory : sqlstate::data_exception,
              "cannot draw the picture: {}", cairo_status_to_string(status));
}

Context new_context(cairo_format_t format, int width, int height) {
  const Surface surface(cairo_image_surface_create(format, width, height), cairo_surface_destroy);
  Context context(cairo_create(surface.get()), cairo_destroy);
  check(cairo_status(context.get()));
  cairo_set_line_join(context.get(), CAIRO_LINE_JOIN_ROUND);
  cairo_set_fill_rule(context.get(), CAIRO_FILL_RULE_EVEN_ODD);
  return context;
}

// Cairo and XML both refuse bytes that are not UTF-8, control characters and a few others.
std::string drawable(std::string_view text) {
  std::string clean(utf8_prefix(text, longest_text));
  for (const std::string_view banned : {"\uFFFE", "\uFFFF"}) {
    for (size_t at = 0; (at = clean.find(banned, at)) != std::string::npos;) clean.replace(at, banned.size(), "?");
  }
  while (const auto invalid = find_invalid_utf8(clean)) clean[*invalid] = '?';
  for (char& byte : clean) byte = static_cast<unsigned char>(byte) < ' ' ? ' ' : byte;
  return clean;
}

void trace(cairo_t* cairo, std::span<const Path::Step> steps) {
  for (const Path::Step& step : steps) (step.starts_run ? cairo_move_to : cairo_line_to)(cairo, step.to.x, step.to.y);
}

class PixelCanvas final : public Canvas {
 public:
  PixelCanvas(int width, int height, ImageFormat format)
      : Canvas(width, height), width_(width), height_(height), format_(format) {
    use({1, 1, 1});
    cairo_paint(cairo());
  }

  void stroke(const Path& path, const Pen& pen) override {
    const std::vector<double> pattern = pen.pattern();
    use(pen.colour);
    cairo_set_line_width(cairo(), pen.width);
    cairo_set_line_join(cairo(), pen.has_corners ? CAIRO_LINE_JOIN_ROUND : CAIRO_LINE_JOIN_MITER);
    double travelled = 0;
    for (size_t first = 0; first + 1 < path.steps.size(); first += steps_per_stroke) {
      checkpoint();
      const size_t last = std::min(first + steps_per_stroke, path.steps.size() - 1);
      cairo_set_dash(cairo(), pattern.data(), pattern.size(), travelled);
      trace(cairo(), std::span(path.steps).subspan(first, last - first + 1));
      if (last + 1 < path.steps.size() && !path.steps[last + 1].starts_run)
        turn_corner(path.steps[last].to, path.steps[last + 1].to);
      cairo_stroke(cairo());
      for (size_t step = first + 1; step <= last; ++step)
        travelled =
            path.steps[step].starts_run ? 0 : travelled + distance(path.steps[step - 1].to, path.steps[step].to);
    }
  }

  void fill(const Path& path, Colour colour) override {
    double travel = 0;
    for (size_t step = 1; step < path.steps.size(); ++step)
      travel += std::min<double>(height_, std::abs(path.steps[step].to.y - path.steps[step - 1].to.y));
    const int strip = static_cast<int>(std::ceil(height_ / (1 + std::floor(travel / travel_per_fill))));
    use(colour);
    for (int top = 0; top < height_; top += strip) {
      checkpoint();
      clipped({0, 1.0 * top, 1.0 * width_, 1.0 * strip}, [&] {
        trace(cairo(), path.steps);
        cairo_fill(cairo());
      });
    }
  }

  // Drawn once, and then copied to the nearest pixel.
  void stamp(const Stamp& stamp, std::span<const Position> places) override {
    double reach = 0;
    for (const Path::Step& step : stamp.outline.steps) reach = std::max(reach, std::hypot(step.to.x, step.to.y));
    const int middle = static_cast<int>(reach + stamp.pen.width) + 1;
    const Context mask = new_context(CAIRO_FORMAT_A8, 2 * middle + 1, 2 * middle + 1);
    cairo_translate(mask.get(), middle + 0.5, middle + 0.5);
    trace(mask.get(), stamp.outline.steps);
    if (stamp.filled) cairo_fill_preserve(mask.get());
    cairo_set_line_width(mask.get(), stamp.pen.width);
    cairo_stroke(mask.get());
    use(stamp.pen.colour);
    for (const Position place : places) {
      checkpoint();
      cairo_mask_surface(cairo(), cairo_get_target(mask.get()), std::floor(place.x) - middle,
                         std::floor(place.y) - middle);
    }
  }

  void paste(const Picture& picture, Position corner) override {
    Vector<uint32_t> pixels(picture.height * picture.width);
    for (size_t at = 0; at < pixels.size(); ++at) {
      const unsigned char* bytes = &picture.bytes[4 * at];
      pixels[at] = bytes[3] == 0 ? 0 : 0xff000000 | bytes[0] << 16 | bytes[1] << 8 | bytes[2];
    }
    const Surface surface(
        cairo_image_surface_create_for_data(reinterpret_cast<unsigned char*>(pixels.data()), CAIRO_FORMAT_ARGB32,
                                            picture.width, picture.height, 4 * picture.width),
        cairo_surface_destroy);
    cairo_set_source_surface(cairo(), surface.get(), corner.x, corner.y);
    cairo_paint(cairo());
    use(ink);
  }

  void clipped(const Rectangle& area, FunctionRef<void()> draw) override {
    cairo_save(cairo());
    cairo_rectangle(cairo(), area.left, area.top, area.width, area.height);
    cairo_clip(cairo());
    draw();
    cairo_restore(cairo());
  }

  std::string finish() override {
    check(cairo_status(cairo()));
    cairo_surface_t* surface = cairo_get_target(cairo());
    cairo_surface_flush(surface);
    Picture picture(height_, width_, 3);
    for (int row = 0; row < height_; ++row) {
      const auto* pixels = reinterpret_cast<const uint32_t*>(cairo_image_surface_get_data(surface) +
                                                             row * cairo_image_surface_get_stride(surface));
      unsigned char* bytes = picture.pixel(row, 0);
      for (int column = 0; column < width_; ++column) {
        for (const int shift : {16, 8, 0}) *bytes++ = pixels[column] >> shift;
      }
    }
    return encode(picture, format_);
  }

 private:
  static double distance(Position from, Position to) { return std::hypot(to.x - from.x, to.y - from.y); }

  // Goes a little way into the next piece of a line, so that the corner between them is not left open.
  void turn_corner(Position corner, Position next) {
    const double share = 0.2 / std::max(0.2, distance(corner, next));
    cairo_line_to(cairo(), std::lerp(corner.x, next.x, share), std::lerp(corner.y, next.y, share));
  }

  void use(Colour colour) { cairo_set_source_rgba(cairo(), colour.red, colour.green, colour.blue, colour.alpha); }

  void show(const std::string& text, Position at, double before, const TextStyle& style) override {
    cairo_save(cairo());
    use(ink);
    cairo_translate(cairo(), at.x, at.y);
    if (style.upwards) cairo_rotate(cairo(), -std::numbers::pi / 2);
    cairo_move_to(cairo(), -before, baseline_drop * style.size);
    cairo_show_text(cairo(), text.c_str());
    cairo_new_path(cairo());
    cairo_restore(cairo());
  }

  int width_, height_;
  ImageFormat format_;
};

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char letter : text)
    safe += letter == '<' ? "&lt;" : letter == '>' ? "&gt;" : letter == '&' ? "&amp;" : std::string_view(&letter, 1);
  return safe;
}

std::string base64(std::string_view bytes) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += 3) {
    const size_t count = std::min<size_t>(3, bytes.size() - at);
    unsigned group = 0;
    for (size_t byte = 0; byte < count; ++byte)
      group |= static_cast<unsigned char>(bytes[at + byte]) << (16 - 8 * byte);
    for (size_t digit = 0; digit < 4; ++digit) text += digit <= count ? digits[group >> (18 - 6 * digit) & 63] : '=';
  }
  return text;
}

std::string paint(std::string_view attribute, Colour colour) {
  unsigned char bytes[3];
  colour.write(bytes);
  return fmt::format(R"( {}="#{:02x}{:02x}{:02x}")", attribute, bytes[0], bytes[1], bytes[2]) +
         (colour.alpha < 1 ? fmt::format(R"( {}-opacity="{:.3g}")", attribute, colour.alpha) : "");
}

std::string paint(const Pen& pen) {
  std::string lengths;
  for (const double length : pen.pattern()) lengths += fmt::format("{}{:.2f}", lengths.empty() ? "" : " ", length);
  return paint("stroke", pen.colour) + fmt::format(R"( stroke-width="{:.2f}")", pen.width) +
         (lengths.empty() ? "" : fmt::format(R"( stroke-dasharray="{}")", lengths));
}

class SvgCanvas final : public Canvas {
 public:
  SvgCanvas(int width, int height) : Canvas(1, 1) {
    add(R"(<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" width="{0}" height="{1}" )"
        R"(viewBox="0 0 {0} {1}" font-family="DejaVu Sans, sans-serif" stroke-linejoin="round" fill-rule="evenodd">
<rect width="{0}" height="{1}" fill="#ffffff"/>
)",
        width, height);
  }

  void stroke(const Path& path, const Pen& pen) override { add_path(path, R"( fill="none")" + paint(pen)); }
  void fill(const Path& path, Colour colour) override { add_path(path, paint("fill", colour)); }

  void stamp(const Stamp& stamp, std::span<const Position> places) override {
    add("<defs>");
    add_path(stamp.outline, fmt::format(R"( id="marker{}"{}{})", ++names_, paint(stamp.pen),
                                        stamp.filled ? paint("fill", stamp.pen.colour) : R"( fill="none")"));
    add("</defs>\n");
    for (const Position place : places)
      add("<use xlink:href=\"#marker{}\" x=\"{:.1f}\" y=\"{:.1f}\"/>\n", names_, place.x, place.y);
  }

  void paste(const Picture& picture, Position corner) override {
    add("<image x=\"{}\" y=\"{}\" width=\"{}\" height=\"{}\" xlink:href=\"data:image/png;base64,{}\"/>\n", corner.x,
        corner.y, picture.width, picture.height, base64(encode(picture, ImageFormat::Png)));
  }

  void clipped(const Rectangle& area, FunctionRef<void()> draw) override {
    add(R"svg(<clipPath id="clip{0}"><rect x="{1}" y="{2}" width="{3}" height="{4}"/></clipPath>
<g clip-path="url(#clip{0})">
)svg",
        ++names_, area.left, area.top, area.width, area.height);
    draw();
    add("</g>\n");
  }

  std::string finish() override {
    add("</svg>\n");
    return {file_.begin(), file_.end()};
  }

 private:
  template <class... Values>
  void add(fmt::format_string<const Values&...> format, const Values&... values) {
    append(format, fmt::make_format_args(values...));
  }

  void append(fmt::string_view format, fmt::format_args values) {
    checkpoint();
    const std::string text = fmt::vformat(format, values);
    file_.insert(file_.end(), text.begin(), text.end());
  }

  void add_path(const Path& path, const std::string& attributes) {
    if (path.steps.empty()) return;
    add("<path{} d=\"", attributes);
    for (const Path::Step& step : path.steps) add("{}{:.2f} {:.2f}", step.starts_run ? 'M' : 'L', step.to.x, step.to.y);
    add("\"/>\n");
  }

  void show(const std::string& text, Position at, double, const TextStyle& style) override {
    const std::string turn = style.upwards ? fmt::format(" transform=\"rotate(-90 {:.1f} {:.1f})\"", at.x, at.y) : "";
    const std::string_view anchor = style.anchor == 0 ? "start" : style.anchor == 1 ? "end" : "middle";
    add("<text x=\"{:.1f}\" y=\"{:.1f}\" font-size=\"{:.1f}\" text-anchor=\"{}\"{}{}>{}</text>\n", at.x,
        at.y + baseline_drop * style.size, style.size, anchor, paint("fill", ink), turn, escaped(text));
  }

  Vector<char> file_;
  int names_ = 0;
};

}  // namespace

void Path::add_rectangle(const Rectangle& area) {
  add_line({area.left, area.top}, {area.right(), area.top});
  line_to({area.right(), area.bottom()});
  line_to({area.left, area.bottom()});
  line_to({area.left, area.top});
}

std::vector<double> Pen::pattern() const {
  const double unit = std::max(width, 0.5);
  switch (dash) {
    case Dash::Dashed: return {3.7 * unit, 1.6 * unit};
    case Dash::DashDot: return {6.4 * unit, 1.6 * unit, unit, 1.6 * unit};
    case Dash::Dotted: return {unit, 1.65 * unit};
    default: return {};
  }
}

std::unique_ptr<Canvas> Canvas::make(int width, int height, ImageFormat format) {
  if (format == ImageFormat::Svg) return std::make_unique<SvgCanvas>(width, height);
  return std::make_unique<PixelCanvas>(width, height, format);
}

Canvas::Canvas(int width, int height)
    : pixels_(sizeof(uint32_t) * width * height), cairo_(new_context(CAIRO_FORMAT_RGB24, width, height)) {
  cairo_select_font_face(cairo(), "sans-serif", CAIRO_FONT_SLANT_NORMAL, CAIRO_FONT_WEIGHT_NORMAL);
  // A file is not made for the subpixels of one screen.
  cairo_font_options_t* options = cairo_font_options_create();
  cairo_font_options_set_antialias(options, CAIRO_ANTIALIAS_GRAY);
  cairo_set_font_options(cairo(), options);
  cairo_font_options_destroy(options);
}

double Canvas::advance_of(const std::string& text) {
  cairo_text_extents_t extents;
  cairo_text_extents(cairo(), text.c_str(), &extents);
  return extents.x_advance;
}

std::string Canvas::fitted(std::string_view text, const TextStyle& style) {
  checkpoint();
  cairo_set_font_size(cairo(), style.size);
  std::string kept = drawable(text);
  if (advance_of(kept) <= style.room) return kept;
  while (!kept.empty() && advance_of(kept + "…") > style.room) kept.resize(utf8_prefix(kept, kept.size() - 1).size());
  return kept + "…";
}

double Canvas::width_of(std::string_view text, const TextStyle& style) { return advance_of(fitted(text, style)); }

void Canvas::write(std::string_view text, Position at, const TextStyle& style) {
  if (text.empty()) return;
  const std::string shown = fitted(text, style);
  show(shown, at, style.anchor * advance_of(shown), style);
}

}  // namespace scidb::plot
