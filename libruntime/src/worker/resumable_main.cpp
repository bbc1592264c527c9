#include "worker/resumable_main.hpp"

#include <fmt/core.h>

#include <troupe/errors.hpp>

#include "protocol/errors.hpp"

namespace troupe::worker {

using namespace protocol;

void resumable_main::begin(object_id job, int run) {
  steps_.recorded = link_.ask(q::open_record{});
  steps_.children = id_source(job);
  steps_.journaled = true;
  steps_.attempt = run;
  main_context = &steps_;
  is_on_ = true;
}

std::uint64_t resumable_main::end() {
  if (main_context == &steps_)
    main_context = nullptr;
  const std::lock_guard lock(mutex_);
  has_ended_ = true;
  return steps_.children.step();
}

void resumable_main::require_own_thread(std::string_view deed) const {
  if (is_on_ && main_context == nullptr)
    throw error(
        fmt::format("a job that can resume must {} on the thread that has made its runtime, "
                    "as no other thread's steps can be recorded",
                    deed));
}

void resumable_main::give_up(const failure& cause) const {
  const auto why =
      "the job stops, and keeps its record, as main cannot do what it has done before: " +
      describe(cause) + ". If that lasts, start afresh after `troupe discard`";
  close_(why);
  raise({failure_kind::cancelled, why});
}

bool resumable_main::is_catching_up() const {
  return main_context != nullptr && steps_.journaled && steps_.children.step() < steps_.recorded;
}

void resumable_main::await_commit(client_lock& held) {
  const auto arrivals = arrivals_;
  link_.ask(held, q::commit{});
  stored_ = std::max(stored_, arrivals);
}

void resumable_main::precede_seeing(const std::vector<entry*>& ready) {
  if (is_catching_up())
    return;
  client_lock held(link_);
  if (!link_.closed() &&
      std::ranges::any_of(ready, [&](const entry* each) { return each->arrival > stored_; }))
    await_commit(held);
}

void resumable_main::precede_reading(entry& target) {
  if (is_catching_up())
    return;
  client_lock held(link_);
  if (link_.closed())
    return;
  const auto& contents = *target.contents;
  const bool is_large = contents.kind == value_kind::stored;
  const bool is_journaled_anyway =
      target.digest != 0 && !is_large && contents.bytes.size() <= limits::unread_result_bytes;
  const bool is_news = !is_journaled_anyway && !std::exchange(target.is_read, true);
  if (is_news)
    link_.send(held, read_by_main{target.id}, flush_priority::none);
  if (target.arrival > stored_ || (is_news && is_large))
    await_commit(held);
}

bool resumable_main::keep(entry* dropped) {
  const std::lock_guard lock(mutex_);
  if (!is_on_ || has_ended_ || std::exchange(dropped->lingers, true))
    return false;
  dropped_.push_back(dropped);
  return true;
}

void resumable_main::drop(client_lock& held, std::vector<entry*>& kept) {
  for (auto* each : kept) {
    each->lingers = false;
    entries_.drop_count(held, *each);
  }
  kept.clear();
}

void resumable_main::goes_on(client_lock& held) {
  const std::lock_guard lock(mutex_);
  has_ended_ = has_ended_ || link_.closed();
  drop(held, dropped_earlier_);
  drop(held, dropped_);
}

void resumable_main::tick(client_lock& held) {
  const std::lock_guard lock(mutex_);
  if (has_ended_)
    return;
  drop(held, dropped_earlier_);
  dropped_earlier_.swap(dropped_);
}

} // namespace troupe::worker
