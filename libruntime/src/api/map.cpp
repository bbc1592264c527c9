// How `map` shares its items out, and which error it gives.
#include <array>

#include <troupe/detail/bridge.hpp>
#include <troupe/errors.hpp>

#include "api/entries.hpp"
#include "worker/client.hpp"

namespace troupe::detail {
namespace {

std::uint64_t prime_above(std::uint64_t number) {
  const auto is_prime = [&] {
    for (std::uint64_t divisor = 2; divisor * divisor <= number; ++divisor)
      if (number % divisor == 0)
        return false;
    return true;
  };
  for (++number; !is_prime(); ++number) {
  }
  return number;
}

/// Throws the error of the block's first item that has failed, if any has.
void await_block(const map_block& block, const handle* const* chunks) {
  std::exception_ptr earliest;
  std::uint64_t its_item = UINT64_MAX;
  for (std::uint64_t i = 0; i < block.chunks && block.first + i < its_item; ++i) {
    try {
      open(*chunks[i], std::nullopt);
    } catch (const remote_error& problem) {
      // A crash names no item.
      if (const auto item = std::max(problem.cause().item, block.first + i); item < its_item) {
        earliest = std::current_exception();
        its_item = item;
      }
    }
  }
  if (earliest)
    std::rethrow_exception(earliest);
}

/// Cancels these, and has none of their errors logged as unread.
void abandon(const std::vector<const handle*>& targets) {
  const auto entries = entries_of(targets);
  // From the back, so that none starts in the place of one that has just been cancelled.
  for (auto next = entries.rbegin(); next != entries.rend(); ++next)
    if (!(*next)->owner->cancel(**next))
      (*next)->owner->link.tell(protocol::error_read{(*next)->id});
}

} // namespace

/// Dealing spreads slow items that lie together, and changing primes spread those that recur.
/// Blocks grow at first, so that an early error comes early, and shrink at last, so that all CPUs
/// finish together. Nothing is timed, so a rerun makes the same ones.
std::vector<map_block> plan_map(std::uint64_t items, std::size_t cpus, bool one_each) {
  constexpr std::uint64_t chunks_for_each_cpu = 4;
  constexpr std::uint64_t growth = 7;
  std::array<std::uint64_t, 3> widths{};
  for (auto last = std::max<std::uint64_t>(chunks_for_each_cpu * cpus, 10); auto& each : widths)
    last = each = prime_above(last);
  std::vector<map_block> blocks;
  for (std::uint64_t done = 0; done < items; done += blocks.back().items) {
    const auto left = items - done;
    const auto width = widths.at(blocks.size() % widths.size());
    const auto size =
        std::min(left, one_each ? 1 : std::max(width, std::min(growth * done, left - left / 4)));
    blocks.push_back({done, size, std::min(size, width)});
  }
  return blocks;
}

void await_map(const std::vector<map_block>& blocks, const std::vector<const handle*>& chunks) try {
  for (const auto* next = chunks.data(); const auto& each : blocks)
    await_block(each, std::exchange(next, next + each.chunks));
} catch (...) {
  abandon(chunks);
  throw;
}

} // namespace troupe::detail
