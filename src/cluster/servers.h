// How a coordinator reaches the servers that keep its payloads. keeper.h is the other end.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "array/format/bytes.h"

namespace scidb::cluster {

// A payload's name on its server. No two copies share one, and none is ever used again.
inline constexpr size_t id_size = 20;

// The first byte of a request.
enum class Ask : uint8_t { Greet, Join, Identify, Put, Get, Run, List, Remove };

inline ByteWriter start_request(Ask ask) {
  ByteWriter request;
  request.put(ask);
  return request;
}

inline constexpr SqlState connection_failure{"08006"};

struct Call {
  std::string server;
  Bytes request;
  Bytes reply = {};
  std::optional<Error> failure = {};  // it names the server, unless it is an error in the data (class 22)
};

// The servers as one array's owner reaches them. Every call belongs on the backend's thread.
class Servers {
 public:
  virtual ~Servers() = default;
  // Sends all the requests, at most one to each server, and then waits for all. Each is a transaction of its own there.
  // A call that has failed already is left out.
  virtual void exchange(std::span<Call> calls) = 0;
  // False if the server cannot be reached now, or could not a moment ago.
  virtual bool answers(const std::string& server) = 0;
  // Throws unless the owner may place data there.
  virtual void require_usage(const std::string& server) = 0;
  // Whether the current user may, which it takes to send that user's other arrays there.
  virtual bool takes_users_cells(const std::string& server) = 0;
  // Equal for arrays that have one owner.
  virtual uint64_t owner() const = 0;
  // For a payload that the current transaction is about to write.
  virtual std::string new_id() = 0;
};

}  // namespace scidb::cluster
