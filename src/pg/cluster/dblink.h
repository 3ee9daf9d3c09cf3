// One connection of dblink's. Its library is called directly, so its SQL functions need not exist.
#pragma once

#include <chrono>
#include <string>

#include "array/memory.h"

#include "pg/postgres.h"

namespace scidb::pg {

// What dblink or the other server reports is thrown as an Error, after which the transaction can go on. Every call
// belongs on the backend's thread, and allocates in the current context.
class Dblink {
 public:
  using Clock = std::chrono::steady_clock;

  // `options` are libpq's. Unless the role is a superuser, they must hold a password that the server asks for.
  Dblink(const std::string& options, Oid role);
  Dblink(const Dblink&) = delete;
  Dblink& operator=(const Dblink&) = delete;
  ~Dblink();

  // The query must give one bytea.
  void send(std::string_view query);
  bool is_busy();
  // Once it is not busy.
  Bytes receive();

  // When it last sent a query, or seemed to take in a part of a reply.
  Clock::time_point last_active() const { return last_active_; }
  // dblink gives no socket to wait on. This sleeps for a time that grows with the quiet so far, and can be cancelled.
  static void pause(Clock::time_point quiet_since);

 private:
  Datum name() const;

  std::string name_;
  Clock::time_point last_active_;
};

}  // namespace scidb::pg
