#pragma once

#include <png.h>

#include <array>
#include <csetjmp>
#include <cstdio>
#include <exception>

// It needs <cstdio> first.
#include <jpeglib.h>

#include "array/error.h"

namespace scidb::plot {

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
  // The guard must be the client data.
  static void on_jpeg_error(j_common_ptr jpeg) {
    std::array<char, JMSG_LENGTH_MAX> cause = {};
    jpeg->err->format_message(jpeg, cause.data());
    static_cast<JumpGuard*>(jpeg->client_data)->fail(cause.data());
  }

 private:
  const char* subject_;
  std::jmp_buf target_ = {};
  std::exception_ptr failure_;
};

}  // namespace scidb::plot
