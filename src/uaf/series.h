// What a function reads: the description of an input, and one instance of it.
#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "array/column.h"
#include "array/function_ref.h"
#include "array/schema.h"
#include "numeric/axis/steps.h"
#include "numeric/sums.h"
#include "uaf/parameters.h"

namespace scidb::uaf {

// SQL's NULL among doubles, in inputs and in results. It is a NaN, so arithmetic carries it along.
inline constexpr uint64_t null_real_bits = 0x7ff8'0000'4e55'4c4c;
inline constexpr double null_real = std::bit_cast<double>(null_real_bits);
inline bool is_null(double value) { return std::bit_cast<uint64_t>(value) << 1 == null_real_bits << 1; }

// A bit each, so that a set of them is written with `|`. AMPL_PHASE is Radians.
enum Content : uint16_t {
  Real = 1,
  Complex = 2,
  Radians = 4,
  Degrees = 8,
  MultivarReal = 16,
  MultivarComplex = 32,
  MultivarRadians = 64,
  MultivarDegrees = 128,
  MultivarAnytype = 256,
};
using Contents = unsigned;
inline constexpr Contents real_contents = Real | MultivarReal;
inline constexpr Contents complex_contents = Complex | MultivarComplex;
inline constexpr Contents polar_contents = Radians | Degrees | MultivarRadians | MultivarDegrees;
inline constexpr Contents paired_contents = complex_contents | polar_contents;
inline constexpr Contents numeric_contents = real_contents | paired_contents;
inline constexpr Contents all_contents = numeric_contents | MultivarAnytype;
// As CONTENT(...) spells it.
std::string_view content_name(Content content);

constexpr bool is_numeric(TypeId type) { return is_number(type) || type == TypeId::Numeric; }

struct Field {
  std::string name;
  Type type = TypeId::Double;
};

inline constexpr std::string_view primary_layer = "ARTPRIMARY";

// One layer of a result. Its rows begin with the identifiers, ROW_I and COLUMN_I, which are not among `columns`.
struct Layer {
  // Names may be in any case, as results show them in lower case. Returns the column's place.
  size_t add(std::string name, Type type = TypeId::Double);
  // A column of doubles for each field: the prefix and its name. Returns the place of the first.
  size_t add_each(std::string_view prefix, std::span<const Field> fields);
  std::optional<size_t> find(std::string_view column) const;

  std::string name;
  std::vector<Field> columns = {};  // a String named STATUS gets the reason why a series failed
  TypeId row_type = TypeId::Int64;  // of ROW_I; Void for none
  TypeId column_type = TypeId::Void;
  bool follows_input = false;  // under FLOW_THROUGH, its axes take the types of the first input's; see Rows::follow
  bool hidden = false;         // only a later function reads it
  std::optional<Content> content = {};  // what ART_SPEC infers; by default Real, MultivarReal or MultivarAnytype
};

// An analytic result table.
struct Art {
  const Layer* find_layer(std::string_view layer) const;

  std::string function;  // that made it
  Properties properties = {};
  std::vector<Field> identifiers = {};
  std::vector<Layer> layers = {};  // the primary one first
};

// INTERVAL(duration [, time_zero]) on a TIMECODE axis, or INTERVAL(number [, sequence_zero]) on a SEQUENCE.
struct Interval {
  Duration duration = {};
  double width = 0;
  Value zero = {};  // null if absent; a DateTime (UTC if the axis has zones), a Double or an Int64
};

// One input of a statement, as a function sees it when it is bound.
struct Input {
  bool is_matrix() const { return column_axis.type.id != TypeId::Void; }

  std::string table;  // as written, for messages and titles
  std::vector<Field> identifiers = {};
  // TIMECODE gives a Date, a DateTime or a DateTimeTz, and SEQUENCE an Int64 or a Double.
  Field axis = {"", TypeId::Void}, column_axis = {"", TypeId::Void};
  std::vector<Field> fields = {};  // Double, except under MultivarAnytype
  Content content = MultivarAnytype;
  std::optional<Interval> interval = {};
  std::shared_ptr<const Art> art = {};  // if the table is an ART, whichever spec names it
  std::string layer = {};               // as LAYER(...) gave it, in upper case; else empty
  bool by_name = false;                 // an ART_SPEC without PAYLOAD, where the function takes Takes::Art
};

class Block;
struct Scratch;

// Few enough points that a kernel's input and its rows stay in the L2 cache.
inline constexpr size_t stretch_points = 16384;

// One series or matrix, sorted on its axes. It is valid for one call of the kernel.
struct Series {
  // A payload field, which must be a Double. A matrix is in row-major order.
  std::span<const double> field(size_t place = 0) const { return {columns[place].data<double>(), size}; }
  // The next six serve under every Reading. A field's values are valid until more of them are asked for.
  std::span<const double> field(size_t place, size_t first, size_t count) const {
    return {columns[place] ? columns[place].data<double>() + first : column_part(place, first, count).data<double>(),
            count};
  }
  // Those points of each joined series.
  numeric::ValueRuns runs(size_t place, size_t first, size_t count) const {
    return {field(place, first, count).data(), count, joined, size};
  }
  // Visits all of a field, in all joined series, in stretches, each with the place of its first point.
  void for_each_part(size_t place, FunctionRef<void(std::span<const double>, size_t first)> visit) const;
  bool is_finite(size_t place) const;
  Column column_part(size_t place, size_t first, size_t count) const;
  Column axis_part(size_t first, size_t count) const;
  Value identifier(size_t place) const { return identifiers[place].at(identifier_row); }
  // `store = 3, item = 'tea'`
  std::string name() const;
  size_t height() const { return axis.size; }
  size_t width() const { return column_axis.size; }

  size_t size = 0;    // points or cells; never 0, but for a layer that has no rows and for an ART that is only named
  size_t joined = 1;  // see Instance::join_adjacent; each field goes on for so many times the size
  // A matrix has a value for each of its rows and for each of its columns; a raw one has both for each cell.
  Column axis = {}, column_axis = {};
  std::vector<Column> columns = {};  // the payload; a null Double is null_real as well as missing
  const Input* input = nullptr;
  std::span<const Column> identifiers = {};
  size_t identifier_row = 0;
  std::optional<int64_t> counted_from = {};  // if the axis is known to be consecutive integers
  // Where the fields are that have not been loaded.
  const Block* block = nullptr;
  Scratch* scratch = nullptr;
};

using numeric::continue_axis;
using numeric::first_uneven_step;
using numeric::microseconds_of;
using numeric::numbers_of;
using numeric::time_column;

}  // namespace scidb::uaf
