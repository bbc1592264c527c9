#include "supervision/supervisor.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "core/text.hpp"

namespace troupe::supervision {

using namespace protocol;

namespace {

/// A cause without a subject. In a deep tree, the levels that would only repeat it are left out.
failure following(const std::string& opening, const failure& earlier) {
  constexpr std::size_t long_text = 256;
  constexpr std::size_t first_words = 8;
  const bool repeats = earlier.subject == task_kind::supervise && earlier.text.size() > long_text &&
                       earlier.text.starts_with(opening.substr(0, first_words));
  return caused_by(
      earlier, {failure_kind::actor_died, repeats ? earlier.text : opening + headline(earlier)});
}

} // namespace

void supervisor::on(const child_added& record, instant now) {
  const auto added = children_.add(record.who);
  children_.change(added)->history.started(now);
  if (is_working())
    return;
  take_down(*children_.change(added), cause_);
  advance(now);
}

void supervisor::on(const child_started& record, instant now) {
  const auto at = children_.find(record.who.child);
  if (!at || children_.all().at(*at).state != status::starting)
    return;
  {
    const auto found = children_.change(*at);
    found->state = status::running;
    found->history.started(now);
  }
  advance(now);
}

void supervisor::on(const child_exited& record, instant now) {
  const auto at = children_.find(record.who.child);
  if (!at)
    return;
  progressed_ = progressed_ || record.progressed;
  const auto& found = children_.all().at(*at);
  // An exit that crosses an order to stop, or comes just before that order, is no failure.
  const bool expected = found.state == status::stopping || found.due;
  {
    const auto own = children_.change(*at);
    own->state = status::down;
    own->history.forgive(record, now, within_);
    own->until = now;
    if (record.how == exit_kind::interrupted && !expected)
      own->until += own->history.count(record, backoff_);
  }
  const bool failing = record.how == exit_kind::failed || record.how == exit_kind::returned;
  if (is_working() && !expected && failing)
    failed(*at, record, now);
  else if (mode_ == mode::draining && failing)
    failed_while_draining(*children_.change(*at), record, now);
  else if (!is_working() || (expected && found.who.restarts == restart::temporary && !found.due))
    take_down(*children_.change(*at), is_working() ? record.cause : cause_);
  if (record.gone)
    children_.erase(*at);
  advance(now);
}

void supervisor::failed(position culprit, const child_exited& record, instant now) {
  const auto spread = made_.rules.spread;
  const auto& all = children_.all();
  const auto own = all.find(culprit);
  const auto first = spread == strategy::one_for_all ? all.begin() : own;
  const auto last = spread == strategy::one_for_one ? std::next(own) : all.end();
  const bool comes_back = calls_for_restart(record);
  const auto until = now + children_.change(culprit)->history.count(record, backoff_);
  if (!comes_back)
    children_.change(culprit)->due = {record.who.child, command::end, record.cause};
  const bool restarts_any =
      comes_back || std::any_of(first, last, [&](const auto& each) {
        return each.first != culprit && each.second.who.restarts != restart::temporary;
      });
  if (restarts_any && !record.excused)
    if (const auto first_error = spend(own->second, record.cause, now))
      return give_up(*first_error);
  for (auto next = first; next != last; ++next) {
    const auto each = children_.change(next->first);
    each->in_sequence = spread != strategy::one_for_one;
    if (next != own)
      take_down(*each, record.cause);
    else
      each->until = until;
  }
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
  for (const auto& [at, ignored] : children_.all()) {
    const auto each = children_.change(at);
    take_down(*each, cause_);
    each->in_sequence = false;
    // The order to end overtakes one to drain.
    if (next == mode::ending && each->state == status::stopping)
      each->state = status::running;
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
    for (const auto& [at, ignored] : children_.all()) {
      const auto each = children_.change(at);
      each->in_sequence = true;
      each->until = now;
      each->history = {};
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
  while (!children_.any_stopping() && !children_.with_orders().empty()) {
    const auto each = children_.change(*children_.with_orders().rbegin());
    const auto order = std::exchange(each->due, std::nullopt).value();
    if (order.what == command::halt && each->state == status::down)
      continue;
    out.add(order);
    each->state = status::stopping;
  }
  return !children_.any_stopping();
}

void supervisor::restart_while_draining(instant now) {
  for (const auto& [until, at] : std::set(children_.down())) {
    const auto each = children_.change(at);
    if (!each->due)
      continue;
    if (each->due->what == command::end) {
      out.add(*std::exchange(each->due, std::nullopt));
      each->state = status::stopping;
    } else if (now >= until) {
      start(*each, now);
    } else {
      waiting_ = true;
    }
  }
}

void supervisor::start_children(instant now) {
  const auto& down = children_.down();
  while (!down.empty() && down.begin()->first <= now)
    start(*children_.change(down.begin()->second), now);
  const auto& sequence = children_.in_sequence();
  for (bool is_held = false; !is_held && !sequence.empty();) {
    const auto first = children_.change(*sequence.begin());
    if (first->state == status::down && now >= first->until)
      start(*first, now);
    is_held = first->in_sequence =
        first->state == status::down || (first->state == status::starting && now < first->until);
  }
  waiting_ = !down.empty() || !sequence.empty();
  if (children_.all_running() && std::exchange(mode_, mode::working) == mode::starting)
    out.add(child_started{made_.who});
}

void supervisor::start(child& each, instant now) {
  out.add(child_order{each.who.child, command::start});
  each.state = status::starting;
  each.until = now + patience;
}

void supervisor::report(exit_kind how, bool gone) {
  out.add(child_exited{made_.who, how, cause_, gone, false, std::exchange(progressed_, false)});
}

} // namespace troupe::supervision
