// The one rule that gives a chunk its servers, for arrays and for the segments of materialized tables.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "array/box.h"

namespace scidb::cluster {

inline constexpr size_t max_servers = 1000;

inline bool is_among(std::span<const std::string> servers, const std::string& server) {
  return std::find(servers.begin(), servers.end(), server) != servers.end();
}

struct Placement {
  enum class Order {
    Hash,          // each group gives the servers that the chunk prefers, so a new one takes only its share
    Whole,         // each group gives its first servers
    Stripe,        // each group gives segment i to its servers from place i on, going round
    GroupsInTurn,  // of n groups, group i mod n alone gives segment i its first servers
  };
  struct Group {
    bool operator==(const Group&) const = default;

    std::vector<std::string> servers;
    size_t copies = 1;  // or one on each, if they are fewer
  };

  // From the words of the head row. Throws if they are not a placement.
  static Placement parse(std::span<const std::string> words);
  std::vector<std::string> words() const;
  bool operator==(const Placement&) const = default;

  // Each one once.
  std::vector<std::string> servers() const;
  // For a chunk with this key, whose cells start at this position of the first dimension.
  std::vector<std::string> servers_of(std::string_view key, Coordinate first) const;
  // It has no groups if that was the only server.
  Placement without(const std::string& server) const;
  // Refuses empty groups, and a server that is in one group twice.
  void check() const;

  Order order = Order::Hash;
  std::vector<Group> groups = {};
  std::vector<size_t> hashed_dimensions = {};  // none for all
  // Under Hash, chunks know the servers by these numbers. One without a seat of its own takes the next that is free.
  std::map<std::string, size_t> seats = {};
};

}  // namespace scidb::cluster
