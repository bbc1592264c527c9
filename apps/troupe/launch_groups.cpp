#include "launch_groups.hpp"

#include <condition_variable>

#include <fmt/core.h>

#include "coordination/words.hpp"

namespace troupe::cli {
namespace {

constexpr std::chrono::seconds patience{2};

} // namespace

launch_groups::launch_groups(const config::choice& where)
    : service_{where.file, where.head, where.secret_file},
      id_(to_string(random_id()).substr(0, 12)),
      keeper_([this](const std::stop_token& stop) { keep_latest(stop); }) {}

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

void launch_groups::keep_latest(const std::stop_token& stop) {
  constexpr auto period = std::chrono::minutes(limits::coordination_retention) / 6;
  std::condition_variable_any never;
  for (;;) {
    std::unique_lock lock(mutex_);
    if (never.wait_for(lock, stop, period, [&] { return stop.stop_requested(); }))
      return;
    const auto latest = names_.empty() ? "" : names_.back();
    lock.unlock();
    try {
      coordination::client(service_).group(latest).keys().names(coordinator::unused_key,
                                                                {patience, stop});
    } catch (const error&) {
      // No rank has made it, or the head is down.
    }
  }
}

} // namespace troupe::cli
