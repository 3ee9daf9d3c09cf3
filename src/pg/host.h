#pragma once

namespace scidb::pg {

// Gives the engine the server's threads setting, interrupts, temporary files and type system.
void install_host();

}  // namespace scidb::pg
