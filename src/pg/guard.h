// The two borders between C++ exceptions and the server's longjmp. Every call across goes through one of them.
#pragma once

#include <exception>
#include <type_traits>

#include "array/error.h"
#include "array/function_ref.h"

#include "pg/postgres.h"

namespace scidb::pg {

// An error of the server's, on its way through C++ frames. Never swallow one: the transaction must abort.
struct ServerError : std::exception {
  explicit ServerError(ErrorData* data) : data(data) {}
  const char* what() const noexcept override { return data->message; }

  ErrorData* data;
};

// A copy for a message, or null if the text is empty. Text from a file can be in any encoding, and the client would be
// sent an error about that and not our message.
const char* printable_copy(std::string_view text);

void run_server_call(FunctionRef<void()> call);
void run_entry_point(FunctionRef<void()> body);

// Calls the server from C++. The lambda must hold no object with a destructor, since an error jumps out of it.
template <class Call>
auto server(const Call& call) {
  if constexpr (std::is_void_v<decltype(call())>) {
    run_server_call(call);
  } else {
    decltype(call()) result{};
    static_assert(std::is_trivially_destructible_v<decltype(result)>);
    run_server_call([&] { result = call(); });
    return result;
  }
}

// Runs C++ for the server: wraps each function, hook and callback, and reports what it throws.
template <class Body>
auto entry_point(const Body& body) {
  if constexpr (std::is_void_v<decltype(body())>) {
    run_entry_point(body);
  } else {
    decltype(body()) result{};
    static_assert(std::is_trivially_destructible_v<decltype(result)>);
    run_entry_point([&] { result = body(); });
    return result;
  }
}

}  // namespace scidb::pg

// Defines a function that SQL can call. Its name must start with scidb_, which is what the library exports.
#define SCIDB_FUNCTION(name)                                            \
  static Datum name##_body(FunctionCallInfo fcinfo);                    \
  extern "C" {                                                          \
  PG_FUNCTION_INFO_V1(name);                                            \
  Datum name(PG_FUNCTION_ARGS) {                                        \
    return scidb::pg::entry_point([&] { return name##_body(fcinfo); }); \
  }                                                                     \
  }                                                                     \
  static Datum name##_body([[maybe_unused]] FunctionCallInfo fcinfo)
