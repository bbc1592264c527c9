#include "node/upgrade_trial.hpp"

#include <fmt/core.h>
#include <poll.h>

#include "durable/formats.hpp"
#include "durable/host_process.hpp"
#include "worker/checkpoint.hpp"

namespace troupe::node {
namespace {

using namespace protocol;
using durable::key_of;
using durable::row_kind;

/// What a group has stored, with one sample of each kind.
class group_survey {
public:
  group_survey(storage::table& state, group_id group, actor_origin origin) : group_(group) {
    trial.origin = std::move(origin);
    state.read_in_turns(std::bind_front(&group_survey::add_state, this),
                        key_of(row_kind::state, group));
    state.read_in_turns(std::bind_front(&group_survey::add_part, this),
                        key_of(row_kind::part, group));
  }

  program_trial trial;
  /// Finished, and covered by no checkpoint.
  std::uint64_t logged_calls = 0;

  bool has_version_1() const { return forms_.contains(""); }

private:
  void add_state(std::string_view, std::string_view bytes) {
    auto stored = codec::decode<durable::stored_state>(bytes);
    if (!stored.checkpoint.empty() &&
        forms_.emplace(worker::form_of_state(stored.checkpoint)).second)
      trial.checkpoints.push_back(
          std::make_shared<const value>(value{.bytes = std::move(stored.checkpoint)}));
  }

  void add_part(std::string_view key, std::string_view bytes) {
    const auto [actor, part] = durable::actor_in(key);
    if (part.starts_with(static_cast<char>(durable::owner_part::call)))
      logged_calls += codec::decode<durable::stored_call>(bytes).digest != 0 ? 1 : 0;
    if (!part.starts_with(static_cast<char>(part_kind::step)))
      return;
    auto step = codec::decode<stored_step>(bytes);
    const auto self = trial.origin.is_entity ? address{group_, trial.origin.type, actor}.id()
                                             : detached_actor_of(group_);
    const bool runs_here =
        step.task && (step.kind == task_kind::function ||
                      (step.kind == task_kind::call && step.task->actor == self));
    if (runs_here && functions_.insert(step.code.identity + step.mark).second)
      trial.unfinished.push_back({step.kind, std::move(step.code), {std::move(step.mark)}});
  }

  group_id group_;
  std::set<std::string> forms_;
  std::set<std::string> functions_;
};

std::optional<durable::stored_group> group_in(storage::table& state, group_id group) {
  const std::lock_guard lock(state.in_use);
  const auto found = state.get(key_of(row_kind::group, group));
  return found ? std::optional(codec::decode<durable::stored_group>(*found)) : std::nullopt;
}

} // namespace

upgrade_outcome try_upgrade(upgrade_group& wish, storage::table& state, host_setup setup,
                            const std::filesystem::path& program, const net::interrupter& stop) {
  const auto group = group_in(state, wish.group);
  if (!group || group->end || group->is_removed)
    return {"it has ended"};
  if (group->origin.settings.plan.state == recover::none)
    return {"it does not recover, so a new program would end it"};
  group_survey found(state, wish.group, group->origin);
  wish.is_outdated = found.has_version_1();
  setup.trial = std::move(found.trial);
  descriptor lifeline;
  durable::host_process process(setup, wish.program.name, program, lifeline);
  if (!stop.wait(lifeline.get(), POLLIN, steady_clock::now() + limits::longest_upgrade))
    return {fmt::format("the new program has not loaded its state in {} s",
                        limits::longest_upgrade.count())};
  const auto ended = process.reap(lifeline.get());
  if (!ended.words.starts_with(trial_passed))
    return {ended.words.empty() ? "the new program " + ended.how : ended.words};
  return {{}, ended.words.substr(trial_passed.size()), wish.is_outdated ? found.logged_calls : 0};
}

} // namespace troupe::node
