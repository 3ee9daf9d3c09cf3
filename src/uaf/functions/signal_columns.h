// What the signal functions share: real or complex variables in and out, and axes of frequencies.
#pragma once

#include <span>
#include <vector>

#include "numeric/transformer.h"
#include "uaf/function.h"

// Inputs for the examples in the manual.
#define SIGNAL_SPEC \
  "SERIES_SPEC(TABLE_NAME(signal), SERIES_ID(id), ROW_AXIS(SEQUENCE(n)), PAYLOAD(FIELDS(v), CONTENT(REAL)))"
#define GRID_SPEC                                                                                       \
  "MATRIX_SPEC(TABLE_NAME(grid), MATRIX_ID(id), ROW_AXIS(SEQUENCE(y)), COLUMN_AXIS(SEQUENCE(x)),\n    " \
  "PAYLOAD(FIELDS(v), CONTENT(REAL)))"

namespace scidb::uaf {

// Whole and evenly spaced, or the statement ends.
InputRule signal_input(std::string_view description, unsigned takes, Contents contents = numeric_contents);

// Its length, or its height and its width.
numeric::Shape shape_of(const Series& series);

inline bool is_paired(const Input& input) { return (input.content & paired_contents) != 0; }
// A variable is one field, or a pair of them.
inline size_t variable_count(const Input& input) { return input.fields.size() / (1 + is_paired(input)); }

// Of a phase.
double radians_per_unit(Content content);

// One variable of a series and of those joined to it, in rectangular form.
class Variable {
 public:
  Variable(const Series& series, size_t place);
  Variable(const Variable&) = delete;

  bool is_real() const { return imaginary.empty(); }
  numeric::ConstParts parts() const { return {real.data(), is_real() ? nullptr : imaginary.data()}; }

  std::span<const double> real, imaginary;

 private:
  Vector<double> converted_;
};

// An empty source stands for zeros.
void copy_values(std::span<const double> from, std::span<double> to);

inline constexpr std::string_view complex_results =
    "`real_<field>` and `imag_<field>` for each variable or, in a polar CONTENT, `amplitude_<field>` and "
    "`phase_<field>`. A variable of two fields gives its first name to the first, and its second to the second.";

// Two columns for each variable, in the form that OUTPUT_FMT asks for.
class ComplexColumns {
 public:
  ComplexColumns(Call& call, const Input& named_after);
  // Whether that part must be computed. In a polar form, each column needs both.
  bool needs(const Rows& rows, size_t column) const { return (content_ & polar_contents) || rows.wants(column); }
  // Once they have been filled in rectangular form.
  void finish(const Rows& rows) const;

 private:
  size_t variables_;
  Content content_;
};

// FREQ_STYLE and HERTZ_SAMPLE_RATE.
std::vector<Parameter> frequency_parameters(bool with_periodicity = false);
Parameter padding_parameter();
// Those, with ALGORITHM and HUMAN_READABLE.
std::vector<Parameter> transform_parameters();
Parameter algorithm_parameter();
std::vector<Parameter> joined(std::vector<Parameter> first, const std::vector<Parameter>& more);
Parameter with_members(Parameter record, const std::vector<Parameter>& more);

class Frequencies {
 public:
  explicit Frequencies(const Arguments& arguments);

  TypeId type() const { return style_ == Style::Integral ? TypeId::Int64 : TypeId::Double; }
  bool are_periods() const { return style_ == Style::Periodicity; }
  double sample_rate() const { return rate_; }
  // For `count` bins of a transform of this length, from `first` on. Periods rise, so they start at the last.
  Column axis(size_t length, int64_t first, size_t count) const;
  // For all its bins: from 0, or with 0 in the middle.
  Column whole_axis(size_t length, bool centred) const;

 private:
  enum class Style { Integral, SampleRate, Radians, Hertz, Periodicity };

  Style style_;
  double rate_;
};

}  // namespace scidb::uaf
