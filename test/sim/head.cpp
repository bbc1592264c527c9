#include "sim/head.hpp"

namespace sim {

using namespace protocol;
using troupe::head::home_order;

namespace {

troupe::head::registry load(const disk& stored) {
  troupe::head::registry loaded;
  for (const auto& [key, value] : stored)
    loaded.load(key, value);
  return loaded;
}

} // namespace

template <class Event> void head::step(Event event) {
  state_.set_time(clock_.now());
  event();
  state_.flush();
  ticker_.set_period(state_.needs_ticks() ? 500ms : 0ms);
}

head::head(station& here, disk& stored, launcher launch)
    : here_(here), stored_(stored), launch_(std::move(launch)),
      state_(load(stored), clock_.now(), *this),
      ticker_(here, [this] { step([this] { state_.tick(); }); }) {
  here.serve<to_head>(queue_, [this](const batch<to_head>& message) {
    step([&] {
      to_head::read(message.records,
                    [&](auto record) { state_.receive(message.link, std::move(record)); });
    });
  });
  here.on_link_lost(queue_, [this](link_id link) { step([&] { state_.link_lost(link); }); });
}

/// In two steps, so that the head can die with a commit made and nobody told.
void head::commit(const std::vector<troupe::head::change>& changes) {
  here_.after(world::luck().spread(50us, 5ms), [this, &changes] {
    const bool full = here_.machine.disk_full > 0;
    for (const auto& [key, value] : full ? std::vector<troupe::head::change>() : changes) {
      if (value)
        stored_[key] = *value;
      else
        stored_.erase(key);
    }
    world::trace("{} {} changes", full ? "cannot store" : "stores", changes.size());
    here_.after(world::luck().spread(50us, 5ms), [this, full] {
      step([&] {
        state_.committed(full ? "the head cannot write its state: the disk is full" : "");
      });
    });
  });
}

void head::start_home(const home_order& order) {
  auto& started = launch_({order.actor, order.run});
  homes_[order.run] = &started;
  started.on_death = [this, order] {
    here_.after(world::jitter(), [this, order] {
      homes_.erase(order.run);
      step([&] { state_.home_exited(order.actor, order.run, "was killed"); });
    });
  };
}

void head::kill_home(const home_order& order) {
  if (const auto found = homes_.find(order.run); found != homes_.end())
    world::after(world::jitter(), [doomed = found->second] { doomed->kill(); });
}

void head::kill_homes() {
  for (const auto& [run, each] : homes_)
    kill_home({{}, run});
}

} // namespace sim
