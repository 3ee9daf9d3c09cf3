// Files on the server. Each function first checks that the caller has the role that COPY would ask for.
#pragma once

#include <memory>
#include <string>

#include "afl/environment.h"

namespace scidb::pg {

std::shared_ptr<afl::InputFile> open_server_file(const std::string& path);
std::unique_ptr<afl::OutputFile> create_server_file(const std::string& path);

}  // namespace scidb::pg
