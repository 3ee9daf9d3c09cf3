// Changes to a statement that it is likely to parse after, so that the search reaches what binds and runs it.
#pragma once

#include <random>
#include <string>
#include <string_view>

namespace scidb::fuzz {

// With an extreme number, another of its own words, or an argument dropped or repeated.
std::string mutated(std::string_view text, std::minstd_rand& random);
// With a word or a phrase of the donor's.
std::string crossed(std::string_view text, std::string_view donor, std::minstd_rand& random);

}  // namespace scidb::fuzz
