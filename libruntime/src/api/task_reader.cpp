#include "api/task_reader.hpp"

#include "core/text.hpp"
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

  /// Makes the first elements of `wanted`. A split's stretches must be asked for without a gap.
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

ds::reader_identity identity_in(const worker::context& running, object_id job) {
  return {.job = job,
          .task = running.call,
          .number = running.journaled ? running.children.step() : random_id().low,
          .gang = running.gang,
          .generation = running.generation,
          .revocable = running.gang != object_id{} || running.durable};
}

/// Records what a task reads, for its rerun. It outlives the user's reader, until the task ends.
class recorded_reading final : public worker::call_effect {
public:
  recorded_reading(const read_options& options, recipe whole, reader_maker join)
      : options_(options), whole_(std::move(whole)), join_(std::move(join)),
        can_remake_(!whole_.steps.empty() && options.sharding == sharding::dynamic) {
    auto subject = fmt::format("epoch {} of data job {}", options.epoch, quoted_name(options.job));
    bool is_rerun = true;
    // The step counts only once the dispatcher knows of the reader.
    const auto earlier = job_->steps.observe<std::string>(worker::observation::question, 0, [&] {
      is_rerun = false;
      live_ = join_(own_, false);
      return subject;
    });
    if (earlier != subject)
      refuse(code::failed_precondition,
             "an earlier run of this task read {}, and this one reads {}; keep to the same, as a "
             "rerun is given the same elements again",
             earlier, subject);
    if (is_rerun && !current_context->finished_before)
      live_ = join_(own_, true);
    if (live_ && !live_->has_client())
      live_.reset();
    may_go_on_ = live_ && (!is_rerun || live_->has_taken_over());
  }

  /// Without `commit`, what it has read is for the task's rerun, or else for other readers.
  ~recorded_reading() override {
    if (live_)
      live_->abandon();
  }

  bool is_closed() const { return closed_; }

  bool next(detail::delivery& into) {
    // Once another thread has read elements, the task's steps would record only a part of them.
    is_recorded_ = is_recorded_ && is_in_its_task();
    while (!ended_) {
      if (present_.first < present_.end) {
        hand_out(remade(into));
        return true;
      }
      if (remaker_ && present_.last)
        remaker_->finish(present_.split);
      if (!can_remake_)
        return !(ended_ = !require_live().next(into));
      bool is_new = false;
      const auto fetch_new = [&] {
        is_new = true;
        return fetch(into);
      };
      const auto found = is_recorded_ ? job_->steps.observe<std::optional<stretch>>(
                                            worker::observation::question, 1, fetch_new)
                                      : fetch_new();
      ended_ = !found;
      if (!found)
        break;
      present_ = *found;
      if (is_new || present_.first == present_.end)
        hand_out(present_.end - present_.first);
      if (is_new)
        return true;
    }
    return false;
  }

  /// `unread` elements of the last delivery were not handed out. If the task may be about to fail
  /// or be cut short, its splits are kept whole.
  void close(std::uint64_t unread, bool by_exception) {
    unread_ = unread;
    if (unread != 0 && can_remake_) {
      auto& own = read_.at(present_.split);
      own = {own.split, own.position - unread, false};
      handed_out_ -= unread;
    }
    closed_ = true;
    if (outlived_)
      commit();
    else if (!by_exception && !(is_in_its_task() && current_context->muted))
      stop();
  }

  /// Lets others have what it has not handed out.
  void stop() {
    if (std::exchange(stopped_, true))
      return;
    if (is_in_its_task()) {
      // A rerun that stops elsewhere has gone another way.
      job_->steps.observe<bool>(worker::observation::question, 2 + handed_out_,
                                [] { return true; });
      // The tracker must have every step before the dispatcher lets go of any split.
      job_->link.ask(protocol::q::commit{});
    }
    std::vector<split_progress> all;
    all.reserve(read_.size());
    for (const auto& [split, each] : read_)
      all.push_back(each);
    if (live_)
      live_->stop(unread_, all);
  }

  void settle(bool counts) override {
    if (!counts) {
      may_go_on_ = false;
      if (live_)
        live_->abandon();
    } else if (closed_ || ended_) {
      commit();
    } else {
      if (live_)
        live_->outlive_task();
      outlived_ = true;
    }
  }

private:
  bool is_in_its_task() const {
    return current_context != nullptr && current_context->call == own_.task &&
           current_context->attempt == attempt_;
  }

  void commit() try {
    stop();
    if (live_)
      live_->leave(unread_);
  } catch (const failed& problem) {
    // Its job has been removed.
    if (problem.code() != code::not_found)
      throw;
  }

  element_reader& require_live() {
    // If the earlier run had nothing, there is nothing to take over.
    if (!live_ && can_remake_ && handed_out_ == 0) {
      live_ = join_(outlived_ ? ds::reader_identity{.job = own_.job} : own_, false);
      may_go_on_ = true;
    }
    if (!may_go_on_)
      refuse(code::data_loss,
             "an earlier run of this task read from epoch {} of data job {}, and cannot be "
             "carried on: {}",
             options_.epoch, quoted_name(options_.job),
             options_.sharding != sharding::dynamic ? "only dynamic sharding has splits to resume"
             : !can_remake_ ? "the elements of a published dataset cannot be made again here"
                            : "it stopped reading sooner, or that job has been removed");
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

  void hand_out(std::uint64_t count) {
    present_.first += count;
    handed_out_ += count;
    read_[present_.split] = {present_.split, present_.first,
                             present_.last && present_.first == present_.end};
  }

  const std::shared_ptr<worker::client> job_ = worker::client::current();
  const int attempt_ = current_context->attempt;
  const ds::reader_identity own_ = identity_in(*current_context, job_->about().job);
  const read_options options_;
  const recipe whole_;
  const reader_maker join_;
  const bool can_remake_;
  /// Null in a rerun of what has finished.
  std::unique_ptr<element_reader> live_;
  bool may_go_on_ = false;

  std::optional<remaker> remaker_;
  chunk remade_;
  /// What is left of the stretch that is being handed out.
  stretch present_;
  std::map<split_id, split_progress> read_;
  std::uint64_t handed_out_ = 0;
  std::uint64_t unread_ = 0;
  bool is_recorded_ = true;
  bool stopped_ = false;
  // The reader may be with another thread when its task ends.
  std::atomic<bool> ended_ = false;
  std::atomic<bool> closed_ = false;
  std::atomic<bool> outlived_ = false;
};

class task_reader final : public detail::inflow {
public:
  explicit task_reader(std::shared_ptr<recorded_reading> reading) : reading_(std::move(reading)) {}

  bool next(detail::delivery& into) override { return reading_->next(into); }

  void close(std::uint64_t unread) noexcept override try {
    reading_->close(unread, std::uncaught_exceptions() > exceptions_);
  } catch (const std::exception& problem) {
    observe::log(level::warn, "what a data reader has read may be read again: {}", problem.what());
  }

private:
  std::shared_ptr<recorded_reading> reading_;
  int exceptions_ = std::uncaught_exceptions();
};

} // namespace

std::unique_ptr<detail::inflow> read_in_task(const read_options& options, recipe whole,
                                             reader_maker join) {
  auto& effects = current_context->effects;
  for (auto next = effects.begin(); next != effects.end();) {
    const auto earlier = std::dynamic_pointer_cast<recorded_reading>(*next);
    if (!earlier || !earlier->is_closed()) {
      ++next;
    } else if (effects.size() >= limits::unsettled_readers) {
      next = effects.erase(next);
      earlier->settle(!current_context->muted);
    } else {
      earlier->stop();
      ++next;
    }
  }
  const auto made = std::make_shared<recorded_reading>(options, std::move(whole), std::move(join));
  effects.push_back(made);
  return std::make_unique<task_reader>(made);
}

} // namespace troupe::data
