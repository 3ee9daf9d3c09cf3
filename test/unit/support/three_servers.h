// Three servers inside the test's own process, reached through the real requests.
#pragma once

#include "support/test_engine.h"

namespace scidb::testing {

// Whether SCIDB_TEST_SPREAD is set, which makes TestEngine spread each of its arrays.
bool spreads_arrays();
// A scan of the array, cut into small chunks of which each has two copies. Now and then a server dies.
NodePtr spread_over_three_servers(Random& random, const TestArray& array);

}  // namespace scidb::testing
