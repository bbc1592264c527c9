#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <iterator>

namespace sim {

using span = std::chrono::nanoseconds;

constexpr std::uint64_t mix(std::uint64_t a, std::uint64_t b) {
  auto bits = a * 0x9e3779b97f4a7c15U + b + 1;
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31U);
}

/// Seeded choices. The standard distributions differ between libraries, so it uses none.
class dice {
public:
  explicit dice(std::uint64_t seed) : seed_(seed) {}

  std::uint64_t bits() { return mix(seed_, ++rolls_); }
  int between(int least, int most) {
    return least + static_cast<int>(bits() % static_cast<unsigned>(most - least + 1));
  }
  bool percent(int chance) { return between(0, 99) < chance; }

  /// Each doubling from `least` to `most` is about as likely as the next.
  std::int64_t spread(std::int64_t least, std::int64_t most) {
    int doublings = 0;
    while (least << (doublings + 1) < most)
      ++doublings;
    const auto from = least << between(0, doublings);
    return from + static_cast<std::int64_t>(
                      bits() % static_cast<std::uint64_t>(std::min(from, most - from) + 1));
  }
  span spread(span least, span most) { return span(spread(least.count(), most.count())); }

  template <class Range> auto pick(const Range& all) {
    return *std::next(std::begin(all), between(0, static_cast<int>(std::size(all)) - 1));
  }
  template <class T> T pick(std::initializer_list<T> all) {
    return all.begin()[between(0, static_cast<int>(all.size()) - 1)];
  }

private:
  std::uint64_t seed_;
  std::uint64_t rolls_ = 0;
};

} // namespace sim
