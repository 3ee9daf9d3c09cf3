#pragma once

#include <string>
#include <vector>

namespace scidb::afl {

// Adds the functions, aggregates and operators of a shared library for the life of the process: all of them, or after
// an error none. A name that is loaded already is left alone.
void load_plugin(const std::string& name, const std::string& path);
std::vector<std::string> loaded_plugins();

}  // namespace scidb::afl
