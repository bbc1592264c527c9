#include "head/office.hpp"

#include "observe/log.hpp"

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

office::office(registry stored, instant now, effects& outside, std::vector<std::string> node_order)
    : outside_(outside), actors_(std::move(stored)), slots_(std::move(node_order)) {
  actors_.start(now);
}

void office::on(link_id from, join&& record) {
  const auto earlier = members_.link_of(record.node.name);
  if (auto reason = members_.join(from, std::move(record.node)))
    return send_one<from_head>(outside_, from, join_refused{std::move(*reason)});
  // This may be a late word from before the node restarted. The live node then has to join again.
  if (earlier && earlier != from)
    outside_.close_link(*earlier);
  slots_.follow(members_.current().nodes);
}

void office::on(link_id from, subscribe&& record) {
  // It tells of its slots again, and its old link may linger, or even speak last.
  for (const auto& [link, job] : homes_)
    if (job == record.job.job && link <= from)
      slots_.release(link);
  homes_[from] = record.job.job;
  greet(from);
  members_.subscribe(from);
  actors_.on(from, std::move(record));
}

void office::on(link_id from, request&& record) {
  const auto* job = record.call.kind == task_kind::detach ? actors_.job_on(from) : nullptr;
  if (const auto problem = job != nullptr ? keep_executable(job->executable) : "";
      !problem.empty() && !actors_.has_receipt(record.id))
    actors_.refuse(from, record, "was refused: " + problem);
  else
    actors_.on(from, std::move(record));
}

std::string office::keep_executable(const std::string& hash) {
  newly_kept_.insert(hash);
  return outside_.keep_executable(hash);
}

void office::greet(link_id home) { send_one<to_home>(outside_, home, head_reached{trouble_}); }

void office::link_lost(link_id link) {
  members_.link_lost(link);
  if (homes_.erase(link) > 0)
    slots_.release(link);
  else
    slots_.follow(members_.current().nodes);
  actors_.link_lost(link);
}

void office::carry_out(const order& wish, std::function<void(const std::string&)> done) {
  auto problem = trouble_;
  if (problem.empty() && wish.what == instruction::upgrade)
    problem = keep_executable(wish.job.executable);
  if (problem.empty())
    problem = actors_.carry_out(wish);
  if (problem.empty())
    next_replies_.push_back(std::move(done));
  else
    done(problem);
}

void office::flush() {
  members_.flush(
      [this](link_id link, const members& news) { send_one<from_head>(outside_, link, news); });
  for (const auto& [link, answer] : slots_.serve())
    send_one<to_home>(outside_, link, answer);
  if (storing_)
    return;
  storing_ = actors_.take();
  storing_replies_ = std::exchange(next_replies_, {});
  newly_kept_.clear();
  if (storing_->changes.empty())
    return release();
  writing_ = true;
  outside_.commit(storing_->changes);
}

void office::committed(const std::string& problem) {
  writing_ = false;
  if (std::exchange(trouble_, problem) != problem) {
    if (problem.empty())
      observe::write_log(level::info, "the head can write its state again");
    else
      observe::log(level::error, "{}; detached actors wait until it can", problem);
    for (const auto& [home, job] : homes_)
      greet(home);
  }
  if (problem.empty())
    return release();
  for (auto* waiting : {&storing_replies_, &next_replies_})
    for (const auto& done : std::exchange(*waiting, {}))
      done(problem + "; it takes effect once it can, unless the head restarts first");
}

void office::release() {
  auto stored = *std::exchange(storing_, std::nullopt);
  for (auto& [link, news] : stored.news)
    outside_.tell(link, news);
  for (const auto link : stored.closed)
    outside_.close_link(link);
  for (const auto& each : stored.homes)
    each.executable.empty() ? outside_.kill_home(each) : outside_.start_home(each);
  if (stored.executables) {
    stored.executables->insert(newly_kept_.begin(), newly_kept_.end());
    outside_.keep_only(*stored.executables);
  }
  for (const auto& done : std::exchange(storing_replies_, {}))
    done({});
}

void office::tick() {
  actors_.tick();
  if (storing_ && !std::exchange(writing_, true))
    outside_.commit(storing_->changes);
}

} // namespace troupe::head
