#include "sim/conversation.hpp"

#include <troupe/troupe.hpp>

#include "api/ready_callbacks.hpp"
#include "core/limits.hpp"
#include "sim/threads.hpp"

namespace sim {

// Its names would clash with those of the other programs.
namespace conversation {
namespace {

using troupe::actor;
using troupe::async;
using troupe::promise;
using troupe::ref;
using troupe::self;
using troupe::stream;

void think() { thread::spend(world::luck().spread(10us, 10ms)); }

int echo(int value) {
  think();
  return value;
}

std::string padded(int value, std::size_t bytes) {
  return std::to_string(value) + std::string(bytes, '.');
}

/// Gives `value` times the number of its leaves.
async<int> fan_out(int value, int depth) {
  if (depth == 0)
    co_return co_await troupe::submit<echo>(value);
  const auto left = troupe::submit<fan_out>(value, depth - 1);
  const auto right = troupe::submit<fan_out>(value, depth - 1);
  co_await troupe::after(1ms);
  think();
  co_return co_await left + co_await right;
}

std::pair<int, std::string> both_forms(int value, std::size_t bytes) {
  troupe::this_task::progress(1, 2);
  think();
  return {value, padded(value, bytes)};
}

/// Each look is a step, so a rerun that was told otherwise would submit its child at another.
int poll_child(int value) {
  const auto first = troupe::submit<echo>(value);
  int looks = 0;
  for (; looks < 5 && !first.ready(); ++looks)
    think();
  return troupe::submit<echo>(looks).get() == looks ? first.get() : -1;
}

stream<std::string> recite(int count, std::size_t bytes) {
  for (int next = 0; next < count; ++next) {
    think();
    co_yield padded(next, bytes);
  }
}

bool hear_out(stream<std::string> lines, int count, std::size_t bytes) {
  int next = 0;
  for (const auto& each : lines) {
    if (each != padded(next++, bytes))
      return false;
    think();
  }
  return next == count;
}

bool listen_in_task(int count, std::size_t bytes) {
  return hear_out(troupe::submit<recite>(count, bytes), count, bytes);
}

struct host {
  /// A large state is seldom saved, so that calls are replayed.
  std::string ballast;
  /// The topics, in the order that they were noted. `minutes` has the same.
  std::vector<int> noted{};
  troupe::channel<int> minutes{};
  std::map<int, promise<std::string>> questions{};
  ref<void> beat{};
  int beats_left = 0;

  int note(int topic) {
    if (std::ranges::count(noted, topic) > 0)
      world::violation(fmt::format("topic {} was noted twice", topic));
    noted.push_back(topic);
    minutes.send(topic);
    think();
    return topic;
  }

  promise<std::string> ask(int topic, std::size_t bytes, int way) {
    auto reply = questions[topic];
    const auto own = self<host>();
    if (way == 0)
      own.tell<&host::answer>(topic, bytes);
    else if (way == 1)
      own.call_after<&host::answer>(30ms, topic, bytes);
    else if (way == 2)
      own.call_when<&host::answer>(troupe::submit<echo>(topic), bytes);
    else
      start_beating(topic, bytes);
    think();
    return reply;
  }
  void answer(int topic, std::size_t bytes) {
    const auto asked = questions.extract(topic);
    if (!asked)
      world::violation(fmt::format("topic {} was answered twice", topic));
    asked.mapped().set_value(padded(topic, bytes));
    note(topic);
  }

  void start_beating(int topic, std::size_t bytes) {
    beats_left = 3;
    beat = self<host>().call_every<&host::tick>(5ms, topic, bytes);
  }
  void tick(int topic, std::size_t bytes) {
    if (--beats_left < 0)
      world::violation(fmt::format("topic {} has had a beat after its last", topic));
    if (beats_left > 0)
      return think();
    troupe::cancel(std::exchange(beat, {}));
    answer(topic, bytes);
  }

  async<int> ponder(int topic) { co_return note(co_await troupe::submit<fan_out>(topic, 1) / 2); }
  stream<std::string> dictate(int topic, int count, std::size_t bytes) {
    for (const auto& each : recite(count, bytes))
      co_yield each;
    note(topic);
  }
  promise<std::string> ignore() const { return {}; }

  troupe::subscription<int> subscribe() const { return minutes.subscribe(); }
  std::vector<int> adjourn() const {
    minutes.close();
    return noted;
  }
};

struct scribe {
  std::string ballast;
  troupe::subscription<int> source;
  std::vector<int> heard{};
  promise<std::vector<int>> transcript{};

  promise<std::vector<int>> follow() {
    self<scribe>().call_when<&scribe::write>(source.arrival());
    return transcript;
  }
  void write() {
    const auto latest = source.take();
    heard.insert(heard.end(), latest.begin(), latest.end());
    think();
    latest.empty() ? transcript.set_value(heard) : void(follow());
  }
};

bool allows(const allowance& faults, const std::string& message) {
  const auto says = [&](const char* part) { return message.find(part) != std::string::npos; };
  return (faults.full_disk && (says("the disk is full") || says("could not be copied") ||
                               says("could not take a copy"))) ||
         (faults.outage >= troupe::limits::placement_wait &&
          (says("for 30 s") || says("no answer in 3 s"))) ||
         faults.explains_lack_of_worker(message) ||
         (faults.kills >= 2 && (says("for the second time") || says("was given up after") ||
                                says("has no retries left")));
}

/// An allowed error that the driver has logged, as nobody held its ref or it ended an actor.
std::string unheard_error;

class guest {
public:
  guest(dice choice, const allowance& faults, std::string& awaiting)
      : choice_(choice), faults_(faults), awaiting_(awaiting) {}

  /// It gives up at the first error that the faults allow, as others would follow from that.
  void run() {
    auto& callbacks = make<troupe::api::ready_callbacks>();
    callbacks.attach(troupe::worker::client::current());
    try {
      talk();
    } catch (const troupe::error& problem) {
      if (!allows(faults_, problem.what()) && unheard_error.empty())
        world::violation(awaiting_ + ", but got: " + problem.what());
      world::tally().excused = true;
    }
    callbacks.detach();
    // Their timers would keep them alive.
    if (host_)
      host_.stop();
    if (scribe_)
      scribe_.stop();
  }

private:
  std::string ballast() { return std::string(choice_.pick<std::size_t>({0, 5000, 70'000}), 'x'); }

  void talk() {
    awaiting_ = "the host never came";
    // A real runtime has heard from the head before it returns, which a simulated one has not.
    for (const auto own = ballast(); !host_; thread::spend(10ms)) {
      try {
        host_ = troupe::find_or_spawn<host>({.name = "host"}, own);
      } catch (const troupe::cluster_unreachable&) {
      }
    }
    const auto end = troupe::monitor(host_);
    scribe_ = troupe::spawn<scribe>(ballast(), host_.call<&host::subscribe>().get());
    const auto transcript = scribe_.call<&scribe::follow>();
    for (int topic = choice_.between(1, 10); topic > 0; --topic) {
      awaiting_ = fmt::format("topic {} never ended", topic);
      if (!raise(topic))
        world::violation(fmt::format("topic {} has a wrong answer", topic));
    }
    awaiting_ = "the transcript never came";
    const auto noted = host_.call<&host::adjourn>().get();
    if (!unheard_error.empty())
      throw troupe::error(unheard_error);
    if (noted != expected_)
      world::violation("the host has noted other topics than it was given");
    if (await(transcript) != noted)
      world::violation("a subscriber has other elements than its channel");
    awaiting_ = "the host's monitor never fired";
    host_.stop();
    // One that dies as it is being stopped is not brought back for that.
    const auto why = end.get();
    const auto says = [&](const char* part) { return why.find(part) != std::string::npos; };
    if (!says("has been stopped") && !(faults_.node_losses && says("was lost with node")) &&
        !(faults_.kills > 0 && says("was killed by SIGKILL")))
      throw troupe::error(why);
  }

  bool raise(int topic) {
    const auto bytes = choice_.pick<std::size_t>({0, 0, 3000, troupe::limits::inline_bytes});
    const int count = choice_.between(0, 20);
    switch (choice_.between(0, 10)) {
    case 0:
      return troupe::submit<fan_out>(topic, 2).get() == 4 * topic;
    case 1:
      return hear_out(troupe::submit<recite>(count, bytes), count, bytes);
    case 2:
      return troupe::submit<listen_in_task>(count, bytes).get();
    case 3:
      expected_.push_back(topic);
      return hear_out(host_.call<&host::dictate>(topic, count, bytes), count, bytes);
    case 4:
      expected_.push_back(topic);
      return host_.call<&host::ponder>(topic).get() == topic;
    case 5:
      return change_mind(topic);
    case 6:
      return take_apart(topic, bytes);
    default:
      expected_.push_back(topic);
      return await(host_.call_within<&host::ask>(1h, topic, bytes, choice_.between(0, 3))) ==
             padded(topic, bytes);
    }
  }

  static bool take_apart(int topic, std::size_t bytes) {
    const auto [number, text] = troupe::unpack(troupe::submit<both_forms>(topic, bytes));
    const promise<bool> told;
    const auto polled = troupe::submit<poll_child>(number);
    polled.on_ready([told](const ref<int>& own) { told.set_value(own.ready()); });
    return told.ref().get() && polled.get() == topic && text.get() == padded(topic, bytes);
  }

  bool change_mind(int topic) try {
    // It is dropped unread.
    const auto unwanted = troupe::submit<recite>(100, troupe::limits::inline_bytes);
    const auto timed = host_.call_after<&host::note>(choice_.spread(1ms, 20ms), topic);
    thread::spend(choice_.spread(1ms, 20ms));
    if (!troupe::cancel(timed))
      expected_.push_back(timed.get());
    host_.call<&host::ignore>().get();
    return false;
  } catch (const troupe::broken_promise&) {
    return true;
  }

  /// Waits for what a call without a ref is to bring about, unless such a call has failed.
  template <class T> static T await(const ref<T>& result) {
    while (troupe::wait({result}, 1, 5s).ready.empty())
      if (!unheard_error.empty())
        throw troupe::error(unheard_error);
    return result.get();
  }

  dice choice_;
  const allowance& faults_;
  std::string& awaiting_;
  actor<host> host_;
  actor<scribe> scribe_;
  std::vector<int> expected_;
};

} // namespace
} // namespace conversation

void converse(dice choice, const allowance& faults, std::string& awaiting) {
  conversation::guest(choice, faults, awaiting).run();
  awaiting.clear();
}

void overhear_conversation(const allowance& faults, const std::string& line) {
  if (conversation::allows(faults, line))
    conversation::unheard_error = line;
}

} // namespace sim
