#pragma once

#include <png.h>

#include <csetjmp>
#include <exception>

#include "array/error.h"

namespace scidb::formats {

// libpng and libjpeg report an error by a callback that must not return, and no exception may pass through them.
class JumpGuard {
 public:
  // `subject` starts each message.
  explicit JumpGuard(const char* subject) : subject_(subject) {}

  // `calls` may hold nothing that needs destroying.
  template <class Calls>
  void run(const Calls& calls) {
    if (setjmp(target_) != 0) std::rethrow_exception(failure_);
    calls();
  }

  // For a callback, to run code that may throw.
  template <class Work>
  void call_back(const Work& work) {
    try {
      return work();
    } catch (...) {
      failure_ = std::current_exception();
    }
    std::longjmp(target_, 1);
  }

  void fail(const char* cause) {
    call_back([&] { throw error(sqlstate::bad_file_format, "{}: {}", subject_, cause); });
  }
  static void on_png_error(png_structp png, const char* cause) {
    static_cast<JumpGuard*>(png_get_error_ptr(png))->fail(cause);
  }

 private:
  const char* subject_;
  std::jmp_buf target_ = {};
  std::exception_ptr failure_;
};

}  // namespace scidb::formats
