#include <algorithm>

#include "afl/operators/arguments.h"
#include "afl/operators/signal_arguments.h"
#include "array/text.h"
#include "engine/nodes/nodes.h"
#include "engine/signal/signal.h"

namespace scidb::afl {
namespace {

// By default the array's dimensions of the same names if it has them all, and else its last ones.
std::vector<size_t> kernel_axes(Call& call, const Schema& array, const Schema& kernel) {
  std::vector<size_t> axes = distinct_dimensions(call, array, /*before_option=*/true);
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
  if (mode == "valid" && call.lacks_end(axis))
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
  const std::string mode = lower_case_option(call, "mode", "full");
  if (mode != "full" && mode != "same" && mode != "valid")
    throw call.error(sqlstate::invalid_parameter, "the mode is 'full', 'same' or 'valid', not {}", quote_text(mode));
  Schema schema = {input->schema().attributes, input->schema().dimensions};
  for (Attribute& attribute : schema.attributes) attribute.nullable = false;
  std::vector<Dimension> spread(schema.rank(), {"none", {0, 0}});
  std::vector<AxisMap> maps;
  Point origin(schema.rank());
  for (const size_t axis : axes) {
    const Dimension& own = kernel->schema().dimensions[maps.size()];
    if (call.lacks_end(own))
      throw call.error(sqlstate::invalid_parameter, "the kernel's dimension \"{}\" is unbounded", own.name);
    require_regular(call, schema.dimensions[axis]);
    spread[axis] = own;
    maps.push_back(AxisMap::identity(axis));
    origin[axis] = fit_axis(call, schema.dimensions[axis], std::max<int64_t>(1, own.usable_range().length()), mode);
  }
  return make_convolution(input, make_remap(kernel, std::move(spread), std::move(maps)), std::move(origin),
                          std::move(schema));
}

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

}  // namespace
}  // namespace scidb::afl
