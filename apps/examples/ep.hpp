/// The EP kernel of the NAS Parallel Benchmarks: independent tasks, added up by an actor.
#pragma once

#include <cmath>
#include <cstdint>

#include <troupe/troupe.hpp>

#include "example.hpp"

namespace ep {

constexpr int batch_bits = 16;

struct sums {
  double x = 0;
  double y = 0;
  long accepted = 0;
  example::work_by_node work{};

  void add(const sums& more) {
    x += more.x;
    y += more.y;
    accepted += more.accepted;
    example::add(work, more.work);
  }
  sums value() const { return *this; }
};

/// Turns one batch of uniform pairs into Gaussian ones, and sums those. Never inlined, so that the
/// benchmark's threads and its tasks run the very same code.
[[gnu::noinline]] inline sums gaussian_sums(long batch) {
  // Products wrap at 2^64, which 2^46 divides.
  constexpr std::uint64_t multiplier = 1220703125;
  constexpr std::uint64_t mask = (std::uint64_t{1} << 46U) - 1;
  std::uint64_t state = 271828183;
  std::uint64_t power = multiplier;
  for (auto skip = static_cast<std::uint64_t>(batch) << (batch_bits + 1); skip > 0; skip /= 2) {
    state *= skip % 2 == 1 ? power : 1;
    power *= power;
  }
  const auto draw = [&] {
    state = (state * multiplier) & mask;
    return 2 * (static_cast<double>(state) * 0x1p-46) - 1;
  };
  sums result;
  for (long pair = 0; pair < (1L << batch_bits); ++pair) {
    const double u = draw();
    const double v = draw();
    if (const double t = u * u + v * v; t <= 1) {
      const double factor = std::sqrt(-2 * std::log(t) / t);
      result.x += u * factor;
      result.y += v * factor;
      ++result.accepted;
    }
  }
  return result;
}

inline sums batch_task(long batch) {
  auto result = gaussian_sums(batch);
  result.work[troupe::this_task::node()] = 1;
  return result;
}

/// Sums 2^`pair_bits` pairs. One caller's calls run in order, so the rounding is always the same.
inline sums run(int pair_bits) {
  const auto total = troupe::spawn<sums>();
  std::vector<troupe::ref<void>> added(std::size_t{1} << (pair_bits - batch_bits));
  for (long batch = 0; auto& each : added)
    each = total.call<&sums::add>(troupe::submit<batch_task>(batch++));
  const auto result = total.call<&sums::value>();
  troupe::get(added); // Throws if any batch has failed.
  return result.get();
}

} // namespace ep
