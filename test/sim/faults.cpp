#include "sim/faults.hpp"

#include <algorithm>
#include <array>

namespace sim {

faults::faults(dice choice, cluster& target, std::size_t lasting, int messages, allowance& allowed)
    : choice_(choice), target_(target), lasting_(lasting), allowed_(allowed),
      left_(choice_.pick({0, 1, 2, 3, 4, 6, 8, 12, 20})), widest_gap_(messages / 2),
      gap_(choice_.between(10, messages)) {
  struct kind {
    void (faults::*strike)();
    int weight;
    bool needs_cluster;
  };
  constexpr std::array<kind, 24> all{
      {{&faults::kill_worker, 6, false},    {&faults::stop_worker, 1, false},
       {&faults::pause_driver, 1, false},   {&faults::fill_memory, 1, false},
       {&faults::squeeze_memory, 1, false}, {&faults::fill_disk, 1, false},
       {&faults::starve_node, 2, false},    {&faults::slow_disk, 1, true},
       {&faults::kill_node, 6, true},       {&faults::pause_node, 2, true},
       {&faults::kill_driver, 1, true},     {&faults::kill_head, 2, true},
       {&faults::kill_host, 2, true},       {&faults::upgrade, 4, true},
       {&faults::pause_durable, 1, true},   {&faults::stop_database, 2, true},
       {&faults::drain_node, 4, true},      {&faults::partition, 3, true},
       {&faults::isolate, 2, true},         {&faults::reset_links, 2, true},
       {&faults::split_brain, 12, true},    {&faults::delay, 1, true},
       {&faults::resume_driver, 16, false}, {&faults::pause_head, 1, true}}};
  while (kinds_.empty())
    for (const auto& each : all)
      if ((!each.needs_cluster || !target.members.empty()) && choice_.percent(60))
        kinds_.insert(kinds_.end(), static_cast<std::size_t>(each.weight), each.strike);
  target.on_step_down = [this](const daemon& head) {
    allowed_.node_losses = true;
    allowed_.lost_nodes.insert(head.name);
    takes_out(0s);
  };
  station::on_message = [this] {
    if (left_ > 0 && --gap_ == 0)
      world::after(world::jitter(), [this] { strike(); });
  };
}

void faults::strike() {
  if (left_ == 0)
    return;
  --left_;
  gap_ = choice_.spread(1, widest_gap_);
  (this->*choice_.pick(kinds_))();
}

void faults::lasts(span length, const std::string& what, const action& heal) {
  ++world::tally().faults;
  world::trace("FAULT: {}{}", what,
               length > 0s ? fmt::format(", for {:.3f} s", troupe::duration(length).count()) : "");
  calm_at_ = std::max(calm_at_, world::now() + length);
  world::after(length, heal);
}

void faults::takes_out(span length, bool loses) {
  // A link backs off for as long as it has been cut, up to the time in which it is given up. The
  // driver then takes up to a second to find a node again.
  const auto end =
      world::now() + length + std::min<span>(length, troupe::limits::node_silence) + 1s;
  allowed_.outage += std::max(end - std::max(world::now(), out_until_), 0ns);
  out_until_ = std::max(out_until_, end);
  allowed_.node_losses =
      allowed_.node_losses || (loses && allowed_.outage >= troupe::limits::node_silence);
}

/// Half are short enough to pass unnoticed, and a few outlast every patience of the product's.
span faults::duration() {
  return choice_.percent(2)    ? choice_.spread(25s, 70s)
         : choice_.percent(50) ? choice_.spread(1ms, 2s)
                               : choice_.spread(2s, 6s);
}

host& faults::any_host() {
  const auto which =
      static_cast<std::size_t>(choice_.between(0, static_cast<int>(target_.members.size())));
  return which < target_.members.size() ? target_.members[which].machine
                                        : choice_.pick(target_.drivers)->machine;
}

worker* faults::any_worker() {
  std::vector<worker*> all;
  for (const auto* each : target_.nodes())
    for (auto* one : each->workers())
      all.push_back(one);
  return all.empty() ? nullptr : choice_.pick(all);
}

void faults::kill_worker() {
  if (auto* victim = any_worker()) {
    lasts(0s, victim->name + " is killed");
    ++allowed_.kills;
    victim->kill();
  }
}

void faults::stop_worker() {
  if (auto* victim = any_worker()) {
    const auto length = duration();
    lasts(length, victim->name + " is stopped");

    allowed_.kills += length > troupe::limits::node_silence ? 1 : 0;
    node::stop_worker(*victim, length);
  }
}

std::size_t faults::any_node() {
  return static_cast<std::size_t>(choice_.between(1, static_cast<int>(target_.members.size())) - 1);
}

void faults::kill_node() { kill(any_node()); }
std::size_t faults::head_node() const {
  const auto found = std::ranges::find_if(target_.members, [this](const auto& each) {
    return target_.head != nullptr ? each.about.name == target_.head->name
                                   : each.configured == rank::head;
  });
  return static_cast<std::size_t>(found - target_.members.begin());
}

void faults::kill_head() { kill(head_node()); }

void faults::kill(std::size_t which) {
  auto& victim = target_.members[which];
  const auto length = duration();
  const bool returns = which < lasting_ || target_.head == nullptr || choice_.percent(50);
  const bool vanishes = choice_.percent(30);
  allowed_.node_losses = true;
  allowed_.lost_nodes.insert(victim.about.name);
  takes_out(!returns && which == head_node() ? std::max<span>(length, troupe::limits::node_silence)
                                             : length);
  lasts(length,
        fmt::format("node {} {}{}", victim.about.name, vanishes ? "loses power" : "is killed",
                    returns ? "" : " for good"),
        [this, &victim, returns] { returns ? target_.start(victim) : void(); });
  if (vanishes) {
    for (auto* each : victim.running->work->workers())
      each->kill();
    for (const auto& other : target_.members)
      cut(victim.machine, other.machine, length);
    for (const auto* other : target_.drivers)
      cut(victim.machine, other->machine, length);
  }
  victim.running->kill();
}

void faults::pause_node() { pause(*target_.members[any_node()].running); }

void faults::pause_head() { pause(*target_.members[head_node()].running); }

void faults::pause(daemon& victim) {
  const auto length = duration();
  const bool whole = choice_.percent(50);
  takes_out(length);
  lasts(length, fmt::format("node {} is paused{}", victim.name, whole ? " with its workers" : ""));
  victim.pause(length);
  if (whole)
    for (auto* each : victim.work->workers())
      each->pause(length);
}

void faults::pause_driver() {
  auto& victim = *choice_.pick(target_.drivers);
  const auto length = duration();
  if (length > troupe::limits::driver_silence - 1s)
    takes_out(length);
  lasts(length, victim.name + " is paused");
  victim.pause(length);
}

/// Only a second job's, as the others always run to their ends.
void faults::kill_driver() {
  if (const auto found = std::ranges::find(target_.drivers, "driver2", &driver::name);
      found != target_.drivers.end()) {
    lasts(0s, "driver2 is killed");
    (*found)->kill();
  }
}

void faults::resume_driver() {
  const auto length = duration();
  if (driver_killers.empty() || !choice_.pick(driver_killers)(length))
    return void(left_ += choice_.percent(90) ? 1 : 0);
  allowed_.node_losses = allowed_.driver_losses = true;
  lasts(length, "that driver is away");
}

void faults::kill_host() {
  auto living = target_.hosts;
  std::erase_if(living, [](const driver* each) { return !each->alive(); });
  if (living.empty())
    return;
  auto& victim = *choice_.pick(living);
  lasts(0s, victim.name + " is killed");
  victim.kill();
}

void faults::upgrade() {
  if (auto& run = *target_.members[head_node()].running;
      run.alive() && run.groups != nullptr && run.groups->upgrade(choice_))
    lasts(0s, "a durable actor is upgraded");
}

void faults::pause_durable() {
  if (auto& run = *target_.members[head_node()].running; run.alive() && run.groups != nullptr) {
    allowed_.durable_outage += 4 * troupe::limits::saves_at_shutdown;
    lasts(4 * troupe::limits::saves_at_shutdown, "the head is told that it will stop");
    run.groups->save_all();
  }
}

void faults::stop_database() {
  auto& victim = target_.durable_state;
  if (!victim.is_remote)
    return;
  const auto length = duration();
  allowed_.durable_outage += length + 1s;
  // The head then steps down.
  if (target_.has_standby)
    takes_out(length);
  ++victim.outages;
  lasts(length, "the database does not answer", [&victim] { --victim.outages; });
}

void faults::drain_node() {
  auto& victim = target_.members[any_node()];
  const auto length = duration();
  if (!victim.running->alive())
    return;
  takes_out(length, false);
  lasts(length, fmt::format("node {} drains, and is then away", victim.about.name),
        [this, &victim, &run = *victim.running] {
          run.set_draining(false);
          if (run.drained)
            target_.start(victim);
        });
  victim.running->set_draining(true);
  follow_drain(*victim.running, world::now() + length);
}

void faults::follow_drain(daemon& run, instant deadline) {
  run.after(choice_.spread(1ms, 50ms), [this, &run, deadline] {
    const auto status = run.work->status();
    if (world::now() >= deadline)
      return;
    if (!status.left || !status.left->clear() || run.shards->status().movable_shards > 0)
      return follow_drain(run, deadline);
    for (const auto& each : status.jobs)
      if (each.unfinished_tasks + each.actor_count > 0)
        world::violation(run.name + " is told that it has drained, but still has work");
    world::trace("has drained");
    run.drained = true;
    allowed_.lost_nodes.insert(run.name);
    if (!allowed_.node_losses)
      require_copies(*run.work);
    run.kill();
  });
}

void faults::require_copies(node& leaving) const {
  auto others = target_.nodes();
  std::erase(others, &leaving);
  for (const auto* job : target_.drivers) {
    for (const auto id : job->alive() ? job->records->stored() : std::vector<troupe::object_id>()) {
      const auto has_it = [&](node* each) { return each->store.objects().find(id) != nullptr; };
      if (has_it(&leaving) && std::ranges::none_of(others, has_it))
        world::violation("the only copy of " + name_of(id) + " has left with a drained node");
    }
  }
}

void faults::cut(host& from, const host& to, span length) {
  if (&from != &to)
    world::after(
        length, [&from, entry = from.cut_off_from.insert(&to)] { from.cut_off_from.erase(entry); });
}

void faults::partition() {
  auto& one = any_host();
  auto& other = any_host();
  const auto length = duration();
  const bool both_ways = choice_.percent(50);
  if (&one == &other)
    return;
  takes_out(length);
  lasts(length, fmt::format("nothing passes from {} to {}{}", one.name, other.name,
                            both_ways ? " or back" : ""));
  cut(one, other, length);
  if (both_ways)
    cut(other, one, length);
}

void faults::isolate() {
  auto& victim = any_host();
  const auto length = duration();
  const int ways = choice_.between(0, 2);
  takes_out(length);
  lasts(length, victim.name + (ways == 0   ? " is cut off"
                               : ways == 1 ? " can only send"
                                           : " can only receive"));
  const auto part = [&](host& other) {
    if (ways != 1)
      cut(victim, other, length);
    if (ways != 2)
      cut(other, victim, length);
  };
  for (auto& each : target_.members)
    part(each.machine);
  for (auto* each : target_.drivers)
    part(each->machine);
  part(target_.durable_state.machine);
}

void faults::reset_links() {
  auto& driver = *choice_.pick(target_.drivers);
  const auto& other = any_host();
  if (&other == &driver.machine)
    return;
  allowed_.node_losses = true;
  allowed_.lost_nodes.insert(other.name);
  takes_out(0s);
  lasts(0s, fmt::format("the connections from {} to {} are reset", driver.name, other.name));
  driver.reset_links(other);
}

void faults::split_brain() {
  auto& victim = target_.members[any_node()];
  // It is kept for when it matters.
  if (&victim == &target_.members[head_node()] ||
      std::ranges::none_of(target_.hosts, [&](const driver* each) {
        return each->alive() && &each->machine == &victim.machine;
      }))
    return void(++left_);
  std::vector<host*> with_it{&victim.machine};
  std::vector<host*> rest;
  for (auto& each : target_.members)
    if (&each != &victim)
      rest.push_back(&each.machine);
  for (auto* each : target_.drivers)
    (choice_.percent(50) ? with_it : rest).push_back(&each->machine);
  const auto length = choice_.spread(500ms, 5s);
  allowed_.node_losses = true;
  allowed_.lost_nodes.insert(victim.about.name);
  takes_out(length);
  lasts(length, fmt::format("node {} is split off, with {} drivers", victim.about.name,
                            with_it.size() - 1));
  for (auto* one : with_it) {
    for (auto* other : rest) {
      cut(*one, *other, length);
      cut(*other, *one, length);
    }
  }
  target_.members[head_node()].running->reset_links(victim.machine);
}

void faults::delay() {
  auto& victim = any_host();
  const auto extra = choice_.spread(1ms, 400ms);
  victim.delay += extra;
  // Several at once can add up to silence.
  allowed_.node_losses = allowed_.node_losses || victim.delay > 1s;
  lasts(duration(), fmt::format("{} is {} ms further away", victim.name, extra / 1ms),
        [&victim, extra] { victim.delay -= extra; });
}

void faults::raise(int host::*trouble, const char* what) {
  auto& victim = any_host();
  ++(victim.*trouble);
  lasts(duration(), victim.name + ' ' + what, [&victim, trouble] { --(victim.*trouble); });
}

void faults::fill_disk() {
  allowed_.full_disk = true;
  raise(&host::disk_full, "has a full disk");
}

void faults::slow_disk() {
  auto& victim = target_.members[head_node()].machine;
  const auto length = std::min<span>(duration(), 6s);
  allowed_.slow_disk = true;
  ++victim.disk_slow;
  lasts(length, victim.name + " has a slow disk", [&victim] { --victim.disk_slow; });
}

void faults::starve_node() {
  auto& victim = target_.members.empty() ? target_.drivers.front()->machine
                                         : target_.members[any_node()].machine;
  const bool of_threads = choice_.percent(50);
  auto& lack = of_threads ? victim.lacks_threads : victim.lacks_descriptors;
  const auto length = duration();
  allowed_.shortage += length + 1s;
  ++lack;
  lasts(length, victim.name + (of_threads ? " is out of threads" : " is out of descriptors"),
        [&lack] { --lack; });
}

} // namespace sim
