// Rabenseifner's reduction. Pairs of ranks swap halves and combine them, then pairs of pairs, until
// each has its own part of the result. The same steps backwards hand those round. So a rank sends
// under twice its vector however large the gang, and each number is still combined in rank order.
#include "gang/large_reduction.hpp"

#include <bit>

namespace troupe::gangs {
namespace {

class reduction {
public:
  reduction(mesh& links, heading about, const detail::number_run& numbers)
      : links_(links), about_(about), numbers_(numbers) {}

  /// The first ranks pair off until a power of two is left.
  void run() {
    const auto all = numbers_.bytes;
    const bool is_paired = rank_ < 2 * pairs_;
    if (is_paired && rank_ % 2 == 1) {
      swap(rank_ - 1, all, {}, use::copy);
      return swap(rank_ - 1, {}, all, use::copy);
    }
    if (is_paired)
      swap(rank_ + 1, {}, all, use::combine);
    halve(all, is_paired ? rank_ / 2 : rank_ - pairs_, 1);
    if (is_paired)
      swap(rank_ + 1, all, {}, use::copy);
  }

private:
  using part = std::span<char>;
  enum class use : std::uint8_t { combine, copy };

  void halve(part own, int place, int step) {
    if (step == size_ - pairs_)
      return;
    const int other_place = place ^ step;
    const int other = other_place + std::min(other_place, pairs_);
    const auto middle = own.size() / numbers_.width / 2 * numbers_.width;
    const auto kept = other > rank_ ? own.first(middle) : own.subspan(middle);
    const auto given = other > rank_ ? own.subspan(middle) : own.first(middle);
    swap(other, given, kept, use::combine);
    halve(kept, place, 2 * step);
    swap(other, kept, given, use::copy);
  }

  /// In chunks that stay in the cache, and of which enough are under way to hide the link's delay.
  void swap(int other, part outgoing, part incoming, use how) {
    const auto chunk = std::max<std::size_t>(64 * limits::kib / numbers_.width, 1) * numbers_.width;
    const auto ahead = chunk * (links_.share_a_node(rank_, other) ? 2 : 64);
    std::size_t sent = 0;
    for (std::size_t received = 0; sent < outgoing.size() || received < incoming.size();
         received += chunk) {
      for (; sent < std::min(outgoing.size(), received + ahead); sent += chunk)
        links_.send(other, about_, {&outgoing[sent], std::min(chunk, outgoing.size() - sent)});
      if (received >= incoming.size())
        continue;
      const auto bytes = links_.receive(other, about_);
      if (how == use::copy)
        bytes.copy(&incoming[received], bytes.size());
      else
        numbers_.fold(&incoming[received], bytes, other < rank_);
    }
  }

  mesh& links_;
  heading about_;
  const detail::number_run& numbers_;
  int rank_ = links_.board().rank();
  int size_ = static_cast<int>(links_.peers().size());
  int pairs_ = size_ - static_cast<int>(std::bit_floor(links_.peers().size()));
};

} // namespace

void reduce_in_place(mesh& links, heading about, const detail::number_run& numbers) {
  reduction(links, about, numbers).run();
}

} // namespace troupe::gangs
