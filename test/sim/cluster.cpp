#include "sim/cluster.hpp"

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
  const auto publish = [this] {
    members_.flush([this](link_id link, const members& news) { send_one<from_head>(link, news); });
  };
  serve<to_head>(queue_, [this, publish](const batch<to_head>& message) {
    to_head::read(message.records,
                  [&](auto record) { members_.on(message.link, std::move(record)); });
    publish();
  });
  on_link_lost(queue_, [this, publish](link_id link) {
    members_.link_lost(link);
    publish();
  });
  send_one<to_head>(link_id::self, join{self_});
}

void daemon::join_head() {
  auto& head = *all_.members.front().running;
  if (head_ || !can_dial(head))
    return;
  head_ = connect(head, limits::node_silence, limits::node_silence).first;
  send_one<to_head>(*head_, join{self_});
}

driver::driver(cluster& all, host& machine, const settings& chosen)
    : station(machine.name, machine), all_(all) {
  all.drivers.push_back(this);
  as_itself([&] {
    job = {troupe::random_id(), name};
    troupe::lineage::tracker::settings rules{.lineage_bytes = chosen.lineage_bytes};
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
    from_head::read(message.records, [this](const members& news) {
      listed_.clear();
      for (const auto& each : news.nodes)
        listed_.insert(each.name);
    });
    dial();
  });
  on_link_lost(queue_, [this](link_id link) {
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
        connect(*each.running, limits::node_silence, limits::driver_silence).first;
    send_one<from_home>(link, job);
    if (is_head)
      send_one<to_head>(link, subscribe{});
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
  for (const auto* each : drivers)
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
    return nullptr;
  };
}

} // namespace sim
