#include "sim/home.hpp"

namespace sim {

using namespace protocol;
using troupe::actor_id;

namespace {

/// Nothing reads it, but it is written under every fault.
troupe::lineage::tracker::settings with_history(troupe::lineage::tracker::settings chosen) {
  chosen.history.into =
      std::make_shared<troupe::history::book>(troupe::history::job_entry{.budget = 4096});
  return chosen;
}

} // namespace

template <class Event> void home::track(Event event) {
  tracker_.set_time(clock_.now());
  event();
  tracker_.flush([this](link_id link, outbox<from_home>& news) { here_.send(link, news); });
}

template <class Event> void home::supervise(Event event) {
  switchboard_.set_time(world::now());
  event();
  switchboard_.flush([this](auto& news) { here_.send(link_id::self, news); });
  switchboard_clock_.set_period(switchboard_.waiting() ? 5ms : 0ms);
}

template <class Event> void home::branch::step(const Event& event) {
  queue.post([this, event] {
    if (ended)
      return clock.set_period(0s);
    event();
    here.send(link_id::self, state.out);
    clock.set_period(state.waiting() ? 5ms : 0ms);
  });
}

home::branch::branch(station& here, const supervisor_made& made)
    : here(here), state(made), clock(here, [this] { step([this] { state.tick(world::now()); }); }) {
}

home::home(station& here, troupe::lineage::tracker::settings chosen,
           std::function<void(const std::string&)> warned)
    : here_(here), warned_(std::move(warned)), tracker_(with_history(std::move(chosen)), *this),
      switchboard_clock_(here, [this] { supervise([this] { switchboard_.tick(); }); }) {
  here.serve<to_home>(tracker_queue_, [this](const batch<to_home>& message) {
    track([&] {
      to_home::read(message.records,
                    [&](auto record) { tracker_.receive(message.link, std::move(record)); });
    });
  });
  here.on_link_lost(tracker_queue_,
                    [this](link_id link) { track([&] { tracker_.link_lost(link); }); });
  here.every(100ms, [this] {
    track([this] { tracker_.tick(); });
    if (++ticks_ % 8 == 1)
      check_standings();
  });
  here.serve<to_supervisors>(switchboard_queue_, [this](const batch<to_supervisors>& message) {
    supervise([&] {
      to_supervisors::read(message.records, [&](const auto& record) {
        if constexpr (requires { record.gone; })
          if (record.gone)
            warned_("an actor has ended: " + describe(record.cause));
        switchboard_.on(record);
      });
    });
  });
}

void home::check_standings() {
  constexpr std::size_t most_checked = 200;
  if (tracker_.objects().size() > most_checked)
    return;
  for (const auto& [id, each] : tracker_.objects())
    if (tracker_.standing_of(id, {}).state.empty())
      world::violation("the home cannot say what " + name_of(id) + " is doing");
}

std::string home::leftovers() const {
  std::string text;
  for (const auto& [id, each] : tracker_.objects())
    text += fmt::format(" {} ({} pins{}{}{}{})", name_of(id), each->pins,
                        each->holders.empty() ? "" : ", held", each->task ? ", running" : "",
                        each->dormant ? ", dormant" : "",
                        !each->actor         ? ""
                        : each->actor->death ? ", dead actor"
                                             : ", actor");
  for (const auto& [id, each] : branches_)
    text += " supervisor " + name_of(id);
  return text;
}

std::vector<std::string> home::errors() const {
  std::vector<std::string> all;
  for (const auto& [id, each] : tracker_.objects())
    if (is_failure(each->contents))
      all.push_back(describe(failure_in(*each->contents)));
  return all;
}

std::vector<troupe::object_id> home::stored() const {
  std::vector<troupe::object_id> all;
  for (const auto& [id, each] : tracker_.objects())
    if (!each->copies.empty())
      all.push_back(id);
  return all;
}

void home::print(link_id node, output&& text) {
  here_.send_one<from_home>(node, output_printed{text.text.size()});
}

void home::warn(const std::string& text) {
  world::trace("logs: {}", text);
  warned_(text);
}

void home::start_supervisor(const supervisor_made& made) {
  branches_[made.who.child] = &make<branch>(here_, made);
}

void home::end_supervisor(actor_id id) { branches_.extract(id).mapped()->ended = true; }

void home::tell(actor_id supervisor, outbox<to_supervisors>& news) {
  auto& target = *branches_.at(supervisor);
  news.drain([&](const batch<to_supervisors>& message) {
    target.step([&target, message] {
      to_supervisors::read(message.records, [&](const auto& record) {
        if constexpr (requires { target.state.on(record, instant()); })
          target.state.on(record, world::now());
      });
    });
  });
}

/// The stand-in's exit takes one hop more than the switchboard's own messages, which may pass it.
void home::end_stand_in(const child_exited& exit) {
  if (const auto found = branches_.find(exit.who.supervisor); found != branches_.end())
    here_.after(world::jitter(), [&target = *found->second, exit] {
      target.step([&target, exit] { target.state.on(exit, world::now()); });
    });
}

} // namespace sim
