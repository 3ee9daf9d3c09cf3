#pragma once

#include "array/schema.h"

namespace scidb::pg {

void define_settings();

int available_cores();
int thread_setting();
Dialect dialect_setting();

}  // namespace scidb::pg
