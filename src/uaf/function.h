// What a series function is written against: a record, a bind step, and the kernel that the bind step returns.
// functions/difference.cpp is a small example.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "array/error.h"
#include "array/function_ref.h"
#include "uaf/parameters.h"
#include "uaf/series.h"

namespace scidb::uaf {

using LayerId = size_t;
inline constexpr LayerId primary = 0;
// For a layer that the parameters switched off. It is never wanted.
inline constexpr LayerId no_layer = SIZE_MAX;

// One result value on its way into a column. A number is converted to the column's type, and text is copied.
struct Cell {
  Cell(double number) : number(number) {}
  template <class T, class = std::enable_if_t<std::is_integral_v<T>>>
  Cell(T whole) : number(static_cast<double>(whole)) {}
  Cell(std::string_view text) : text(text), is_text(true) {}
  Cell(const char* text) : Cell(std::string_view(text)) {}
  Cell(const std::string& text) : Cell(std::string_view(text)) {}

  double number = 0;  // null_real makes a null in a column of any type
  std::string_view text;
  bool is_text = false;
};

class LayerWriter;

// New rows of one layer. Every value starts as null, and ROW_I counts the instance's rows of that layer from 0. They
// are valid until more rows are added to the same layer. Tasks of a parallel_for may fill the spans.
//
// Joined instances have a run of size() rows each. Spans, `set` and `copy` go on through all runs, while parts, `fill`
// and axes are the same in each.
class Rows {
 public:
  Rows(LayerWriter& writer, size_t first, size_t size, size_t joined)
      : writer_(&writer), first_(first), size_(size), joined_(joined), stride_(size) {}

  size_t size() const { return size_; }
  size_t joined() const { return joined_; }
  Rows part(size_t first, size_t count) const;
  // Whether anybody reads that column, or an axis. What nobody reads need not be computed.
  bool wants(size_t column) const;
  bool wants_axes() const;
  std::span<double> reals(size_t column) const;
  numeric::Runs<double> runs(size_t column) const { return runs_from(reals(column).data()); }
  // Of an Int64 column. All of them must then be written.
  std::span<int64_t> integers(size_t column) const;
  // Sets consecutive columns of one row.
  void set(size_t row, size_t first_column, std::initializer_list<Cell> cells) const;
  // These three do nothing to a column that is not wanted.
  void fill(size_t column, const Cell& cell) const;
  void fill(size_t column, const Column& values, size_t place) const;
  void fill(size_t first_column, std::initializer_list<Cell> cells) const;
  // Copies a value for each row, from `first` on, of a column of the same type.
  void copy(size_t column, const Column& values, size_t first = 0) const;

  // These two change nothing where an axis is not an Int64.
  void number_from(int64_t first) const;
  void number_cells(size_t height, size_t width) const;
  // In a layer that follows its input, and under FLOW_THROUGH: the rows take the axis values from the point `first`
  // on, continued past the last point if need be, or a matrix's two axes. Otherwise nothing changes.
  void follow(const Series& series, size_t first = 0) const;
  // ROW_I of one's own, in the layer's row_type: a value for each row.
  void set_axis(const Column& row_values) const;
  // Both axes of a matrix, a value for each of its rows and of its columns. The cells are in row-major order or, if
  // not `row_major`, in column-major order.
  void set_axes(const Column& row_values, const Column& column_values, bool row_major = true) const;
  // Both axes with a value for each cell.
  void set_cell_axes(const Column& row_values, const Column& column_values) const;

 private:
  void repeat_first(size_t column) const;
  size_t extent() const { return (joined_ - 1) * stride_ + size_; }
  template <class T>
  numeric::Runs<T> runs_from(T* start) const {
    return {start, size_, joined_, stride_};
  }

  LayerWriter* writer_;
  size_t first_, size_, joined_, stride_;
};

struct Joining {
  size_t rows = 0;           // that each instance gives, if those may be far more than its points
  bool only_finite = false;  // one with a null, a NaN or an infinity stays alone
};

// One call of a kernel: the series that belong together, and the place for their results.
class Instance {
 public:
  // An input of the statement, or a layer by the number that Call::read_layer gave.
  virtual const Series& input(size_t place = 0) const = 0;
  // Under Scope::Together: every instance of an input, by identifier or as its ID_SEQUENCE says.
  virtual std::span<const Series> all(size_t place) const = 0;
  // The instance's place among those of the first input, from 0.
  virtual uint64_t number() const = 0;

  // Only the primary layer is wanted without INTO. Rows added to another are dropped, so this just saves work. None
  // can be added to no_layer.
  virtual bool wants(LayerId layer) const = 0;
  // Rows come back in the order in which they were added.
  virtual Rows add_rows(LayerId layer, size_t count) = 0;
  // The same, but the values of Double columns and of unwanted ones start unset. The kernel must write those that are
  // wanted.
  virtual Rows add_unset_rows(LayerId layer, size_t count) = 0;
  // Calls visit(first, count) over [0, size): once or, under Reading::InStretches, for stretches several times as long
  // as `grain`, which is their overlap or a task. The rows of each are handed on before the next, so a failure
  // after the first ends the statement.
  virtual void for_each_stretch(size_t size, size_t grain, FunctionRef<void(size_t, size_t)> visit) = 0;
  // Short series of an array often lie side by side, with the same axes. The next two let one call serve many of them.
  //
  // Makes the next such instance, after any that are joined, the current one, if there is any, so that what depends on
  // the axes alone can be kept.
  virtual bool next_adjacent() = 0;
  // Joins some to the current one, and returns Series::joined. Rows are then added for each, in one stretch. After a
  // warning or a failure each is run again alone.
  virtual size_t join_adjacent(Joining joining = {}) = 0;
  // height * width rows in row-major order, with ROW_I and COLUMN_I from 0.
  Rows add_matrix(LayerId layer, size_t height, size_t width);
  Rows add_row(LayerId layer, std::initializer_list<Cell> cells);
  // The statement gives one warning for each distinct text, which counts the series and names the first.
  virtual void warn(std::string_view text) = 0;

 protected:
  ~Instance() = default;
};

// Runs on any thread, for many instances at once, so it must not change what it has captured. Long loops call
// checkpoint(). parallel_for uses the threads when a series is large enough to be run alone, and is a loop otherwise.
//
// `throw failure("it has {} points, and needs 3", size)` gives up on this instance: its rows are replaced by a row of
// nulls in each layer, and the others go on. `throw error(...)` ends the statement. The frame adds the names of the
// function and of the series to both.
using Kernel = std::function<void(Instance&)>;

struct Failure {
  std::string reason;
};
template <class... Values>
Failure failure(fmt::format_string<const Values&...> format, const Values&... values) {
  return {fmt::vformat(format, fmt::make_format_args(values...))};
}

// How much of a long series a kernel needs in one piece. The rest may be a place holder in the Series, which spares
// new memory, whose first touch costs more than a cheap kernel does.
enum class Reading : uint8_t {
  Whole,
  WithoutAxis,  // it reads the axis only through Series::axis_part and Rows::follow
  InStretches,  // and the fields only in parts. It may be run again for a reader, so it must be quick
};

// A statement, as a bind step sees it. Binding has no effects, for it also serves to describe a statement. It throws
// errors for what the declarations cannot say, mostly with sqlstate::invalid_parameter; the frame adds the function.
class Call {
 public:
  virtual const Arguments& arguments() const = 0;
  virtual size_t input_count() const = 0;
  virtual const Input& input(size_t place = 0) const = 0;

  // For an input that is `by_name`, and so has no payload yet: makes it these numeric columns of a layer (all of them
  // if none is named), checked like any series or matrix. Throws if the ART lacks one.
  virtual void choose_payload(size_t input, std::string_view layer, const std::vector<std::string>& columns = {}) = 0;
  // Also hands the kernel a layer of an input's ART, hidden or not: all of its columns, raw. Returns the number for
  // Instance::input. Throws if there is no such layer. An instance that failed in the ART fails again by itself.
  virtual size_t read_layer(size_t input, std::string_view layer) = 0;

  // Of all the inputs.
  virtual void set_reading(Reading reading) = 0;

  virtual bool flow_through() const = 0;
  // OUTPUT_FMT's CONTENT and ROW_MAJOR.
  virtual std::optional<Content> output_content() const = 0;
  virtual bool row_major() const = 0;
  // Whether the statement has INTO.
  virtual bool is_stored() const = 0;

  virtual Layer& layer(LayerId layer = primary) = 0;
  virtual LayerId add_layer(Layer layer) = 0;
  // Kept with the ART, where a later function finds it in Art::properties.
  virtual void set_property(std::string key, std::string value) = 0;
  // Given when the statement runs.
  virtual void warn(std::string text) = 0;
  // For a Form::Procedure: the rows go into the first columns of this table. The schema may be empty.
  virtual void insert_into(std::string schema, std::string table) = 0;

 protected:
  ~Call() = default;
};

// What the frame does about a flaw in an instance, before the kernel sees it.
enum class OnFlaw : uint8_t {
  Fail,    // the instance fails
  Refuse,  // the statement ends, with an error that names the series and the place
  Accept,
  Skip,  // for nulls in a series: such points are left out
};

struct Takes {
  enum : unsigned {
    Series = 1,  // also from GENSERIES_SPEC, or from an ART_SPEC, whose payload is then inferred
    Matrix = 2,
    Art = 4,  // an ART_SPEC without PAYLOAD is not inferred: see Input::by_name
  };
};

struct InputRule {
  std::string_view description;  // "The series to difference."
  unsigned takes = Takes::Series;
  Contents contents = real_contents;
  // A null, a NaN or an infinity in a numeric payload. A point whose axis value is one of those is left out under
  // Accept too.
  OnFlaw nulls = OnFlaw::Fail;
  // A repeated axis value, or a matrix with a repeated or a missing cell. Under Accept, a matrix gets a
  // null in each missing cell, and the last of repeated ones.
  OnFlaw duplicates = OnFlaw::Fail;
  OnFlaw uneven = OnFlaw::Accept;  // see first_uneven_step
  bool raw = false;                // sorted, with null axis values first, but nothing is checked or left out
  bool optional = false;
};

enum class Indexing : uint8_t {
  Numbered,     // FLOW_THROUGH is refused
  Either,       // NUMERICAL_SEQUENCE by default
  FlowThrough,  // either, and FLOW_THROUGH by default
};

enum class Scope : uint8_t {
  Each,      // a call for each instance of the first input; INPUT_FMT pairs it with one of the second
  Together,  // one call, with null identifiers; the last input rule may be repeated
};

enum class Form : uint8_t {
  Execute,    // EXECUTE FUNCTION
  Table,      // NAME(ON source USING ...): each row is an instance of one point, whose fields are all the columns
  Procedure,  // CALL NAME(...): the parameters by position, NULL for absent; no inputs, and one call
};

// The manual's chapters.
enum class Family : uint8_t { Preparation, Modelling, Estimation, Signal, Diagnostics, Forecasting, Utilities };

// All that is known of a function. Validation, the dbc views and the reference manual are made from it.
struct Function {
  std::string_view name;
  // UAFInternalId, which never changes: the hundreds are its family, counted from 2.
  int id;
  Family family;
  std::string_view summary;  // Markdown: what it computes, with the formula where there is a choice
  std::string_view results;  // Markdown: the columns of each layer
  std::vector<InputRule> inputs = {};
  std::vector<Parameter> parameters = {};
  Indexing indexing = Indexing::Numbered;
  Contents output_contents = 0;  // what OUTPUT_FMT(CONTENT(...)) may be
  bool takes_row_major = false;
  Scope scope = Scope::Each;
  Form form = Form::Execute;
  // Statements on the manual's sample tables, separated by `;`. The manual shows the first rows of the last.
  std::string_view example;
  // In a Form::Table or a Form::Procedure, the primary layer starts without ROW_I.
  Kernel (*bind)(Call&);
};

// A static object of this type, beside the function's code, adds it to the registry.
struct Registration {
  explicit Registration(Function record);
};

// By name.
const std::vector<Function>& functions();
// In any letter case.
const Function* find_function(std::string_view name);

}  // namespace scidb::uaf
