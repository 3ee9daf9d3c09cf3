// One connection of dblink's. Its library is called directly, so its SQL functions need not exist.
#pragma once

#include <span>
#include <string>

#include "pg/postgres.h"

namespace scidb::pg {

// What dblink or the other server reports is thrown as an Error, after which the transaction can go on. Every call
// belongs on the backend's thread, and allocates in the current context.
class Dblink {
 public:
  // `options` are libpq's. Unless the role is a superuser, they must hold a password that the server asks for.
  Dblink(const std::string& options, Oid role);
  Dblink(const Dblink&) = delete;
  Dblink& operator=(const Dblink&) = delete;
  ~Dblink();

  // The query must give one text.
  void send(Datum query);
  bool is_busy();
  // Once it is not busy.
  std::string_view receive();

  // Until one of them has news, or for a moment at most. It can be cancelled.
  static void wait_for_any(std::span<const Dblink* const> links);

 private:
  Datum name() const;

  std::string name_;
  int socket_ = -1;  // if it is known
};

}  // namespace scidb::pg
