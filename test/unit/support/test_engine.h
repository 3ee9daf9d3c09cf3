// Runs AFL without a server, on seeded arrays that are cut into tiles at random.
#pragma once

#include <map>
#include <random>
#include <string>
#include <vector>

#include "afl/environment.h"
#include "engine/runtime.h"
#include "support/reference.h"

namespace scidb::testing {

class Random {
 public:
  explicit Random(uint64_t seed) : bits_(seed) {}

  // Both ends are included.
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(bits_() % (high - low + 1)); }
  double fraction() { return static_cast<double>(bits_() >> 11) * 0x1p-53; }
  bool chance(double probability) { return fraction() < probability; }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, static_cast<int64_t>(choices.size()) - 1)];
  }

 private:
  std::mt19937_64 bits_;
};

struct TestArray {
  Schema schema;
  Cells cells;
};

// Dimensions d0, d1, ... of uneven lengths, some below zero, with about that many positions in all.
Box random_box(Random& random, size_t rank, int64_t positions);
// Attributes a0, a1, ... of these types. It may be full, have gaps or be very sparse, with or without missing values.
TestArray random_array(Random& random, const Box& box, const std::vector<TypeId>& types);
// Dense and sparse tiles of uneven sizes, with junk under empty cells and missing values.
std::vector<Tile> random_tiles(Random& random, const TestArray& array);

// Reads in row-major order, and throws if a tile breaks what Node promises.
Cells cells_of(Node& node);

class TestEngine : public afl::Environment, private Host {
 public:
  // The seed also picks the count of threads.
  explicit TestEngine(uint64_t seed = 0);
  ~TestEngine() override;

  // Each mention of the name in a statement gets tiles of its own.
  void define(const std::string& name, TestArray array) { arrays_[name] = std::move(array); }
  NodePtr plan(const std::string& statement);
  Cells run(const std::string& statement) { return cells_of(*plan(statement)); }
  // The attributes of each cell, as in `1,2; 3,null`.
  std::string values(const std::string& statement);
  // The SQLSTATE and the message, or "no error".
  std::string failure(const std::string& statement);

  Catalog& catalog() override;
  NodePtr sql_table(const ArrayName& name) override;

  Random random;
  int threads;

 private:
  int thread_count() override { return threads; }

  std::map<std::string, TestArray> arrays_;
};

}  // namespace scidb::testing
