// Text and decimals as small integers: the form in which they are stored, cached, filtered and grouped.
#pragma once

#include <optional>
#include <vector>

#include "array/tile.h"

namespace scidb {

struct CodedColumn {
  enum class Form : uint8_t {
    Plain,       // `values` are the values themselves
    Dictionary,  // `values` are uint16 places among `entries`
    Scaled,      // `values` are int32 or int64, and the decimals are those over 10^`scale`
  };
  static constexpr size_t most_entries = size_t{1} << 16;

  TypeId type() const {
    return form == Form::Dictionary ? entries.type : form == Form::Scaled ? TypeId::Numeric : values.type;
  }

  Column values;  // with the missing bytes; a code is valid under a missing value and an empty cell too
  Form form = Form::Plain;
  Column entries = {};
  int scale = 0;
  Column shown_scales = {};  // uint8, how many decimals each value shows; a place holder if all show `scale`
};

struct CodedTile {
  Tile cells;  // without columns
  std::vector<CodedColumn> columns;
};

// The best form for the column. `absent` marks the rows of empty cells, and may be null.
CodedColumn code_column(const Column& column, const Buffer& absent = {});
CodedTile code_tile(Tile tile);
// The other attributes become place holders.
CodedTile code_tile(Tile tile, const std::vector<bool>& wanted);
Column plain_column(const CodedColumn& coded);
Tile plain_tile(const CodedTile& coded);
CodedTile crop(CodedTile tile, const Box& box);

// Nothing unless every value that counts fits an int64 at one scale.
std::optional<CodedColumn> scale_decimals(const Column& decimals, const Buffer& absent = {});
// Makes int64 values int32 if they all fit.
void narrow_integers(CodedColumn& scaled);
// The text of `integer` / 10^`scale`, with `shown` decimals, of which it has no more.
std::string_view scaled_text(int64_t integer, int scale, int shown, TextArena& text);

// The distinct values of a column, by their bits. It takes no notice of missing values.
struct Dictionary {
  Vector<Row> first_rows;  // of each distinct value
  Vector<Row> codes;
};
// Of every `step`th value. Nothing if more than `most` are distinct.
std::optional<Dictionary> build_dictionary(const Column& values, size_t step, size_t most);
// There must be no more than CodedColumn::most_entries.
CodedColumn dictionary_column(Column entries, std::span<const Row> codes);

// A quick hash that reads short text in two loads.
uint64_t hash_text(std::string_view text);

}  // namespace scidb
