// Whether a join's keys pair the cells of two arrays by their positions.
#pragma once

#include <optional>
#include <vector>

#include "engine/nodes/nodes.h"
#include "pg/scan/translation.h"

namespace scidb::pg {

class AxisPairing {
 public:
  // Nothing unless each dimension of the joined array equals one of the earlier cells.
  static std::optional<AxisPairing> of(const JoinedRelation& plan, const Translator& earlier, const Translator& own);

  const std::vector<JoinKey>& keys() const { return keys_; }
  // The places of the plan's keys that still have to be tested.
  const std::vector<int>& other_keys() const { return other_keys_; }
  // The joined array's cells, each at the position of its partners.
  NodePtr aligned(NodePtr cells) const;
  // Whether a cell and its partner show the same value on the key's axes.
  bool shows_alike(const JoinKey& key) const;

 private:
  std::vector<Dimension> our_axes_, their_axes_;
  std::vector<JoinKey> keys_;
  std::vector<int64_t> shifts_;  // for each of their axes
  std::vector<int> other_keys_;
};

}  // namespace scidb::pg
