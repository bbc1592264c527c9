#include "sim/chatter.hpp"

#include <troupe/troupe.hpp>

#include "sim/outside.hpp"
#include "sim/threads.hpp"

namespace sim {
namespace chatting {
namespace {

using troupe::actor;
using troupe::ref;

/// A call that has died twice is left out, and nobody may be there to be told.
int deaths_in_calls = 0;
/// The log has had an error that the faults allow, which may have ended a chain of calls.
bool has_logged_an_excuse = false;
bool has_left_out_a_hop = false;

void take_a_moment() {
  if (world::luck().percent(30))
    thread::spend(world::luck().percent(90) ? world::luck().spread(1us, 10us)
                                            : world::luck().spread(10us, 20ms));
}

int copy_of(int number) { return number; }

struct books {
  std::uint64_t balance = 0;
  int hops = 0;
};

struct member {
  std::string ballast;
  actor<member> next{};
  books own{};
  int tickets = 0;
  int last_heard = 0;
  int last_told = 0;
  ref<int> souvenir{};

  void link(const actor<member>& other) { next = other; }

  /// The balances add up to nothing only if all states are of one moment.
  void pass(std::uint64_t amount, int number, int left, const troupe::promise<>& end) {
    // What a call that is left out has told others stands, though its own count does not.
    if (number != 0 && std::exchange(last_heard, number) >= number + (has_left_out_a_hop ? 1 : 0))
      world::violation("a hop came twice, or out of order");
    take_a_moment();
    own.balance += amount;
    ++own.hops;
    if (left == 0)
      return end.set_value();
    const auto onward = static_cast<std::uint64_t>(left) * 1000 + amount % 1000;
    own.balance -= onward;
    next.tell<&member::pass>(onward, ++last_told, left - 1, end);
    souvenir = touch_outside() % 8 == 0 ? ref<int>() : souvenir;
    take_a_moment();
  }

  int draw_ticket() {
    take_a_moment();
    return ++tickets;
  }

  /// Whether it has had one after the other, whatever it did with their refs.
  bool draw_tickets(int count) {
    const int first = next.call<&member::draw_ticket>().get();
    bool in_order = true;
    for (int each = 1; each < count; ++each) {
      if (each % 5 == 0) {
        next.tell<&member::draw_ticket>();
        continue;
      }
      const auto ticket = next.call<&member::draw_ticket>();
      if (each % 2 == 0)
        ticket.get();
      if (each % 7 < 2)
        souvenir = ticket;
      const auto seen = each % 11 < 2 ? troupe::submit<copy_of>(ticket).get() : ticket.get();
      in_order = in_order && seen == first + each;
      take_a_moment();
    }
    return in_order;
  }

  bool has_its_souvenir() const { return !souvenir || souvenir.get() > 0; }
  books read() const { return own; }
};

/// Its destructor does nothing, so the tracker may never hear of it.
struct sprig {
  int depth = 0;

  int count() const {
    take_a_moment();
    std::vector<ref<int>> parts;
    for (int each = 0; depth > 0 && each < 3; ++each)
      parts.push_back(troupe::spawn<sprig>(depth - 1).call<&sprig::count>());
    int sum = depth == 0 ? 1 : 0;
    for (const auto& each : parts)
      sum += each.get();
    return sum;
  }
};

/// Gives the number of leaves below it, in one of three ways.
struct twig {
  int depth = 0;
  actor<twig> parent{};
  int missing = 0;
  int leaves = 0;
  std::optional<troupe::promise<int>> answer{};

  int count() const { return sprig{depth}.count(); }

  troupe::async<int> await_count() {
    int sum = depth == 0 ? 1 : 0;
    for (int each = 0; depth > 0 && each < 3; ++each) {
      const auto child = troupe::spawn<twig>(depth - 1);
      sum += co_await child.call<&twig::await_count>();
    }
    co_return sum;
  }

  void grow(const actor<twig>& above) {
    parent = above;
    missing = depth > 0 ? 3 : 1;
    take_a_moment();
    if (depth == 0)
      return add(1);
    for (int each = 0; each < 3; ++each)
      troupe::spawn<twig>(depth - 1).tell<&twig::grow>(troupe::self<twig>());
  }

  void add(int more) {
    leaves += more;
    if (--missing > 0)
      return;
    parent ? parent.tell<&twig::add>(leaves) : answer.value().set_value(leaves);
  }

  troupe::promise<int> grow_root() {
    grow({});
    return answer.emplace();
  }
};

class gossip {
public:
  gossip(dice choice, const allowance& faults, std::string& awaiting)
      : choice_(choice), faults_(faults), awaiting_(awaiting) {}

  void run() {
    attempt("the ring was never made", [this] { make_ring(); });
    for (int left = choice_.between(1, 4); left > 0 && !has_failed_; --left) {
      switch (choice_.between(0, 2)) {
      case 0:
        attempt("the tokens never came round", [this] { send_tokens(); });
        break;
      case 1:
        attempt("the tickets were never drawn", [this] { draw_tickets(); });
        break;
      default:
        attempt("the tree was never counted", [this] { grow_tree(); });
      }
    }
    if (!has_failed_)
      attempt("the ring was never read", [this] { audit(); });
    for (const auto& each : ring_)
      attempt("the ring never stopped", [&] { each.stop().get(); });
  }

private:
  void make_ring() {
    for (int left = choice_.between(2, 4); left > 0; --left)
      ring_.push_back(troupe::spawn<member>({.node = choice_.percent(85) ? "a" : ""},
                                            std::string(choice_.percent(10) ? 5000 : 0, 'x')));
    for (std::size_t each = 0; each < ring_.size(); ++each)
      ring_[each].call<&member::link>(ring_[(each + 1) % ring_.size()]).get();
  }

  void send_tokens() {
    std::vector<ref<void>> ends;
    for (int left = choice_.between(1, 3); left > 0; --left) {
      const troupe::promise<> end;
      const int hops = choice_.between(1, 60);
      choice_.pick(ring_).tell<&member::pass>(std::uint64_t{0}, 0, hops, end);
      hops_ += hops + 1;
      ends.push_back(end.ref());
    }
    // These cross the tokens on their way.
    for (int left = choice_.between(0, 4); left > 0; --left) {
      thread::spend(choice_.spread(10us, 10ms));
      choice_.pick(ring_).call<&member::read>();
    }
    troupe::get(ends);
  }

  void draw_tickets() {
    const auto& drawer = choice_.pick(ring_);
    require(drawer.call<&member::draw_tickets>(choice_.between(2, 40)).get(),
            "a ticket was drawn twice, or never");
    require(drawer.call<&member::has_its_souvenir>().get(), "a ticket has lost its number");
  }

  void grow_tree() {
    const int depth = choice_.between(1, 2);
    const auto root = troupe::spawn<twig>(depth);
    const int way = choice_.between(0, 2);
    const auto leaves = way == 0   ? root.call<&twig::count>()
                        : way == 1 ? root.call<&twig::await_count>()
                                   : root.call<&twig::grow_root>();
    // A `tell` that has failed leaves the root waiting for ever.
    while (way == 2 && troupe::wait({leaves}, 1, 20s).ready.empty())
      if (has_logged_an_excuse)
        throw troupe::error("a branch has been lost");
    require(leaves.get() == (depth == 1 ? 3 : 9), "a tree has other leaves than it has grown");
  }

  void audit() {
    books all;
    for (const auto& each : ring_) {
      const auto part = each.call<&member::read>().get();
      all.balance += part.balance;
      all.hops += part.hops;
    }
    require(all.balance == 0 && all.hops == hops_, "the ring has lost or repeated a hop");
  }

  bool may_have_left_out_a_call() const {
    return has_logged_an_excuse || (faults_.kills >= 2 && deaths_in_calls >= 2);
  }

  void require(bool holds, const char* otherwise) const {
    if (!holds && !may_have_left_out_a_call())
      world::violation(otherwise);
    world::tally().excused = world::tally().excused || !holds;
  }

  template <class Try> void attempt(const char* otherwise, Try action) {
    awaiting_ = otherwise;
    try {
      action();
    } catch (const troupe::error& problem) {
      if (!faults_.explains(problem.what()) && !may_have_left_out_a_call())
        world::violation(awaiting_ + ", but got: " + problem.what());
      world::tally().excused = has_failed_ = true;
    }
  }

  dice choice_;
  const allowance& faults_;
  std::string& awaiting_;
  std::vector<actor<member>> ring_;
  int hops_ = 0;
  bool has_failed_ = false;
};

} // namespace
} // namespace chatting

void chatter(dice choice, const allowance& faults, std::string& awaiting) {
  chatting::gossip(choice, faults, awaiting).run();
  awaiting.clear();
}

void overhear_chatter(const allowance& faults, const std::string& line) {
  const bool ends_calls = line.starts_with("an error that nobody read") ||
                          line.find("was given up after") != std::string::npos ||
                          line.find("member cannot run") != std::string::npos;
  if (ends_calls && faults.explains(line))
    chatting::has_logged_an_excuse = true;
  if (faults.kills >= 2 && line.find("member::pass") != std::string::npos &&
      line.find("for the second time") != std::string::npos)
    chatting::has_left_out_a_hop = true;
  if (line.find("was killed by SIGKILL") != std::string::npos)
    ++chatting::deaths_in_calls;
}

} // namespace sim
