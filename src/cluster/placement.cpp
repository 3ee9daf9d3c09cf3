#include "cluster/placement.h"

#include <algorithm>
#include <charconv>
#include <numeric>

#include "array/error.h"
#include "storage/rows.h"
#include "storage/segments.h"

namespace scidb::cluster {
namespace {

constexpr std::string_view order_names[] = {"hash", "whole", "stripe", "groups in turn"};
constexpr std::string_view dimension_word = "dimension ", group_word = "copies ", server_word = "server ";
// A chunk's key is its level in one byte, and then this many for each dimension.
constexpr size_t place_bytes = 8;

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
  if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
}

std::string hashed_part(std::string_view key, std::span<const size_t> dimensions) {
  if (dimensions.empty()) return std::string(key);
  std::string part(key.substr(0, 1));
  for (const size_t dimension : dimensions) {
    if (dimension < key.size() / place_bytes) part += key.substr(1 + dimension * place_bytes, place_bytes);
  }
  return part;
}

void choose_by_score(const Placement::Group& group, uint64_t chunk, std::vector<std::string>& chosen) {
  std::vector<std::pair<uint64_t, const std::string*>> scores;
  scores.reserve(group.servers.size());
  for (const std::string& server : group.servers) scores.emplace_back(hash_bytes(server, chunk), &server);
  std::sort(scores.rbegin(), scores.rend());
  scores.resize(std::min(group.copies, scores.size()));
  for (const auto& score : scores) add_once(chosen, *score.second);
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
  for (const std::string& word : words.subspan(1)) {
    if (word.starts_with(dimension_word)) {
      placement.hashed_dimensions.push_back(number_after(dimension_word, word));
    } else if (word.starts_with(group_word)) {
      placement.groups.push_back({{}, number_after(group_word, word)});
    } else if (word.starts_with(server_word) && !placement.groups.empty()) {
      placement.groups.back().servers.push_back(word.substr(server_word.size()));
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
    for (const std::string& server : group.servers) words.push_back(fmt::format("{}{}", server_word, server));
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
  const uint64_t chunk = hash_bytes(hashed_part(key, hashed_dimensions));
  for (const Group& group : groups) {
    order == Order::Hash ? choose_by_score(group, chunk, chosen) : choose_in_turn(group, segment, chosen);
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
