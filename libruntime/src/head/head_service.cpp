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
  const auto* job = record.call.kind == task_kind::detach ? actors_.job_on(from) : nullptr;
  if (const auto problem = job != nullptr ? keep_executable(job->executable) : "";
      !problem.empty() && !actors_.has_receipt(record.id))
    actors_.refuse(from, record, "was refused: " + problem);
  else
    actors_.on(from, std::move(record));
}

std::string head_service::keep_executable(const std::string& hash) {
  newly_kept_.insert(hash);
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
  if (const auto problem = commit_.trouble(); !problem.empty())
    done(problem);
  else if (!actors_.carry_out(wish))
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
  if (commit_.held)
    return;
  auto next = actors_.take();
  newly_kept_.clear();
  reply_after(next);
  if (auto changes = std::move(next.changes); !changes.empty())
    commit_.begin(outside_, std::move(changes),
                  {std::move(next), std::exchange(next_replies_, {})});
  else
    release(std::move(next), std::exchange(next_replies_, {}));
}

void head_service::committed(const std::string& problem) {
  const bool is_news = problem != commit_.trouble();
  auto stored = commit_.finish(problem);
  if (is_news)
    for (const auto tracker : trackers_)
      greet(tracker);
  if (stored)
    return release(std::move(stored->first), stored->second);
  for (auto* waiting : {&commit_.held->second, &next_replies_})
    for (const auto& done : std::exchange(*waiting, {}))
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
