#include "scheduler/output_relay.hpp"

#include <fmt/core.h>

namespace troupe::scheduler {

using namespace protocol;

void output_relay::on(client& from, log_line&& record) {
  node_.outside.log(record.severity, fmt::format("{}: {}", from.owner->about.name, record.text));
  from.owner->out.add(record);
}

bool output_relay::printed(link_id worker, output&& text) {
  auto* source = lookup(node_.clients, worker);
  if (source == nullptr || source->owner == nullptr)
    return true;
  if (source->owner->closed_streams.contains(text.stream))
    return false;
  source->printing.pass(text, node_.now);
  if (!text.text.empty())
    pass_output(*source->owner, text);
  return true;
}

void output_relay::release_output(client& worker, instant unchanged_since) {
  for (const auto& each : worker.printing.release(unchanged_since))
    pass_output(*worker.owner, each);
}

void output_relay::pass_output(job& owner, const output& text) {
  owner.out.add(text);
  owner.unprinted += text.text.size();
  pause_or_resume(owner);
}

void output_relay::on(job& from, output_printed&& record) {
  if (record.closed_stream != 0)
    from.closed_streams.insert(record.closed_stream);
  from.unprinted -= std::min(from.unprinted, record.bytes);
  pause_or_resume(from);
}

void output_relay::pause_or_resume(job& owner) {
  // Past this, workers' pipes fill up and their printing waits for the driver's.
  constexpr std::uint64_t most_unprinted = limits::mib;
  const bool paused = owner.unprinted > most_unprinted;
  if (std::exchange(owner.output_paused, paused) == paused)
    return;
  for (auto* worker : node_.workers) {
    if (worker->owner == &owner) {
      worker->printing.renew(node_.now);
      node_.outside.pause_output(worker->link, paused);
    }
  }
}

} // namespace troupe::scheduler
