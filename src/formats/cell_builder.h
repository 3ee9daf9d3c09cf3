// Turning the fields of a text file into columns, and keeping count of the bad ones.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "array/error.h"
#include "array/schema.h"
#include "array/tile.h"
#include "formats/text_blocks.h"

namespace scidb::formats {

struct ImportOptions {
  uint64_t max_errors = 0;
  bool strict = true;  // whether two cells at one position are an error
  std::function<void(const std::string&)> warn = [](const std::string&) {};
};

// The first bad field of a cell.
struct Problem {
  uint64_t offset;  // in the file
  size_t field;
  Error failure;  // does not say where
};

struct ParsedCells {
  Tile tile;  // dense, and not yet given a box
  std::vector<Problem> problems;
};

// The missing byte that `null`, `\N` or `?code` stands for.
std::optional<uint8_t> parse_missing(std::string_view word);

// Each attribute must be given one field, by one of these calls, before end_cell.
class CellBuilder {
 public:
  CellBuilder(std::span<const Attribute> attributes, size_t expected_cells);

  // The fast path, for a plain number that one of `ends` follows. Returns its end, or null and adds nothing.
  const char* push_number(size_t attribute, const char* at, const char* end, const CharSet& ends) {
    Target& target = targets_[attribute];
    return target.scan_number ? target.scan_number(at, end, ends, target.builder) : nullptr;
  }
  // Adds nothing, and returns false, if the text is no value of the attribute's type.
  bool push_text(size_t attribute, std::string_view text);
  void push_value(size_t attribute, const Value& value) { targets_[attribute].builder.push_value(value); }
  void push_missing(size_t attribute, uint8_t missing) { targets_[attribute].builder.push_missing(missing); }
  // In place of a bad field: a null or, where the attribute allows none, an empty cell.
  void push_unknown(size_t attribute);
  // Reports why the text does not fit, and calls push_unknown.
  void reject(size_t attribute, size_t field, uint64_t offset, std::string_view text);
  void report(size_t field, uint64_t offset, Error failure);

  void leave_empty() { cell_is_empty_ = true; }
  void end_cell() {
    if (cell_is_empty_) empty_rows_.push_back(cells_);
    cell_is_empty_ = cell_is_bad_ = false;
    ++cells_;
  }
  void add_empty_cell();

  size_t size() const { return cells_; }
  size_t problem_count() const { return problems_.size(); }
  ParsedCells finish();

 private:
  struct Target {
    ColumnBuilder builder;
    const char* (*scan_number)(const char*, const char*, const CharSet&, ColumnBuilder&);
  };
  void push_zero(size_t attribute);

  std::span<const Attribute> attributes_;
  std::vector<Target> targets_;
  Vector<Row> empty_rows_;
  std::vector<Problem> problems_;
  size_t cells_ = 0;
  bool cell_is_empty_ = false, cell_is_bad_ = false;
};

// Counts a file's problems against max_errors.
class ProblemTally {
 public:
  ProblemTally(const InputFile& file, const ImportOptions& options) : file_(file), options_(options) {}
  // Throws at the first one too many.
  void add(std::span<const Problem> problems);
  // Warns of those that were let through.
  void finish() const;

 private:
  Error located(const Problem& problem) const;

  const InputFile& file_;
  const ImportOptions& options_;
  uint64_t count_ = 0;
  std::optional<Problem> first_;
};

}  // namespace scidb::formats
