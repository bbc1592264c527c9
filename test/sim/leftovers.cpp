#include "sim/leftovers.hpp"

namespace sim {
namespace {

/// A channel that has been dropped stays for an hour. So does a receipt whose confirmation a
/// fault or a move of its shard has lost, and with it a detached actor that has ended.
bool may_stay(const cluster& all, std::string_view key, std::string_view value) {
  using namespace troupe::durable;
  using troupe::codec::decode;
  switch (row_kind{key.front()}) {
  case row_kind::group:
    return decode<stored_group>(value).origin.is_entity ||
           (decode<stored_group>(value).end &&
            !all.durable_state.table.rows_in({'R' + std::string(key.substr(1))}).empty());
  // A payment that has been given up for lost may come later, and make its entity anew.
  case row_kind::count:
    return decode<std::uint64_t>(value) == 0 || world::tally().excused;
  case row_kind::state:
    return world::tally().excused;
  case row_kind::receipts:
    // So does that of a call which a new host has taken over, as when a node joins.
    return world::tally().faults > 0 || all.durable_state.inherited_receipts.contains(key) ||
           std::ranges::any_of(decode<std::vector<stored_receipt>>(value),
                               [](const auto& each) { return !each.asked.backing.empty(); });
  case row_kind::part: {
    const auto part = owner_part{actor_in(key).second.front()};
    return part == owner_part::channel ||
           (part == owner_part::schedule &&
            decode<stored_schedule>(value).for_host == protocol::never);
  }
  default:
    return true;
  }
}

} // namespace

std::string leftover_on(node& any, bool jobs_ended) {
  const auto status = any.status();
  const auto report = [&](const char* what) {
    return fmt::format("{} still has {}", any.here.name, what);
  };
  for (const auto& each : status.jobs)
    if (each.unfinished_tasks + each.actor_count > 0)
      return report("tasks or actors");
  if (status.store_objects + status.store_bytes + status.spilled_bytes > 0)
    return report("bytes in its store");
  if (status.free.cpus != status.total.cpus || !fits(status.total, status.free))
    return report("resources in use");
  if (jobs_ended && (!status.jobs.empty() || !status.workers.empty()))
    return report("jobs or workers");
  return {};
}

std::string durable_leftover(cluster& all) {
  for (const auto& [key, value] : all.durable_state.table.disk)
    if (!may_stay(all, key, value))
      return fmt::format("the table still has a row of kind {}", key.front());
  if (const auto* head = all.head; head != nullptr && head->alive())
    head->groups->remove_entity_types();
  return std::ranges::any_of(all.hosts, &driver::alive) ? "a host is left" : "";
}

} // namespace sim
