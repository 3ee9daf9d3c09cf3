#include "uaf/functions/pictures.h"

#include <algorithm>

#include "array/text.h"
#include "formats/image.h"
#include "numeric/sums.h"
#include "plot/marks.h"
#include "uaf/functions/signal_columns.h"

namespace scidb::uaf {

plot::ColourMap colour_map_in(const Arguments& arguments, std::string_view name) {
  if (std::optional<plot::ColourMap> map = plot::ColourMap::find(arguments.text(name))) return std::move(*map);
  std::string names;
  for (const std::string& known : plot::ColourMap::names()) names += known + ", ";
  throw error(sqlstate::invalid_parameter, "COLORMAP {} is not a colour map", quote_text(arguments.text(name)))
      .with_hint(fmt::format("The maps are {}and each with _r for its reverse. Letter case counts.", names));
}

std::optional<plot::Limits> limits_in(const Arguments& arguments, std::string_view name) {
  const std::vector<double> ends = arguments.reals(name);
  if (ends.empty()) return std::nullopt;
  if (ends[0] >= ends[1])
    throw error(sqlstate::invalid_parameter, "{} must rise, not run from {} to {}", name, ends[0], ends[1]);
  return plot::Limits{ends[0], ends[1]};
}

namespace {

constexpr size_t largest_file = 16 << 20;
constexpr size_t longest_jpeg_side = 65'500, longest_png_side = 1'000'000;  // the libraries' limits

class MatrixPainter {
 public:
  explicit MatrixPainter(Call& call)
      : format_(static_cast<plot::ImageFormat>(call.arguments().choice("IMAGE"))),
        flips_x_(call.arguments().flag("FLIPX")),
        flips_y_(call.arguments().flag("FLIPY")) {
    const Arguments& arguments = call.arguments();
    const size_t fields = call.input().fields.size();
    const std::string type = arguments.has("TYPE")       ? arguments.text("TYPE")
                             : fields > 1                ? "RGB"
                             : arguments.has("COLORMAP") ? "COLORMAP"
                                                         : "GRAY";
    const size_t wanted = type == "RGB" ? 3 : 1;
    if (fields != wanted)
      throw error(sqlstate::invalid_parameter, "TYPE {} takes {} fields, not {}", type, wanted, fields);
    const plot::ColourMap map = colour_map_in(arguments, "COLORMAP");
    if (type == "COLORMAP") map_ = map;
    for (const std::string_view channel : {"RED", "GREEN", "BLUE"}) {
      if (type != "RGB" && arguments.has(channel))
        throw error(sqlstate::invalid_parameter, "{} goes only with TYPE RGB", channel);
      limits_.push_back(limits_in(arguments, arguments.has(channel) ? channel : "RANGE"));
    }
    call.layer().add("IMAGE", TypeId::Binary);
  }

  void operator()(Instance& instance) const {
    const Series& matrix = instance.input();
    const size_t longest_side = format_ == plot::ImageFormat::Png ? longest_png_side : longest_jpeg_side;
    if (matrix.size > most_pixels || std::max(matrix.height(), matrix.width()) > longest_side) {
      throw error(sqlstate::limit_exceeded,
                  "it has {} rows and {} columns, and an image has at most {} pixels, and {} a side", matrix.height(),
                  matrix.width(), most_pixels, longest_side);
    }
    plot::Picture picture(matrix.height(), matrix.width(), map_ ? 3 : matrix.columns.size());
    for (size_t field = 0; field < matrix.columns.size(); ++field) paint(matrix.field(field), field, picture);
    instance.add_row(primary, {plot::encode(picture, format_)});
  }

 private:
  void paint(numeric::Values values, size_t channel, plot::Picture& picture) const {
    plot::Extent extent;
    if (!limits_[channel]) extent.add(values);
    const plot::Limits limits = limits_[channel].value_or(plot::Limits{extent.low, extent.high});
    for (size_t row = 0; row < picture.height; ++row) {
      numeric::for_each_index(picture.width, [&](size_t column) {
        const double share = plot::share_of(values[row * picture.width + column], limits.low, limits.high);
        unsigned char* pixel =
            picture.pixel(flips_y_ ? picture.height - 1 - row : row, flips_x_ ? picture.width - 1 - column : column);
        if (map_) return map_->at(share).write(pixel);
        pixel[channel] = static_cast<unsigned char>(std::lrint(255 * share));
      });
    }
  }

  plot::ImageFormat format_;
  bool flips_x_, flips_y_;
  std::optional<plot::ColourMap> map_;
  std::vector<std::optional<plot::Limits>> limits_;
};

// `the image of id = 3`
std::string image_name(const Instance& instance, size_t image) {
  const Series& row = instance.input();
  std::string name;
  for (size_t field = 0; field < row.columns.size(); ++field) {
    if (field == image) continue;
    name += fmt::format("{}{} = {}", name.empty() ? "" : ", ", row.input->fields[field].name,
                        to_literal(row.columns[field].at(0)));
  }
  return name.empty() ? "the image" : "the image of " + name;
}

plot::Picture picture_in(const Instance& instance, size_t image) {
  const Column& column = instance.input().columns[image];
  try {
    if (column.is_missing(0)) throw error(sqlstate::data_exception, "it is null");
    const std::string_view file = column.data<std::string_view>()[0];
    if (file.size() > largest_file)
      throw error(sqlstate::limit_exceeded, "it has {} bytes, and the limit is {}", file.size(), largest_file);
    return formats::read_picture(file, most_pixels);
  } catch (Error& problem) {
    if (problem.state != sqlstate::cancelled) problem.message = image_name(instance, image) + ": " + problem.message;
    throw;
  }
}

// By the weights of ITU-R BT.601, in sixteen bits.
int gray_of(const unsigned char* rgb) { return (19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + 32768) >> 16; }

Kernel bind_image_to_matrix(Call& call) {
  const std::vector<Field>& fields = call.input().fields;
  const auto found =
      std::find_if(fields.rbegin(), fields.rend(), [](const Field& field) { return field.type.id == TypeId::Binary; });
  if (found == fields.rend()) throw error(sqlstate::type_mismatch, "the input has no bytea column to hold an image");
  const size_t image = fields.rend() - found - 1, identifiers = fields.size() - 1;
  const bool is_gray = call.arguments().text("OUTPUT") == "gray";
  Layer& layer = call.layer();
  layer.columns = fields;
  layer.columns.erase(layer.columns.begin() + image);
  for (const char* name : {"Y", "X"}) layer.add(name, TypeId::Int64);
  if (is_gray) {
    layer.add("GRAY", TypeId::Int64);
  } else {
    for (const char* name : {"RED", "GREEN", "BLUE"}) layer.add(name, TypeId::Int64);
  }

  return [=](Instance& instance) {
    const plot::Picture picture = picture_in(instance, image);
    const Rows rows = instance.add_rows(primary, picture.height * picture.width);
    const Vector<Row> same_row(rows.size());
    for (size_t place = 0; place < identifiers; ++place)
      rows.copy(place, take(instance.input().columns[place + (place >= image)], same_row));
    const std::span<int64_t> y = rows.integers(identifiers), x = rows.integers(identifiers + 1);
    numeric::for_each_index(rows.size(),
                            [&](size_t row) { y[row] = row / picture.width, x[row] = row % picture.width; });
    for (size_t channel = 0; channel < (is_gray ? 1 : 3); ++channel) {
      const std::span<int64_t> levels = rows.integers(identifiers + 2 + channel);
      numeric::for_each_index(rows.size(), [&](size_t row) {
        const unsigned char* pixel = &picture.bytes[row * picture.channels];
        levels[row] = picture.channels < 3 ? pixel[0] : is_gray ? gray_of(pixel) : pixel[channel];
      });
    }
  };
}

InputRule matrix_input() {
  InputRule rule = signal_input("A matrix of one field, or of red, green and blue.", Takes::Matrix, real_contents);
  rule.uneven = OnFlaw::Accept;
  return rule;
}

const Registration matrix_to_image({
    .name = "TD_MATRIX2IMAGE",
    .id = 807,
    .family = Family::Utilities,
    .summary =
        "An image with a pixel for each cell, and 8 bits for each channel. ROW_AXIS runs down and COLUMN_AXIS to "
        "the right. Values outside a range take the colour of its end.",
    .results = "One row, whose `image` is the file.",
    .inputs = {matrix_input()},
    .parameters =
        {
            choice("IMAGE", {"PNG", "JPG"}, "The format.").or_else("PNG"),
            choice("TYPE", {"GRAY", "RGB", "COLORMAP"},
                   "By default RGB for three fields, and COLORMAP if a map is named."),
            text("COLORMAP", "A colour map, as for TD_PLOT.").or_else("viridis"),
            real("RANGE", "The values that are darkest and brightest, by default each field's least and greatest.")
                .list(2, 2),
            real("RED", "The range of that channel.").list(2, 2),
            real("GREEN", "Likewise.").list(2, 2),
            real("BLUE", "Likewise.").list(2, 2),
            flag("FLIPX", "Mirrors left and right."),
            flag("FLIPY", "Mirrors top and bottom."),
        },
    .example = "EXECUTE FUNCTION TD_MATRIX2IMAGE(\n  " GRID_SPEC ",\n  FUNC_PARAMS(COLORMAP('magma')))",
    .bind = [](Call& call) -> Kernel { return MatrixPainter(call); },
});

const Registration image_to_matrix({
    .name = "TD_IMAGE2MATRIX",
    .id = 808,
    .family = Family::Utilities,
    .summary = "A row for each pixel of PNG or JPEG files, of up to 16 MB and 4 million pixels each. Gray is "
               "0.299 red + 0.587 green + 0.114 blue. Alpha is dropped, and 16 bits become 8.",
    .results = "The input's other columns, `y` from the top and `x` from the left, and `gray` or `red`, `green` and "
               "`blue`, from 0 to 255.",
    .inputs = {{.description = "Identifiers, and the file as `bytea`.", .contents = MultivarAnytype, .raw = true}},
    .parameters = {choice("OUTPUT", {"gray", "rgb"}, "The channels.").or_else("gray")},
    .form = Form::Table,
    .example = "SELECT * FROM TD_IMAGE2MATRIX(ON (SELECT id, image FROM photos) USING OUTPUT('rgb')) AS t",
    .bind = bind_image_to_matrix,
});

}  // namespace
}  // namespace scidb::uaf
