#pragma once

#include <span>
#include <vector>

#include "afl/syntax.h"

namespace scidb::afl {

const std::vector<Macro>& builtin_macros();

// Replaces each call of a macro, a loaded one before a built-in one, by its body. What comes from a body takes the
// call's position.
Syntax expand_macros(const Syntax& phrase, std::span<const Macro> loaded);

}  // namespace scidb::afl
