#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>

namespace troupe::store {

/// Hands out ranges of a file. It takes the tightest fit, and the lowest of those, which keeps
/// reusing the pages that are warm: a first touch is over ten times slower.
class extents {
public:
  explicit extents(std::uint64_t capacity);

  std::optional<std::uint64_t> take(std::uint64_t size);
  void give_back(std::uint64_t offset, std::uint64_t size);

  std::uint64_t used() const { return used_; }

private:
  void add(std::uint64_t offset, std::uint64_t size);
  void remove(std::uint64_t offset, std::uint64_t size);

  std::map<std::uint64_t, std::uint64_t> size_at_;
  std::set<std::pair<std::uint64_t, std::uint64_t>> by_size_;
  std::uint64_t used_ = 0;
};

} // namespace troupe::store
