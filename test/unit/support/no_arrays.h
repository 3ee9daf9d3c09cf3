#pragma once

#include "array/error.h"
#include "storage/catalog.h"

namespace scidb::testing {

class NoArrays : public Catalog {
 public:
  std::shared_ptr<NamedArray> find(const ArrayName&) override { return nullptr; }
  std::vector<ArrayName> list() override { return {}; }
  void create(const ArrayName&, const Schema&, bool) override { refuse(); }
  void remove(const ArrayName&) override { refuse(); }
  void rename(const ArrayName&, const ArrayName&) override { refuse(); }
  void write(const ArrayName&, Intent, FunctionRef<void(ArrayWriter&)>) override { refuse(); }
  void store(const ArrayName&, FunctionRef<NodePtr()>) override { refuse(); }
  void lock_arrays(bool) override { refuse(); }

 private:
  static void refuse() { throw error(sqlstate::not_supported, "arrays are stored by the server only"); }
};

}  // namespace scidb::testing
