#include "sim/shards.hpp"

namespace sim {

using namespace protocol;

namespace {

constexpr const char* no_database = "the database does not answer";

} // namespace

round_done database::run(const storage_round& work) {
  auto ended = outages == 0 || world::luck().percent(30) ? table.run(work) : round_done{};
  for (const auto& found : ended.found)
    for (const auto& each : found)
      if (each.key.starts_with(static_cast<char>(troupe::durable::row_kind::receipts)))
        inherited_receipts.insert(each.key);
  return outages == 0 ? ended
                      : round_done{storage_fault::unavailable, no_database, {}, work.writer};
}

template <class Event> void registry::step(Event event) {
  state_.set_time(clock_.now());
  event();
  state_.flush();
  ticker_.set_period(state_.needs_ticks() ? troupe::durable::registry::tick_period : 0ms);
}

registry::registry(station& here, database& stored, std::vector<std::string> configured)
    : here_(here), stored_(stored),
      state_(stored.table.rows_in({{static_cast<char>(troupe::durable::row_kind::group)}}),
             {stored.is_remote ? "database" : "", std::move(configured)}, clock_.now(), *this),
      ticker_(here, [this] { step([this] { state_.tick(); }); }) {
  stored.table.admit_only({});
  here.serve<to_registry>(queue_, [this](const batch<to_registry>& message) {
    step([&] {
      to_registry::read(message.records, [&]<class Record>(const Record& record) {
        if constexpr (std::is_same_v<Record, storage_round>)
          run(message.link, record);
        else
          state_.on(message.link, Record(record));
      });
    });
  });
  here.on_link_lost(queue_, [this](link_id link) { step([&] { state_.link_lost(link); }); });
}

void registry::run(link_id owner, const storage_round& work) {
  const auto ended = std::make_shared<round_done>();
  write_on(
      here_, [this, work, ended] { *ended = stored_.run(work); },
      [this, owner, ended, writer = work.writer](const std::string& problem) {
        here_.send_one<to_owner>(
            owner, problem.empty() ? *ended : round_done{storage_fault::full, problem, {}, writer});
      });
}

void registry::commit(const std::vector<change>& changes) {
  const auto outage = std::make_shared<std::string>();
  write_on(
      here_,
      [this, &changes, outage, writers = writers_] {
        if (stored_.outages == 0 || world::luck().percent(50))
          stored_.table.admit_only(writers);
        *outage = stored_.run({epoch::head, changes}).problem;
      },
      [this, outage](const std::string& problem) {
        step([&] { state_.committed(problem.empty() ? *outage : problem); });
      });
}

bool registry::upgrade(dice& choice) {
  const auto all = state_.status();
  std::vector<group_id> groups;
  groups.reserve(all.detached.size() + all.entities.size());
  for (const auto& each : all.detached)
    groups.push_back(group_of(each.id));
  for (const auto& each : all.entities)
    groups.push_back(each.group);
  if (groups.empty())
    return false;
  here_.after(world::jitter(), [this, wish = upgrade_group{choice.pick(groups), {"new", "new"}}] {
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

void registry::save_all() {
  here_.after(world::jitter(), [this] {
    step([this] { state_.carry_out(save_durable{}, [](const std::string&) {}); });
  });
}

void registry::remove_entity_types() {
  here_.after(0s, [this] {
    for (const auto& each : state_.status().entities)
      step(
          [&] { state_.carry_out(protocol::remove_group{each.group}, [](const std::string&) {}); });
  });
}

template <class Event> void owner::step(Event event) {
  state_.set_time(clock_.now(), world::wall_clock());
  event();
  state_.flush();
  ticker_.set_period(state_.needs_ticks() ? troupe::durable::owner::tick_period : 0ms);
}

owner::owner(station& here, database& stored, launcher launch)
    : here_(here), stored_(stored), launch_(std::move(launch)), state_(here.name, *this),
      ticker_(here, [this] { step([this] { state_.tick(); }); }) {
  here.serve<to_owner>(queue_, [this](const batch<to_owner>& message) {
    step([&] {
      to_owner::read(message.records,
                     [&](auto record) { state_.on(message.link, std::move(record)); });
    });
  });
  here.on_link_lost(queue_, [this](link_id link) { step([&] { state_.link_lost(link); }); });
}

void owner::run_in(const std::string&, storage_round work) {
  // One that has been sent arrives even if its node has died.
  here_.after(world::jitter(), [this, work = std::move(work)] {
    world::after(world::calm() ? 1ms : world::luck().spread(50us, 20ms), [this, work] {
      here_.after(
          world::luck().spread(50us, world::calm() ? 100us : 5ms),
          [this, ended = stored_.run(work)] { step([&] { state_.on({}, round_done(ended)); }); });
    });
  });
}

void owner::hang_up(link_id link) {
  if (link != link_id::self)
    here_.after(0s, [this, link] { here_.close(link); });
}

void owner::start_host(const troupe::durable::host_order& order) {
  auto& started = launch_(order);
  hosts_[order.run] = &started;
  started.on_death = [this, run = order.run] {
    here_.after(world::jitter(), [this, run] {
      hosts_.erase(run);
      step([&] { state_.host_exited(run, {"was killed"}); });
    });
  };
}

void owner::kill_host(std::uint64_t run) {
  if (const auto found = hosts_.find(run); found != hosts_.end())
    world::after(world::jitter(), [doomed = found->second] { doomed->kill(); });
}

void owner::kill_hosts() {
  for (const auto& [run, each] : hosts_)
    kill_host(run);
}

} // namespace sim
