// The states of aggregates that another server sends are untrusted.
#include <gtest/gtest.h>

#include "array/error.h"
#include "distribution/counting.h"
#include "engine/aggregate/accumulators.h"
#include "engine/bins/tally.h"

namespace scidb {
namespace {

void merge_into(const std::unique_ptr<Accumulator>& accumulator, const ByteWriter& state) {
  ByteReader in(state.view());
  accumulator->resize(1);
  dynamic_cast<PortableAccumulator&>(*accumulator).merge_written_state(0, in);
}

TEST(WrittenStates, AProductRefusesAFlagThatIsNeitherTrueNorFalse) {
  ByteWriter state;
  state.put(__int128{6});
  state.fill(16, 2);
  EXPECT_THROW(merge_into(make_integer_product_accumulator(TypeId::Int64), state), Error);
}

TEST(WrittenStates, CountsRefuseABinPastTheLast) {
  ByteWriter sent;
  for (int bin = 0; bin < 2; ++bin) {
    sent.put_count(1);
    sent.put_signed(7);
  }
  ByteReader in(sent.view());
  distribution::Counts counts{Vector<int64_t>(3), {}};
  EXPECT_THROW(counts.merge_written(in), Error);
}

TEST(WrittenStates, ATallyRefusesACountThatCouldOverflow) {
  Tally tally(TypeId::Int64);
  tally.add(Vector<Leaf>{{0, 9, INT64_MAX / 2}});
  ByteWriter sent;
  tally.write(sent);
  ByteReader in(sent.view());
  EXPECT_THROW(Tally::read(in, TypeId::Int64), Error);
}

TEST(WrittenStates, AnExtremeRefusesAValueOfAnotherType) {
  ByteWriter state;
  for (int part = 0; part < 2; ++part) {
    state.put(TypeId::String);
    state.put_value(Value::string("short"));
  }
  EXPECT_THROW(merge_into(make_extreme_accumulator(TypeId::DateTimeTz, TypeId::DateTimeTz, true), state), Error);
}

}  // namespace
}  // namespace scidb
