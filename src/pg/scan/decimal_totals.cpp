#include "pg/scan/decimal_totals.h"

#include <algorithm>
#include <utility>

#include "engine/runtime.h"
#include "pg/scan/decimal_arithmetic.h"

namespace scidb::pg {
namespace {

// In PostgreSQL's order.
enum class Rank : uint8_t { Nothing, MinusInfinity, Finite, Infinity, NotANumber };
constexpr std::string_view rank_names[] = {"", "-Infinity", "", "Infinity", "NaN"};

// One value, or the total of some.
struct Total {
  static Total of(std::string_view packed) {
    if (packed.size() == PackedDecimal::size) {
      const Decimal value = PackedDecimal::read(packed);
      return {value.integer, value.scale, Rank::Finite};
    }
    if (packed.empty()) throw AwkwardDecimals();
    return {0, 0, static_cast<Rank>(std::find(std::begin(rank_names), std::end(rank_names), packed) - rank_names)};
  }
  Decimal value() const { return {integer, scale}; }
  // An assignment would make the compiler keep each new value in memory, and wait to read it back.
  void become(const Total& other) {
    integer = other.integer;
    scale = other.scale;
    rank = other.rank;
    has_lookalike = other.has_lookalike;
  }

  __int128 integer = 0;
  int scale = 0;
  Rank rank = Rank::Nothing;
  bool has_lookalike = false;  // an extreme that was also met with another scale
};

// Each rule combines two totals of which neither is Nothing.
struct SumRule {
  static void combine(Total& total, const Total& more) {
    if (total.rank != more.rank) {
      total.rank = total.rank == Rank::Finite ? more.rank : more.rank == Rank::Finite ? total.rank : Rank::NotANumber;
      return;
    }
    const std::optional<Decimal> sum = decimal_steps::add(total.value(), more.value());
    if (!sum) throw AwkwardDecimals();
    total.integer = sum->integer;
    total.scale = sum->scale;
  }
};

template <bool greatest>
struct ExtremeRule {
  static void combine(Total& best, const Total& other) {
    const int order = best.rank != other.rank ? static_cast<int>(other.rank) - static_cast<int>(best.rank)
                                              : compare_values(other.value(), best.value());
    if (order == 0) {
      best.has_lookalike |= other.has_lookalike || other.scale != best.scale;
    } else if ((order > 0) == greatest) {
      best.become(other);
    }
  }
};

template <class Rule>
class Totals final : public Accumulator {
 public:
  void resize(size_t groups) override { totals_.resize(groups); }

  [[gnu::flatten]] void add(std::span<const Column> arguments, std::span<const Row> groups) override {
    const auto* values = arguments.front().data<std::string_view>();
    for (size_t row = 0; row < groups.size(); ++row) {
      if (groups[row] != no_row) combine(totals_[groups[row]], Total::of(values[row]));
    }
  }

  void merge(const Accumulator& other, std::span<const Row> groups) override {
    const Vector<Total>& theirs = static_cast<const Totals&>(other).totals_;
    for (size_t group = 0; group < groups.size(); ++group) {
      if (groups[group] != no_row) merge_total(totals_[groups[group]], theirs[group]);
    }
  }

  void merge_frames(Frames frames) override { totals_ = merged_frames(std::move(totals_), frames, merge_total); }

  Column finish() override {
    ColumnBuilder results(TypeId::Numeric, totals_.size());
    Decimal::Text room;
    for (const Total& total : totals_) {
      checkpoint();
      if (total.has_lookalike) throw AwkwardDecimals();
      if (total.rank == Rank::Nothing) {
        results.push_missing();
      } else {
        results.push(total.rank == Rank::Finite ? total.value().write(room) : rank_names[static_cast<int>(total.rank)]);
      }
    }
    return results.finish();
  }

 private:
  static void combine(Total& total, const Total& more) {
    total.rank == Rank::Nothing ? total.become(more) : Rule::combine(total, more);
  }
  static void merge_total(Total& total, const Total& more) {
    if (more.rank != Rank::Nothing) combine(total, more);
  }

  Vector<Total> totals_;
};

template <class Rule>
Aggregate totals_of(ExpressionPtr packed) {
  return {.name = "part", .type = TypeId::Numeric, .arguments = {std::move(packed)}, .make_accumulator = [] {
            return std::make_unique<Totals<Rule>>();
          }};
}

}  // namespace

Aggregate packed_sum(ExpressionPtr packed) { return totals_of<SumRule>(std::move(packed)); }

Aggregate packed_extreme(ExpressionPtr packed, bool greatest) {
  return (greatest ? totals_of<ExtremeRule<true>> : totals_of<ExtremeRule<false>>)(std::move(packed));
}

}  // namespace scidb::pg
