#include "formats/shared_library.h"

#include <dlfcn.h>

#include "array/error.h"

namespace scidb::formats {

SharedLibrary::SharedLibrary(const char* file) : handle_(dlopen(file, RTLD_LAZY | RTLD_LOCAL)) {
  if (!handle_) throw error(sqlstate::undefined_file, "could not load a library: {}", dlerror());
}

void* SharedLibrary::find(const char* function) const {
  if (void* found = dlsym(handle_, function)) return found;
  throw error(sqlstate::undefined_function, "could not load a function: {}", dlerror());
}

}  // namespace scidb::formats
