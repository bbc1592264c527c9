#include "launch_groups.hpp"

#include <condition_variable>
#include <set>

#include <fmt/core.h>

#include <troupe/context.hpp>

#include "coordination/words.hpp"
#include "launched_rank.hpp"

namespace troupe::cli {
namespace {

constexpr std::chrono::seconds patience{2};

/// One that has joined and not left is found out by its heartbeats.
void shut_down(const coordination::group& group,
               const std::vector<coordination::member_report>& members,
               const coordination::member_id& id, const coordination::call_options& how) {
  const auto place = static_cast<std::size_t>(id.index);
  if (place >= members.size() || members[place].state != coordination::member_state::disconnected)
    return;
  auto stand_in = group.member(id);
  stand_in.join(how);
  stand_in.shutdown(how);
}

} // namespace

launch_groups::launch_groups(const config::choice& where)
    : service_{where.file, where.head, where.secret_file},
      id_(to_string(random_id()).substr(0, 12)),
      keeper_([this](const std::stop_token& stop) { attend_latest(stop); }) {}

launch_groups::~launch_groups() {
  try {
    const coordination::client service(service_);
    for (const auto& each : names_)
      service.group(each).remove({.timeout = patience});
  } catch (const std::exception&) {
    // They expire by themselves.
  }
}

std::string launch_groups::next() {
  const std::lock_guard lock(mutex_);
  return names_.emplace_back(fmt::format("launch-{}-{}", id_, names_.size()));
}

void launch_groups::attend_latest(const std::stop_token& stop) {
  constexpr auto between_uses = std::chrono::minutes(limits::coordination_retention) / 6;
  const coordination::call_options how{patience, stop};
  std::condition_variable_any never;
  std::optional<coordination::client> service;
  std::string latest;
  std::set<std::string> left;
  for (auto used = steady_clock::now();;) {
    std::unique_lock lock(mutex_);
    if (never.wait_for(lock, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); }))
      return;
    if (!names_.empty() && std::exchange(latest, names_.back()) != names_.back())
      left.clear();
    lock.unlock();
    try {
      const auto successes = events(successes_key(latest));
      if (left.size() == successes.size() && steady_clock::now() - used < between_uses)
        continue;
      used = steady_clock::now();
      const auto group = (service ? *service : service.emplace(service_)).group(latest);
      group.keys().names(coordinator::unused_key, how);
      const auto members = group.report(how);
      for (const auto& each : successes) {
        if (!left.contains(each.value))
          shut_down(group, members, {coordination::ranks_job, std::stoi(each.value)}, how);
        left.insert(each.value);
      }
    } catch (const error&) {
      // No rank has made it, or the head is down.
    }
  }
}

} // namespace troupe::cli
