#include "uaf/functions/signal_columns.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "engine/collect/batch_store.h"
#include "numeric/sums.h"

namespace scidb::uaf {

using numeric::for_each_index;
using numeric::Shape;

double radians_per_unit(Content content) { return content & (Degrees | MultivarDegrees) ? std::numbers::pi / 180 : 1; }

void copy_values(std::span<const double> from, std::span<double> to) {
  numeric::for_each_piece_in_parallel(to.size(), [&](size_t first, size_t count) {
    from.empty() ? std::fill_n(&to[first], count, 0.0) : std::copy_n(&from[first], count, &to[first]);
  });
}

InputRule signal_input(std::string_view description, unsigned takes, Contents contents) {
  return {description, takes, contents, OnFlaw::Refuse, OnFlaw::Refuse, OnFlaw::Refuse};
}

Shape shape_of(const Series& series) {
  return series.column_axis ? Shape{series.height(), series.width()} : Shape{series.size};
}

Variable::Variable(const Series& series, size_t place) {
  const Content content = series.input->content;
  const size_t size = series.size * series.joined;
  real = series.field(is_paired(*series.input) ? 2 * place : place, 0, size);
  if (is_paired(*series.input)) imaginary = series.field(2 * place + 1, 0, size);
  if (!(content & polar_contents)) return;
  converted_.resize(2 * size);
  for_each_index(size, [&, unit = radians_per_unit(content)](size_t at) {
    converted_[at] = real[at] * std::cos(unit * imaginary[at]);
    converted_[size + at] = real[at] * std::sin(unit * imaginary[at]);
  });
  real = std::span(converted_).first(size);
  imaginary = std::span(converted_).last(size);
}

ComplexColumns::ComplexColumns(Call& call, const Input& named_after)
    : variables_(variable_count(named_after)), content_(call.output_content().value_or(Complex)) {
  const bool is_polar = content_ & polar_contents, is_degrees = radians_per_unit(content_) != 1;
  const size_t step = 1 + is_paired(named_after);
  for (size_t field = 0; field < named_after.fields.size(); field += step) {
    call.layer().add((is_polar ? "AMPLITUDE_" : "REAL_") + named_after.fields[field].name);
    call.layer().add((is_polar ? "PHASE_" : "IMAG_") + named_after.fields[field + step - 1].name);
  }
  call.layer().content = variables_ == 1 ? (is_degrees ? Degrees
                                            : is_polar ? Radians
                                                       : Complex)
                                         : (is_degrees ? MultivarDegrees
                                            : is_polar ? MultivarRadians
                                                       : MultivarComplex);
}

void ComplexColumns::finish(const Rows& rows) const {
  for (size_t variable = 0; variable < variables_ && (content_ & polar_contents); ++variable) {
    const std::span<double> first = rows.reals(2 * variable), second = rows.reals(2 * variable + 1);
    numeric::for_each_piece_in_parallel(first.size(),
                                        [&, unit = radians_per_unit(content_)](size_t start, size_t count) {
                                          for (size_t row = start; row < start + count; ++row) {
                                            const double phase = std::atan2(second[row], first[row]) / unit;
                                            first[row] = std::hypot(first[row], second[row]);
                                            second[row] = phase;
                                          }
                                        });
  }
}

std::vector<Parameter> frequency_parameters(bool with_periodicity) {
  Parameter style = choice("FREQ_STYLE", {"K_INTEGRAL", "K_SAMPLE_RATE", "K_RADIANS", "K_HERTZ"},
                           "How bin k of N is indexed: k, k / N, 2 pi k / N or k rate / N.");
  if (with_periodicity) {
    style.choices.emplace_back("K_PERIODICITY");
    style.description = "How bin k of N is indexed: k, k / N, 2 pi k / N, k rate / N or N / k.";
  }
  return {style.or_else("K_INTEGRAL"), real("HERTZ_SAMPLE_RATE", "Points a second. K_HERTZ needs it.").above(0)};
}

Parameter padding_parameter() {
  return flag("ZERO_PADDING_OK", "Changes nothing: no length needs padding, so none is padded.").or_else("1");
}

Parameter algorithm_parameter() {
  return choice("ALGORITHM", {"COOLEY_TUKEY", "SINGLETON"}, "Changes nothing: the method follows from the length.");
}

std::vector<Parameter> joined(std::vector<Parameter> first, const std::vector<Parameter>& more) {
  for (const Parameter& parameter : more) first.push_back(parameter);
  return first;
}

Parameter with_members(Parameter record, const std::vector<Parameter>& more) {
  for (const Parameter& member : more) record.members.push_back(member);
  return record;
}

std::vector<Parameter> transform_parameters() {
  return joined(frequency_parameters(),
                {flag("HUMAN_READABLE", "With 1 the bins run from -N / 2, and with 0 from 0.").or_else("1"),
                 padding_parameter(), algorithm_parameter()});
}

Frequencies::Frequencies(const Arguments& arguments)
    : style_(static_cast<Style>(arguments.choice("FREQ_STYLE"))),
      rate_(arguments.has("HERTZ_SAMPLE_RATE") ? arguments.real("HERTZ_SAMPLE_RATE") : 1) {
  if (style_ == Style::Hertz && !arguments.has("HERTZ_SAMPLE_RATE"))
    throw error(sqlstate::invalid_parameter, "FREQ_STYLE(K_HERTZ) needs HERTZ_SAMPLE_RATE");
}

Column Frequencies::axis(size_t length, int64_t first, size_t count) const {
  if (style_ == Style::Integral) return sequence_column(first, count);
  Column values = Column::allocate(TypeId::Double, count);
  const double unit = style_ == Style::Radians ? 2 * std::numbers::pi : style_ == Style::Hertz ? rate_ : 1;
  for_each_index(count, [&](size_t row) {
    const int64_t bin = first + static_cast<int64_t>(are_periods() ? count - 1 - row : row);
    values.data<double>()[row] = are_periods() ? 1.0 * length / bin : unit * bin / length;
  });
  return values;
}

Column Frequencies::whole_axis(size_t length, bool centred) const {
  return axis(length, centred ? -static_cast<int64_t>(length / 2) : 0, length);
}

}  // namespace scidb::uaf
