// What the signal steps share: checking and making columns of doubles.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "array/schema.h"
#include "array/tile.h"

namespace scidb {

// `x = 3, time = '2024-01-01 00:00:00'`
std::string place_text(const Schema& schema, const Point& point);
void refuse_nulls(std::string_view step, const Schema& schema, const Tile& tile);
// The column with `filler` in each row that the mask marks.
Column filled(const Column& column, const Buffer& mask, double filler);
// Refuses more values than a column can have.
void check_fits(double values);
std::vector<Column> allocate_doubles(size_t columns, double size);

}  // namespace scidb
