/// Skynet: an actor spawns ten, each of those ten, and so on. Each leaf gives its number.
#pragma once

#include <array>

#include <troupe/troupe.hpp>

namespace skynet {

struct node {
  long first = 0;
  long leaves = 0;

  long sum() const {
    if (leaves == 1)
      return first;
    std::array<troupe::ref<long>, 10> parts;
    for (long next = first; auto& each : parts) {
      each = troupe::spawn<node>(next, leaves / 10).call<&node::sum>();
      next += leaves / 10;
    }
    long total = 0;
    for (const auto& each : parts)
      total += each.get();
    return total;
  }
};

/// `leaves` is a power of ten.
inline long run(long leaves) { return troupe::spawn<node>(0L, leaves).call<&node::sum>().get(); }

} // namespace skynet
