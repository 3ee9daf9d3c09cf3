#include "numeric/forecast/forecast.h"

namespace scidb::numeric {

double magnitude(Values values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  return largest > 0 ? largest : 1;
}

Vector<double> divided(Values values, double divisor) {
  Vector<double> result(values.size());
  for_each_index(values.size(), [&](size_t point) { result[point] = values[point] / divisor; });
  return result;
}

Vector<double> differenced(Values values, size_t lag, size_t times) {
  Vector<double> result(values.begin(), values.end());
  for (size_t pass = 0; pass < times; ++pass) {
    const size_t left = result.size() - std::min(lag, result.size());
    for_each_index(left, [&](size_t point) { result[point] = result[point + lag] - result[point]; });
    result.resize(left);
  }
  return result;
}

double typical_change(Values values) {
  const double squares = sum_of_squares(differenced(values, 1));
  return squares > 0 ? std::sqrt(squares / static_cast<double>(values.size())) : magnitude(values);
}

bool is_constant(Values values) {
  const double tolerance = 1e-13 * magnitude(values);
  return std::all_of(values.begin(), values.end(),
                     [&](double value) { return std::abs(value - values[0]) <= tolerance; });
}

bool all_positive(Values values) {
  return std::all_of(values.begin(), values.end(), [](double value) { return value > 0; });
}

Line::Line(Values values) : intercept(mean(values)) {
  const auto count = static_cast<double>(values.size());
  const double middle = (count - 1) / 2;
  if (count < 2) return;
  for (size_t point = 0; point < values.size(); ++point) {
    slope += (static_cast<double>(point) - middle) * (values[point] - intercept);
  }
  slope /= count * (count * count - 1) / 12;
  intercept -= slope * middle;
}

Vector<double> Line::removed_from(Values values) const {
  Vector<double> rest(values.size());
  for (size_t point = 0; point < rest.size(); ++point) rest[point] = values[point] - at(static_cast<double>(point));
  return rest;
}

}  // namespace scidb::numeric
