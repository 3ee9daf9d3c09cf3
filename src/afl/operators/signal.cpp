#include "engine/signal/signal.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "afl/call.h"
#include "afl/operators/arguments.h"
#include "array/labels.h"
#include "array/text.h"
#include "engine/expression/functions.h"
#include "engine/nodes/nodes.h"
#include "engine/read.h"
#include "numeric/axis/steps.h"
#include "numeric/interpolation.h"
#include "numeric/transformer.h"
#include "numeric/wavelets.h"

namespace scidb::afl {
namespace {

NodePtr as_doubles(const Call& call, const NodePtr& input) {
  std::vector<Attribute> attributes;
  std::vector<ExpressionPtr> values;
  for (const Attribute& attribute : input->schema().attributes) {
    values.push_back(real_attribute(call, input->schema(), values.size()));
    attributes.push_back({.name = attribute.name, .type = TypeId::Double, .nullable = attribute.nullable});
  }
  return make_compute(input, std::move(attributes), std::move(values));
}

// The dimensions that are named next. One that is named twice counts once. An option may follow as a bare word, which
// is how the SQL functions pass it.
std::vector<size_t> named_axes(Call& call, const Schema& schema, bool takes_option = true) {
  std::vector<size_t> axes;
  while (call.next_is(Syntax::Kind::Name)) {
    if (takes_option && call.remaining() == 1 && !call.binder().find_field(call.peek(), schema)) break;
    const size_t axis = call.dimension(schema);
    if (std::find(axes.begin(), axes.end(), axis) == axes.end()) axes.push_back(axis);
  }
  return axes;
}

std::vector<size_t> last_axes(const Schema& schema, size_t count) {
  std::vector<size_t> axes(count);
  std::iota(axes.begin(), axes.end(), schema.rank() - count);
  return axes;
}

std::vector<size_t> named_or_all_axes(Call& call, const Schema& schema, bool takes_option) {
  const std::vector<size_t> axes = named_axes(call, schema, takes_option);
  return axes.empty() ? last_axes(schema, schema.rank()) : axes;
}

std::string option(Call& call, std::string_view keyword, std::string_view otherwise) {
  const Syntax* phrase = call.optional(keyword);
  return phrase ? to_lower(name_or_text(call, *phrase)) : std::string(otherwise);
}

Vector<double> numbers_in(const Column& labels) {
  return numeric::numbers_of(is_time(labels.type) ? labels : cast_column(labels, TypeId::Double));
}

// Labels that were stored in single precision are even to within its rounding.
std::optional<size_t> first_uneven_label(const Column& labels) {
  if (is_time(labels.type)) {
    if (labels.size < 2 || compare(labels, 0, labels, 1) < 0) return numeric::first_uneven_step(labels);
    Vector<Row> backwards(labels.size);
    std::iota(backwards.rbegin(), backwards.rend(), 0);
    const std::optional<size_t> row = numeric::first_uneven_step(take(labels, backwards));
    return row ? std::optional(labels.size - *row) : std::nullopt;
  }
  const Vector<double> values = numbers_in(labels);
  const double precision = labels.type == TypeId::Float ? 5e-7 : 1e-15;
  for (size_t row = 2; row < values.size(); ++row) {
    const double step = values[1] - values[0];
    const double slack = 1e-6 * std::abs(step) + precision * std::max(std::abs(values[0]), std::abs(values[row]));
    if (!(std::abs(values[row] - values[row - 1] - step) <= slack)) return row;
  }
  return std::nullopt;
}

void require_regular(const Call& call, const Dimension& axis) {
  if (!axis.labels || !(is_number(axis.label_type) || is_time(axis.label_type))) return;
  if (const std::optional<size_t> row = first_uneven_label(axis.labels)) {
    throw error(sqlstate::data_exception, "{}: dimension \"{}\" is irregular: its step changes between {} and {}",
                call.name(), axis.name, to_literal(axis.labels.at(*row - 1)), to_literal(axis.labels.at(*row)))
        .with_hint("Use interpolate() first, or relabel() with null to count positions.");
  }
}

// 0 if only the cells can tell.
int64_t known_length(const Call& call, const Dimension& axis) {
  const bool is_known = axis.is_labelled() ? !call.binder().describing() : !axis.is_unbounded();
  return is_known ? axis.usable_range().length() : 0;
}

// The step's result, over a plain axis from 0.
NodePtr transformed(const Call& call, const NodePtr& input, std::vector<Attribute> attributes, LineStep step) {
  Schema schema = {std::move(attributes), input->schema().dimensions};
  Dimension& axis = schema.dimensions[step.axis];
  require_regular(call, axis);
  const int64_t length = known_length(call, axis);
  const auto result_length = length > 0 ? static_cast<int64_t>(step.result_length(length)) : 0;
  if (length > 0 && result_length == 0)
    throw call.error(sqlstate::invalid_parameter, "dimension \"{}\" is too short", axis.name);
  axis = {.name = axis.name,
          .range = {0, result_length > 0 ? clamp_coordinate(result_length - 1) : max_coordinate},
          .qualifiers = axis.qualifiers};
  return make_line_step(input, std::move(schema), std::move(step));
}

// With `halves`, the input is real, and only bins 0 to length / 2 are made.
NodePtr fourier_step(const Call& call, const NodePtr& input, size_t axis, numeric::Direction direction,
                     bool halves = false) {
  const auto kernel = [=, transformer = numeric::Transformer()](const LineBatch& lines) {
    const numeric::ConstParts sources = {lines.inputs[0], lines.inputs.size() > 1 ? lines.inputs[1] : nullptr};
    const numeric::Parts targets = {lines.results[0], lines.results[1]};
    for (size_t line = 0; line < lines.count; ++line) {
      checkpoint();
      const numeric::ConstParts source = sources.from(line * lines.length);
      const numeric::Parts target = targets.from(line * lines.result_length);
      halves ? transformer.transform_to_half(lines.length, source.real, target, direction)
             : transformer.transform_line(lines.length, source, target, direction);
    }
  };
  return transformed(
      call, input, {result_named("real"), result_named("imag")},
      {std::string(call.name()), axis, [=](size_t length) { return halves ? length / 2 + 1 : length; }, kernel});
}

NodePtr bind_fourier(Call& call, numeric::Direction direction) {
  NodePtr node = as_doubles(call, call.array());
  if (node->schema().attributes.size() > 2) {
    throw call.error(sqlstate::invalid_parameter, "it takes one attribute, or a real and an imaginary part, not {}",
                     node->schema().attributes.size());
  }
  std::vector<size_t> axes = named_or_all_axes(call, node->schema(), false);
  // The last axis comes first, as its lines lie in one piece.
  std::sort(axes.rbegin(), axes.rend());
  std::span<const size_t> rest = axes;
  const auto length_of = [&](size_t axis) { return known_length(call, node->schema().dimensions[axis]); };
  if (axes.size() > 1 && node->schema().attributes.size() == 1 && length_of(axes[0]) > 0 && length_of(axes[1]) > 0) {
    const NodePtr half = fourier_step(call, fourier_step(call, node, axes[0], direction, true), axes[1], direction);
    node = make_conjugate_halves(half, axes[0], length_of(axes[0]), axes[1]);
    rest = rest.subspan(2);
  }
  for (const size_t axis : rest) node = fourier_step(call, node, axis, direction);
  return node;
}

struct WaveletChoice {
  numeric::Wavelet wavelet;
  std::vector<size_t> axes;
  numeric::Extension extension;
};

WaveletChoice wavelet_choice(Call& call, const Schema& schema) {
  const std::string name = name_or_text(call, call.next("a wavelet"));
  std::optional<numeric::Wavelet> wavelet = numeric::find_wavelet(name);
  if (!wavelet) {
    throw call.error(sqlstate::invalid_parameter, "there is no wavelet {}", quote_text(name))
        .with_hint(fmt::format("The wavelets are {}.", numeric::wavelet_names));
  }
  std::vector<size_t> axes = named_or_all_axes(call, schema, true);
  const std::string mode = option(call, "mode", "symmetric");
  const std::optional<numeric::Extension> extension = numeric::find_extension(mode);
  if (!extension) {
    throw call.error(sqlstate::invalid_parameter, "there is no mode {}", quote_text(mode))
        .with_hint(fmt::format("The modes are {}.", numeric::extension_names));
  }
  return {std::move(*wavelet), std::move(axes), *extension};
}

NodePtr bind_dwt(Call& call) {
  NodePtr node = as_doubles(call, call.array());
  const WaveletChoice choice = wavelet_choice(call, node->schema());
  const auto band_length = [=](size_t length) {
    return numeric::band_length(length, choice.wavelet.analysis.low.size(), choice.extension);
  };
  const auto kernel = [=](const LineBatch& lines) {
    for (size_t at = 0; at < lines.inputs.size(); ++at) {
      numeric::analyse(choice.wavelet.analysis, choice.extension, {lines.count, lines.length, 1}, lines.inputs[at],
                       lines.results[2 * at], lines.results[2 * at + 1]);
    }
  };
  for (const size_t axis : choice.axes) {
    std::vector<Attribute> bands;
    for (const Attribute& attribute : node->schema().attributes) {
      for (const char band : {'a', 'd'})
        bands.push_back(result_named(attribute.name + (axis == choice.axes[0] ? "_" : "") + band));
    }
    check_limits({bands, node->schema().dimensions});
    node = transformed(call, node, std::move(bands), {"dwt", axis, band_length, kernel});
  }
  return node;
}

// Without the letter that dwt added.
std::string restored_name(std::string name) {
  if (!name.ends_with('a') || name.find('_', 1) == std::string::npos) return name;
  name.pop_back();
  if (name.ends_with('_')) name.pop_back();
  return name;
}

NodePtr bind_idwt(Call& call) {
  NodePtr node = as_doubles(call, call.array());
  const WaveletChoice choice = wavelet_choice(call, node->schema());
  const auto restored_length = [=](size_t length) {
    return numeric::restored_length(length, choice.wavelet.synthesis.low.size(), choice.extension);
  };
  const auto kernel = [=](const LineBatch& lines) {
    for (size_t at = 0; at < lines.results.size(); ++at) {
      numeric::synthesise(choice.wavelet.synthesis, choice.extension, {lines.count, lines.length, 1},
                          lines.inputs[2 * at], lines.inputs[2 * at + 1], lines.result_length, lines.results[at]);
    }
  };
  for (auto axis = choice.axes.rbegin(); axis != choice.axes.rend(); ++axis) {
    const std::vector<Attribute>& bands = node->schema().attributes;
    if (bands.size() % 2 != 0) {
      throw call.error(sqlstate::invalid_parameter, "dimension \"{}\" needs its attributes in pairs of bands",
                       node->schema().dimensions[*axis].name);
    }
    std::vector<Attribute> restored;
    for (size_t at = 0; at < bands.size(); at += 2) restored.push_back(result_named(restored_name(bands[at].name)));
    node = transformed(call, node, std::move(restored), {"idwt", *axis, restored_length, kernel});
  }
  return node;
}

// By default the array's dimensions of the same names if it has them all, and else its last ones.
std::vector<size_t> kernel_axes(Call& call, const Schema& array, const Schema& kernel) {
  std::vector<size_t> axes = named_axes(call, array);
  if (axes.empty() && kernel.rank() <= array.rank()) {
    for (const Dimension& own : kernel.dimensions) {
      const auto same = std::find_if(array.dimensions.begin(), array.dimensions.end(),
                                     [&](const Dimension& other) { return other.name == own.name; });
      const size_t axis = same - array.dimensions.begin();
      if (axis < array.rank() && std::find(axes.begin(), axes.end(), axis) == axes.end()) axes.push_back(axis);
    }
    if (axes.size() < kernel.rank()) axes = last_axes(array, kernel.rank());
  }
  if (axes.size() != kernel.rank()) {
    throw call.error(sqlstate::invalid_parameter, "the kernel has {} dimensions, so it cannot run along {}",
                     kernel.rank(), axes.empty() ? array.rank() : axes.size());
  }
  return axes;
}

// Gives the axis the range of the result, and returns where that puts the kernel's first cell.
Coordinate fit_axis(const Call& call, Dimension& axis, int64_t taps, std::string_view mode) {
  if (mode == "same") return -((taps - 1) / 2);
  const Range range = axis.usable_range();
  const bool stays_unbounded = axis.is_unbounded() && (!axis.is_labelled() || call.binder().describing());
  if (stays_unbounded && mode == "valid" && !axis.is_labelled())
    throw call.error(sqlstate::invalid_parameter, "dimension \"{}\" is unbounded, so it has no valid part", axis.name);
  const Coordinate high = clamp_coordinate(__int128{range.high} + (mode == "full" ? taps - 1 : 1 - taps));
  if (high < range.low && !call.binder().describing())
    throw call.error(sqlstate::invalid_parameter, "dimension \"{}\" is shorter than the kernel", axis.name);
  axis = {.name = axis.name,
          .range = {range.low, stays_unbounded ? max_coordinate : std::max(high, range.low)},
          .qualifiers = axis.qualifiers};
  return mode == "full" ? 0 : 1 - taps;
}

NodePtr bind_convolve(Call& call) {
  const NodePtr input = as_doubles(call, call.array()), kernel = as_doubles(call, call.array());
  if (kernel->schema().attributes.size() != 1)
    throw call.error(sqlstate::invalid_parameter, "a kernel has one attribute, not {}",
                     kernel->schema().attributes.size());
  const std::vector<size_t> axes = kernel_axes(call, input->schema(), kernel->schema());
  const std::string mode = option(call, "mode", "full");
  if (mode != "full" && mode != "same" && mode != "valid")
    throw call.error(sqlstate::invalid_parameter, "the mode is 'full', 'same' or 'valid', not {}", quote_text(mode));
  Schema schema = {input->schema().attributes, input->schema().dimensions};
  for (Attribute& attribute : schema.attributes) attribute.nullable = false;
  std::vector<Dimension> spread(schema.rank(), {"none", {0, 0}});
  std::vector<AxisMap> maps;
  Point origin(schema.rank());
  for (const size_t axis : axes) {
    const Dimension& own = kernel->schema().dimensions[maps.size()];
    if (own.is_unbounded() && !own.is_labelled())
      throw call.error(sqlstate::invalid_parameter, "the kernel's dimension \"{}\" is unbounded", own.name);
    require_regular(call, schema.dimensions[axis]);
    spread[axis] = own;
    maps.push_back(AxisMap::identity(axis));
    origin[axis] = fit_axis(call, schema.dimensions[axis], std::max<int64_t>(1, own.usable_range().length()), mode);
  }
  return make_convolution(input, make_remap(kernel, std::move(spread), std::move(maps)), std::move(origin),
                          std::move(schema));
}

numeric::InterpolationRule interpolation_rule(Call& call) {
  using enum numeric::Interpolation;
  const std::string name = option(call, "method", "linear");
  for (const auto& [known, method] :
       {std::pair("linear", Linear), {"nearest", Nearest}, {"lag", Lag}, {"lead", Lead}, {"spline", Spline}}) {
    if (name == known) return {method};
  }
  throw call.error(sqlstate::invalid_parameter, "the method is 'linear', 'nearest', 'lag', 'lead' or 'spline', not {}",
                   quote_text(name));
}

const Dimension* labelled_like(const Schema& target, const Dimension& axis) {
  for (const Dimension& dimension : target.dimensions) {
    if (dimension.is_labelled() && dimension.name == axis.name) return &dimension;
  }
  return nullptr;
}

// The axis with the labels that the target holds for it.
Dimension target_axis(const Call& call, const NodePtr& target, const Dimension& axis) {
  const Schema& schema = target->schema();
  if (const Dimension* same = labelled_like(schema, axis)) return *same;
  if (schema.rank() != 1)
    throw call.error(sqlstate::invalid_parameter, "the target has no labelled dimension \"{}\", and is not a list",
                     axis.name);
  Dimension result = schema.dimensions[0];
  if (!result.is_labelled())
    result = {.name = axis.name, .label_type = schema.attributes[0].type.id, .properties = axis.properties};
  if (!schema.dimensions[0].is_labelled() && !call.binder().describing()) {
    const Tile cells = read_all(*target);
    if (cells.size == 0) throw call.error(sqlstate::invalid_parameter, "the target has no cells");
    result.labels = cells.columns[0];
    if (result.labels.missing && count_zeros(result.labels.missing_bytes(), cells.size) < cells.size)
      throw call.error(sqlstate::not_null_violation, "the target has a null, which cannot be a label");
    result.labels.missing = {};
    result.range = {0, static_cast<Coordinate>(cells.size) - 1};
  }
  result.name = axis.name;
  return result;
}

// Holds each line's knots in rising order.
class LineInterpolator {
 public:
  struct Plan {
    Vector<double> labels, places;  // without labels, a position is its own
    Coordinate first_position;
    numeric::InterpolationRule rule;
    bool needs_sorting;
  };

  explicit LineInterpolator(std::shared_ptr<const Plan> plan) : plan_(std::move(plan)) {}

  void operator()(const LineBatch& lines) {
    for (size_t attribute = 0; attribute < lines.inputs.size(); ++attribute) {
      for (size_t line = 0; line < lines.count; ++line) {
        collect(lines.inputs[attribute] + line * lines.length, lines);
        const std::span<double> result(lines.results[attribute] + line * lines.result_length, lines.result_length);
        if (knots_.empty()) std::fill(result.begin(), result.end(), NAN);
        if (!knots_.empty()) numeric::Interpolator(knots_, values_, plan_->rule).evaluate(plan_->places, result);
      }
    }
  }

 private:
  void collect(const double* values, const LineBatch& lines) {
    knots_.clear(), values_.clear();
    numeric::for_each_index(lines.length, [&](size_t at) {
      if (std::isnan(values[at])) return;
      const Coordinate place = lines.places ? lines.places[at] : at;
      knots_.push_back(plan_->labels.empty() ? plan_->first_position + place : plan_->labels[place]);
      values_.push_back(values[at]);
    });
    if (!plan_->needs_sorting) return;
    Vector<std::pair<double, double>> points(knots_.size());
    for (size_t at = 0; at < points.size(); ++at) points[points.size() - 1 - at] = {knots_[at], values_[at]};
    if (!std::is_sorted(points.begin(), points.end()))
      std::sort(points.begin(), points.end(), [](auto& a, auto& b) { return checkpoint(), a.first < b.first; });
    for (size_t at = 0; at < points.size(); ++at) std::tie(knots_[at], values_[at]) = points[at];
  }

  std::shared_ptr<const Plan> plan_;
  Vector<double> knots_, values_;
};

NodePtr interpolated(const Call& call, const NodePtr& input, size_t place, Dimension target,
                     numeric::InterpolationRule rule) {
  const Dimension& axis = input->schema().dimensions[place];
  const bool are_times = is_time(axis.value_type()) && is_time(target.label_type);
  if (!are_times && !(is_number(axis.value_type()) && is_number(target.label_type))) {
    throw call.error(sqlstate::type_mismatch,
                     "dimension \"{}\" is {} and its target {}, but both must be numbers or both times", axis.name,
                     type_name(axis.value_type()), type_name(target.label_type));
  }
  if (axis.labels) const LabelIndex refuses_repeats(axis);
  const auto plan = std::make_shared<const LineInterpolator::Plan>(
      LineInterpolator::Plan{axis.labels ? numbers_in(axis.labels) : Vector<double>(),
                             target.labels ? numbers_in(target.labels) : Vector<double>(), axis.range.low, rule,
                             axis.labels && order_of(axis.labels) != LabelOrder::Rising});
  if (!numeric::all_finite(plan->labels))
    throw call.error(sqlstate::data_exception, "dimension \"{}\" has a label that is not finite", axis.name);
  Schema schema = {input->schema().attributes, input->schema().dimensions};
  for (Attribute& attribute : schema.attributes) attribute.nullable = true;
  target.qualifiers = axis.qualifiers;
  schema.dimensions[place] = std::move(target);
  return make_line_step(input, std::move(schema),
                        {"interpolate", place, [=](size_t) { return plan->places.size(); },
                         [=](const LineBatch& lines) { LineInterpolator{plan}(lines); }, true});
}

NodePtr bind_interpolate(Call& call) {
  NodePtr node = as_doubles(call, call.array());
  const NodePtr target = call.array();
  const Schema input = node->schema();
  std::vector<size_t> axes = named_axes(call, input);
  for (size_t axis = 0, named = axes.size(); named == 0 && axis < input.rank(); ++axis) {
    if (input.rank() == 1 || labelled_like(target->schema(), input.dimensions[axis])) axes.push_back(axis);
  }
  if (axes.empty()) throw call.error(sqlstate::invalid_parameter, "name the dimension to interpolate along");
  const numeric::InterpolationRule rule = interpolation_rule(call);
  for (const size_t axis : axes)
    node = interpolated(call, node, axis, target_axis(call, target, input.dimensions[axis]), rule);
  return node;
}

const Registration fft({
    .name = "fft",
    .family = "signals",
    .signature = "fft(array [, dimension...])",
    .summary =
        "The Fourier transform along these dimensions, by default all, as NumPy's `fftn`. The input is one "
        "attribute, or a real and an imaginary part. Bin k is at position k. A line must be whole and its labels "
        "evenly spaced; one without any cell stays empty.",
    .example = "fft(build(<v:double>[t=0:3], t + 1))",
    .example_result = "{t} real,imag\n{0} 10,0\n{1} -2,2\n{2} -2,0\n{3} -2,-2\n",
    .bind = [](Call& call) { return bind_fourier(call, numeric::Direction::Forward); },
    .value_inputs = 1,
});

const Registration ifft({
    .name = "ifft",
    .family = "signals",
    .signature = "ifft(array [, dimension...])",
    .summary = "Undoes `fft`, as NumPy's `ifftn`. Positions count from 0.",
    .example = "project(ifft(fft(build(<v:double>[t=0:3], t + 1))), real)",
    .example_result = "{t} real\n{0} 1\n{1} 2\n{2} 3\n{3} 4\n",
    .bind = [](Call& call) { return bind_fourier(call, numeric::Direction::Inverse); },
    .value_inputs = 1,
});

const Registration dwt({
    .name = "dwt",
    .family = "signals",
    .signature = "dwt(array, wavelet [, dimension...] [, mode])",
    .summary = "One level of the wavelet transform along these dimensions, by default all, with the wavelets and modes "
               "of TD_DWT. Each dimension splits each attribute into an approximation and a detail: `v_a` and `v_d`, "
               "then `v_aa` to `v_dd`.",
    .example = "dwt(build(<v:double>[t=0:3], t * t), 'haar')",
    .example_result = "{t} v_a,v_d\n{0} 0.707107,-0.707107\n{1} 9.19239,-3.53553\n",
    .bind = bind_dwt,
    .value_inputs = 1,
});

const Registration idwt({
    .name = "idwt",
    .family = "signals",
    .signature = "idwt(array, wavelet [, dimension...] [, mode])",
    .summary = "Undoes `dwt` with the same arguments. An axis of odd length comes back one longer.",
    .example = "idwt(dwt(build(<v:double>[t=1:4], t * t), 'db2'), 'db2')",
    .example_result = "{t} v\n{0} 1\n{1} 4\n{2} 9\n{3} 16\n",
    .bind = bind_idwt,
    .value_inputs = 1,
});

const Registration convolve({
    .name = "convolve",
    .family = "signals",
    .signature = "convolve(array, kernel [, dimension...] [, mode])",
    .summary = "Convolves each attribute with the kernel, which runs along the dimensions named, or else those of its "
               "own names, or else the last. The mode is SciPy's: `'full'` (the default) lengthens an axis, `'valid'` "
               "shortens it, and `'same'` keeps it with its labels. Empty cells count as zeros, and a result that no "
               "cell reaches is empty.",
    .example = "convolve(build(<v:double>[x=1:3], x), build(<w:double>[i=0:1], '[1,10]', true))",
    .example_result = "{x} v\n{1} 1\n{2} 12\n{3} 23\n{4} 30\n",
    .bind = bind_convolve,
    .value_inputs = 2,
});

const Registration interpolate({
    .name = "interpolate",
    .family = "signals",
    .signature = "interpolate(array, target [, dimension...] [, method])",
    .summary = "The attributes at other labels: those of the target's labelled dimensions of the same names or, if the "
               "target is a list, its labels or else its values. The method is `'linear'` (the default), `'nearest'`, "
               "`'lag'`, `'lead'` or `'spline'` (cubic, not-a-knot). Nulls, NaNs and empty cells are bridged, and "
               "outside a line's cells the result is null.",
    .example = "interpolate(build(<v:double>[x=0:2], x * 10), build(<at:double>[i=0:2], '[0.5,1.75,3]', true), x)",
    .example_result = "{x} v\n{0.5} 5\n{1.75} 17.5\n{3} null\n",
    .bind = bind_interpolate,
    .value_inputs = 2,
});

}  // namespace
}  // namespace scidb::afl
