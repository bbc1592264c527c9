#include "sim/node.hpp"

#include "core/shortage.hpp"

namespace sim {

using namespace protocol;
using troupe::object_id;

template <class Event> void node::step(Event event) {
  state_.set_time(clock_.now());
  state_.set_memory_short(here.machine.memory_short > 0);
  event();
  state_.flush([this](link_id link, auto& news) { here.send(link, news); });
  ticker_.set_period(state_.tick_period());
}

node::node(station& here, const node_description& self, std::uint64_t store_bytes, directory others)
    : here(here), store(store_bytes, {}), name_(self.name), others_(std::move(others)),
      state_(self, store.objects(), *this),
      ticker_(here, [this] { step([this] { state_.tick(); }); }) {
  here.serve<from_client>(queue_, [this](const batch<from_client>& message) {
    step([&] {
      from_client::read(message.records, [&](auto&& record) {
        state_.from_client(message.link, std::forward<decltype(record)>(record));
      });
    });
  });
  here.serve<from_tracker>(queue_, [this](const batch<from_tracker>& message) {
    step([&] {
      from_tracker::read(message.records, [&](auto&& record) {
        state_.from_tracker(message.link, std::forward<decltype(record)>(record));
      });
    });
  });
  here.on_link_lost(queue_, [this](link_id link) { link_lost(link); });
  step([] {});
}

std::vector<worker*> node::workers() const {
  std::vector<worker*> living;
  for (const auto& [link, each] : workers_)
    if (each->alive())
      living.push_back(each);
  return living;
}

void node::set_draining(bool on) {
  here.after(0s, [this, on] { step([&] { state_.update({}, on); }); });
}

void node::stop_worker(worker& stopped, span length) {
  stopped.pause(length);
  if (const auto noticed = troupe::limits::node_silence + 500ms; length > noticed)
    world::after(noticed, [&stopped] { stopped.kill(); });
}

void node::link_lost(link_id link) {
  if (!workers_.contains(link))
    return step([&] { state_.tracker_lost(link); });
  here.after(world::jitter(), [this, link] {
    auto report = workers_.extract(link).mapped()->report();
    if (starved_.erase(link) > 0)
      report = {.started = false, .shortage = "out of threads"};
    step([&] { state_.worker_exited(link, report); });
  });
}

node::process node::start_worker(const open_job&, const troupe::scheduler::worker_traits& traits) {
  if (here.machine.lacks_descriptors > 0)
    throw troupe::shortage("cannot start a worker: out of descriptors");
  auto& made = make<worker>(fmt::format("{}.w{}", here.name, ++started_), here, name_, traits.gpus,
                            store.bytes());
  workers_[made.link] = &made;
  if (here.machine.lacks_threads > 0) {
    starved_.insert(made.link);
    made.kill();
  }
  return {made.link, started_};
}

void node::kill_worker(link_id link) {
  world::trace("kills {}", workers_.at(link)->name);
  world::after(world::jitter(), [doomed = workers_.at(link)] { doomed->kill(); });
}

char* node::commit(const troupe::store::block& range) {
  return store.bytes()->commit(range) ? store.bytes()->memory_of(range) : nullptr;
}

void node::pull(link_id tracker, object_id job, const located& where) {
  here.after(world::jitter(), [=, this] {
    auto* holder = others_(where.source, job);
    transfers_.pull(holder != nullptr ? &holder->transfers_ : nullptr, where,
                    [=, this](const auto& written, const std::string& problem, bool hopeless) {
                      step([&] { state_.pulled(tracker, where.id, written, problem, hopeless); });
                    });
  });
}

} // namespace sim
