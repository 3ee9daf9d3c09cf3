#include "engine/collect/key_table.h"

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <string>
#include <tuple>

namespace scidb {
namespace {

// Enough keys to be prefetched, with texts of every length that differ in any one byte.
TEST(KeyTable, NumbersKeysAsAMapDoes) {
  std::mt19937_64 random(3);
  const auto random_text = [&](size_t longest) {
    std::string text(random() % (longest + 1), '\0');
    if (!text.empty()) text[random() % text.size()] = static_cast<char>(random() % 3 * 100);
    return text;
  };
  KeyTable table;
  std::map<std::tuple<std::string, int64_t, std::string>, Row> known;
  for (int batch = 0; batch < 200; ++batch) {
    ColumnBuilder names(TypeId::String), numbers(TypeId::Int64), tags(TypeId::String);
    Vector<Row> before, after;
    const size_t size_before = known.size();
    for (size_t rows = 1 + random() % 1500; rows > 0; --rows) {
      const std::tuple key(random_text(45), static_cast<int64_t>(random() % 4), random_text(2));
      const bool is_missing = random() % 50 == 0;
      is_missing ? names.push_missing() : names.push<std::string_view>(std::get<0>(key));
      numbers.push(std::get<1>(key));
      tags.push<std::string_view>(std::get<2>(key));
      after.push_back(is_missing ? no_row : known.emplace(key, known.size()).first->second);
      before.push_back(after.back() < size_before ? after.back() : no_row);
    }
    const std::vector<Column> keys = {names.finish(), numbers.finish(), tags.finish()};
    ASSERT_EQ(table.find(keys), before);
    ASSERT_EQ(table.insert(keys), after);
  }
  EXPECT_GT(table.size(), 40'000U);
}

}  // namespace
}  // namespace scidb
