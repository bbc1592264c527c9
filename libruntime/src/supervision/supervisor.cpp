#include "supervision/supervisor.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "core/text.hpp"

namespace troupe::supervision {

using namespace protocol;

namespace {

/// A cause without a subject.
failure following(const std::string& opening, const failure& earlier) {
  return caused_by(earlier, {failure_kind::actor_died, opening + headline(earlier)});
}

} // namespace

supervisor::position supervisor::find(actor_id id) {
  return std::ranges::find_if(children_, [&](const child& each) { return each.who.child == id; });
}

void supervisor::on(const child_added& record, instant now) {
  auto& added = children_.emplace_back(child{record.who});
  added.history.started(now);
  if (is_working())
    return;
  take_down(added, cause_);
  advance(now);
}

void supervisor::on(const child_started& record, instant now) {
  const auto found = find(record.who.child);
  if (found == children_.end() || found->state != status::starting)
    return;
  found->state = status::running;
  found->history.started(now);
  advance(now);
}

void supervisor::on(const child_exited& record, instant now) {
  const auto found = find(record.who.child);
  if (found == children_.end())
    return;
  // An exit that crosses an order to stop, or comes just before that order, is no failure.
  const bool expected = std::exchange(found->state, status::down) == status::stopping || found->due;
  progressed_ = progressed_ || record.progressed;
  found->history.forgive(record, now, within_);
  found->until = now;
  if (record.how == exit_kind::interrupted && !expected)
    found->until += found->history.count(record, backoff_);
  const bool failing = record.how == exit_kind::failed || record.how == exit_kind::returned;
  if (is_working() && !expected && failing)
    failed(found, record, now);
  else if (mode_ == mode::draining && failing)
    failed_while_draining(*found, record, now);
  else if (!is_working() || (expected && found->who.restarts == restart::temporary && !found->due))
    take_down(*found, is_working() ? record.cause : cause_);
  if (record.gone)
    children_.erase(found);
  advance(now);
}

void supervisor::failed(position culprit, const child_exited& record, instant now) {
  const auto spread = made_.rules.spread;
  const auto first = spread == strategy::one_for_all ? children_.begin() : culprit;
  const auto last = spread == strategy::one_for_one ? culprit + 1 : children_.end();
  const bool comes_back = calls_for_restart(record);
  const auto until = now + culprit->history.count(record, backoff_);
  if (!comes_back)
    culprit->due = {record.who.child, command::end, record.cause};
  const bool restarts_any = comes_back || std::any_of(first, last, [&](const child& each) {
                              return &each != &*culprit && each.who.restarts != restart::temporary;
                            });
  if (restarts_any && !record.excused)
    if (const auto first_error = spend(*culprit, record.cause, now))
      return give_up(*first_error);
  for (auto each = first; each != last; ++each) {
    each->in_sequence = spread != strategy::one_for_one;
    if (each != culprit)
      take_down(*each, record.cause);
  }
  culprit->until = until;
}

/// The child comes back alone, as it still has calls to finish or is needed by a sibling that has.
void supervisor::failed_while_draining(child& culprit, const child_exited& record, instant now) {
  culprit.until = now + culprit.history.count(record, backoff_);
  if (calls_for_restart(record) && culprit.history.failures() <= made_.rules.max_restarts)
    take_down(culprit, cause_);
  else
    culprit.due = {record.who.child, command::end, record.cause};
}

std::optional<failure> supervisor::spend(const child& culprit, const failure& cause, instant now) {
  const auto& rules = made_.rules;
  while (!failures_.empty() && now - failures_.front().first > within_)
    failures_.pop_front();
  failures_.emplace_back(now, cause);
  // Back-off can space out the failures of a child that never gets anywhere, and it must end too.
  if (culprit.history.failures() > rules.max_restarts)
    return culprit.history.first_error();
  return std::ssize(failures_) > rules.max_restarts ? std::optional(failures_.front().second)
                                                    : std::nullopt;
}

void supervisor::give_up(const failure& first_error) {
  gave_up_ = true;
  const auto opening = fmt::format("gave up after {}; the first failure: ",
                                   counted(made_.rules.max_restarts, "restart"));
  change_mode(mode::halting, following(opening, first_error));
  out.add(log_line{level::warn, headline(cause_)});
}

void supervisor::take_down(child& each, const failure& reason) const {
  if (each.due && each.due->what == command::end)
    return;
  const auto what = mode_ == mode::draining ? command::drain
                    : mode_ == mode::ending || each.who.restarts == restart::temporary
                        ? command::end
                        : command::halt;
  each.due = {each.who.child, what, following("was stopped, as ", reason)};
}

void supervisor::change_mode(mode next, failure cause) {
  mode_ = next;
  cause_ = std::move(cause);
  cause_.subject = task_kind::supervise;
  cause_.name = made_.name;
  for (auto& each : children_) {
    take_down(each, cause_);
    // The order to end overtakes one to drain.
    if (next == mode::ending && each.state == status::stopping)
      each.state = status::running;
  }
}

void supervisor::on(const child_order& record, instant now) {
  if (mode_ >= mode::ending ||
      (mode_ == mode::draining && record.what != command::end && record.what != command::halt))
    return;
  if (record.what == command::end) {
    change_mode(mode::ending, record.cause);
  } else if (mode_ == mode::draining) {
    // Its parent may be keeping down a sibling that its children wait for.
    change_mode(mode::ending, cause_);
  } else if (record.what == command::drain) {
    // Children that it has given up on would only fail again.
    change_mode(gave_up_ ? mode::ending : mode::draining, gave_up_ ? cause_ : record.cause);
  } else if (record.what == command::halt && is_working()) {
    change_mode(mode::halting, {failure_kind::actor_died, "was restarted"});
  } else if (record.what == command::start && mode_ == mode::halted) {
    mode_ = mode::starting;
    gave_up_ = false;
    failures_.clear();
    for (auto& each : children_) {
      each.in_sequence = true;
      each.until = now;
      each.history = {};
    }
  }
  advance(now);
}

void supervisor::advance(instant now) {
  waiting_ = false;
  if (!stop_next())
    return mode_ == mode::draining ? restart_while_draining(now) : void();
  if (is_working()) {
    start_children(now);
  } else if (mode_ == mode::halting) {
    mode_ = mode::halted;
    report(gave_up_ ? exit_kind::failed : exit_kind::obeyed, false);
  } else if (mode_ == mode::draining || mode_ == mode::ending) {
    mode_ = mode::ended;
    report(exit_kind::obeyed, true);
    out.add(supervisor_ended{made_.who.child, cause_});
  }
}

bool supervisor::stop_next() {
  if (std::ranges::any_of(children_, [](auto& each) { return each.state == status::stopping; }))
    return false;
  for (auto each = children_.rbegin(); each != children_.rend(); ++each) {
    const auto order = std::exchange(each->due, std::nullopt);
    if (!order || (order->what == command::halt && each->state == status::down))
      continue;
    out.add(*order);
    each->state = status::stopping;
    return false;
  }
  return true;
}

void supervisor::restart_while_draining(instant now) {
  for (auto& each : children_) {
    if (each.state != status::down || !each.due)
      continue;
    if (each.due->what == command::end) {
      out.add(*std::exchange(each.due, std::nullopt));
      each.state = status::stopping;
    } else if (now >= each.until) {
      out.add(child_order{each.who.child, command::start});
      each.state = status::starting;
    } else {
      waiting_ = true;
    }
  }
}

void supervisor::start_children(instant now) {
  bool sequence_is_held = false;
  bool all_running = true;
  for (auto& each : children_) {
    if (each.state == status::down && now >= each.until &&
        !(each.in_sequence && sequence_is_held)) {
      out.add(child_order{each.who.child, command::start});
      each.state = status::starting;
      each.until = now + patience;
    }
    const bool pending = each.state == status::down ||
                         (each.state == status::starting && each.in_sequence && now < each.until);
    each.in_sequence = each.in_sequence && pending;
    sequence_is_held = sequence_is_held || each.in_sequence;
    waiting_ = waiting_ || pending;
    all_running = all_running && each.state == status::running;
  }
  if (all_running && std::exchange(mode_, mode::working) == mode::starting)
    out.add(child_started{made_.who});
}

void supervisor::report(exit_kind how, bool gone) {
  out.add(child_exited{made_.who, how, cause_, gone, false, std::exchange(progressed_, false)});
}

} // namespace troupe::supervision
