#include "lineage/cluster/owner_links.hpp"

#include "protocol/address.hpp"
#include "protocol/portable.hpp"

namespace troupe::lineage {

using namespace protocol;

void owner_links::send(request asked, std::string_view type, instant now) {
  auto [known, is_new] = maps_.try_emplace(asked.group);
  if (is_new) {
    known->second.type = type;
    ask_for(asked.group, known->second);
  }
  const auto shard = shard_of(asked.key, type.empty() ? 1 : shards_of_a_type);
  add({std::move(asked), shard}, now);
}

void owner_links::send(detach asked, instant now) {
  request name{.asked = {asked.id}, .kind = task_kind::detach};
  add({std::move(name), 0, std::make_unique<detach>(std::move(asked))}, now);
}

void owner_links::add(pending&& made, instant now) {
  const auto place = requests_.insert(requests_.end(), std::move(made));
  places_[place->asked.asked.id] = place;
  // It must not overtake those that are to be sent again.
  if (!is_stale_)
    forward(*place, now);
}

void owner_links::ask_for(group_id group, const group_map& known) {
  registry.out.add(find_shards{group, !known.type.empty(),
                               known.type.empty() ? std::nullopt : origin_of_entities(known.type)});
}

auto owner_links::destination_of(group_id group, shard_index shard) const
    -> std::optional<destination> {
  const auto known = maps_.find(group);
  if (known == maps_.end() || shard >= known->second.owners.size())
    return std::nullopt;
  const auto& found = known->second.owners[shard];
  return found.grant != grant_id{} ? std::optional(found) : std::nullopt;
}

void owner_links::forward(pending& each, instant now) {
  auto to = each.spawn ? std::nullopt : destination_of(each.asked.group, each.shard);
  if (const auto link = registry.link(); link && each.spawn)
    to = destination{*link};
  if (each.has_lapsed && to != each.sent_to)
    to.reset();
  if (to && to != each.sent_to) {
    each.asked.again = each.asked.again || each.sent_to;
    each.asked.grant = to->grant;
    each.sent_to = to;
    each.spawn ? registry.out.add(*each.spawn) : out[to->link].add(each.asked);
    has_sent_ = true;
  }
  const bool is_served =
      to && (each.spawn ? registry_trouble_.empty() : !troubles_.contains(to->link));
  each.unserved_since = is_served ? std::nullopt : std::optional(each.unserved_since.value_or(now));
  may_have_unserved_ = may_have_unserved_ || !is_served;
}

std::optional<confirm> owner_links::finish(task_id id) {
  const auto place = places_.find(id);
  if (place == places_.end())
    return std::nullopt;
  const auto& ended = *place->second;
  const auto receipt = ended.spawn || !ended.sent_to
                           ? std::nullopt
                           : std::optional(confirm{ended.asked.group, ended.shard, id});
  requests_.erase(place->second);
  places_.erase(place);
  may_have_unserved_ = may_have_unserved_ && !requests_.empty();
  return receipt;
}

bool owner_links::awaits(const answered& reply) const {
  const auto place = places_.find(reply.id);
  if (place == places_.end())
    return false;
  const auto& sent_to = place->second->sent_to;
  return reply.grant == grant_id{} || !sent_to || sent_to->grant == reply.grant;
}

void owner_links::send(const confirm& record) {
  if (const auto to = destination_of(record.group, record.shard))
    out[to->link].add(record);
}

void owner_links::on(link_id from, registry_reached&& record) {
  registry_trouble_ = std::move(record.trouble);
  if (registry.reached(from))
    for (const auto& [group, known] : maps_)
      ask_for(group, known);
  is_stale_ = true;
}

std::vector<task_id> owner_links::on(shard_map&& record) {
  std::vector<task_id> doomed;
  const auto known = maps_.find(record.group);
  if (known == maps_.end())
    return doomed;
  is_stale_ = true;
  if (!record.absence) {
    known->second.told = std::move(record);
    return doomed;
  }
  maps_.erase(known);
  for (const auto& each : requests_)
    if (!each.spawn && each.asked.group == record.group)
      doomed.push_back(each.asked.asked.id);
  return doomed;
}

void owner_links::on(const disowned& record) {
  const auto known = maps_.find(record.group);
  if (known == maps_.end())
    return;
  if (auto& seats = known->second.told.shards;
      record.shard < seats.size() && seats[record.shard].grant == record.grant) {
    seats[record.shard] = {};
    is_stale_ = true;
  }
}

void owner_links::on(link_id from, owner_trouble&& record) {
  if (record.text.empty())
    troubles_.erase(from);
  else
    troubles_[from] = std::move(record.text);
  is_stale_ = true;
}

void owner_links::link_lost(link_id link) {
  if (link == registry.link()) {
    registry.lost();
    registry_trouble_.clear();
  }
  out.erase(link);
  troubles_.erase(link);
  is_stale_ = true;
  // A confirmation must find no such link meanwhile.
  for (auto& [group, known] : maps_)
    for (auto& each : known.owners)
      each = each.link == link ? destination{} : each;
}

void owner_links::resolve(group_map& known) const {
  std::vector<std::optional<link_id>> links;
  for (const auto& name : known.told.nodes) {
    const auto node = nodes_.index_of(name);
    links.push_back(node ? std::optional(nodes_.all()[*node].link) : std::nullopt);
  }
  known.owners.clear();
  for (const auto& [node, grant] : known.told.shards) {
    const auto link = node < links.size() ? links[node] : std::nullopt;
    known.owners.push_back(link ? destination{*link, grant} : destination{});
  }
}

void owner_links::refresh(instant now, wall_time wall) {
  // This process has been paused for so long that owners may have given it up.
  if (std::chrono::nanoseconds(wall - std::exchange(last_refresh_, wall)) >
      limits::absent_caller / 2.0)
    for (auto& each : requests_)
      each.has_lapsed = each.sent_to && each.asked.asked.backing.empty();
  if (!std::exchange(is_stale_, false))
    return;
  for (auto& [group, known] : maps_)
    resolve(known);
  may_have_unserved_ = false;
  for (auto& each : requests_)
    forward(each, now);
}

std::vector<task_id> owner_links::overdue(instant now) const {
  std::vector<task_id> found;
  if (!may_have_unserved_)
    return found;
  for (const auto& each : requests_)
    if (each.unserved_since && now - *each.unserved_since >= limits::placement_wait &&
        each.asked.asked.backing.empty())
      found.push_back(each.asked.asked.id);
  return found;
}

std::string owner_links::obstacle_of(task_id id) const {
  const auto place = places_.find(id);
  if (place == places_.end() || !place->second->unserved_since)
    return {};
  const auto& each = *place->second;
  if (const auto to = destination_of(each.asked.group, each.shard);
      to && troubles_.contains(to->link))
    return troubles_.at(to->link);
  return !registry.link()             ? "the head does not answer"
         : !registry_trouble_.empty() ? registry_trouble_
         : each.has_lapsed            ? "this job was away from the cluster for half an hour"
                                      : "no node that answers has its actor";
}

} // namespace troupe::lineage
