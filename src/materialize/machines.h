// From the attributes that name machines to the servers of a table's segments.
#pragma once

#include <functional>
#include <optional>

#include "cluster/placement.h"
#include "materialize/options.h"

namespace scidb::materializing {

struct Machines {
  Names usable;           // those that a stripe without `machs` goes over
  size_t default_stripe;  // for `machs` alone
  // The server that a name in an attribute stands for. Throws if there is none that may be used.
  std::function<std::string(const std::string& name, std::string_view attribute)> find;
  std::function<void(const std::string&)> notify;
};

// Nothing if the attributes name no server. A rotation must have been drawn.
std::optional<cluster::Placement> place_on(const Machines& machines, const Options& options);

}  // namespace scidb::materializing
