#include "api/task_reader.hpp"

#include "data/packer.hpp"
#include "data/pipeline.hpp"
#include "observe/log.hpp"
#include "worker/client.hpp"

namespace troupe::data {
namespace {

using worker::current_context;

/// The elements of one split from `first` to before `end`.
struct stretch {
  split_id split{};
  std::uint64_t first = 0;
  std::uint64_t end = 0;
  /// Nothing of that split follows.
  bool last = false;
};

/// Makes elements again that workers made for an earlier run.
class remaker {
public:
  remaker(recipe whole, std::uint64_t epoch, std::string node)
      : steps_(std::move(whole), std::move(node)), epoch_(epoch) {}

  /// The next of those. Each split's stretches follow each other without a gap.
  chunk next(const stretch& wanted) {
    const worker::no_context aside;
    auto found = open_.find(wanted.split);
    if (found == open_.end())
      found =
          open_.try_emplace(wanted.split, steps_.open(epoch_, never_, wanted.split), wanted.first)
              .first;
    auto made = found->second.next({.elements = wanted.end - wanted.first});
    if (made.about.last)
      refuse(code::data_loss, "a split that was run again gave fewer elements than before; its "
                              "steps must be deterministic, and its files must not change");
    return made;
  }

  void finish(split_id split) { open_.erase(split); }

private:
  std::atomic<bool> never_ = false;
  pipeline steps_;
  std::uint64_t epoch_;
  std::map<split_id, packer> open_;
};

/// It may outlive the user's reader, until the end of the task.
class recorded_reading {
public:
  recorded_reading(const read_options& options, recipe whole,
                   const std::function<std::unique_ptr<intake>(const ds::reader_identity&)>& join)
      : options_(options), whole_(std::move(whole)),
        can_remake_(!whole_.steps.empty() && options.sharding == sharding::dynamic) {
    const auto& running = *current_context;
    if (!running.finished_before)
      live_ = join({job_->about().job, running.call,
                    running.journaled ? running.children.step() : random_id().low});
    bool is_first_run = false;
    job_->observe<bool>(worker::look::question, 0, [&] { return is_first_run = true; });
    may_go_on_ = live_ && (is_first_run || live_->has_taken_over());
  }
  recorded_reading(const recorded_reading&) = delete;
  recorded_reading& operator=(const recorded_reading&) = delete;

  /// Without `commit`, what it has read is for the task's rerun, or else for other readers.
  ~recorded_reading() {
    if (live_)
      live_->abandon();
  }

  bool is_in_its_task() const {
    return current_context == owner_ && current_context->call == task_;
  }
  bool has_ended() const { return ended_; }

  bool next(detail::delivery& into) {
    for (;;) {
      if (present_.first < present_.end)
        return hand_out(remade(into));
      if (remaker_ && present_.last)
        remaker_->finish(present_.split);
      if (!can_remake_)
        return !(ended_ = !require_live().next(into));
      bool is_new = false;
      const auto fetch_new = [&] {
        is_new = true;
        return fetch(into);
      };
      const auto found =
          is_in_its_task()
              ? job_->observe<std::optional<stretch>>(worker::look::question, 1, fetch_new)
              : fetch_new();
      if (!found)
        return !(ended_ = true);
      present_ = *found;
      if (is_new || present_.first == present_.end)
        hand_out(present_.end - present_.first);
      if (is_new)
        return true;
    }
  }

  /// `unread` elements of the last delivery were not handed out.
  void stop_short(std::uint64_t unread) {
    unread_ = unread;
    if (unread == 0 || !can_remake_)
      return;
    auto& own = read_.at(present_.split);
    own = {own.split, own.position - unread, false};
    handed_out_ -= unread;
  }

  void commit() {
    // A rerun that stops elsewhere has gone another way.
    if (is_in_its_task())
      job_->observe<bool>(worker::look::question, 2 + handed_out_, [] { return true; });
    if (!live_)
      return;
    // The home must have every step before the dispatcher lets go of the splits.
    job_->ask<bool>({.about = protocol::question::echo});
    std::vector<split_progress> all;
    all.reserve(read_.size());
    for (const auto& [split, each] : read_)
      all.push_back(each);
    live_->leave(unread_, all);
  }

private:
  intake& require_live() const {
    if (!may_go_on_)
      refuse(code::data_loss,
             "an earlier run of this task read from epoch {} of data job {}, and cannot be "
             "carried on: {}",
             options_.epoch, shown_name(options_.job),
             options_.sharding != sharding::dynamic ? "only dynamic sharding has splits to resume"
             : !can_remake_ ? "the elements of a published dataset cannot be made again here"
                            : "its splits have gone to others, as it was away for too long or "
                              "stopped reading sooner");
    return *live_;
  }

  /// Passes over what has been made again here, as splits that were taken over start afresh.
  std::optional<stretch> fetch(detail::delivery& into) {
    while (require_live().next(into)) {
      const auto& about = live_->last_delivery();
      const auto split = about.lease.value().split;
      const auto before = read_.find(split);
      const auto end = about.first + about.count;
      const auto first =
          std::max(about.first + into.skip, before != read_.end() ? before->second.position : 0);
      into.skip = std::min(first, end) - about.first;
      if (first < end || about.last)
        return stretch{split, std::min(first, end), end, about.last};
    }
    return std::nullopt;
  }

  std::uint64_t remade(detail::delivery& into) {
    if (!remaker_)
      remaker_.emplace(whole_, static_cast<std::uint64_t>(options_.epoch), job_->about().node);
    remade_ = remaker_->next(present_);
    into = {*remade_.bytes, remade_.about.count};
    return into.count;
  }

  bool hand_out(std::uint64_t count) {
    present_.first += count;
    handed_out_ += count;
    read_[present_.split] = {present_.split, present_.first,
                             present_.last && present_.first == present_.end};
    return true;
  }

  const std::shared_ptr<worker::client> job_ = worker::client::current();
  const worker::context* const owner_ = current_context;
  const troupe::task_id task_ = current_context->call;
  const read_options options_;
  const recipe whole_;
  const bool can_remake_;
  /// Null in a rerun of what has finished.
  std::unique_ptr<intake> live_;
  bool may_go_on_ = false;

  std::optional<remaker> remaker_;
  chunk remade_;
  /// What is left of the stretch that is being handed out.
  stretch present_;
  std::map<split_id, split_progress> read_;
  std::uint64_t handed_out_ = 0;
  std::uint64_t unread_ = 0;
  bool ended_ = false;
};

class task_reader final : public detail::inflow {
public:
  explicit task_reader(std::shared_ptr<recorded_reading> reading) : reading_(std::move(reading)) {}

  bool next(detail::delivery& into) override { return reading_->next(into); }

  void close(std::uint64_t unread) noexcept override try {
    reading_->stop_short(unread);
    // One that stops short does so for others to have the rest, which cannot wait.
    const bool unwinding = std::uncaught_exceptions() > exceptions_;
    if (!reading_->is_in_its_task() || !(reading_->has_ended() || unwinding))
      return reading_->commit();
    auto& at_end = current_context->at_end;
    at_end = [earlier = std::move(at_end), reading = reading_](bool returned) {
      if (earlier)
        earlier(returned);
      if (returned)
        reading->commit();
    };
  } catch (const std::exception& problem) {
    observe::log(level::warn, "what a data reader has read may be read again: {}", problem.what());
  }

private:
  std::shared_ptr<recorded_reading> reading_;
  int exceptions_ = std::uncaught_exceptions();
};

} // namespace

std::unique_ptr<detail::inflow>
read_in_task(const read_options& options, recipe whole,
             const std::function<std::unique_ptr<intake>(const ds::reader_identity&)>& join) {
  // A task may read any number of epochs in turn, so only the last waits for its end.
  if (current_context->at_end)
    std::exchange(current_context->at_end, nullptr)(true);
  return std::make_unique<task_reader>(
      std::make_shared<recorded_reading>(options, std::move(whole), join));
}

} // namespace troupe::data
