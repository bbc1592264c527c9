#include "sim/head.hpp"

#include "support/fake_disk.hpp"

namespace sim {

using namespace protocol;
using troupe::head::driver_order;

namespace {

troupe::head::registry load_registry(const disk& stored) {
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
      state_(load_registry(stored), clock_.now(), *this),
      ticker_(here, [this] { step([this] { state_.tick(); }); }) {
  here.serve<to_head>(queue_, [this](const batch<to_head>& message) {
    step([&] {
      to_head::read(message.records,
                    [&](auto record) { state_.receive(message.link, std::move(record)); });
    });
  });
  here.on_link_lost(queue_, [this](link_id link) { step([&] { state_.link_lost(link); }); });
}

void write_to(disk& stored, station& here, const std::vector<troupe::head::change>& changes,
              const std::function<void(const std::string&)>& done) {
  const auto slowest = here.machine.disk_slow > 0 ? 4s : 5ms;
  here.after(world::luck().spread(50us, slowest), [&stored, &here, &changes, done] {
    const bool full = here.machine.disk_full > 0;
    if (!full)
      test::commit_to(stored, changes);
    world::trace("{} {} changes", full ? "cannot store" : "stores", changes.size());
    here.after(world::luck().spread(50us, 5ms), [done, full] {
      done(full ? "the head cannot write its state: the disk is full" : "");
    });
  });
}

void head::commit(const std::vector<troupe::head::change>& changes) {
  write_to(stored_, here_, changes,
           [this](const std::string& problem) { step([&] { state_.committed(problem); }); });
}

std::string refusal_on(const host& machine) {
  return machine.disk_full > 0 && world::luck().percent(50) ? "the disk is full" : "";
}

bool head::upgrade(dice& choice) {
  const auto all = state_.status().detached;
  if (all.empty())
    return false;
  const upgrade_detached wish{choice.pick(all).id, {{}, "new", "new"}, choice.percent(20)};
  here_.after(world::jitter(), [this, wish] {
    step([&] {
      state_.carry_out(wish, [](const upgrade_outcome& outcome) {
        world::trace("the upgrade has ended: {}", outcome.problem);
        if (outcome.problem.empty() && outcome.replayed > 0)
          world::violation("an upgrade has run finished calls in its new program");
      });
    });
  });
  return true;
}

void head::save_all() {
  here_.after(world::jitter(), [this] {
    step([this] { state_.carry_out(save_detached{}, [](const std::string&) {}); });
  });
}

void head::start_driver(const driver_order& order) {
  if (order.trial)
    return here_.after(world::luck().spread(1ms, 100ms), [this, order] {
      const troupe::head::driver_exit how{
          "has exited", world::luck().percent(90) ? std::string(trial_passed) : ""};
      step([&] { state_.driver_exited(order.actor, order.run, how); });
    });
  auto& started = launch_({order.actor, order.run});
  drivers_[order.run] = &started;
  started.on_death = [this, order] {
    here_.after(world::jitter(), [this, order] {
      drivers_.erase(order.run);
      step([&] { state_.driver_exited(order.actor, order.run, {"was killed"}); });
    });
  };
}

void head::kill_driver(const driver_order& order) {
  if (const auto found = drivers_.find(order.run); found != drivers_.end())
    world::after(world::jitter(), [doomed = found->second] { doomed->kill(); });
}

void head::kill_drivers() {
  for (const auto& [run, each] : drivers_)
    kill_driver({{}, run});
}

} // namespace sim
