#pragma once

#include <string_view>

namespace scidb::formats {

// libnetcdf reads zeros past the end of a file in a classic format, and does not tell where the data should end. So
// this walks the header, and refuses a file that is too short for it.
void check_classic_size(std::string_view file);

}  // namespace scidb::formats
