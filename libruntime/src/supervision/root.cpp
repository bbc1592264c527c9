#include "supervision/root.hpp"

#include <fmt/core.h>

namespace troupe::supervision {

using namespace protocol;

void root::on(const child_started& record, instant now) {
  if (const auto found = children_.find(record.who.child); found != children_.end())
    found->second.started(now);
}

void root::on(const child_exited& record, instant now) {
  const auto id = record.who.child;
  if (record.gone) {
    children_.erase(id);
    return;
  }
  if (record.how == exit_kind::suspended)
    return out.add(child_order{id, command::start});
  if (!calls_for_restart(record))
    return out.add(child_order{id, command::end, record.cause});
  auto& history = children_[id];
  history.forgive(record, now, within);
  const auto pause = history.count(record, backoff);
  if (history.failures() <= max_restarts) {
    due_.emplace(now + pause, id);
    return tick(now);
  }
  auto cause = history.first_error();
  cause.kind = failure_kind::actor_died;
  cause.text += fmt::format("; it was given up after {} restarts", max_restarts);
  if (record.cause.text != history.first_error().text)
    cause.text += ", the last time as " + headline(record.cause);
  out.add(child_order{id, command::end, cause});
  out.add(log_line{level::warn, headline(cause)});
}

void root::tick(instant now) {
  for (; !due_.empty() && due_.begin()->first <= now; due_.erase(due_.begin()))
    out.add(child_order{due_.begin()->second, command::start});
}

} // namespace troupe::supervision
