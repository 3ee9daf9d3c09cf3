#include "uaf/functions/plot.h"

#include <algorithm>
#include <cmath>

#include "array/text.h"
#include "engine/expression/functions.h"
#include "engine/runtime.h"
#include "numeric/axis/wall_clock.h"
#include "plot/marks.h"
#include "plot/quantity.h"
#include "uaf/functions/pictures.h"
#include "uaf/functions/signal_columns.h"
#include "uaf/values.h"

namespace scidb::uaf {
namespace {

constexpr size_t most_series = 1024;
constexpr int longest_grid_side = 32;

// Nothing if the parameter is absent, and an error if `find` makes nothing of it.
template <class T>
std::optional<T> looked_up(const Arguments& arguments, std::string_view name,
                           std::optional<T> (*find)(std::string_view), std::string_view allowed) {
  if (!arguments.has(name)) return std::nullopt;
  if (std::optional<T> found = find(arguments.text(name))) return found;
  throw error(sqlstate::invalid_parameter, "{} must be {}, not {}", name, allowed, quote_text(arguments.text(name)));
}

// A parameter of its own overrides what FORMAT says.
SeriesStyle line_style_in(const Arguments& arguments) {
  SeriesStyle style = {};
  style.format =
      looked_up(arguments, "FORMAT", plot::StyleFormat::parse, "a colour, a line style and a marker, as in 'r--o'")
          .value_or(plot::StyleFormat());
  if (const auto colour =
          looked_up(arguments, "COLOR", plot::find_colour, "like 'r', 'C0', 'tab:blue', 'teal' or '#1f77b4'"))
    style.format.colour = colour;
  if (const auto dash = looked_up(arguments, "LINESTYLE", plot::find_dash, "'-', '--', '-.', ':' or 'none'"))
    style.format.dash = dash;
  if (arguments.has("LINEWIDTH")) style.line_width = arguments.real("LINEWIDTH");
  return style;
}

SeriesStyle series_style_in(const Arguments& arguments) {
  SeriesStyle style = line_style_in(arguments);
  if (const auto marker =
          looked_up(arguments, "MARKER", plot::find_marker, fmt::format("one of {} or 'none'", plot::marker_symbols)))
    style.format.marker = marker;
  if (arguments.has("MARKERSIZE")) style.marker_size = arguments.real("MARKERSIZE");
  return style;
}

double end_of_range(const Value& end, const std::string& name, plot::Quantity quantity) {
  if (counts_time(quantity)) {
    const std::optional<Value> time = end.type == TypeId::String ? parse_time(end.bytes) : end;
    if (time && is_time(time->type)) {
      if (quantity != plot::Quantity::ZonedTime) return numeric::wall_clock_of(*time);
      return time->type == TypeId::DateTimeTz ? microseconds_of(*time) : numeric::utc_of(microseconds_of(*time));
    }
  } else if (const auto number = is_time(end.type) ? std::nullopt : parse_value(TypeId::Double, to_text(end))) {
    if (std::isfinite(number->as<double>())) return number->as<double>();
  }
  throw error(sqlstate::invalid_parameter, "{} takes two {}, not {}", name,
              counts_time(quantity) ? "dates or times" : "numbers", to_literal(end));
}

// `letter` is X or Y.
plot::Scale scale_in(const Arguments& arguments, const std::string& letter, const Field& shown) {
  plot::Scale scale = {.label = arguments.text_or(letter + "LABEL", shown.name),
                       .quantity = plot::quantity_of(shown.type.id),
                       .flipped = arguments.flag("FLIP" + letter)};
  const std::string range = letter + "RANGE", format = letter + "FORMAT";
  if (const std::span<const Value> ends = arguments.scalars(range); !ends.empty()) {
    const double first = end_of_range(ends[0], range, scale.quantity),
                 last = end_of_range(ends[1], range, scale.quantity);
    if (first == last) throw error(sqlstate::invalid_parameter, "the ends of {} must differ", range);
    scale.limits = {std::min(first, last), std::max(first, last)};
    scale.flipped ^= first > last;
  }
  if (arguments.text_or(format).empty()) return scale;
  scale.format = plot::TickFormat::parse(arguments.text(format), scale.quantity);
  if (scale.format) return scale;
  if (arguments.text(format).size() > plot::TickFormat::longest)
    throw error(sqlstate::limit_exceeded, "{} may have at most {} bytes", format, plot::TickFormat::longest);
  throw error(sqlstate::invalid_parameter, "{} must be like {}, not {}", format,
              counts_time(scale.quantity) ? "'YYYY-MM-DD HH24:MI' or '%b %Y'" : "'$9,999.99', '%.2f' or '{x:,.0f}'",
              quote_text(arguments.text(format)));
}

void check_input(const Input& input, size_t number, PlotType kind, const std::string& type) {
  const bool needs_matrix = kind == PlotType::Mesh || kind == PlotType::Wiggle;
  if (kind != PlotType::Geometry && needs_matrix != input.is_matrix())
    throw error(sqlstate::invalid_parameter, "TYPE '{}' draws a {}, which input {} is not", type,
                needs_matrix ? "matrix" : "series", number);
  const size_t most_fields = needs_matrix                                                  ? 1 + is_paired(input)
                             : kind == PlotType::Correlation || kind == PlotType::Geometry ? 2
                                                                                           : SIZE_MAX;
  if (input.fields.size() > most_fields)
    throw error(sqlstate::invalid_parameter, "TYPE '{}' takes at most {} fields, not {}", type, most_fields,
                input.fields.size());
  for (const Field& field : input.fields) {
    const bool needs_geometry = kind == PlotType::Geometry && &field == input.fields.data();
    const TypeId id = field.type.id;
    if (needs_geometry ? (id == TypeId::String || id == TypeId::Sql) && !input.is_matrix()
                       : is_numeric(id) || is_time(id))
      continue;
    throw error(sqlstate::type_mismatch, "TYPE '{}' needs {}, but \"{}\" is {}", type,
                needs_geometry ? "a series of geometries under CONTENT(MULTIVAR_ANYTYPE)" : "numbers", field.name,
                type_name(field.type));
  }
}

plot::Panel panel_in(const Arguments& arguments, const Input& input, PlotType type) {
  const bool is_map = type == PlotType::Geometry;
  Field up = input.is_matrix() ? input.column_axis : input.fields[0];
  if (!input.is_matrix() && input.fields.size() > 1 && type != PlotType::Correlation) up.name.clear();
  const Arguments& colours = arguments.record("COLORMAP");
  plot::Panel panel = {
      .title = arguments.text_or("TITLE"),
      .x = scale_in(arguments, "X", is_map ? Field() : input.axis),
      .y = scale_in(arguments, "Y", is_map ? Field() : up),
      .colouring = {colour_map_in(colours, "NAME"), limits_in(colours, "RANGE"), colours.flag("COLORBAR"),
                    input.content & complex_contents ? "amplitude"
                                                     : input.fields[is_map ? input.fields.size() - 1 : 0].name},
      .has_zero_line = type == PlotType::Bar || type == PlotType::Correlation,
      .keeps_shapes = is_map};
  if (arguments.has("LEGEND")) panel.legend = static_cast<plot::LegendPlace>(arguments.choice("LEGEND"));
  if (arguments.has("GRID"))
    panel.grid =
        line_style_in(arguments.record("GRID")).over({.colour = plot::Colour::of(0xb0b0b0), .line_width = 0.8});
  if (const std::vector<int64_t> span = arguments.integers("SPAN"); !span.empty())
    panel.cells.columns = span[0], panel.cells.rows = span[1];
  return panel;
}

Plot plot_in(const Arguments& arguments, const Call& call, size_t input) {
  if (input >= call.input_count())
    throw error(sqlstate::invalid_parameter, "ID must be from 1 to {}, the count of inputs, not {}", call.input_count(),
                input + 1);
  const bool is_mesh = !arguments.has("TYPE") && call.input(input).is_matrix();
  const PlotType type = is_mesh ? PlotType::Mesh : static_cast<PlotType>(arguments.choice("TYPE"));
  check_input(call.input(input), input + 1, type, is_mesh ? "mesh" : arguments.text("TYPE"));
  Plot plot = {.input = input,
               .type = type,
               .panel = panel_in(arguments, call.input(input), type),
               .style = series_style_in(arguments),
               .series = {},
               .wiggle_scale = arguments.record("WIGGLE").real("SCALE"),
               .fills_wiggles = arguments.record("WIGGLE").flag("FILL")};
  size_t place = 0;
  for (const Arguments& series : arguments.records("SERIES")) {
    SeriesStyle& style = plot.series[series.has("ID") ? series.count("ID") - 1 : place] = series_style_in(series);
    if (series.has("NAME")) style.name = series.text("NAME");
    ++place;
  }
  return plot;
}

bool overlap(const plot::Cells& a, const plot::Cells& b) {
  return a.column < b.column + b.columns && b.column < a.column + a.columns && a.row < b.row + b.rows &&
         b.row < a.row + a.rows;
}

class Plotter {
 public:
  explicit Plotter(Call& call) : format_(static_cast<plot::ImageFormat>(call.arguments().choice("IMAGE"))) {
    const Arguments& arguments = call.arguments();
    figure_ = {.title = arguments.text_or("TITLE"),
               .width = static_cast<int>(arguments.integer("WIDTH")),
               .height = static_cast<int>(arguments.integer("HEIGHT")),
               .dots_per_inch = arguments.real("DPI")};
    if (arguments.count("WIDTH") * arguments.count("HEIGHT") > most_pixels)
      throw error(sqlstate::invalid_parameter, "WIDTH times HEIGHT must be at most {}, not {} by {}", most_pixels,
                  figure_.width, figure_.height);
    const std::span<const Arguments> entries = arguments.records("PLOTS");
    if (std::max(entries.size(), call.input_count()) > most_series)
      throw error(sqlstate::limit_exceeded, "there may be at most {} inputs and PLOTS", most_series);
    for (const Arguments& entry : entries) plots_.push_back(plot_in(entry, call, entry.count("ID") - 1));
    for (size_t input = 0; entries.empty() && input < call.input_count(); ++input)
      plots_.push_back(plot_in(arguments.record("PLOTS"), call, input));
    size_grid(arguments);
    place_plots(entries);
    call.layer().add("IMAGE", TypeId::Binary);
  }

  void operator()(Instance& instance) const {
    check_series(instance);
    plot::Figure figure = figure_;
    PlotData data;
    for (size_t place = 0; place < plots_.size(); ++place)
      plots_[place].add_marks(instance.all(plots_[place].input), figure.panels[panels_[place]], data);
    for (plot::Panel& panel : figure.panels) {
      const auto named = std::count_if(panel.marks.begin(), panel.marks.end(),
                                       [](const plot::Mark& mark) { return !plot::name_of(mark).empty(); });
      if (!panel.legend && named > 1 && named <= most_unasked_entries) panel.legend = plot::LegendPlace::Best;
    }
    instance.add_row(primary, {plot::draw(figure, format_)});
  }

 private:
  // Past this, colours repeat and a legend tells nothing.
  static constexpr int most_unasked_entries = 10;

  void check_series(Instance& instance) const {
    size_t count = 0;
    for (const Plot& plot : plots_) {
      const std::span<const Series> instances = instance.all(plot.input);
      count += instances.size();
      if (instances.empty()) instance.warn(fmt::format("input {} has no series to draw", plot.input + 1));
      if (plot.type == PlotType::Mesh && instances.size() > 1)
        instance.warn(fmt::format("input {} has {} matrices, and a later mesh covers an earlier one", plot.input + 1,
                                  instances.size()));
    }
    if (count <= most_series) return;
    throw error(sqlstate::limit_exceeded, "there are {} series to draw, and the limit is {}", count, most_series)
        .with_hint("Choose some with WHERE or ID_SEQUENCE.");
  }

  // Without LAYOUT, about square, and large enough for every CELL.
  void size_grid(const Arguments& arguments) {
    if (const std::vector<int64_t> layout = arguments.integers("LAYOUT"); !layout.empty()) {
      figure_.columns = layout[0], figure_.rows = layout[1];
      return;
    }
    const std::span<const Arguments> entries = arguments.records("PLOTS");
    const bool all_placed = !entries.empty() && std::all_of(entries.begin(), entries.end(),
                                                            [](const Arguments& entry) { return entry.has("CELL"); });
    figure_.columns = all_placed ? 1 : static_cast<int>(std::sqrt(plots_.size()));
    figure_.rows = all_placed ? 1 : (plots_.size() + figure_.columns - 1) / figure_.columns;
    for (size_t place = 0; place < entries.size(); ++place) {
      const std::vector<int64_t> cell =
          entries[place].has("CELL") ? entries[place].integers("CELL") : std::vector<int64_t>{1, 1};
      figure_.columns = std::max<int>(figure_.columns, cell[0] - 1 + plots_[place].panel.cells.columns);
      figure_.rows = std::max<int>(figure_.rows, cell[1] - 1 + plots_[place].panel.cells.rows);
    }
  }

  void place_plots(std::span<const Arguments> entries) {
    panels_.resize(plots_.size());
    for (const bool with_cell : {true, false}) {
      for (size_t place = 0; place < plots_.size(); ++place) {
        const std::vector<int64_t> cell = entries.empty() ? std::vector<int64_t>() : entries[place].integers("CELL");
        if (cell.empty() == with_cell) continue;
        plot::Panel& panel = plots_[place].panel;
        if (with_cell) panel.cells.column = cell[0] - 1, panel.cells.row = cell[1] - 1;
        if (!with_cell) find_room(panel.cells);
        panels_[place] = panel_for(panel);
      }
    }
  }

  std::vector<plot::Panel>::iterator panel_under(const plot::Cells& cells) {
    return std::find_if(figure_.panels.begin(), figure_.panels.end(),
                        [&](const plot::Panel& panel) { return overlap(panel.cells, cells); });
  }

  // Row by row. In a layout of one cell, all share it.
  void find_room(plot::Cells& cells) {
    if (figure_.columns * figure_.rows == 1) return;
    for (cells.row = 0; cells.row + cells.rows <= figure_.rows; ++cells.row) {
      checkpoint();
      for (cells.column = 0; cells.column + cells.columns <= figure_.columns; ++cells.column) {
        if (panel_under(cells) == figure_.panels.end()) return;
      }
    }
    throw error(sqlstate::invalid_parameter, "LAYOUT({}, {}) has no room for all {} PLOTS", figure_.columns,
                figure_.rows, plots_.size());
  }

  // Plots in the same cell are drawn together, with the scales and the titles of the first.
  size_t panel_for(const plot::Panel& panel) {
    const plot::Cells& cells = panel.cells;
    const std::string name = fmt::format("the plot in CELL({}, {})", cells.column + 1, cells.row + 1);
    if (cells.column + cells.columns > figure_.columns || cells.row + cells.rows > figure_.rows)
      throw error(sqlstate::invalid_parameter, "{} reaches outside LAYOUT({}, {})", name, figure_.columns,
                  figure_.rows);
    const auto other = panel_under(cells);
    if (other == figure_.panels.end()) {
      figure_.panels.push_back(panel);
      return figure_.panels.size() - 1;
    }
    if (other->cells.column != cells.column || other->cells.row != cells.row)
      throw error(sqlstate::invalid_parameter, "{} overlaps the SPAN of another", name);
    if (counts_time(other->x.quantity) != counts_time(panel.x.quantity))
      throw error(sqlstate::invalid_parameter, "{} cannot share it, as only one of the two has a time axis", name);
    if (!other->legend) other->legend = panel.legend;
    return other - figure_.panels.begin();
  }

  plot::ImageFormat format_;
  plot::Figure figure_;  // its panels have no marks
  std::vector<Plot> plots_;
  std::vector<size_t> panels_;  // of each plot
};

std::vector<Parameter> line_parameters() {
  return {text("FORMAT", "A colour, a line style and a marker in matplotlib's short form, as in `r--o`."),
          text("COLOR", "A letter, `C0` to `C9`, `tab:blue`, a name of CSS, `#rrggbb`, or a gray from `0` to `1`."),
          text("LINESTYLE", "`-`, `--`, `-.`, `:`, their names, or `none`."),
          real("LINEWIDTH", "In points: by default 1.5, and 0.8 for a grid.").between(0, 100)};
}

std::vector<Parameter> series_parameters() {
  return joined(line_parameters(), {text("MARKER", "One of matplotlib's, such as `o`, `.`, `s`, `^`, `x` or `+`."),
                                    real("MARKERSIZE", "In points, by default 6.").between(0, 100)});
}

Parameter plots_parameter() {
  const Parameter plots = records(
      "PLOTS",
      {integer("ID", "The input, from 1.").at_least(1).or_else("1"),
       choice("TYPE", {"line", "scatter", "bar", "corr", "mesh", "wiggle", "geometry"},
              "For a matrix the default is mesh.")
           .or_else("line"),
       integer("CELL", "The column and the row, from 1 at the top left. By default the next that is free.")
           .between(1, longest_grid_side)
           .list(2, 2),
       integer("SPAN", "The columns and the rows that it covers.").between(1, longest_grid_side).list(2, 2),
       text("TITLE", "Above the plot."), text("XLABEL", "By default the name of the axis."),
       text("YLABEL", "By default the name of the field."),
       text("XFORMAT",
            "Of the ticks: `YYYY-MM-DD HH24:MI` or `%b %Y` for times; `$9,999.99`, `%.2f` or `{x:,.0f}` for numbers."),
       text("YFORMAT", "Likewise."), scalar("XRANGE", "Two numbers, or two dates or times.").list(2, 2),
       scalar("YRANGE", "Likewise.").list(2, 2), flag("FLIPX", "Runs from right to left."),
       flag("FLIPY", "Runs downwards."),
       choice("LEGEND",
              {"best", "upper right", "upper left", "lower left", "lower right", "right", "center left", "center right",
               "lower center", "upper center", "center"},
              "Where the legend stands. By default there is one for 2 to 10 series."),
       with_members(record("GRID", {}, "Lines at the ticks."), line_parameters()),
       record("COLORMAP",
              {text("NAME", "One of matplotlib's common maps, with `_r` for its reverse.").or_else("viridis"),
               flag("COLORBAR", "Shows the scale.").or_else("1"), real("RANGE", "The values at its ends.").list(2, 2)},
              "The colours of a mesh, or of geometries with values."),
       record("WIGGLE",
              {flag("FILL", "Fills the swings to the right."),
               real("SCALE", "At 1 the largest swing reaches the next trace.").above(0).or_else("1")},
              "For that type."),
       with_members(
           records("SERIES",
                   {integer("ID", "Counts the fields of each instance in turn, from 1. By default the entry's place.")
                        .at_least(1),
                    text("NAME", "In the legend.")},
                   "Styles for single series, over those of the plot."),
           series_parameters())},
      "By default one for each input. Plots in one cell are drawn together.");
  return with_members(plots, series_parameters());
}

const Registration plot_function({
    .name = "TD_PLOT",
    .id = 806,
    .family = Family::Utilities,
    .summary =
        "Draws series and matrices, with ROW_AXIS from left to right. `line`, `scatter` and `bar` draw each field "
        "of each instance, and leave gaps at nulls; `line` shades between fields named like `lo_80` and `hi_80`. "
        "`corr` takes a correlation and its `conf_off`. `mesh` colours the cells of a matrix, and `wiggle` draws "
        "a trace for each value of its ROW_AXIS. `geometry` takes well-known text, points, paths or polygons, "
        "and perhaps a number that colours each. [Plots](plots.md) shows them.",
    .results = "One row with null identifiers, whose `image` is the file.",
    .inputs = {{.description = "Any number of series or matrices, with up to 1,024 instances in all.",
                .takes = Takes::Series | Takes::Matrix,
                .contents = all_contents,
                .nulls = OnFlaw::Accept,
                .duplicates = OnFlaw::Accept}},
    .parameters =
        {
            text("TITLE", "Above the figure."),
            integer("LAYOUT", "The columns and the rows of a grid of plots.").between(1, longest_grid_side).list(2, 2),
            choice("IMAGE", {"PNG", "JPG", "SVG"}, "The format.").or_else("PNG"),
            integer("WIDTH", "In pixels.").between(300, 4096).or_else("640"),
            integer("HEIGHT", "In pixels, of which there may be 4 million.").between(300, 4096).or_else("480"),
            real("DPI", "Sizes text, lines and markers.").between(72, 300).or_else("100"),
            plots_parameter(),
        },
    .scope = Scope::Together,
    .example = R"(EXECUTE FUNCTION TD_PLOT(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(units), CONTENT(REAL))),
  FUNC_PARAMS(TITLE('Daily sales'), IMAGE('svg'), PLOTS[(GRID(FORMAT(':')), SERIES[(ID(2), FORMAT('r--'))])])))",
    .bind = [](Call& call) -> Kernel { return Plotter(call); },
});

}  // namespace
}  // namespace scidb::uaf
