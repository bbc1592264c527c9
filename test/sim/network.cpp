#include "sim/network.hpp"

namespace sim {

span latency(const host& from, const host& to) {
  return world::jitter() + (&from == &to ? 0us : 50us + from.delay + to.delay);
}

station::station(std::string name, host& machine) : process(std::move(name)), machine(machine) {}

station::link_end& station::add_end(failure_detector life) {
  const auto id = static_cast<link_id>(links_.size() + 1);
  auto& added = links_.emplace(id, link_end{*this, id, life}).first->second;
  if (added.life.wanted())
    heart_.set_period(failure_detector::period);
  return added;
}

std::pair<link_id, link_id> station::connect(station& other, failure_detector life_here,
                                             failure_detector life_there) {
  auto& here = add_end(life_here);
  auto& there = other.add_end(life_there);
  here.peer = &there;
  there.peer = &here;
  return {here.id, there.id};
}

link_id station::dial(station& other, troupe::object_id peer, failure_detector life_here,
                      failure_detector life_there) {
  const auto [here, there] = connect(other, life_here, life_there);
  if (const auto loser =
          other.arbiter_.admit(there, {peer, world::now().time_since_epoch().count()}))
    other.as_itself([&] { other.close(*loser); });
  return here;
}

bool station::can_dial(const station& other) const {
  return other.alive() && !other.paused() && machine.reaches(other.machine) &&
         other.machine.reaches(machine);
}

void station::on_link_lost(mailbox& queue, const std::function<void(link_id)>& handler) {
  loss_handlers_.emplace_back(
      [&queue, handler](link_id link) { queue.post([handler, link] { handler(link); }); });
}

void station::note(link_id link, std::string_view bytes, const std::vector<std::string>& lines) {
  auto& tally = world::tally();
  ++tally.messages;
  tally.fingerprint = mix(mix(tally.fingerprint, std::hash<std::string_view>()(bytes)),
                          static_cast<std::uint64_t>(world::now().time_since_epoch().count()));
  for (const auto& line : lines)
    world::trace("> {:<7} {}", link == link_id::self ? "itself" : links_.at(link).peer->owner.name,
                 line);
  on_message();
}

void station::transmit(link_id link, payload message) {
  if (link == link_id::self)
    message(*this, link);
  else if (auto& from = links_.at(link); !from.closed)
    push(*from.peer, std::move(message));
}

void station::push(link_end& to, payload message) {
  const auto due = std::max(world::now() + latency(to.peer->owner.machine, to.owner.machine),
                            to.incoming.empty() ? instant() : to.incoming.back().first);
  to.incoming.emplace_back(due, std::move(message));
  to.owner.after(due - world::now(), [&to] { pull(to); });
}

void station::pull(link_end& at) {
  while (!at.closed && !at.incoming.empty() && at.incoming.front().first <= world::now()) {
    if (at.retrying)
      return;
    if (!at.peer->owner.machine.reaches(at.owner.machine)) {
      at.retrying = true;
      at.backoff = std::clamp<span>(2 * at.backoff, 200ms, 30s);
      return at.owner.after(at.backoff, [&at] {
        at.retrying = false;
        pull(at);
      });
    }
    at.backoff = {};
    const auto message = std::move(at.incoming.front().second);
    at.incoming.pop_front();
    at.heard = true;
    message(at.owner, at.id);
  }
}

void station::hang_up(link_end& from) {
  if (std::exchange(from.closed, true))
    return;
  auto& unsent = from.peer->incoming;
  unsent.resize(
      static_cast<std::size_t>(world::luck().between(0, static_cast<int>(unsent.size()))));
  push(*from.peer, [](station& receiver, link_id link) { receiver.close(link); });
}

void station::close(link_id link) {
  auto& end = links_.at(link);
  if (end.closed)
    return;
  world::trace("loses its link to {}", end.peer->owner.name);
  hang_up(end);
  arbiter_.forget(link);
  for (const auto& each : loss_handlers_)
    each(link);
}

void station::reset_links(const host& other) {
  for (auto& [id, end] : links_)
    if (&end.peer->owner.machine == &other)
      after(0s, [this, link = id] { close(link); });
}

void station::died() {
  on_death();
  for (auto& [id, end] : links_)
    hang_up(end);
}

void station::send_heartbeat(link_end& from) {
  push(*from.peer, [](station& receiver, link_id link) {
    if (auto& end = receiver.links_.at(link); end.life.answers())
      send_heartbeat(end);
  });
}

void station::beat() {
  ++beats_;
  for (auto& [id, end] : links_) {
    if (end.closed || !end.life.wanted())
      continue;
    if (!end.life.beat(std::exchange(end.heard, false)))
      close(id);
    else if (end.life.sends_at(beats_))
      send_heartbeat(end);
  }
}

} // namespace sim
