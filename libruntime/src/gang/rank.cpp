// A rank's calls. Collectives go up and down a binomial tree, in which each rank's subtree is a run
// of consecutive ranks. So they take log2(size) steps, and combine values in rank order.
#include "gang/rank.hpp"

#include <bit>

#include "gang/large_reduction.hpp"
#include "protocol/errors.hpp"

namespace troupe::gangs {
namespace {

using namespace protocol;
using detail::payload;

class rank_state final : public detail::rank_port {
public:
  rank_state(board_client board, std::vector<peer> peers, const std::string& secret)
      : links_(std::move(board), std::move(peers), secret) {}

  int rank() const override { return links_.board().rank(); }
  int generation() const override { return links_.board().generation(); }
  const std::vector<peer>& peers() const override { return links_.peers(); }

  void barrier() override { meet({call::barrier}); }

  std::string broadcast(payload value, int root) override {
    require_rank("broadcast from", root);
    const heading about{call::broadcast, root, value.type};
    // The tree depends on the root, so ranks that disagree on that might never hear from each
    // other.
    if (size() > 1) {
      links_.send((rank() + 1) % size(), about, {});
      links_.receive((rank() + size() - 1) % size(), about);
    }
    return descend(about, root, std::move(value.bytes));
  }

  std::vector<std::string> all_gather(payload value) override {
    std::string run = codec::encode(value.bytes);
    const auto whole = reduce(
        {call::all_gather, 0, value.type}, false,
        [&](const std::string& next, bool) { run += next; }, [&] { return std::move(run); });
    std::vector<std::string> parts;
    parts.reserve(peers().size());
    for (codec::decoder in(whole); !in.empty();)
      parts.push_back(in.next<std::string>());
    return parts;
  }

  std::string all_reduce(std::uint64_t type, bool of_numbers, const absorber& absorb,
                         const std::function<std::string()>& own) override {
    return reduce({call::all_reduce, 0, type}, of_numbers, absorb, own);
  }

  void all_reduce(std::uint64_t type, const detail::number_run& numbers) override {
    const heading about{call::all_reduce, 1, type};
    // On the same path as for small vectors, so that any difference is found.
    const auto length = numbers.bytes.size() / numbers.width;
    const auto compare = [&](const std::string& next, bool) {
      if (const auto other = codec::decode<std::size_t>(next); other != length)
        detail::throw_unequal_lengths(length, other);
    };
    reduce(about, false, compare, [&] { return codec::encode(length); });
    reduce_in_place(links_, about, numbers);
  }

  void send(int to, const payload& value) override {
    require_rank("send to", to);
    links_.send(to, {call::send, 0, value.type}, value.bytes);
  }

  std::string receive(int from, std::uint64_t type) override {
    require_rank("receive from", from);
    return links_.receive(from, {call::send, 0, type});
  }

  void save(detail::writer& state) override {
    const auto self = worker::client::current();
    const auto kept = self->put(state, true);
    if (is_stored(kept.get()->contents))
      if (const auto problem = self->link.ask(q::replicate{kept.id()}))
        raise(failure_in(*problem));
    links_.tell_board({.verb = gang_verb::save, .state = kept.id()});
    meet({call::save});
  }

  void restore(std::uint64_t type, const std::function<void(detail::reader&)>& load) override {
    const auto id = links_.tell_board({.verb = gang_verb::restore}).state;
    if (id == object_id{})
      return;
    const auto self = worker::client::current();
    const auto kept = self->adopt(id);
    const auto bytes = self->open(*kept.get(), std::nullopt);
    detail::reader in(bytes.data);
    if (in.number<std::uint64_t>() != type)
      throw error(fmt::format("rank {} restores another type than it has saved", rank()));
    load(in);
  }

  void check() override { links_.tell_board({}); }
  void finish() override { links_.finish(); }

private:
  int size() const { return static_cast<int>(peers().size()); }

  void require_rank(const char* action, int other) const {
    if (other < 0 || other >= size())
      throw error(fmt::format("cannot {} rank {}, as the gang's ranks are 0 to {}", action, other,
                              size() - 1));
  }

  /// How many places the subtree at `place` spans, of which some may be past the end.
  int span_of(int place) const {
    return place != 0 ? place & -place : static_cast<int>(std::bit_ceil(peers().size()));
  }

  /// With `may_swap`, the roots of the tree's two halves may both do the last combining, which
  /// saves a step. On one node, they get the same bits.
  template <class Absorb, class Own>
  std::string reduce(heading about, bool may_swap, const Absorb& absorb, const Own& own) {
    const int span = span_of(rank());
    const int half = span_of(0) / 2;
    const int twin = may_swap && half > 0 && links_.share_a_node(0, half) ? half : -1;
    for (int step = 1; step < span && rank() + step < size(); step *= 2) {
      if (step == twin)
        links_.send(twin, about, own());
      absorb(links_.receive(rank() + step, about), false);
    }
    if (rank() != 0)
      links_.send(rank() - span, about, own());
    if (rank() == twin)
      absorb(links_.receive(0, about), true);
    return descend(about, 0, rank() == 0 || rank() == twin ? own() : std::string(), twin);
  }

  /// The rank `twin`, if any, has the bytes already.
  std::string descend(heading about, int root, std::string bytes, int twin = -1) {
    const int place = (rank() - root + size()) % size();
    const auto rank_at = [&](int other) { return (other + root) % size(); };
    if (place != 0 && place != twin)
      bytes = links_.receive(rank_at(place - span_of(place)), about);
    for (int step = span_of(place) / 2; step > 0; step /= 2)
      if (place + step < size() && place + step != twin)
        links_.send(rank_at(place + step), about, bytes);
    return bytes;
  }

  void meet(heading about) {
    reduce(
        about, true, [](const std::string&, bool) {}, [] { return std::string(); });
  }

  mesh links_;
};

} // namespace

std::unique_ptr<detail::rank_port> open_rank(board_client board, std::vector<peer> peers,
                                             const std::string& secret) {
  return std::make_unique<rank_state>(std::move(board), std::move(peers), secret);
}

} // namespace troupe::gangs
