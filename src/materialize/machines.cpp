#include "materialize/machines.h"

#include <algorithm>

#include "array/text.h"

namespace scidb::materializing {
namespace {

using cluster::Placement;

Names servers_in(Names names, std::string_view attribute, const Machines& machines) {
  for (std::string& name : names) name = machines.find(name, attribute);
  return names;
}

// The least count that is that share of the servers. A quotient that equals the factor rounds to the same double, which
// a product need not: 0.1 * 30 is above 3.
size_t stripe_for(std::string_view factor, size_t servers) {
  const auto share = parse_value(TypeId::Double, trim(factor)).value_or(Value::real(1)).as<double>();
  size_t stripe = 1;
  while (stripe < servers && static_cast<double>(stripe) / static_cast<double>(servers) < share) ++stripe;
  return stripe;
}

Placement in_groups(const Machines& machines, const Options& options) {
  const bool takes_from_each = options.text("adv_type") == "group";
  const Names counts = options.names("adv_stripe");
  Placement placement{takes_from_each ? Placement::Order::Stripe : Placement::Order::GroupsInTurn};
  for (const Names& names : options.name_lists("adv_machs")) {
    const size_t place = placement.groups.size();
    Placement::Group& group = placement.groups.emplace_back(
        Placement::Group{servers_in(names, "adv_machs", machines), takes_from_each ? 1 : cluster::max_servers});
    if (!takes_from_each || place >= counts.size()) continue;
    group.copies = parse_value(TypeId::UInt64, counts[place]).value_or(Value()).as<uint64_t>();
    if (group.copies <= names.size()) continue;
    throw bad_value("adv_stripe", options.text("adv_stripe"))
        .with_detail(fmt::format("Group {} of \"adv_machs\" has only {} servers.", place + 1, names.size()));
  }
  std::erase_if(placement.groups, [](const Placement::Group& group) { return group.copies == 0; });
  return placement;
}

}  // namespace

std::optional<Placement> place_on(const Machines& machines, const Options& options) {
  if (options.has("adv_machs")) return in_groups(machines, options);
  const bool is_striped = (options.has("stripe") || options.has("stripe_factor")) && !options.flag("temp");
  Names servers = options.has("machs") ? servers_in(options.names("machs"), "machs", machines)
                  : is_striped         ? machines.usable
                                       : Names();
  size_t stripe = options.has("stripe_factor") ? stripe_for(options.text("stripe_factor"), servers.size())
                  : options.has("stripe")      ? options.integer("stripe").value_or(1)
                                               : machines.default_stripe;
  if (const size_t most = std::max<size_t>(servers.size(), 1); stripe > most) {
    if (options.has("stripe"))
      machines.notify(fmt::format("attribute \"stripe\" is {}, but there are servers for only {}", stripe, most));
    stripe = most;
  }
  if (servers.empty()) return std::nullopt;
  const auto count = static_cast<int64_t>(servers.size());
  std::rotate(servers.begin(), servers.begin() + (options.integer("adv_rotate").value_or(0) % count + count) % count,
              servers.end());
  return Placement{Placement::Order::Stripe, {{std::move(servers), stripe}}};
}

}  // namespace scidb::materializing
