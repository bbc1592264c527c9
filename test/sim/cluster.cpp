#include "sim/cluster.hpp"

#include "coordination/service.hpp"
#include "data/dispatch.hpp"
#include "sim/services.hpp"
#include "worker/client.hpp"

namespace sim {

using namespace protocol;
namespace limits = troupe::limits;

daemon::daemon(cluster& all, host& machine, const node_description& self, std::uint64_t store_bytes,
               bool is_head)
    : station(self.name, machine), all_(all), self_(self) {
  as_itself([&] { work = &make<node>(*this, self, store_bytes, all.directory()); });
  serve<from_head>(queue_, [](const auto&) {});
  if (is_head) {
    as_itself([this] { be_head(); });
    return;
  }
  on_link_lost(queue_, [this](link_id link) { head_ = head_ == link ? std::nullopt : head_; });
  after(world::jitter(), [this] { join_head(); });
  every(500ms, [this] { join_head(); });
}

void daemon::be_head() {
  auto& role = make<head>(*this, all_.head_disk, [this](const home_ready& keeps) -> station& {
    return make<driver>(all_, machine,
                        driver::settings{{"driver", {}, {}, false},
                                         limits::gib,
                                         limits::lineage_bytes,
                                         [](const std::string&) {},
                                         keeps});
  });
  using troupe::coordinator::service;
  make<service_carrier<co::to_service, service>>(*this, all_.coordination_disk, make<service>());
  using troupe::data::dispatch;
  make<service_carrier<ds::to_dispatcher, dispatch>>(*this, all_.data_disk,
                                                     make<dispatch>(all_.data_rules));
  on_death = [&role] { role.kill_homes(); };
  send_one<to_head>(link_id::self, join{self_});
}

void daemon::join_head() {
  auto& head = *all_.members.front().running;
  if (head_ || !can_dial(head))
    return;
  head_ = connect(head, pulse(limits::node_silence, rhythm::answering),
                  pulse(limits::node_silence, rhythm::leading))
              .first;
  send_one<to_head>(*head_, join{self_});
}

driver::driver(cluster& all, host& machine, const settings& chosen)
    : station(chosen.keeps ? fmt::format("home{}", all.homes.size() + 1) : machine.name, machine),
      all_(all), keeps_(chosen.keeps) {
  (keeps_ ? all.homes : all.drivers).push_back(this);
  as_itself([&] {
    job = {keeps_ ? keeps_->actor : troupe::random_id(), name, "executable"};
    troupe::lineage::tracker::settings rules{
        .lineage_bytes = chosen.lineage_bytes,
        .has_head = !all.members.empty(),
        .read_own = [this](troupe::object_id id) { return work->store.bytes_of(id); }};
    for (const auto& each : all.members)
      rules.configured.push_back(each.about);
    records = &make<home>(*this, rules, chosen.warned);
    work = &make<node>(*this, chosen.own, chosen.store_bytes, all.directory());
    make<client_carrier>(*this, link_id::self, chosen.own.name, std::vector<int>(),
                         work->store.bytes());
    send_one<from_home>(link_id::self, job);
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
    if (keeps_)
      send_one<to_head>(message.link, *std::exchange(keeps_, std::nullopt));
  });
  on_link_lost(queue_, [this](link_id link) {
    if (const auto head = linked_.find(all_.members.front().about.name);
        is_detached(job.job) && head != linked_.end() && head->second == link)
      return kill();
    std::erase_if(linked_, [&](const auto& item) { return item.second == link; });
  });
  after(0s, [this] { dial(); });
  every(250ms, [this] { dial(); });
}

void driver::dial() {
  for (const auto& each : all_.members) {
    const auto& name = each.about.name;
    const bool is_head = &each == &all_.members.front();
    if (linked_.contains(name) || !(is_head || listed_.contains(name)) || !can_dial(*each.running))
      continue;
    const auto link = linked_[name] =
        connect(*each.running, pulse(limits::node_silence), pulse(limits::driver_silence)).first;
    send_one<from_home>(link, job);
    if (is_head)
      send_one<to_head>(link, subscribe{job});
  }
}

void cluster::start(member& which) {
  if (which.running != nullptr && which.running->alive())
    return;
  world::trace("node {} starts, with {}", which.about.name, describe(which.about.total));
  which.running = &make<daemon>(*this, which.machine, which.about, which.store_bytes,
                                &which == &members.front());
}

std::vector<node*> cluster::nodes() const {
  std::vector<node*> living;
  for (const auto& each : members)
    if (each.running->alive())
      living.push_back(each.running->work);
  for (const auto* list : {&drivers, &homes})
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
    for (const auto* each : drivers)
      if (each->job.job == job)
        return each->work;
    for (auto each = homes.rbegin(); each != homes.rend(); ++each)
      if ((*each)->job.job == job)
        return (*each)->work;
    return nullptr;
  };
}

} // namespace sim
