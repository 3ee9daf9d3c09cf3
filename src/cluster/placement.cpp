#include "cluster/placement.h"

#include <algorithm>
#include <charconv>
#include <numeric>
#include <optional>

#include "array/error.h"
#include "cluster/preference.h"
#include "storage/chunk_set.h"
#include "storage/segments.h"

namespace scidb::cluster {
namespace {

constexpr std::string_view order_names[] = {"hash", "whole", "stripe", "groups in turn"};
constexpr std::string_view dimension_word = "dimension ", group_word = "copies ", server_word = "server ",
                           seat_word = "seat ";

Error not_a_placement(std::string_view word) {
  return error(sqlstate::corrupt_data, "the placement of an array is damaged at \"{:.100}\"", word);
}

size_t number_after(std::string_view prefix, std::string_view word) {
  size_t number = 0;
  const auto [end, fault] = std::from_chars(word.data() + prefix.size(), word.data() + word.size(), number);
  if (fault != std::errc() || end != word.data() + word.size()) throw not_a_placement(word);
  return number;
}

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (!is_among(names, name)) names.push_back(name);
}

GridBlock hashed_part(const GridBlock& block, std::span<const size_t> dimensions) {
  if (dimensions.empty()) return block;
  GridBlock part{block.level, {}};
  for (const size_t dimension : dimensions) {
    if (dimension < block.place.size()) part.place.push_back(block.place[dimension]);
  }
  return part;
}

void choose_preferred(const Placement::Group& group, const std::map<std::string, size_t>& seats, const GridBlock& block,
                      std::vector<std::string>& chosen) {
  std::vector<const std::string*> seated;
  for (const std::string& server : group.servers) {
    size_t seat = seats.contains(server) ? seats.at(server) : 0;
    while (seat < seated.size() && seated[seat]) ++seat;
    seated.resize(std::max(seated.size(), seat + 1));
    seated[seat] = &server;
  }
  size_t wanted = group.copies;
  for (const size_t seat : preferred_seats(block, seated.size())) {
    if (!seated[seat]) continue;
    add_once(chosen, *seated[seat]);
    if (--wanted == 0) return;
  }
}

void choose_in_turn(const Placement::Group& group, uint64_t turn, std::vector<std::string>& chosen) {
  const size_t count = group.servers.size();
  for (size_t copy = 0; copy < std::min(group.copies, count); ++copy) {
    add_once(chosen, group.servers[(turn % count + copy) % count]);
  }
}

}  // namespace

Placement Placement::parse(std::span<const std::string> words) {
  const std::string_view first = words.empty() ? std::string_view() : words.front();
  const auto* name = std::find(std::begin(order_names), std::end(order_names), first);
  if (name == std::end(order_names)) throw not_a_placement(first);
  Placement placement{static_cast<Order>(name - std::begin(order_names))};
  std::optional<std::string> last_server;
  for (const std::string& word : words.subspan(1)) {
    if (word.starts_with(dimension_word)) {
      placement.hashed_dimensions.push_back(number_after(dimension_word, word));
    } else if (word.starts_with(group_word)) {
      placement.groups.push_back({{}, number_after(group_word, word)});
    } else if (word.starts_with(server_word) && !placement.groups.empty()) {
      last_server = word.substr(server_word.size());
      placement.groups.back().servers.push_back(*last_server);
    } else if (word.starts_with(seat_word) && last_server && number_after(seat_word, word) < max_servers) {
      placement.seats[*last_server] = number_after(seat_word, word);
    } else {
      throw not_a_placement(word);
    }
  }
  placement.check();
  return placement;
}

std::vector<std::string> Placement::words() const {
  std::vector<std::string> words{std::string(order_names[static_cast<size_t>(order)])};
  for (const size_t dimension : hashed_dimensions) words.push_back(fmt::format("{}{}", dimension_word, dimension));
  for (const Group& group : groups) {
    words.push_back(fmt::format("{}{}", group_word, group.copies));
    for (const std::string& server : group.servers) {
      words.push_back(fmt::format("{}{}", server_word, server));
      if (seats.contains(server)) words.push_back(fmt::format("{}{}", seat_word, seats.at(server)));
    }
  }
  return words;
}

std::vector<std::string> Placement::servers() const {
  std::vector<std::string> all;
  for (const Group& group : groups) {
    for (const std::string& server : group.servers) add_once(all, server);
  }
  return all;
}

std::vector<std::string> Placement::servers_of(std::string_view key, Coordinate first) const {
  std::vector<std::string> chosen;
  const uint64_t segment = order == Order::Whole ? 0 : segment_of(first);
  if (order == Order::GroupsInTurn) {
    choose_in_turn(groups[segment % groups.size()], 0, chosen);
    return chosen;
  }
  const GridBlock block = hashed_part(GridBlock::of_key(key), hashed_dimensions);
  for (const Group& group : groups) {
    order == Order::Hash ? choose_preferred(group, seats, block, chosen) : choose_in_turn(group, segment, chosen);
  }
  return chosen;
}

Placement Placement::without(const std::string& server) const {
  Placement rest = *this;
  for (Group& group : rest.groups) std::erase(group.servers, server);
  std::erase_if(rest.groups, [](const Group& group) { return group.servers.empty(); });
  return rest;
}

void Placement::check() const {
  const size_t count = std::accumulate(groups.begin(), groups.end(), size_t{0},
                                       [](size_t sum, const Group& group) { return sum + group.servers.size(); });
  if (count > max_servers) throw error(sqlstate::limit_exceeded, "a placement may name {} servers", max_servers);
  const auto is_void = [](const Group& group) { return group.servers.empty() || group.copies == 0; };
  if (groups.empty() || std::any_of(groups.begin(), groups.end(), is_void)) {
    throw error(sqlstate::invalid_parameter, "a placement needs at least one server, and at least one copy");
  }
  for (const Group& group : groups) {
    for (auto server = group.servers.begin(); server != group.servers.end(); ++server) {
      if (std::find(group.servers.begin(), server, *server) == server) continue;
      throw error(sqlstate::invalid_parameter, "server \"{}\" is named twice", *server);
    }
  }
}

}  // namespace scidb::cluster
