#include "sim/tracker.hpp"

namespace sim {

using namespace protocol;
using troupe::actor_id;

troupe::lineage::tracker_settings tracker::observed(troupe::lineage::tracker_settings chosen) {
  // Nothing reads the history, but it is written under every fault.
  chosen.history.into =
      std::make_shared<troupe::history::event_log>(troupe::history::job_entry{.budget = 4096});
  chosen.before_free = [this](const auto& each) { show(each); };
  return chosen;
}

template <class Event> void tracker::track(Event event) {
  tracker_.set_time(clock_.now(), world::wall_clock());
  event();
  tracker_.flush([this](link_id link, outbox<from_tracker>& news) { here_.send(link, news); });
  alarm_.set_period(tracker_.alarm_period());
  if (on_record)
    for (const auto& [id, each] : tracker_.state().objects.all())
      show(*each);
}

template <class Event> void tracker::supervise(Event event) {
  router_.set_time(world::now());
  event();
  router_.flush([this](auto& news) { here_.send(link_id::self, news); });
  router_clock_.set_period(router_.waiting() ? 5ms : 0ms);
}

template <class Event> void tracker::supervisor_shell::step(const Event& event) {
  queue.post([this, event] {
    if (ended)
      return clock.set_period(0s);
    event();
    here.send(link_id::self, state.out);
    clock.set_period(state.waiting() ? 5ms : 0ms);
  });
}

tracker::supervisor_shell::supervisor_shell(station& here, const supervisor_made& made)
    : here(here), state(made), clock(here, [this] { step([this] { state.tick(world::now()); }); }) {
}

tracker::tracker(station& here, troupe::lineage::tracker_settings chosen,
                 std::function<void(const std::string&)> warned)
    : here_(here), warned_(std::move(warned)), tracker_(observed(std::move(chosen)), *this),
      router_clock_(here, [this] { supervise([this] { router_.tick(); }); }),
      alarm_(here, [this] { track([] {}); }) {
  here.serve<to_tracker>(tracker_queue_, [this](const batch<to_tracker>& message) {
    track([&] {
      to_tracker::read(message.records, [&](auto&& record) {
        tracker_.receive(message.link, std::forward<decltype(record)>(record));
      });
    });
  });
  here.on_link_lost(tracker_queue_,
                    [this](link_id link) { track([&] { tracker_.link_lost(link); }); });
  here.every(100ms, [this] {
    track([this] { tracker_.tick(); });
    if (++ticks_ % 8 == 1)
      check_statuses();
  });
  here.serve<to_supervisors>(router_queue_, [this](const batch<to_supervisors>& message) {
    supervise([&] {
      to_supervisors::read(message.records, [&](const auto& record) { router_.on(record); });
    });
  });
}

void tracker::check_statuses() {
  constexpr std::size_t most_checked = 200;
  if (tracker_.state().objects.all().size() > most_checked)
    return;
  for (const auto& [id, each] : tracker_.state().objects.all())
    if (troupe::lineage::inspector(tracker_.state()).status_of(id, {}).state.empty())
      world::violation("the tracker cannot say what " + name_of(id) + " is doing");
}

std::string tracker::leftovers() const {
  std::string text;
  for (const auto& [id, each] : tracker_.state().objects.all())
    text += fmt::format(" {} ({} pins{}{}{}{})", name_of(id), each->pins,
                        each->holders.empty() ? "" : ", held", each->task ? ", running" : "",
                        each->dormant ? ", dormant" : "",
                        !each->actor           ? ""
                        : each->actor->death() ? ", dead actor"
                                               : ", actor");
  for (const auto& [id, each] : supervisors_)
    text += " supervisor " + name_of(id);
  return text;
}

void tracker::show(const troupe::lineage::object_record& each) const {
  const auto error = each.actor && each.actor->death() ? each.actor->death() : each.obstacle();
  if (on_record && !each.placeholder)
    on_record(each.id, each.maker == troupe::no_function && each.maker_kind == task_kind::function,
              error ? describe(failure_in(*error)) : "");
}

std::vector<troupe::object_id> tracker::stored() const {
  std::vector<troupe::object_id> all;
  for (const auto& [id, each] : tracker_.state().objects.all())
    if (!each->copies.empty())
      all.push_back(id);
  return all;
}

void tracker::print(link_id node, output&& text) {
  here_.send_one<from_tracker>(node, output_printed{text.text.size()});
}

void tracker::warn(const std::string& text) {
  world::trace("logs: {}", text);
  warned_(text);
}

void tracker::start_supervisor(const supervisor_made& made) {
  supervisors_[made.who.child] = &make<supervisor_shell>(here_, made);
}

void tracker::end_supervisor(actor_id id) { supervisors_.extract(id).mapped()->ended = true; }

void tracker::tell(actor_id supervisor, outbox<to_supervisors>& news) {
  auto& target = *supervisors_.at(supervisor);
  news.drain([&](const batch<to_supervisors>& message) {
    target.step([&target, message] {
      to_supervisors::read(message.records, [&](const auto& record) {
        if constexpr (requires { target.state.on(record, instant()); })
          target.state.on(record, world::now());
      });
    });
  });
}

/// The proxy's exit takes one hop more than the router's own messages, which may pass it.
void tracker::end_proxy(const child_exited& exit) {
  if (const auto found = supervisors_.find(exit.who.supervisor); found != supervisors_.end())
    here_.after(world::jitter(), [&target = *found->second, exit] {
      target.step([&target, exit] { target.state.on(exit, world::now()); });
    });
}

} // namespace sim
