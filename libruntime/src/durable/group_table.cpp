#include "durable/group_table.hpp"

#include <fmt/core.h>

#include "core/text.hpp"

namespace troupe::durable {

using namespace protocol;

bool group::is_vacant() const {
  return std::ranges::all_of(seats,
                             [](const seat& each) { return each.now == seat::state::vacant; });
}

void group_table::load(std::string_view key, std::string_view value) {
  const group_id id{number_in_key(key, 1)};
  groups_.emplace(id, group{id, codec::decode<stored_group>(value)});
}

group* group_table::find(group_id id) {
  const auto found = groups_.find(id);
  return found != groups_.end() ? &found->second : nullptr;
}

std::string group_table::refusal_of(const actor_origin& origin) const {
  std::size_t alike = 0;
  for (const auto& [id, each] : groups_) {
    if (!each.is_live() || each.is_entity() != origin.is_entity)
      continue;
    ++alike;
    if (const auto& name = origin.settings.name;
        !name.empty() && name == each.about.origin.settings.name)
      return fmt::format("a detached actor named {} exists already", quoted_text(name));
  }
  const auto most = origin.is_entity ? limits::entity_types : limits::detached_actors;
  return alike < most ? ""
                      : fmt::format("the cluster has reached its limit of {} {}", most,
                                    origin.is_entity ? "types of entities"
                                                     : "detached actors; use troupe::entity");
}

group& group_table::add(group_id id, stored_group about) {
  auto& made = groups_.emplace(id, group{id, std::move(about)}).first->second;
  store(made);
  return made;
}

void group_table::store(const group& changed) {
  next_.changes.push_back({key_of(row_kind::group, changed.id), codec::encode(changed.about)});
  has_changed_ = true;
}

void group_table::erase(group_id id) {
  constexpr std::size_t most_remembered = 256;
  std::ranges::move(erasure_of(id), std::back_inserter(next_.changes));
  if (const auto gone = groups_.extract(id); !gone.mapped().is_entity())
    recent_ends_.emplace_back(id, gone.mapped().about.end.value());
  if (recent_ends_.size() > most_remembered)
    recent_ends_.pop_front();
  has_changed_ = true;
}

std::optional<failure> group_table::end_of(group_id id) const {
  const auto found =
      std::ranges::find(recent_ends_, id, &decltype(recent_ends_)::value_type::first);
  return found != recent_ends_.end() ? std::optional(found->second) : std::nullopt;
}

directory group_table::directory() const {
  protocol::directory all;
  for (const auto& [id, each] : groups_)
    if (const auto& origin = each.about.origin; each.is_live() && !origin.settings.name.empty())
      all.actors[origin.settings.name] = {detached_actor_of(id), origin.type};
  return all;
}

bool group_table::take_change() {
  if (!std::exchange(has_changed_, false))
    return false;
  auto& needed = next_.executables.emplace();
  for (const auto& [id, each] : groups_) {
    needed.insert(each.about.program.executable);
    if (each.upgrading)
      needed.insert(each.upgrading->wish.program.executable);
  }
  return true;
}

} // namespace troupe::durable
