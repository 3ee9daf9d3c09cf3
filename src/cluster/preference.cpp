#include "cluster/preference.h"

#include <iterator>

namespace scidb::cluster {
namespace {

// A number in [0, 1), in units of 2^-64. Arithmetic on it wraps round as the fractional part does.
using Fraction = uint64_t;

// The golden ratio, and the square roots of 2, 3, 7, 47, 13, 43 and 29. Sums of multiples of such numbers fill the unit
// interval evenly. The second half is ordered so that its sums do not keep step with those of the first.
constexpr Fraction irrationals[] = {0x9e3779b97f4a7c15, 0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0xa54ff53a5f1d36f1,
                                    0xdb0c2e0d64f98fa7, 0x9b05688c2b3e6c1f, 0x8eb44a8768581511, 0x629a292a367cd507};

// Chessboards of this many bits a side start with a random colour, or a diagonal would have only one.
constexpr int board_bits = 3;

uint64_t hash_number(uint64_t number, uint64_t seed) {
  return hash_bytes({reinterpret_cast<const char*>(&number), sizeof number}, seed);
}

Fraction weighted_sum(const GridBlock& block, size_t first_weight) {
  Fraction sum = hash_number(block.level, first_weight);
  for (size_t dimension = 0; dimension < block.place.size(); ++dimension) {
    const size_t lap = dimension / std::size(irrationals);
    sum += block.place[dimension] * irrationals[(first_weight + dimension) % std::size(irrationals)] * (2 * lap + 1);
  }
  return sum;
}

uint64_t colour_of(const GridBlock& block) {
  uint64_t board = block.level, steps = 0;
  for (const Coordinate place : block.place) {
    board = hash_number(place >> board_bits, board);
    steps += place;
  }
  return (board + steps) % 2;
}

}  // namespace

// The blocks whose favourite is one seat are stacked in a column of height 1. Each further seat takes the top off every
// column, and stacks those pieces as its own. A block that it does not take finds it a place further down its list.
std::vector<size_t> preferred_seats(const GridBlock& block, size_t count) {
  using Wide = unsigned __int128;
  std::vector<size_t> seats{0};
  Fraction height = colour_of(block) << 63 | weighted_sum(block, 0) >> 1;
  Fraction depth = weighted_sum(block, std::size(irrationals) / 2);
  for (size_t seat = 1; seat < count; ++seat) {
    const Wide stretched = Wide{height} * (seat + 1), scaled_depth = Wide{depth} * seat;
    const bool is_taken = stretched >> 64 == seat;
    height = (is_taken ? Wide{seats.front()} << 64 | static_cast<Fraction>(stretched) : stretched) / seat;
    seats.insert(seats.begin() + (is_taken ? 0 : 1 + static_cast<ptrdiff_t>(scaled_depth >> 64)), seat);
    // Random digits replace those that were used up.
    depth = static_cast<Fraction>(scaled_depth) + hash_number(seat, depth) % seat;
  }
  return seats;
}

}  // namespace scidb::cluster
