/// An actor that two programs know.
#pragma once

#include <string>
#include <vector>

#include <troupe/troupe.hpp>

namespace shared {

struct book {
  /// A large state is seldom saved, so that calls are replayed.
  std::string ballast{};
  troupe::actor<book> mirror{};
  std::vector<long> entries{};

  std::size_t enter(long number) {
    entries.push_back(number);
    return entries.size();
  }
  std::size_t forward(long number) {
    mirror.call<&book::enter>(number).get();
    return enter(number);
  }
  std::vector<long> read() const { return entries; }
  /// Only `test_tenant` has this built in.
  long last() const { return entries.back(); }
};

} // namespace shared
