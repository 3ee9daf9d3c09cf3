#include <algorithm>
#include <cstring>

#include "engine/collect/key_table.h"
#include "pg/scan/axis_pairing.h"
#include "pg/scan/value_ranges.h"

namespace scidb::pg {
namespace {

// A key that is a plain dimension, or that plus or minus a constant, or else a labelled one.
struct AxisKey {
  static std::optional<AxisKey> of(Term key, const Translator& translate) {
    constexpr int64_t farthest = INT32_MAX;
    if (const std::optional<size_t> bare = translate.dimension_in(key)) return AxisKey{*bare};
    const int sign = sign_of_step(key);
    const std::optional<size_t> dimension = sign == 0 ? std::nullopt : translate.dimension_in(key[0]);
    if (!dimension || translate.schema().dimensions[*dimension].is_labelled()) return std::nullopt;
    const ExpressionPtr step = translate(key[1]);
    if (step->kind != Expression::Kind::Constant || step->constant.is_null()) return std::nullopt;
    const auto distance = step->constant.as<int64_t>();
    return distance < -farthest || distance > farthest ? std::nullopt
                                                       : std::optional(AxisKey{*dimension, sign * distance});
  }

  size_t dimension;
  int64_t shift = 0;
};

// Each position shows the cells that lay so much further on.
NodePtr shifted(NodePtr cells, size_t dimension, int64_t distance) {
  std::vector<Dimension> dimensions = cells->schema().dimensions;
  Range& range = dimensions[dimension].range;
  range = intersect({range.low - distance, range.high - distance}, Range());
  std::vector<AxisMap> maps;
  while (maps.size() < dimensions.size()) maps.push_back(AxisMap::identity(maps.size()));
  maps[dimension].start = distance;
  return make_remap(std::move(cells), std::move(dimensions), std::move(maps));
}

bool has_distinct_labels(const Dimension& axis) {
  if (axis.labels.size == 0) return false;
  KeyTable distinct;
  distinct.insert({&axis.labels, 1});
  return distinct.size() == axis.labels.size;
}

// Whether equal values on the two axes pair each position with at most one.
bool can_align(const Dimension& ours, const Dimension& theirs) {
  if (!ours.is_labelled() || !theirs.is_labelled()) return ours.is_labelled() == theirs.is_labelled();
  const TypeId type = ours.label_type;
  return type == theirs.label_type && (!is_bytes(type) || type == TypeId::String) && has_distinct_labels(ours) &&
         has_distinct_labels(theirs);
}

}  // namespace

std::optional<AxisPairing> AxisPairing::of(const JoinedRelation& plan, const Translator& earlier,
                                           const Translator& own) {
  AxisPairing pairing;
  pairing.our_axes_ = earlier.schema().dimensions;
  pairing.their_axes_ = own.schema().dimensions;
  pairing.shifts_.resize(own.schema().rank());
  for (int key = 0; key < list_length(plan.own_keys); ++key) {
    const auto ours = AxisKey::of(Term(list_nth(plan.earlier_keys, key)), earlier);
    const auto theirs = AxisKey::of(Term(list_nth(plan.own_keys, key)), own);
    const auto is_taken = [&](const JoinKey& known) {
      return known.left_dimension == ours->dimension || known.right_dimension == theirs->dimension;
    };
    if (ours && theirs && std::ranges::none_of(pairing.keys_, is_taken) &&
        can_align(pairing.our_axes_[ours->dimension], pairing.their_axes_[theirs->dimension])) {
      pairing.keys_.push_back({theirs->dimension, ours->dimension});
      pairing.shifts_[theirs->dimension] = ours->shift - theirs->shift;
    } else {
      pairing.other_keys_.push_back(key);
    }
  }
  if (pairing.keys_.size() < own.schema().rank()) return std::nullopt;
  return pairing;
}

NodePtr AxisPairing::aligned(NodePtr cells) const {
  for (const JoinKey& key : keys_) {
    const int64_t shift = shifts_[key.right_dimension];
    cells = shift == 0 ? align_labels(std::move(cells), key.right_dimension, our_axes_[key.left_dimension], false)
                       : shifted(std::move(cells), key.right_dimension, shift);
  }
  return cells;
}

// -0 equals 0, and is shown otherwise.
bool AxisPairing::shows_alike(const JoinKey& key) const {
  const Column &ours = our_axes_[key.left_dimension].labels, &theirs = their_axes_[key.right_dimension].labels;
  const TypeId type = our_axes_[key.left_dimension].label_type;
  if (!is_floating(type)) return shifts_[key.right_dimension] == 0;
  return ours.size == theirs.size &&
         std::memcmp(ours.data<char>(), theirs.data<char>(), ours.size * width_of(type)) == 0;
}

}  // namespace scidb::pg
