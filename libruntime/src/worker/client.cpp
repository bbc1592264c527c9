#include "worker/client.hpp"

namespace troupe::worker {

using namespace protocol;

namespace {

struct registration {
  std::mutex mutex;
  std::shared_ptr<client> only;
};

/// Never destroyed, as a program may exit while its runtime lives.
registration& registered() {
  static auto* const one = new registration;
  return *one;
}

/// In a driver that has its workers within it, each of their threads has its own.
thread_local client* threads_own = nullptr;

} // namespace

std::shared_ptr<client> client::current() {
  if (threads_own != nullptr)
    return threads_own->shared_from_this();
  const std::lock_guard lock(registered().mutex);
  if (!registered().only)
    throw error("no troupe::runtime exists; make one in main first");
  return registered().only;
}

void client::make_current(std::shared_ptr<client> only) {
  const std::lock_guard lock(registered().mutex);
  registered().only = std::move(only);
}

void client::adopt_thread() { threads_own = this; }

bool client::end_job(bool is_abrupt) {
  const auto taken = main.end();
  client_lock held(link);
  // A resumed job submits those again, and needs their inputs.
  if (!main.is_on())
    window_.drop_queue(held);
  return link.ask(held, q::close_job{is_abrupt, taken});
}

void client::close(std::string why) {
  client_lock held(link);
  if (!link.close(held, std::move(why)))
    return;
  window_.drop_queue(held);
  main.goes_on(held);
  if (listener_ != nullptr)
    listener_->closed(held);
  std::vector<entry*> pending;
  for (const auto& [id, each] : entries_)
    if (each->weight > 0)
      pending.push_back(each);
  for (auto* each : pending) {
    each->weight = 0;
    entries_.drop_count(held, *each);
  }
}

void client::flush_stragglers(client_lock& held) {
  window_.check(held);
  main.tick(held);
  for (const auto& [id, said] : std::exchange(progress_, {}))
    link.out(held).add(said);
  if (!link.out(held).empty())
    link.flush(held, flush_priority::paced);
}

outbox<from_client> client::collect(client_lock& held) {
  if (host_ == nullptr)
    return link.collect(held, std::nullopt);
  const auto status = host_->status();
  if (status.running + status.queued == 0)
    spares_.give_back(held);
  return link.collect(held, status);
}

void client::on(client_lock& held, answer&& record) {
  if (record.token == submit_window::token)
    window_.checked(held, codec::decode<q::is_stalled::answer>(record.payload));
  else
    link.answered(held, std::move(record));
}

void client::retire_worker() {
  if (host_ == nullptr || current_context == nullptr || current_context->is_actor)
    throw error("retire_worker() can be called only from a task");
  client_lock held(link);
  host_->retire(held);
}

} // namespace troupe::worker
