/// Work that takes next to no time, so that what is measured is Troupe's own.
#pragma once

#include <vector>

#include <unistd.h>

#include <troupe/troupe.hpp>

namespace bench {

using refs = std::vector<troupe::ref<long>>;

inline long next(long x) { return x + 1; }

struct counter {
  long total = 0;
  long add(long n) { return total += n; }
  int pid() const { return ::getpid(); }
};

/// Their results are 1 to `count`.
inline refs submit_many(long count) {
  refs made;
  made.reserve(static_cast<std::size_t>(count));
  for (long i = 0; i < count; ++i)
    made.push_back(troupe::submit<next>(i));
  return made;
}

} // namespace bench
