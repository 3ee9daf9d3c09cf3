// What the operators that run along the axes of a signal share.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "afl/call.h"

namespace scidb::afl {

NodePtr as_doubles(const Call& call, const NodePtr& input);

std::vector<size_t> last_axes(const Schema& schema, size_t count);
std::string lower_case_option(Call& call, std::string_view keyword, std::string_view otherwise);

Vector<double> numbers_in(const Column& labels);
// Throws unless labels that are numbers or times are evenly spaced.
void require_regular(const Call& call, const Dimension& axis);

}  // namespace scidb::afl
