#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <system_error>

#include "engine/runtime.h"
#include "pg/files.h"

#include "pg/guard.h"

extern "C" {
#include <catalog/pg_authid.h>
#include <utils/acl.h>
}

namespace scidb::pg {
namespace {

// What is read or written between two checkpoints.
constexpr size_t step_bytes = size_t{8} << 20;

SqlState state_of(int error_number) {
  switch (error_number) {
    case ENOENT:
    case ENOTDIR: return sqlstate::undefined_file;
    case EACCES:
    case EPERM:
    case EROFS: return sqlstate::insufficient_privilege;
    case ENOSPC: return SqlState{"53100"};
    default: return sqlstate::io_error;
  }
}

// For a system call that has just failed.
Error file_error(const char* action, const std::string& path) {
  const int number = errno;
  return error(state_of(number), "could not {} file \"{}\": {}", action, path, std::generic_category().message(number));
}

void check_access(Oid role, const char* role_name, const char* hint, const std::string& path) {
  if (!server([&] { return has_privs_of_role(GetUserId(), role); })) {
    throw error(sqlstate::insufficient_privilege, "permission denied: a path on the server needs the role {}",
                role_name)
        .with_hint(hint);
  }
  if (path.find('\0') != std::string::npos) throw error(sqlstate::invalid_parameter, "a path cannot hold a zero byte");
}

// Reading or writing a pipe or a device could block for good.
void check_regular(const struct stat& status, const std::string& path) {
  if (!S_ISREG(status.st_mode)) throw error(sqlstate::wrong_object_type, "\"{}\" is not a regular file", path);
}

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }
  int get() const { return number_; }

 private:
  int number_;
};

class ServerInputFile final : public afl::InputFile {
 public:
  explicit ServerInputFile(const std::string& path)
      : path_(path), file_(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)) {
    struct stat status {};
    if (file_.get() < 0 || fstat(file_.get(), &status) != 0) throw file_error("open", path);
    check_regular(status, path);
    size_ = status.st_size;
  }

  uint64_t size() const override { return size_; }
  int descriptor() const override { return file_.get(); }

  Bytes read(uint64_t offset, size_t count) const override {
    if (offset > size_ || count > size_ - offset) throw truncated();
    Bytes bytes{Buffer::allocate(count), count};
    for (size_t done = 0; done < count;) {
      checkpoint();
      const ssize_t got = pread(file_.get(), bytes.buffer.as<char>() + done, std::min(count - done, step_bytes),
                                static_cast<off_t>(offset + done));
      if (got == 0) throw truncated();
      if (got < 0 && errno != EINTR) throw file_error("read", path_);
      done += std::max<ssize_t>(got, 0);
    }
    return bytes;
  }

 private:
  Error truncated() const { return error(sqlstate::bad_file_format, "file \"{}\" is truncated", path_); }

  std::string path_;
  Descriptor file_;
  uint64_t size_ = 0;
};

// Written beside its final place and renamed, so a failure leaves an earlier file as it was.
class ServerOutputFile final : public afl::OutputFile {
 public:
  ServerOutputFile(const std::string& path, mode_t mode)
      : path_(path), draft_(path + ".XXXXXX"), file_(mkostemp(draft_.data(), O_CLOEXEC)), mode_(mode) {
    if (file_.get() < 0) throw file_error("create", path);
  }
  ~ServerOutputFile() override {
    if (!committed_) unlink(draft_.c_str());
  }

  void write(std::string_view bytes) override {
    while (!bytes.empty()) {
      checkpoint();
      const ssize_t written = ::write(file_.get(), bytes.data(), std::min(bytes.size(), step_bytes));
      if (written < 0 && errno != EINTR) throw file_error("write", path_);
      bytes.remove_prefix(std::max<ssize_t>(written, 0));
    }
  }

  void commit() override {
    if (fchmod(file_.get(), mode_) != 0 || rename(draft_.c_str(), path_.c_str()) != 0) throw file_error("write", path_);
    committed_ = true;
  }

 private:
  std::string path_, draft_;
  Descriptor file_;
  mode_t mode_;
  bool committed_ = false;
};

}  // namespace

std::shared_ptr<afl::InputFile> open_server_file(const std::string& path) {
  check_access(ROLE_PG_READ_SERVER_FILES, "pg_read_server_files", "Pass the file's content as a bytea parameter.",
               path);
  struct stat status {};
  if (stat(path.c_str(), &status) == 0) check_regular(status, path);
  return std::make_shared<ServerInputFile>(path);
}

std::unique_ptr<afl::OutputFile> create_server_file(const std::string& path) {
  check_access(ROLE_PG_WRITE_SERVER_FILES, "pg_write_server_files", "afl_export gives the file as a bytea.", path);
  if (!is_absolute_path(path.c_str())) {
    throw error(SqlState{"42602"}, "the path \"{}\" is relative, and would lead into the data directory", path);
  }
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) {
    return std::make_unique<ServerOutputFile>(path, S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH);
  }
  check_regular(status, path);
  char target[PATH_MAX];
  if (access(path.c_str(), W_OK) != 0 || !realpath(path.c_str(), target)) throw file_error("write", path);
  return std::make_unique<ServerOutputFile>(target, status.st_mode & ACCESSPERMS);
}

}  // namespace scidb::pg
