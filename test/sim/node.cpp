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

void node::pull(link_id tracker, object_id job, const std::string& source, object_id id,
                std::uint64_t size) {
  here.after(world::jitter(), [=, this] {
    auto* holder = others_(source, job);
    if (holder != nullptr && here.can_dial(holder->here))
      copy(tracker, *holder, id, size);
    else if (holder != nullptr && !holder->here.alive() &&
             holder->here.machine.reaches(here.machine) && !source.empty())
      pulled(latency(here.machine, holder->here.machine), tracker, id, nullptr,
             "Connection refused");
    else
      pulled(troupe::limits::node_silence, tracker, id, nullptr, "no answer in 3 s");
  });
}

void node::copy(link_id tracker, node& source, object_id id, std::uint64_t size) {
  const auto delay = 2 * latency(here.machine, source.here.machine);
  const auto found = source.store.objects().find(id);
  if (!found || found->size != size)
    return pulled(delay, tracker, id, nullptr, "its holder no longer has it");
  auto target = store.objects().allocate(size, false);
  if (!store.bytes()->commit(*target))
    target = store.objects().allocate(size, true);
  try {
    store.bytes()->write(*target, 0, {source.store.bytes()->read(*found).get(), size});
    pulled(delay, tracker, id, target, {});
  } catch (const troupe::error& problem) {
    pulled(delay, tracker, id, nullptr, problem.what(), true);
  }
}

void node::pulled(span delay, link_id tracker, object_id id,
                  const troupe::store::block_ptr& written, const std::string& problem,
                  bool hopeless) {
  here.after(delay, [=, this] {
    if (!written)
      world::trace("cannot pull: {}", problem);
    step([&] { state_.pulled(tracker, id, written, problem, hopeless); });
  });
}

} // namespace sim
