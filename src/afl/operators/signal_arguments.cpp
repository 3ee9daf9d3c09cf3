#include "afl/operators/signal_arguments.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "afl/operators/arguments.h"
#include "array/text.h"
#include "engine/nodes/nodes.h"
#include "numeric/axis/steps.h"

namespace scidb::afl {
namespace {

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

}  // namespace

NodePtr as_doubles(const Call& call, const NodePtr& input) {
  std::vector<Attribute> attributes;
  std::vector<ExpressionPtr> values;
  for (const Attribute& attribute : input->schema().attributes) {
    values.push_back(real_attribute(call, input->schema(), values.size()));
    attributes.push_back({.name = attribute.name, .type = TypeId::Double, .nullable = attribute.nullable});
  }
  return make_compute(input, std::move(attributes), std::move(values));
}

std::vector<size_t> last_axes(const Schema& schema, size_t count) {
  std::vector<size_t> axes(count);
  std::iota(axes.begin(), axes.end(), schema.rank() - count);
  return axes;
}

std::string lower_case_option(Call& call, std::string_view keyword, std::string_view otherwise) {
  const Syntax* phrase = call.optional(keyword);
  return phrase ? to_lower(name_or_text(call, *phrase)) : std::string(otherwise);
}

Vector<double> numbers_in(const Column& labels) {
  return numeric::numbers_of(is_time(labels.type) ? labels : cast_column(labels, TypeId::Double));
}

void require_regular(const Call& call, const Dimension& axis) {
  if (!axis.labels || !(is_number(axis.label_type) || is_time(axis.label_type))) return;
  if (const std::optional<size_t> row = first_uneven_label(axis.labels)) {
    throw error(sqlstate::data_exception, "{}: dimension \"{}\" is irregular: its step changes between {} and {}",
                call.name(), axis.name, to_literal(axis.labels.at(*row - 1)), to_literal(axis.labels.at(*row)))
        .with_hint("Use interpolate() first, or relabel() with null to count positions.");
  }
}

}  // namespace scidb::afl
