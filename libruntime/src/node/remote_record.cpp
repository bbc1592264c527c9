#include "node/remote_record.hpp"

#include <unistd.h>

#include "config/secret.hpp"
#include "core/machine.hpp"
#include "node/head_dialling.hpp"
#include "observe/log.hpp"

namespace troupe::node {

using namespace protocol;
using namespace std::chrono_literals;
using storage::table_error;

remote_record::remote_record(config::cluster cluster, const std::string& name, attempt_id attempt)
    : cluster_(std::move(cluster)),
      dialler_(load_secret(cluster_)), claim_{.name = name,
                                              .driver = random_id(),
                                              .attempt = attempt,
                                              .who = fmt::format("process {} on {}", ::getpid(),
                                                                 host_name())} {
  attempt != 0 ? void(keep_trying({})) : reach_head(cluster_, [this] { claim(); });
}

void remote_record::claim() {
  ++claim_.dial;
  const auto refusal = head_.call(claim_, claim_.is_renewal ? patience_ : limits::driver_silence);
  if (!refusal.empty()) {
    head_.close();
    if (!claim_.is_renewal && claim_.attempt == 0)
      throw error(refusal);
    throw table_error(storage_fault::fenced, refusal);
  }
  claim_.is_renewal = true;
}

std::vector<rows> remote_record::try_once(const record_round& round) {
  std::size_t bytes = round.reads.empty() ? 0 : 16 * limits::mib;
  for (const auto& each : round.changes)
    bytes += each.value ? each.value->size() : 0;
  const auto began = steady_clock::now();
  round_done done;
  try {
    if (!head_.is_open())
      claim();
    done = head_.call(round, patience_ + std::chrono::seconds(bytes / (4 * limits::mib)));
  } catch (const table_error&) {
    throw;
  } catch (const error& problem) {
    if (steady_clock::now() - began >= patience_)
      patience_ = std::min(2 * patience_, std::max(limits::driver_silence, patience_));
    throw table_error(storage_fault::unavailable,
                      fmt::format("cannot reach {}: {}", describe_head(cluster_), problem.what()));
  }
  patience_ = cluster_.node_timeout;
  if (done.fault == storage_fault::none)
    return std::move(done.found);
  // It is the head that is fenced, and its successor must be found.
  if (done.fault == storage_fault::fenced)
    head_.close();
  throw table_error(storage_fault::unavailable, done.problem);
}

std::vector<rows> remote_record::keep_trying(const record_round& round) {
  const auto began = steady_clock::now();
  for (bool has_warned = false;; dialler_.stop()->wait(-1, 0, steady_clock::now() + 100ms)) {
    try {
      return try_once(round);
    } catch (const table_error& problem) {
      const auto waited = steady_clock::now() - began;
      if (problem.fault == storage_fault::fenced ||
          (claim_.attempt == 0 && waited > limits::placement_wait))
        throw;
      if (waited > 1s && !std::exchange(has_warned, true))
        observe::log(level::warn, "job {} waits until its record can be stored: {}", claim_.name,
                     problem.what());
    }
  }
}

std::vector<rows> remote_record::scan(std::span<const range> wanted) {
  auto found = keep_trying({.reads = {wanted.begin(), wanted.end()}});
  for (const auto& each : found)
    if (!each.empty() && each.front().key.empty())
      throw error(each.front().value);
  return found;
}

void remote_record::commit(epoch, const std::vector<change>& changes) { keep_trying({changes}); }

void remote_record::confirm_claim() {
  const std::lock_guard lock(in_use);
  try_once({});
}

void remote_record::release() try {
  const std::unique_lock lock(in_use, std::try_to_lock);
  if (lock && head_.is_open())
    head_.call(release_record{}, patience_);
} catch (const error& problem) {
  observe::log(level::debug, "job {} keeps its claim: {}", claim_.name, problem.what());
}

} // namespace troupe::node
