#include "api/coordination_calls.hpp"
#include "config/choice.hpp"
#include "coordination/key_space.hpp"
#include "coordination/member_list.hpp"
#include "core/machine.hpp"
#include "core/text.hpp"
#include "observe/log.hpp"

namespace troupe::coordination {
namespace {

namespace co = protocol::co;
using detail::call;
using detail::refused;

std::future<void> put(const detail::origin& from, std::string key, std::string value, bool replace,
                      const call_options& how) {
  if (auto problem = coordinator::check_value(key, value.size()); !problem.ok())
    return refused<void>(std::move(problem));
  return call(
      from,
      co::put_key{std::move(key), std::make_shared<const std::string>(std::move(value)), replace},
      how);
}

std::string value_in(const co::reply& answer) { return answer.value ? *answer.value : ""; }

std::uint64_t incarnation_in(const co::reply& answer) {
  return co::unpack<co::welcome>(answer).group_incarnation;
}

config::cluster cluster_for(const client_options& options) {
  observe::check_log_level();
  auto chosen = config::choose_coordinator({options.cluster, options.head, options.secret_file});
  if (!chosen)
    throw error("coordination needs a cluster; set TROUPE_CLUSTER to its config or TROUPE_HEAD to "
                "its head's address, or start this program with `troupe launch`");
  return std::move(*chosen);
}

} // namespace

call_failed::call_failed(coordination::status cause)
    : error(coordinator::describe(cause)),
      cause_(std::make_shared<const coordination::status>(std::move(cause))) {}

std::future<void> key_store::insert_async(std::string key, std::string value,
                                          const call_options& how) const {
  return put(from_, std::move(key), std::move(value), false, how);
}

std::future<void> key_store::replace_async(std::string key, std::string value,
                                           const call_options& how) const {
  return put(from_, std::move(key), std::move(value), true, how);
}

std::future<std::string> key_store::get_async(std::string key, const call_options& how) const {
  return call(from_, co::get_key{std::move(key), true}, how, value_in);
}

std::future<std::string> key_store::try_get_async(std::string key, const call_options& how) const {
  return call(from_, co::get_key{std::move(key), false}, how, value_in);
}

std::future<std::vector<entry>> key_store::list_async(std::string directory,
                                                      const call_options& how) const {
  return call(from_, co::list_keys{std::move(directory), true}, how, [](const co::reply& answer) {
    std::vector<entry> all;
    all.reserve(answer.entries.size());
    for (const auto& [key, value] : answer.entries)
      all.push_back({key, value ? *value : ""});
    return all;
  });
}

std::future<std::vector<std::string>> key_store::names_async(std::string directory,
                                                             const call_options& how) const {
  return call(from_, co::list_keys{std::move(directory), false}, how, [](const co::reply& answer) {
    std::vector<std::string> all;
    all.reserve(answer.entries.size());
    for (const auto& each : answer.entries)
      all.push_back(each.key);
    return all;
  });
}

std::future<void> key_store::erase_async(std::string key, const call_options& how) const {
  return call(from_, co::erase_keys{std::move(key)}, how);
}

member::member(detail::origin from, member_id id)
    : from_(std::move(from)), presence_(std::make_unique<detail::presence>(std::move(id))) {
  from_.incarnation = random_id().high | 1U;
  from_.link->post(coordinator::add_member{{from_.group, 0, presence_->id, from_.incarnation},
                                           presence_->listener()});
}

member::member(member&&) noexcept = default;

member& member::operator=(member&& other) noexcept {
  member taken(std::move(other));
  std::swap(from_, taken.from_);
  std::swap(presence_, taken.presence_);
  return *this;
}

member::~member() {
  if (from_.link)
    from_.link->post(coordinator::drop_member{from_.incarnation});
}

const member_id& member::id() const { return presence_->id; }
std::optional<status> member::failure() const { return presence_->failure(); }

void member::on_failure(std::function<void(const status&)> handler) {
  presence_->set_handler(std::move(handler));
}

std::future<std::uint64_t> member::join_async(const call_options& how) {
  return call(from_, co::join_group{}, how, incarnation_in);
}

std::future<std::uint64_t> member::heartbeat_async(const call_options& how) {
  return call(from_, co::heartbeat{}, how, incarnation_in);
}

std::future<std::vector<device>> member::wait_for_all_async(std::vector<std::string> devices,
                                                            const call_options& how) {
  const duration longest = limits::wait_for_all;
  return call(from_, co::wait_for_all{std::move(devices)},
              {how.timeout.count() != 0 ? std::min(how.timeout, longest) : longest, how.stop},
              co::unpack<std::vector<device>>);
}

std::future<void> member::barrier_async(std::string id, const barrier_options& how) {
  const co::barrier_name name{std::move(id), how.generation};
  return call(from_, co::arrive{name, how.members}, {how.timeout, how.stop},
              [name](const co::reply& answer) {
                static std::atomic_flag warned;
                if (answer.value && !warned.test_and_set())
                  observe::log(level::warn,
                               "{} had passed already, so this call did not wait; to meet there "
                               "again, give each round its own generation",
                               coordinator::describe(name));
              });
}

std::future<void> member::cancel_barrier_async(std::string id, std::uint64_t generation,
                                               const call_options& how) {
  return call(from_, co::cancel_barrier{{std::move(id), generation}}, how);
}

std::future<void> member::report_error_async(code why, std::string message,
                                             const call_options& how) {
  message.resize(std::min(message.size(), limits::report_bytes));
  return call(from_, co::report_error{why, std::move(message)}, how);
}

std::future<void> member::reset_async(const call_options& how) {
  return call(from_, co::reset_member{}, how);
}

std::future<void> member::shutdown_async(const call_options& how) {
  return call(from_, co::shut_down{}, how);
}

std::future<void> group::create_async(const group_options& options, const call_options& how) const {
  return call(from_,
              co::create_group{options.jobs, coordinator::to_ms(bounded(options.heartbeat_timeout)),
                               coordinator::to_ms(bounded(options.shutdown_timeout)),
                               options.rejoin, options.keep},
              how);
}

std::future<void> group::remove_async(const call_options& how) const {
  return call(from_, co::remove_group{}, how);
}

std::future<std::vector<member_report>> group::report_async(const call_options& how) const {
  return call(from_, co::report_group{}, how, co::unpack<std::vector<member_report>>);
}

client::client(const client_options& options)
    : link_(std::make_shared<detail::connection>(cluster_for(options),
                                                 !options.cluster && !options.head &&
                                                     environment(config::coordinator_variable))) {}

group client::group(std::string name) const {
  if (auto problem = coordinator::check_group_name(name); !problem.ok())
    throw call_failed(std::move(problem));
  return coordination::group({link_, std::move(name)});
}

member client::launched_member(const call_options& how) const {
  const auto number = [](const char* variable) {
    return parse_count(environment(variable).value_or(""), limits::group_members);
  };
  const auto name = environment("TROUPE_GROUP");
  const auto rank = number("TROUPE_RANK");
  const auto size = number("TROUPE_SIZE");
  if (!name || !rank || !size)
    throw error("TROUPE_GROUP, TROUPE_RANK and TROUPE_SIZE are not all set; start this program "
                "with `troupe launch`, or create a group");
  const auto all = group(*name);
  try {
    // Not `create` alone, which would start afresh a group whose members have all shut down.
    all.keys().names(coordinator::unused_key, how);
  } catch (const call_failed& problem) {
    if (problem.code() != code::not_found)
      throw;
    all.create({.jobs = {{ranks_job, *size}}}, how);
  }
  return all.member({ranks_job, *rank});
}

std::future<std::vector<group_summary>> client::groups_async(const call_options& how) const {
  return call({link_}, co::list_groups{}, how, co::unpack<std::vector<group_summary>>);
}

const client& client_cache::get(const client_options& target) {
  std::unique_lock lock(mutex_);
  if (const auto known = clients_.find(target); known != clients_.end())
    return known->second;
  lock.unlock();
  const client made(target);
  lock.lock();
  return clients_.try_emplace(target, made).first->second;
}

} // namespace troupe::coordination
