#include "head/head_service.hpp"

namespace troupe::head {

using namespace protocol;

namespace {

template <class Channel, class Record>
void send_one(effects& outside, link_id link, const Record& record) {
  outbox<Channel> one;
  one.add(record);
  outside.tell(link, one);
}

} // namespace

head_service::head_service(registry stored, instant now, effects& outside,
                           std::vector<std::string> node_order)
    : outside_(outside), actors_(std::move(stored)), slots_(std::move(node_order)) {
  actors_.start(now);
}

void head_service::on(link_id from, join&& record) {
  if (auto reason = members_.join(from, std::move(record.node)))
    return send_one<from_head>(outside_, from, join_refused{std::move(*reason)});
  slots_.follow(members_.current().nodes);
}

void head_service::on(link_id from, subscribe&& record) {
  trackers_.insert(from);
  greet(from);
  members_.subscribe(from);
  actors_.on(from, std::move(record));
}

void head_service::on(link_id from, request&& record) {
  actors_.on(from, std::move(record), std::bind_front(&head_service::admit, this));
}

/// A `stop` makes room, and so needs none.
std::string head_service::admit(const open_job& caller, const portable_call& call) {
  std::uint64_t bytes = 0;
  for (const auto& each : call.arguments)
    bytes += each.size();
  const auto problem = call.kind == task_kind::stop ? "" : commit_.admit(outside_, bytes);
  return problem.empty() && call.kind == task_kind::detach ? keep_executable(caller.executable)
                                                           : problem;
}

std::string head_service::keep_executable(const std::string& hash) {
  newly_kept_.insert(hash);
  owes_commit_ = true;
  return outside_.keep_executable(hash);
}

void head_service::greet(link_id tracker) {
  send_one<to_tracker>(outside_, tracker, head_reached{commit_.trouble()});
}

void head_service::link_lost(link_id link) {
  members_.link_lost(link);
  if (trackers_.erase(link) > 0)
    slots_.release(link);
  else
    slots_.follow(members_.current().nodes);
  actors_.link_lost(link);
}

void head_service::carry_out(const remove_detached& wish, reply done) {
  if (!actors_.carry_out(wish))
    done("it has ended");
  else
    next_replies_.push_back(std::move(done));
}

void head_service::carry_out(save_detached, reply done) {
  if (const auto problem = commit_.trouble(); !problem.empty())
    return done(problem);
  actors_.pause_all();
  after_saves_.push_back(std::move(done));
}

void head_service::carry_out(const upgrade_detached& wish,
                             std::function<void(upgrade_outcome)> done) {
  auto problem =
      upgraders_.contains(wish.actor) ? "another upgrade of it is under way" : commit_.trouble();
  if (problem.empty())
    problem = keep_executable(wish.program.executable);
  if (!problem.empty())
    return done({problem});
  upgraders_[wish.actor] = std::move(done);
  actors_.carry_out(wish);
}

void head_service::reply_after(commitment& next) {
  for (auto& [id, outcome] : next.upgrades)
    next_replies_.push_back([done = std::move(upgraders_.extract(id).mapped()),
                             outcome = std::move(outcome)](const std::string& problem) {
      done(problem.empty() || !outcome.problem.empty() ? outcome : upgrade_outcome{problem});
    });
  if (!after_saves_.empty() && actors_.has_paused_all())
    std::ranges::move(std::exchange(after_saves_, {}), std::back_inserter(next_replies_));
}

void head_service::flush() {
  members_.flush(
      [this](link_id link, const members& news) { send_one<from_head>(outside_, link, news); });
  for (const auto& [link, answer] : slots_.serve())
    send_one<to_tracker>(outside_, link, answer);
  if (commit_.is_writing())
    return;
  auto next = actors_.take();
  if (commit_.held.empty())
    newly_kept_.clear();
  reply_after(next);
  auto changes = std::move(next.changes);
  const bool must_store = std::exchange(owes_commit_, false) || !changes.empty();
  if (!must_store && commit_.held.empty())
    release(std::move(next), std::exchange(next_replies_, {}));
  else if (must_store || !next.news.empty() || !next.drivers.empty() || next.executables ||
           !next_replies_.empty())
    commit_.add(outside_, std::move(changes), {std::move(next), std::exchange(next_replies_, {})});
}

void head_service::committed(const std::string& problem) {
  const bool is_news = problem != commit_.trouble();
  auto stored = commit_.finish(problem);
  if (is_news)
    for (const auto tracker : trackers_)
      greet(tracker);
  for (auto& [next, waiting] : stored)
    release(std::move(next), waiting);
  for (auto& [next, waiting] : commit_.held)
    for (const auto& done : std::exchange(waiting, {}))
      done(problem + "; it takes effect once it can, unless the head restarts first");
}

void head_service::release(commitment stored, const replies& waiting) {
  for (auto& [link, news] : stored.news)
    outside_.tell(link, news);
  for (const auto& each : stored.drivers)
    each.executable.empty() ? outside_.kill_driver(each) : outside_.start_driver(each);
  if (stored.executables) {
    stored.executables->insert(newly_kept_.begin(), newly_kept_.end());
    outside_.keep_only(*stored.executables);
  }
  for (const auto& done : waiting)
    done({});
}

void head_service::tick() {
  actors_.tick();
  commit_.retry(outside_);
}

} // namespace troupe::head
