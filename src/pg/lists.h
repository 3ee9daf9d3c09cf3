#pragma once

#include "pg/postgres.h"

extern "C" {
#include <nodes/pg_list.h>
}

namespace scidb::pg {

// For a range-based loop over a list of pointers, each taken as a T.
template <class T>
class Each {
 public:
  struct Iterator {
    T operator*() const { return T(list_nth(list, place)); }
    void operator++() { ++place; }
    bool operator!=(const Iterator& end) const { return place != end.place; }
    const List* list;
    int place;
  };
  explicit Each(const List* list) : list_(list) {}
  Iterator begin() const { return {list_, 0}; }
  Iterator end() const { return {list_, list_length(list_)}; }

 private:
  const List* list_;
};

}  // namespace scidb::pg
