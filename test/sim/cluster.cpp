#include "sim/cluster.hpp"

#include "coordination/service.hpp"
#include "data/dispatch.hpp"
#include "durable/host_pool.hpp"
#include "sim/services.hpp"
#include "worker/client.hpp"

namespace sim {

using namespace protocol;
namespace limits = troupe::limits;

daemon::daemon(cluster& all, host& machine, const node_description& self, std::uint64_t store_bytes,
               rank configured)
    : station(self.name, machine), all_(all), self_(self) {
  as_itself([&] { work = &make<node>(*this, self, store_bytes, all.directory()); });
  as_itself([this] {
    shards = &make<owner>(*this, all_.durable_state, std::bind_front(&daemon::start_host, this));
  });
  on_death = [this] { shards->kill_hosts(); };
  serve<from_head>(queue_, [this](const batch<from_head>& message) {
    from_head::read(message.records, [&](const auto& news) {
      if constexpr (requires { news.nodes; })
        send_one<to_registry>(message.link, owner_joined{self_});
    });
  });
  if (configured == rank::head && !all.has_standby) {
    as_itself([this] { be_head(); });
    return;
  }
  if (configured != rank::member) {
    after(0s, [this, configured] { mind_lease(configured); });
    every(100ms, [this, configured] { mind_lease(configured); });
  }
  on_link_lost(queue_, [this](link_id link) { head_ = head_ == link ? std::nullopt : head_; });
  after(world::jitter(), [this] { join_head(); });
  every(500ms, [this] { join_head(); });
}

station& daemon::start_host(const troupe::durable::host_order& order) {
  const auto job = troupe::durable::job_of_host(order.group, order.origin.is_entity, name);
  return make<driver>(all_, machine,
                      driver::settings{{"driver", {}, {}, false},
                                       limits::gib,
                                       limits::lineage_bytes,
                                       [](const std::string&) {},
                                       driver::hosting{job, order.run, name}});
}

void daemon::set_draining(bool on) {
  work->set_draining(on);
  self_.drain = on ? 1 : 0;
  after(0s, [this] {
    if (const auto link = groups != nullptr ? link_id::self : head_)
      send_one<to_head>(*link, join{self_});
  });
}

void daemon::mind_lease(rank configured) {
  if (groups != nullptr && !is_sure_to_be_head()) {
    world::trace("steps down");
    all_.on_step_down(*this);
    world::after(world::jitter(), [this] {
      for (auto& each : all_.members)
        if (each.running == this)
          all_.start(each);
    });
    return kill();
  }
  const auto& stored = all_.durable_state;
  auto* const last = all_.head;
  const bool is_free = last == nullptr ? configured == rank::head
                                       : last->name == name || world::now() > all_.lease_end;
  if (!is_free || stored.outages > 0 || !machine.reaches(stored.machine) ||
      !stored.machine.reaches(machine))
    return;
  all_.lease_end = world::now() + limits::node_silence;
  held_until_ = all_.lease_end - 200ms;
  if (last == this)
    return;
  world::trace("takes the lease");
  if (last != nullptr)
    last->is_fenced = true;
  if (head_)
    close(*head_);
  be_head();
}

void daemon::be_head() {
  all_.head = this;
  std::vector<std::string> configured;
  configured.reserve(all_.members.size());
  for (const auto& each : all_.members)
    configured.push_back(each.about.name);
  make<sim::head>(*this);
  groups = &make<registry>(*this, all_.durable_state, std::move(configured));
  using troupe::coordinator::service;
  make<service_carrier<co::to_service, service>>(*this, all_.coordination_disk, make<service>());
  using troupe::data::dispatch;
  make<service_carrier<ds::to_dispatcher, dispatch>>(*this, all_.data_disk,
                                                     make<dispatch>(all_.data_rules));
  send_one<to_head>(link_id::self, join{self_});
}

void daemon::join_head() {
  auto* const head = head_ || groups != nullptr ? nullptr : all_.find_head(*this);
  if (head == nullptr)
    return;
  head_ = dial(*head, {1, std::hash<std::string>()(self_.name)},
               failure_detector(limits::node_silence, rhythm::answering),
               failure_detector(limits::node_silence, rhythm::leading));
  send_one<to_head>(*head_, join{self_});
}

driver::driver(cluster& all, host& machine, const settings& chosen)
    : station(chosen.hosts ? fmt::format("host{}", all.hosts.size() + 1) : machine.name, machine),
      all_(all), hosts_(chosen.hosts) {
  (hosts_ ? all.hosts : all.drivers).push_back(this);
  as_itself([&] {
    job = {hosts_                     ? hosts_->job
           : chosen.record != nullptr ? chosen.record->job()
                                      : troupe::random_id(),
           name, "executable"};
    troupe::lineage::tracker_settings rules{
        .lineage_bytes = chosen.lineage_bytes,
        .has_head = !all.members.empty(),
        .read_own = [this](troupe::object_id id) { return work->store.bytes_of(id); },
        .job = job.job};
    for (const auto& each : all.members)
      rules.configured.push_back(each.about);
    work = &make<node>(*this, chosen.own, chosen.store_bytes, all.directory());
    if (chosen.record != nullptr)
      rules.resumes = chosen.record->open(*this, work->store, [this] {
        return all_.members.empty() ||
               (all_.find_head(*this) != nullptr && all_.durable_state.outages == 0);
      });
    records = &make<tracker>(*this, rules, chosen.warned);
    make<client_carrier>(*this, link_id::self, chosen.own.name, std::vector<int>(),
                         work->store.bytes());
    send_one<from_tracker>(link_id::self, job);
  });
  if (all.members.empty())
    return;
  serve<from_head>(queue_, [this](const batch<from_head>& message) {
    from_head::read(message.records, [this](const auto& news) {
      if constexpr (requires { news.nodes; }) {
        client->fit_window(news);
        listed_.clear();
        for (const auto& each : news.nodes)
          listed_.insert(each.name);
      }
    });
    dial();
  });
  records->on_opened = [this] {
    const auto own = hosts_ ? linked_.find(hosts_->node) : linked_.end();
    if (own != linked_.end() && !owner_ && records->opened.contains(own->second))
      send_one<to_owner>(owner_.emplace(own->second), host_ready{hosts_->run});
  };
  on_link_lost(queue_, [this](link_id link) {
    const bool is_of_head = linked_.contains(head_) && linked_.at(head_) == link;
    if (owner_ && (link == owner_ || is_of_head))
      return kill();
    if (is_of_head)
      head_.clear();
    std::erase_if(linked_, [&](const auto& item) { return item.second == link; });
  });
  after(0s, [this] { dial(); });
  every(250ms, [this] { dial(); });
}

void driver::subscribe_by(link_id link) {
  send_one<to_registry>(link, open_directory{{job.name, job.executable}});
  send_one<to_head>(link, subscribe{});
}

void driver::dial() {
  if (const auto* found = head_.empty() ? all_.find_head(*this) : nullptr) {
    head_ = found->name;
    if (linked_.contains(head_))
      subscribe_by(linked_.at(head_));
  }
  for (const auto& each : all_.members) {
    const auto& name = each.about.name;
    const bool is_head = name == head_;
    if (linked_.contains(name) || !(is_head || listed_.contains(name)) || !can_dial(*each.running))
      continue;
    const auto link = linked_[name] =
        station::dial(*each.running, job.job, failure_detector(limits::node_silence),
                      failure_detector(hosts_ ? limits::node_silence : limits::driver_silence));
    if (is_head)
      subscribe_by(link);
    send_one<from_tracker>(link, job);
    await_opening(link, failure_detector(limits::node_silence));
  }
}

void driver::await_opening(link_id link, failure_detector patience) {
  after(failure_detector::period, [=, this]() mutable {
    if (!records->opened.contains(link))
      patience.beat(false) ? await_opening(link, patience) : close(link);
  });
}

daemon* cluster::find_head(const station& asker) const {
  return head != nullptr && head->is_sure_to_be_head() && asker.can_dial(*head) ? head : nullptr;
}

void cluster::start(member& which) {
  if (which.running != nullptr && which.running->alive())
    return;
  world::trace("node {} starts, with {}", which.about.name, describe(which.about.total));
  which.running =
      &make<daemon>(*this, which.machine, which.about, which.store_bytes, which.configured);
}

std::vector<node*> cluster::nodes() const {
  std::vector<node*> living;
  for (const auto& each : members)
    if (each.running->alive())
      living.push_back(each.running->work);
  for (const auto* list : {&drivers, &hosts})
    for (const auto* each : *list)
      if (each->alive())
        living.push_back(each->work);
  return living;
}

node::directory cluster::directory() {
  return [this](const std::string& address, troupe::object_id job) -> node* {
    for (const auto& each : members)
      if (each.about.address == address)
        return each.running->work;
    for (const auto* list : {&drivers, &hosts})
      for (auto each = list->rbegin(); each != list->rend(); ++each)
        if ((*each)->job.job == job)
          return (*each)->work;
    return nullptr;
  };
}

} // namespace sim
