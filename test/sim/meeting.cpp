#include "sim/meeting.hpp"

namespace sim {

using namespace protocol::co;

namespace {

constexpr std::uint64_t heartbeat_ms = 10'000;
constexpr auto call_timeout = 40s;

std::string key_of(int round, int index) { return fmt::format("{}/{}", round, index); }

} // namespace

struct meeting::member {
  attendee& process;
  caller who;
};

meeting::meeting(dice choice, cluster& around, int members, const allowance& faults)
    : choice_(choice), faults_(faults), size_(members) {
  std::vector<attendee*> processes(
      static_cast<std::size_t>(choice_.between(1, size_ > 100 ? 40 : 4)));
  for (int number = 0; auto& each : processes)
    each = &make<attendee>(fmt::format("attendee{}", ++number),
                           choice_.pick(around.drivers)->machine, around);
  for (int index = 0; index < size_; ++index) {
    playing_.insert(index);
    play(make<member>(
        member{*choice_.pick(processes), {"all", 0, {"job", index}, choice_.bits() | 1U}}));
  }
}

std::string meeting::unfinished() const {
  return playing_.empty() ? "" : fmt::format("member {} never finished", *playing_.begin());
}

template <class What, class Then>
void meeting::call(member& one, const What& what, const Then& then) {
  one.process.post([=, this, &one](troupe::coordinator::session& own) {
    if constexpr (std::is_same_v<What, arrive>)
      ++arrivals_.at(what.at.generation);
    own.carry_out(troupe::coordinator::session_call<to_service>(
        one.who, what, call_timeout, [=, this, &one, done = false](const reply& answer) mutable {
          if (std::exchange(done, true))
            world::violation("a call of " + to_string(one.who.member) + " completed twice");
          answer.outcome.ok() ? then(answer) : fail(one, answer.outcome);
        }));
    if (choice_.between(1, 20 * size_) == 1)
      one.process.drop_link();
  });
}

void meeting::play(member& one) {
  one.process.as_itself([&] {
    one.process.post([this, &one](troupe::coordinator::session& own) {
      own.carry_out(troupe::coordinator::add_member{one.who, [](const status&) {}});
      const create_group rules{
          {{"job", size_}}, heartbeat_ms, leave_together_ ? 40'000U : 0U, false, true};
      call(one, rules, [this, &one](const reply&) {
        call(one, join_group{}, [this, &one](const reply&) {
          call(one, wait_for_all{{std::to_string(one.who.member.index)}},
               [this, &one](const reply& answer) {
                 const auto devices = unpack<std::vector<troupe::coordination::device>>(answer);
                 const auto place = static_cast<std::size_t>(one.who.member.index);
                 if (std::ssize(devices) != size_ ||
                     devices[place].description != std::to_string(place))
                   world::violation(to_string(one.who.member) + " was given the wrong devices");
                 play_round(one, 0);
               });
        });
      });
    });
  });
}

void meeting::play_round(member& one, int round) {
  const int index = one.who.member.index;
  if (round == rounds_)
    return call(one, shut_down{}, [this, &one](const reply&) { end(one); });
  if (mishap_ != mishap::none && index == culprit_ && round == fatal_round_) {
    world::trace("member {} plays its mishap", index);
    if (mishap_ == mishap::report)
      return call(one, report_error{code::data_loss, "lost"},
                  [this, &one](const reply&) { end(one); });
    return mishap_ == mishap::death ? end(one) : void(playing_.erase(index));
  }
  const auto own_key = key_of(round, index);
  const auto next_key = key_of(round, (index + 1) % size_);
  const auto read_next = [=, this, &one](const reply&) {
    if (arrivals_.at(static_cast<std::size_t>(round)) != size_)
      world::violation(
          fmt::format("member {} passed barrier {} before all had come", index, round));
    call(one, get_key{next_key, false}, [=, this, &one](const reply& answer) {
      if (*answer.value != next_key)
        world::violation("key " + next_key + " has another value");
      play_round(one, round + 1);
    });
  };
  call(one, put_key{own_key, std::make_shared<const std::string>(own_key)},
       [=, this, &one](const reply&) {
         call(one, arrive{{"step", static_cast<std::uint64_t>(round)}}, read_next);
       });
}

void meeting::fail(member& one, const status& cause) {
  const auto expected = mishap_ == mishap::absence ? code::deadline_exceeded : code::internal;
  const bool planned = mishap_ != mishap::none && cause.code == expected &&
                       cause.origin == member_id{"job", culprit_};
  // A barrier's time starts when a call gets there, so one that is held up on its way may reach its
  // own deadline first. The others then miss that member too.
  const bool waited_out = mishap_ == mishap::absence && cause.code == expected;
  any_overdue_ =
      any_overdue_ || (waited_out && !cause.origin && (faults_.outage > 0s || faults_.slow_disk));
  // Heartbeats that are held up for half of the timeout come too late.
  const bool allowed =
      ((waited_out && any_overdue_) || faults_.outage >= 4s || faults_.full_disk) &&
      cause.code != code::already_exists && cause.code != code::not_found &&
      cause.code != code::invalid_argument;
  if (!planned && !allowed)
    world::violation(fmt::format("{} got {}: {}", to_string(one.who.member), to_string(cause.code),
                                 cause.message));
  world::tally().excused = world::tally().excused || !planned;
  end(one);
}

void meeting::end(member& one) {
  one.process.post([this, &one](troupe::coordinator::session& own) {
    own.carry_out(troupe::coordinator::drop_member{one.who.incarnation});
    playing_.erase(one.who.member.index);
  });
}

} // namespace sim
