// libnetcdf and cairo bring in sixty other libraries, which take several times as long to load as the rest of the
// extension. Few connections need either, so they are loaded on first use.
#pragma once

namespace scidb::formats {

// It is never unloaded.
class SharedLibrary {
 public:
  explicit SharedLibrary(const char* file);
  void* find(const char* function) const;

 private:
  void* handle_;
};

}  // namespace scidb::formats

// Hides a C function, in the current namespace, behind one that looks it up in `library()`.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name that is declared
#define SCIDB_LOAD_ON_USE(library, function)                                                      \
  inline constexpr decltype(&::function) function = [](auto... arguments) {                       \
    static const auto found = reinterpret_cast<decltype(&::function)>(library().find(#function)); \
    return found(arguments...);                                                                   \
  }
// NOLINTEND(bugprone-macro-parentheses)
