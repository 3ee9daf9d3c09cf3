#include "formats/cell_builder.h"

#include <fast_float/fast_float.h>
#include <strings.h>

#include <charconv>
#include <cmath>

#include "array/text.h"

namespace scidb::formats {
namespace {

template <class T>
const char* scan_number(const char* at, const char* end, const CharSet& ends, ColumnBuilder& builder) {
  T number = 0;
  const char* after = nullptr;
  if constexpr (std::is_floating_point_v<T>) {
    // Some releases take a number that is out of range for infinity, so the slow path decides those.
    const auto result = fast_float::from_chars(at, end, number);
    if (result.ec == std::errc() && !std::isinf(number)) after = result.ptr;
  } else if (const auto result = std::from_chars(at, end, number); result.ec == std::errc()) {
    after = result.ptr;
  }
  if (!after || (after != end && !ends(*after))) return nullptr;
  builder.push(number);
  return after;
}

}  // namespace

std::optional<uint8_t> parse_missing(std::string_view word) {
  if (word == "\\N" || (word.size() == 4 && strncasecmp(word.data(), "null", 4) == 0)) return plain_null;
  if (!word.starts_with('?')) return std::nullopt;
  uint8_t code = 0;
  const auto [after, failure] = std::from_chars(word.begin() + 1, word.end(), code);
  if (failure != std::errc() || after != word.end() || code > max_missing_code) return std::nullopt;
  return code + 1;
}

CellBuilder::CellBuilder(std::span<const Attribute> attributes, size_t expected_cells) : attributes_(attributes) {
  targets_.reserve(attributes.size());
  for (const Attribute& attribute : attributes) {
    targets_.push_back({ColumnBuilder(attribute.type.id, expected_cells), nullptr});
    with_storage_type(attribute.type.id, [&]<class T>(T) {
      if constexpr (std::is_arithmetic_v<T>) {
        if (is_number(attribute.type.id)) targets_.back().scan_number = scan_number<T>;
      }
    });
  }
}

bool CellBuilder::push_text(size_t attribute, std::string_view text) {
  const TypeId type = attributes_[attribute].type.id;
  ColumnBuilder& builder = targets_[attribute].builder;
  if (type == TypeId::String) {
    if (text.find('\0') != std::string_view::npos) return false;
    builder.push(text);
    return true;
  }
  const std::optional<Value> value = parse_value(type, text);
  if (value) builder.push_value(*value);
  return value.has_value();
}

void CellBuilder::push_zero(size_t attribute) {
  with_storage_type(attributes_[attribute].type.id, [&](auto zero) { targets_[attribute].builder.push(zero); });
}

void CellBuilder::push_unknown(size_t attribute) {
  if (attributes_[attribute].nullable) return push_missing(attribute, plain_null);
  push_zero(attribute);
  leave_empty();
}

void CellBuilder::reject(size_t attribute, size_t field, uint64_t offset, std::string_view text) {
  const Attribute& target = attributes_[attribute];
  if (!target.nullable && (text.empty() || text == "?" || parse_missing(text))) {
    report(
        field, offset,
        error(sqlstate::not_null_violation, "{} is null, but attribute \"{}\" is NOT NULL", excerpt(text), target.name)
            .with_hint("Declare the attribute NULL; substitute() can replace the nulls afterwards."));
  } else {
    report(field, offset,
           error(sqlstate::invalid_text, "{} is not a valid {} for attribute \"{}\"", excerpt(text),
                 type_name(target.type), target.name));
  }
  push_unknown(attribute);
}

void CellBuilder::report(size_t field, uint64_t offset, Error failure) {
  if (!cell_is_bad_) problems_.push_back({offset, field, std::move(failure)});
  cell_is_bad_ = true;
}

void CellBuilder::add_empty_cell() {
  for (size_t attribute = 0; attribute < targets_.size(); ++attribute) push_zero(attribute);
  leave_empty();
  end_cell();
}

ParsedCells CellBuilder::finish() {
  ParsedCells parsed = {{}, std::move(problems_)};
  parsed.tile.size = cells_;
  for (Target& target : targets_) parsed.tile.columns.push_back(target.builder.finish());
  if (!empty_rows_.empty()) parsed.tile.absent = Buffer::filled(cells_, 0);
  for (const Row row : empty_rows_) parsed.tile.absent_bytes()[row] = 1;
  return parsed;
}

Error ProblemTally::located(const Problem& problem) const {
  Error failure = problem.failure;
  failure.message =
      fmt::format("line {}, column {}: {}", place_of(file_, problem.offset).line, problem.field + 1, failure.message);
  return failure;
}

void ProblemTally::add(std::span<const Problem> problems) {
  for (const Problem& problem : problems) {
    if (!first_) first_ = problem;
    if (++count_ <= options_.max_errors) continue;
    if (count_ == 1) throw located(problem);
    throw located(problem).with_detail(
        fmt::format("That is one more than max_errors, {}. The first was {}.", count_ - 1, located(*first_).message));
  }
}

void ProblemTally::finish() const {
  if (!first_) return;
  options_.warn(fmt::format("{} bad {} let through by max_errors, the first at {}", count_,
                            count_ == 1 ? "cell was" : "cells were", located(*first_).message));
}

}  // namespace scidb::formats
