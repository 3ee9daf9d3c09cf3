// Where a cell lies depends on all the brackets before it. So threads parse blocks into cells and the marks between
// them, and one pass over the marks then places whole runs of cells.
#include "formats/text_reader.h"

#include <charconv>

#include "array/text.h"
#include "formats/placed_cells.h"
#include "formats/text_scanner.h"

namespace scidb::formats {
namespace {

struct Mark {
  enum class Kind : uint8_t { Open, Close, Position, Skip };

  Kind kind;
  Row cells_before;
  uint32_t offset;  // in the block
};

struct ParsedBlock {
  ParsedCells cells;
  Vector<Mark> marks;
  Vector<int64_t> numbers;  // the coordinates of each position and the length of each skip, in turn
  uint64_t offset = 0;
  std::optional<Error> failure;  // what stopped the parse, after all of the above
  uint64_t failure_offset = 0;
};

Error syntax_error(const InputFile& file, uint64_t offset, Error failure) {
  const TextPlace place = place_of(file, offset);
  failure.message = fmt::format("line {}, character {}: {}", place.line, place.character, failure.message);
  return failure;
}

class BlockParser {
 public:
  BlockParser(const Schema& schema, const TextBlock& block)
      : attributes_(schema.attributes),
        rank_(schema.rank()),
        block_(block),
        scanner_(block.bytes.view()),
        cells_(attributes_,
               std::min(estimate_count(block.bytes.view(), '('), block.bytes.size / attributes_.size() + 1)) {}

  ParsedBlock parse(uint64_t max_errors) {
    try {
      for (size_t step = 0; cells_.problem_count() <= max_errors && parse_item(); ++step) {
        if (step % 1024 == 0) checkpoint();
      }
    } catch (const Error& failure) {
      if (failure.state != sqlstate::bad_file_format) throw;
      parsed_.failure = failure;
      parsed_.failure_offset = offset();
    }
    parsed_.cells = cells_.finish();
    parsed_.offset = block_.offset;
    return std::move(parsed_);
  }

 private:
  uint64_t offset() const { return block_.offset + (scanner_.position() - block_.bytes.view().data()); }

  Error expected(std::string_view what) {
    scanner_.peek();
    const std::string_view rest = scanner_.rest();
    return error(sqlstate::bad_file_format, "expected {}, but found {}", what,
                 rest.empty() ? "no more" : excerpt(rest.substr(0, std::min<size_t>(20, rest.find('\n')))));
  }

  void mark(Mark::Kind kind) {
    parsed_.marks.push_back({kind, static_cast<Row>(cells_.size()), static_cast<uint32_t>(offset() - block_.offset)});
  }

  bool parse_item() {
    const char next = scanner_.peek();
    if (scanner_.at_end()) return false;
    switch (next) {
      case '(': parse_cell(); return true;
      case '{': parse_position(); return true;
      case '[': mark(Mark::Kind::Open); break;
      case ']': mark(Mark::Kind::Close); break;
      case ',':
      case ';': break;
      case ')':
      case '}': throw expected("a cell");
      default:
        parse_field(0);
        finish_cell(1);
        return true;
    }
    scanner_.accept(next);
    return true;
  }

  int64_t parse_integer(std::string_view what) {
    scanner_.accept('+');
    int64_t number = 0;
    const auto [after, failure] = std::from_chars(scanner_.position(), scanner_.end(), number);
    if (failure != std::errc() || !Range().contains(number)) throw expected(what);
    scanner_.move_to(after);
    return number;
  }

  void parse_position() {
    const size_t start = offset() - block_.offset;
    scanner_.accept('{');
    for (size_t dimension = 0; dimension < rank_; ++dimension) {
      if (dimension > 0 && !scanner_.accept(',')) throw expected(fmt::format("{} coordinates", rank_));
      parsed_.numbers.push_back(parse_integer("a coordinate"));
    }
    if (!scanner_.accept('}')) throw expected("\"}\" after a coordinate for each dimension");
    parsed_.marks.push_back({Mark::Kind::Position, static_cast<Row>(cells_.size()), static_cast<uint32_t>(start)});
  }

  void parse_cell() {
    const char* start = scanner_.position();
    const bool empty = parse_parentheses();
    if (!scanner_.accept('*')) return;
    const int64_t count = parse_integer("a count of cells");
    if (count < 1) throw expected("a count above 0");
    if (empty) {
      mark(Mark::Kind::Skip);
      return parsed_.numbers.push_back(count - 1);
    }
    if (count > most_repeats)
      throw error(sqlstate::limit_exceeded, "a cell can be repeated at most {} times", most_repeats);
    const char* end = scanner_.position();
    const size_t problems = cells_.problem_count();
    for (int64_t done = 1; done < count && cells_.problem_count() <= problems + 1024; ++done) {
      checkpoint();
      scanner_.move_to(start);
      parse_parentheses();
    }
    scanner_.move_to(end);
  }

  // Returns whether they held nothing.
  bool parse_parentheses() {
    scanner_.accept('(');
    if (scanner_.accept(')')) {
      cells_.add_empty_cell();
      return true;
    }
    // Blanks may stand for the commas.
    size_t given = 0;
    do {
      given < attributes_.size() ? parse_field(given) : parse_extra_field(given);
      ++given;
    } while (scanner_.accept(',') || !(scanner_.peek() == '\0' || TextScanner::word_ends(scanner_.peek())));
    if (!scanner_.accept(')')) throw expected("\",\" or \")\"");
    finish_cell(given);
    return false;
  }

  Field read_value() {
    const Field field = scanner_.read_value();
    if (field.fault) throw error(sqlstate::bad_file_format, "{} {}", excerpt(field.raw), field.fault);
    return field;
  }

  void parse_field(size_t place) {
    scanner_.peek();
    if (const char* end = cells_.push_number(place, scanner_.position(), scanner_.end(), TextScanner::word_ends)) {
      return scanner_.move_to(end);
    }
    const uint64_t start = offset();
    const Field field = read_value();
    const Attribute& attribute = attributes_[place];
    if (field.raw.empty()) return cells_.push_value(place, attribute.fill_value());
    const std::optional<uint8_t> missing = field.raw == "?" ? plain_null : parse_missing(field.raw);
    if (missing && attribute.nullable) return cells_.push_missing(place, *missing);
    if (missing || !cells_.push_text(place, field.text)) cells_.reject(place, place, start, field.text);
  }

  // Old files end each cell with whether it is there.
  void parse_extra_field(size_t place) {
    const uint64_t start = offset();
    const Field field = read_value();
    if (place == attributes_.size() && (field.raw == "true" || field.raw == "false")) {
      if (field.raw == "false") cells_.leave_empty();
      return;
    }
    cells_.report(
        place, start,
        error(sqlstate::bad_file_format, "{} is one value more than the array has attributes", excerpt(field.raw)));
  }

  void finish_cell(size_t given) {
    for (; given < attributes_.size(); ++given) cells_.push_value(given, attributes_[given].fill_value());
    cells_.end_cell();
  }

  static constexpr int64_t most_repeats = 100'000'000;

  std::span<const Attribute> attributes_;
  size_t rank_;
  const TextBlock& block_;
  TextScanner scanner_;
  CellBuilder cells_;
  ParsedBlock parsed_;
};

// Follows the brackets, to know the position of the next cell.
class Placer {
 public:
  Placer(const Schema& schema, const InputFile& file, PlacedCells& cells)
      : schema_(schema),
        file_(file),
        cells_(cells),
        box_(schema.box()),
        lengths_(declared_chunk_lengths(schema)),
        chunk_(low_corner(box_)),
        next_(chunk_) {}

  void place(const ParsedBlock& block) {
    const Tile& tile = block.cells.tile;
    const int64_t* numbers = block.numbers.data();
    size_t placed = 0;
    offset_ = block.offset;
    cells_.start_block(tile);
    for (const Mark& mark : block.marks) {
      place_run(tile, placed, mark.cells_before - placed);
      placed = mark.cells_before;
      offset_ = block.offset + mark.offset;
      switch (mark.kind) {
        case Mark::Kind::Open: open(); break;
        case Mark::Kind::Close: close(); break;
        case Mark::Kind::Skip: next_.back() = step(next_.back(), *numbers++); break;
        case Mark::Kind::Position:
          std::copy_n(numbers, next_.size(), depth_ == 0 ? chunk_.begin() : next_.begin());
          numbers += next_.size();
          break;
      }
    }
    place_run(tile, placed, tile.size - placed);
    cells_.end_block();
  }

  void finish() const {
    if (depth_ > 0)
      throw syntax_error(file_, file_.size(), error(sqlstate::bad_file_format, "the text ends before its \"]\""));
  }

 private:
  // Stops just past the last coordinate, where no cell can lie.
  static Coordinate step(Coordinate from, int64_t distance) {
    return static_cast<Coordinate>(std::min<__int128>(__int128{from} + distance, max_coordinate + 1));
  }
  Error fail(SqlState state, const std::string& cause) const { return syntax_error(file_, offset_, {state, cause}); }

  // A chunk's text starts with its overlap.
  Coordinate first_of_chunk(size_t dimension) const {
    const Coordinate low = std::min(box_[dimension].low, chunk_[dimension]);
    return std::max(low, clamp_coordinate(__int128{chunk_[dimension]} - schema_.dimensions[dimension].overlap));
  }

  void open() {
    if (depth_ == next_.size())
      throw fail(sqlstate::bad_file_format, "brackets nest deeper than the array has dimensions");
    if (depth_ == 0) last_ = chunk_;
    for (size_t dimension = depth_++; dimension < next_.size(); ++dimension)
      next_[dimension] = first_of_chunk(dimension);
  }

  void close() {
    if (depth_ == 0) throw fail(sqlstate::bad_file_format, "\"]\" closes nothing");
    if (--depth_ == 0) return next_chunk();
    next_[depth_ - 1] = step(next_[depth_ - 1], 1);
  }

  // The one after that of the last cell, which may have run past its own or been placed elsewhere.
  void next_chunk() {
    for (size_t dimension = 0; dimension < chunk_.size(); ++dimension) {
      const __int128 distance = __int128{last_[dimension]} - chunk_[dimension],
                     overlap = schema_.dimensions[dimension].overlap;
      if (distance >= -overlap && distance < lengths_[dimension] + overlap) continue;
      chunk_[dimension] = last_[dimension] - (last_[dimension] - box_[dimension].low) % lengths_[dimension];
    }
    for (size_t dimension = chunk_.size(); dimension-- > 0;) {
      chunk_[dimension] = step(chunk_[dimension], lengths_[dimension]);
      if (dimension == 0 || chunk_[dimension] <= box_[dimension].high) return;
      chunk_[dimension] = box_[dimension].low;
    }
  }

  void place_run(const Tile& tile, size_t first, size_t count) {
    if (count == 0) return;
    if (depth_ < next_.size()) {
      throw fail(sqlstate::bad_file_format,
                 fmt::format("a cell of this array must be inside {} brackets", next_.size()));
    }
    bool inside = true;
    for (size_t dimension = 0; dimension < next_.size(); ++dimension)
      inside &= box_[dimension].contains(next_[dimension]);
    const size_t fitting = inside ? std::min<uint64_t>(count, box_.back().high - next_.back() + 1) : 0;
    // The last chunk may be padded with empty cells.
    for (size_t row = fitting; row < count; ++row) {
      if (tile.is_absent(first + row)) continue;
      next_.back() = step(next_.back(), row);
      throw fail(sqlstate::outside_bounds, fmt::format("cell {} lies outside the array", point_text(next_)));
    }
    if (fitting > 0) {
      cells_.add_run(next_, first, fitting);
      last_ = next_;
      last_.back() += fitting - 1;
    }
    next_.back() = step(next_.back(), count);
  }

  const Schema& schema_;
  const InputFile& file_;
  PlacedCells& cells_;
  Box box_;
  std::vector<int64_t> lengths_;
  Point chunk_, next_, last_;
  size_t depth_ = 0;
  uint64_t offset_ = 0;  // of the last mark
};

}  // namespace

NodePtr read_text(const Schema& schema, const InputFile& file, const ImportOptions& options) {
  bool may_repeat = !options.strict;
  for (const Dimension& dimension : schema.dimensions) may_repeat |= dimension.overlap > 0;
  PlacedCells cells(schema, may_repeat);
  Placer placer(schema, file, cells);
  ProblemTally tally(file, options);
  parse_blocks(
      file, start_of_text(file), [](std::string_view text) { return TextScanner::whole_cells(text); },
      [&](const TextBlock& block) { return BlockParser(schema, block).parse(options.max_errors); },
      [&](const ParsedBlock& block) {
        tally.add(block.cells.problems);
        if (block.failure) throw syntax_error(file, block.failure_offset, *block.failure);
        placer.place(block);
      });
  placer.finish();
  tally.finish();
  return cells.finish();
}

}  // namespace scidb::formats
