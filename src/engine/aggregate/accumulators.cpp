#include "engine/aggregate/accumulators.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "array/error.h"
#include "array/hash.h"
#include "engine/aggregate/state_for_each_group.h"
#include "engine/collect/key_table.h"
#include "engine/collect/ordering.h"

namespace scidb {
namespace {

class Concatenation : public RowByRow<Concatenation, Vector<char>> {
 public:
  Concatenation() : RowByRow(TypeId::String) {}

  std::string kind() const override { return "concatenation"; }
  bool depends_on_order() const override { return true; }
  static void add_row(Vector<char>& text, std::span<const Column> arguments, size_t row) {
    merge_state(text, arguments[0].data<std::string_view>()[row]);
  }
  static void merge_state(Vector<char>& text, std::span<const char> more) {
    text.insert(text.end(), more.begin(), more.end());
  }
  static Value result(const Vector<char>& text) { return Value::string({text.data(), text.size()}); }
};

// The least hashes seen. Their spacing tells how many distinct values there were.
struct LeastHashes {
  static constexpr size_t kept = 16384;

  void add(uint64_t hash) {
    if (hash >= bound) return;
    hashes.push_back(hash);
    if (hashes.size() >= next_trim) trim();
  }
  void trim() {
    sort_words(hashes.data(), hashes.size());
    hashes.erase(std::unique(hashes.begin(), hashes.end()), hashes.end());
    if (hashes.size() >= kept) {
      hashes.resize(kept);
      bound = hashes.back();
    }
    next_trim = 2 * hashes.size() + 64;
  }

  Vector<uint64_t> hashes;
  uint64_t bound = UINT64_MAX;
  size_t next_trim = 64;
};

void write(LeastHashes& state, ByteWriter& out) {
  state.trim();
  for (const uint64_t hash : state.hashes) out.put(hash);
}

void read(LeastHashes& state, ByteReader& in) {
  while (in.remaining() > 0) state.hashes.push_back(in.get<uint64_t>());
}

// Both zeros are one value, and so are all NaNs, whose bits differ from one CPU to another.
uint64_t hash_at(const Column& column, size_t row) {
  if (is_bytes(column.type))
    return std::hash<std::string_view>{}(identity_of(column.type, column.data<std::string_view>()[row]));
  if (is_floating(column.type)) {
    const double number = column.type == TypeId::Float ? column.data<float>()[row] : column.data<double>()[row];
    if (number == 0) return 0;
    if (std::isnan(number)) return UINT64_MAX;
  }
  return with_width(width_of(column.type),
                    [&]<class T>(T) -> uint64_t { return std::hash<T>{}(column.data<T>()[row]); });
}

class Distinct : public RowByRow<Distinct, LeastHashes> {
 public:
  Distinct() : RowByRow(TypeId::UInt64) {}

  std::string kind() const override { return "distinct"; }
  static void add_row(LeastHashes& state, std::span<const Column> arguments, size_t row) {
    state.add(mix_bits(hash_at(arguments[0], row)));
  }
  static void merge_state(LeastHashes& state, const LeastHashes& other) {
    for (const uint64_t hash : other.hashes) state.add(hash);
  }
  static Value result(LeastHashes& state) {
    state.trim();
    if (state.hashes.size() < LeastHashes::kept) return Value::of<uint64_t>(TypeId::UInt64, state.hashes.size());
    const double estimate = (LeastHashes::kept - 1) * 0x1p64 / static_cast<double>(state.bound);
    return Value::of(TypeId::UInt64, static_cast<uint64_t>(std::min(estimate, 0x1p63)));
  }
};

// A later zero takes an overflow back, so it is only noted.
struct Factors {
  __int128 product = 1;
  bool overflowed = false;
};

void write(const Factors& state, ByteWriter& out) {
  out.put(state.product);
  out.put_count(state.overflowed);
}

void read(Factors& state, ByteReader& in) { state = {in.get<__int128>(), in.get_flag()}; }

class IntegerProduct : public RowByRow<IntegerProduct, Factors> {
 public:
  using RowByRow::RowByRow;

  std::string kind() const override { return "product"; }
  void add_row(Factors& state, std::span<const Column> arguments, size_t row) const {
    const int64_t bits = arguments[0].data<int64_t>()[row];
    merge_state(state, {is_signed(result_type()) ? static_cast<__int128>(bits) : static_cast<uint64_t>(bits)});
  }
  static void merge_state(Factors& state, const Factors& other) {
    state.overflowed |= other.overflowed;
    __int128 product = 0;
    if (__builtin_mul_overflow(state.product, other.product, &product)) {
      state.overflowed = true;
    } else {
      state.product = product;
    }
  }
  Value result(const Factors& state) const {
    const auto bits = static_cast<uint64_t>(state.product);
    const bool fits =
        state.product == (is_signed(result_type()) ? static_cast<__int128>(static_cast<int64_t>(bits)) : bits);
    if (state.product == 0 || (fits && !state.overflowed)) return Value::of(result_type(), bits);
    throw error(sqlstate::out_of_range, "{} overflow in prod", type_name(result_type()));
  }
};

}  // namespace

std::unique_ptr<Accumulator> make_concatenation_accumulator() { return std::make_unique<Concatenation>(); }
std::unique_ptr<Accumulator> make_distinct_accumulator() { return std::make_unique<Distinct>(); }
std::unique_ptr<Accumulator> make_integer_product_accumulator(TypeId type) {
  return std::make_unique<IntegerProduct>(type);
}

}  // namespace scidb
