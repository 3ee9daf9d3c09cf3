#include "formats/child_process.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>

#include "engine/runtime.h"

namespace scidb::formats {
namespace {

constexpr int poll_milliseconds = 5;
constexpr int socket_buffer_bytes = 1 << 20;

// An error keeps its SQLSTATE only if it is one of these.
constexpr std::array passed_states = {sqlstate::bad_file_format, sqlstate::out_of_memory, sqlstate::limit_exceeded};

struct MessageHeader {
  uint64_t size;
  uint64_t note;  // a request's seconds; in a reply, 0 or else 1 + the place of its error's SQLSTATE
};

bool send_all(int socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    bytes.remove_prefix(std::max<ssize_t>(sent, 0));
  }
  return true;
}

bool send_message(int socket, std::string_view bytes, uint64_t note) {
  const MessageHeader header = {bytes.size(), note};
  return send_all(socket, {reinterpret_cast<const char*>(&header), sizeof header}) && send_all(socket, bytes);
}

void set_limit(decltype(RLIMIT_CORE) resource, rlim_t most) {
  const rlimit limit = {most, most};
  setrlimit(resource, &limit);
}

// Whatever the child has inherited, it may add the query's budget to it.
void limit_memory() {
  FILE* usage = fopen("/proc/self/statm", "r");
  if (!usage) return;
  unsigned long data_pages = 0;
  const bool known = fscanf(usage, "%*u %*u %*u %*u %*u %lu", &data_pages) == 1;
  fclose(usage);
  constexpr size_t least_room = size_t{256} << 20, most_room = size_t{1} << 46;
  if (known) set_limit(RLIMIT_DATA, data_pages * getpagesize() + std::clamp(memory_limit(), least_room, most_room));
}

// The server's signal handlers, files and connection are none of the child's business.
void detach_from_server(int socket, int kept_file) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  set_limit(RLIMIT_CORE, 0);
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int fatal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGPROF}) {
    signal(fatal, SIG_DFL);
    sigdelset(&blocked, fatal);
  }
  sigprocmask(SIG_SETMASK, &blocked, nullptr);
  unsigned first = STDERR_FILENO + 1;
  for (const int kept : {std::min(socket, kept_file), std::max(socket, kept_file)}) {
    if (kept < static_cast<int>(first)) continue;
    close_range(first, kept - 1, 0);
    first = kept + 1;
  }
  close_range(first, ~0U, 0);
  limit_memory();
}

uint64_t answer(ChildProcess::Serve serve, std::string_view request, ByteWriter& reply) {
  try {
    ByteReader in(request);
    serve(in, reply);
    return 0;
  } catch (const Error& failure) {
    reply.truncate(0);
    reply.append(failure.message);
    return 1 + (std::find(passed_states.begin(), passed_states.end(), failure.state) - passed_states.begin()) %
                   passed_states.size();
  }
}

[[noreturn]] void serve_requests(int socket, ChildProcess::Serve serve) noexcept {
  try {
    ByteWriter reply;
    for (MessageHeader header{}; recv(socket, &header, sizeof header, MSG_WAITALL) == sizeof header;) {
      std::string request(header.size, '\0');
      if (header.size > 0 &&
          recv(socket, request.data(), header.size, MSG_WAITALL) != static_cast<ssize_t>(header.size))
        break;
      const itimerval deadline = {{}, {static_cast<time_t>(header.note), 0}};
      setitimer(ITIMER_PROF, &deadline, nullptr);
      reply.truncate(0);
      const uint64_t note = answer(serve, request, reply);
      if (!send_message(socket, reply.view(), note)) break;
    }
  } catch (...) {
    _exit(1);
  }
  _exit(0);
}

}  // namespace

ChildProcess::ChildProcess(std::string what, int kept_file, Serve serve) : what_(std::move(what)) {
  const auto cannot_start = [&](int cause) {
    return error(sqlstate::io_error, "cannot start a process for {}: {}", what_, strerror(cause));
  };
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw cannot_start(errno);
  setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &socket_buffer_bytes, sizeof socket_buffer_bytes);
  child_ = fork();
  if (child_ == 0) {
    detach_from_server(ends[1], kept_file);
    serve_requests(ends[1], serve);
  }
  const int cause = errno;
  close(ends[1]);
  socket_ = ends[0];
  if (child_ > 0) return;
  close(socket_);
  throw cannot_start(cause);
}

ChildProcess::~ChildProcess() {
  close(socket_);
  kill(child_, SIGKILL);
  while (waitpid(child_, nullptr, 0) < 0 && errno == EINTR) continue;
}

void ChildProcess::forbid_files() { set_limit(RLIMIT_NOFILE, 0); }

Error ChildProcess::failure() const {
  return error(sqlstate::bad_file_format, "{} crashed or gave up on the file, which is probably corrupt", what_);
}

void ChildProcess::receive(char* into, size_t size) {
  while (size > 0) {
    checkpoint();
    pollfd readable = {socket_, POLLIN, 0};
    if (poll(&readable, 1, poll_milliseconds) <= 0) continue;
    const ssize_t got = recv(socket_, into, size, MSG_DONTWAIT);
    if (got < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    if (got <= 0) throw failure();
    into += got;
    size -= got;
  }
}

Bytes ChildProcess::ask(std::string_view request, int seconds) {
  std::unique_lock lock(mutex_, std::defer_lock);
  wait_until([&] { return lock.owns_lock() || lock.try_lock(); });
  if (failure_) std::rethrow_exception(failure_);
  MessageHeader header{};
  Bytes reply;
  try {
    if (!send_message(socket_, request, seconds)) throw failure();
    receive(reinterpret_cast<char*>(&header), sizeof header);
    reply = {Buffer::allocate(header.size), header.size};
    receive(reply.buffer.as<char>(), reply.size);
  } catch (...) {
    failure_ = std::current_exception();
    throw;
  }
  if (header.note == 0) return reply;
  throw Error(passed_states[(header.note - 1) % passed_states.size()], std::string(reply.view()));
}

}  // namespace scidb::formats
