// The Fourier and wavelet transforms, and their inverses.
#include <algorithm>

#include "afl/operators/arguments.h"
#include "afl/operators/signal_arguments.h"
#include "array/text.h"
#include "engine/runtime.h"
#include "engine/signal/signal.h"
#include "numeric/transformer.h"
#include "numeric/wavelets.h"

namespace scidb::afl {
namespace {

std::vector<size_t> named_or_all_axes(Call& call, const Schema& schema, bool before_option) {
  const std::vector<size_t> axes = distinct_dimensions(call, schema, before_option);
  return axes.empty() ? last_axes(schema, schema.rank()) : axes;
}

// 0 if only the cells can tell.
int64_t known_length(const Call& call, const Dimension& axis) {
  const bool is_known = call.binder().knows_lengths() && !call.lacks_end(axis);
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
      if (halves) {
        transformer.transform_to_half(lines.length, source.real, target, direction);
      } else {
        transformer.transform_line(lines.length, source, target, direction);
      }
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
  const std::string mode = lower_case_option(call, "mode", "symmetric");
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

}  // namespace
}  // namespace scidb::afl
