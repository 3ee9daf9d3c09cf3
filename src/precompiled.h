// What nearly every file includes, compiled once. Each file still includes what it uses.
#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <numeric>
#include <unordered_map>
#include <variant>

#include "array/error.h"
#include "array/text.h"
#include "engine/node.h"
#include "engine/runtime.h"
