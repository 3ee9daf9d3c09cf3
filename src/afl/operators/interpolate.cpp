#include <algorithm>
#include <cmath>

#include "afl/operators/arguments.h"
#include "afl/operators/signal_arguments.h"
#include "array/text.h"
#include "engine/label_index.h"
#include "engine/read.h"
#include "engine/signal/signal.h"
#include "numeric/interpolation.h"
#include "numeric/sums.h"

namespace scidb::afl {
namespace {

numeric::InterpolationRule interpolation_rule(Call& call) {
  using enum numeric::Interpolation;
  const std::string name = lower_case_option(call, "method", "linear");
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
    if (result.labels.has_missing())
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
        if (knots_.empty()) {
          std::fill(result.begin(), result.end(), NAN);
        } else {
          numeric::Interpolator(knots_, values_, plan_->rule).evaluate(plan_->places, result);
        }
      }
    }
  }

 private:
  void collect(const double* values, const LineBatch& lines) {
    knots_.clear();
    values_.clear();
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
  std::vector<size_t> axes = distinct_dimensions(call, input, /*before_option=*/true);
  if (axes.empty()) {
    for (size_t axis = 0; axis < input.rank(); ++axis) {
      if (input.rank() == 1 || labelled_like(target->schema(), input.dimensions[axis])) axes.push_back(axis);
    }
  }
  if (axes.empty()) throw call.error(sqlstate::invalid_parameter, "name the dimension to interpolate along");
  const numeric::InterpolationRule rule = interpolation_rule(call);
  for (const size_t axis : axes)
    node = interpolated(call, node, axis, target_axis(call, target, input.dimensions[axis]), rule);
  return node;
}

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
