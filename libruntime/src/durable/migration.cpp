// In version 1, a key was a small letter, an id's 16 bytes and a position's 8.
#include "durable/migration.hpp"

#include "core/codec.hpp"
#include "durable/formats.hpp"
#include "observe/log.hpp"

namespace troupe::durable {
namespace {

using namespace protocol;

namespace version_1 {

/// Under 'a'.
struct actor {
  task_settings settings{};
  std::string type{};
  portable_call constructor{};
  std::string program{};
  std::string executable{};
};

/// Under 'c', its actor and its position.
struct call {
  task_id request{};
  portable_call made{};
  std::uint64_t digest = 0;
};

/// Under 'r' and its request.
struct receipt {
  object_id job{};
  actor_id actor{};
  std::uint64_t position = 0;
  std::uint64_t digest = 0;
  value_ptr result{};
};

struct whole_actor {
  actor about;
  std::map<std::uint64_t, call> calls{};
  /// Under 'm': the step after which its next call starts. It has one once it is constructed.
  std::optional<std::uint64_t> step{};
  /// Under 'o': what that call has observed.
  std::vector<observed> told{};
  /// Under 's'.
  std::string checkpoint{};
};

/// 'f' marked a job whose receipts had been dropped.
constexpr std::string_view letters = "acfmors";

} // namespace version_1

class migration {
public:
  void read(std::string_view key, std::string_view value) {
    const object_id id{number_in_key(key, 1), number_in_key(key, 1 + sizeof id.high)};
    const auto owner = [&]() -> version_1::whole_actor& {
      return actors_.contains(id) ? actors_.at(id) : throw codec::malformed();
    };
    if (key.front() == 'a')
      actors_.emplace(id, version_1::whole_actor{codec::decode<version_1::actor>(value)});
    else if (key.front() == 'c')
      owner().calls[number_in_key(key, 1 + sizeof id)] = codec::decode<version_1::call>(value);
    else if (key.front() == 'm')
      owner().step = codec::decode<std::uint64_t>(value);
    else if (key.front() == 'o')
      owner().told.push_back(codec::decode<observed>(value));
    else if (key.front() == 'r')
      receipts_[id] = codec::decode<version_1::receipt>(value);
    else if (key.front() == 's')
      owner().checkpoint = value;
    has_rows_ = true;
  }

  std::size_t actors() const { return actors_.size(); }

  std::vector<change> changes() {
    for (auto& [id, each] : actors_)
      convert(id, each);
    for (const char letter : has_rows_ ? version_1::letters : "")
      changes_.push_back({{letter}, std::nullopt, true});
    return std::move(changes_);
  }

private:
  static std::string part_key(actor_id id, const std::string& own) {
    return key_of(row_kind::part, group_of(id), 0, "") + own;
  }

  /// Zero for its constructor. Nothing if no rerun of it could make a request again.
  std::optional<task_id> running_call(actor_id id) const {
    const auto found = actors_.find(id);
    if (found == actors_.end() || found->second.about.settings.plan.state != recover::state)
      return std::nullopt;
    if (found->second.checkpoint.empty())
      return task_id{};
    for (const auto& [position, each] : found->second.calls)
      if (each.digest == 0)
        return each.request;
    return std::nullopt;
  }

  /// No job of that release can reach this one, so only detached actors' requests come again.
  std::optional<ticket> ticket_of(task_id request) const {
    const auto found = receipts_.find(request);
    if (found == receipts_.end() || !running_call(found->second.job))
      return std::nullopt;
    const auto caller = found->second.job;
    return ticket{request, caller, part_key(caller, started_key()), found->second.digest};
  }

  void convert(actor_id id, version_1::whole_actor& old) {
    const auto group = group_of(id);
    const auto put = [this](std::string key, const auto& record) {
      changes_.push_back({std::move(key), codec::encode(record)});
    };
    auto& [settings, type, constructor, program, executable] = old.about;
    put(key_of(row_kind::group, group),
        stored_group{{type, constructor, settings}, {program, executable}});
    if (old.step)
      put(key_of(row_kind::state, group, 0, ""), stored_state{old.checkpoint});
    for (const auto& [position, each] : old.calls)
      put(part_key(id, key_of(owner_part::call, position)),
          stored_call{ticket_of(each.request).value_or(ticket{each.request}), each.made.kind,
                      codec::encode(each.made), true, position == old.calls.begin()->first,
                      each.digest});
    if (const auto request = running_call(id)) {
      const auto first = old.step.value_or(0);
      const actor_id local{id.high, 0};
      put(part_key(id, started_key()),
          started_call{*request, local, first, old.told.empty() ? first : old.told.back().step});
      for (const auto& each : old.told)
        put(part_key(id, observation_key(local, each.step)), each);
    }
    std::vector<stored_receipt> answers;
    for (const auto& [request, each] : receipts_)
      if (const auto asked = ticket_of(request); asked && each.actor == id && each.result)
        answers.push_back({*asked, each.result});
    auto key = key_of(row_kind::receipts, group, 0);
    append_to_key(key, 1);
    if (!answers.empty())
      put(key, answers);
  }

  std::map<actor_id, version_1::whole_actor> actors_;
  std::map<task_id, version_1::receipt> receipts_;
  bool has_rows_ = false;
  std::vector<change> changes_;
};

} // namespace

void migrate(storage::table& state) {
  migration old;
  for (const char letter : version_1::letters)
    state.read_all([&](auto key, auto value) { old.read(key, value); }, {letter});
  const auto changes = old.changes();
  if (changes.empty())
    return;
  state.commit(epoch::head, changes);
  observe::log(level::info, "the state of {} detached actors now has format {}", old.actors(),
               state_table.format_version);
}

} // namespace troupe::durable
