#include "uaf/identifier_codes.h"

#include <algorithm>

#include "engine/collect/ordering.h"

namespace scidb::uaf {

IdentifierCodes::IdentifierCodes(std::span<const Field> identifiers) {
  for (size_t place = 0; place < identifiers.size(); ++place) {
    const TypeId type = identifiers[place].type.id;
    if (type == TypeId::String || type == TypeId::Sql || type == TypeId::Uuid) dictionaries_.push_back({place});
  }
}

Batch IdentifierCodes::encode(Batch rows) {
  constexpr size_t bytes_per_entry = 64;
  for (Dictionary& dictionary : dictionaries_) {
    Column& column = rows[dictionary.column];
    Vector<Row> firsts;
    const Vector<Row> codes = dictionary.table.insert({&column, 1}, &firsts);
    if (!firsts.empty() || dictionary.parts.empty()) {
      dictionary.parts.push_back(detach(take(column, firsts)));
      bytes_ += 2 * dictionary.parts.back().byte_size() + firsts.size() * bytes_per_entry;
    }
    column = Column::allocate(TypeId::UInt32, codes.size());
    std::copy(codes.begin(), codes.end(), column.data<Row>());
  }
  return rows;
}

void IdentifierCodes::rank() {
  for (Dictionary& dictionary : dictionaries_) {
    dictionary.table = {};
    const Column values = concatenate(std::exchange(dictionary.parts, {}));
    const SortKey key{0};
    const Vector<Row> order = sorted_order({values}, {&key, 1});
    dictionary.ranks.resize(order.size());
    for (Row place = 0; place < order.size(); ++place) dictionary.ranks[order[place]] = place + 1;
    dictionary.values = take(values, order);
  }
}

Batch IdentifierCodes::ranked(Batch rows) const {
  for (const Dictionary& dictionary : dictionaries_) {
    Column& column = rows[dictionary.column];
    const Column codes = std::exchange(column, Column::allocate(TypeId::UInt32, column.size));
    std::transform(codes.data<Row>(), codes.data<Row>() + codes.size, column.data<Row>(),
                   [&](Row code) { return code == no_row ? 0 : dictionary.ranks[code]; });
  }
  return rows;
}

Batch IdentifierCodes::decode(Batch rows) const {
  for (const Dictionary& dictionary : dictionaries_) {
    Column& column = rows[dictionary.column];
    Vector<Row> places(column.size);
    std::transform(column.data<Row>(), column.data<Row>() + column.size, places.begin(),
                   [](Row rank) { return rank == 0 ? no_row : rank - 1; });
    column = detach(take(dictionary.values, places));
  }
  return rows;
}

}  // namespace scidb::uaf
