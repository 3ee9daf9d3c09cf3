// A process of its own for a library that cannot be trusted with a user's file. If the library crashes, loops or leaks
// there, the query gets an error and the server goes on.
#pragma once

#include <sys/types.h>

#include <exception>
#include <mutex>
#include <string>
#include <string_view>

#include "array/format/bytes.h"
#include "array/function_ref.h"

namespace scidb::formats {

class ChildProcess {
 public:
  // Answers one request. An Error that it throws is thrown again by `ask`.
  using Serve = FunctionRef<void(ByteReader& request, ByteWriter& reply)>;

  // Forks. The child sees the caller's memory as it is now, and of its open files only `kept_file`, which may be
  // negative. `what` names the library in errors.
  ChildProcess(std::string what, int kept_file, Serve serve);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  // Any thread may ask. Waiting is a checkpoint, and an answer that takes more processor time than this is an error.
  Bytes ask(std::string_view request, int seconds);

  // In the child: from now on it can open no file and no socket.
  static void forbid_files();

 private:
  void receive(char* into, size_t size);
  Error failure() const;

  std::string what_;
  pid_t child_ = -1;
  int socket_ = -1;
  std::mutex mutex_;
  std::exception_ptr failure_;  // that cut an answer short; no other can follow it
};

}  // namespace scidb::formats
