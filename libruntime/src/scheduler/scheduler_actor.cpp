#include "scheduler/scheduler_actor.hpp"

#include <unistd.h>

#include "config/job_environment.hpp"
#include "net/service.hpp"
#include "scheduler/process_table.hpp"
#include "scheduler/scheduler.hpp"

namespace troupe::scheduler {
namespace {

using namespace protocol;
using namespace std::chrono_literals;

using net::local;
using net::local_call;

struct pull_result {
  link_id tracker;
  object_id id;
  store::transfers::result got;
};

class scheduler_shell final
    : public net::service<scheduler_actor, pull_result, local_call<update_node>,
                          local_call<get_status>, local_call<stop_work>, local_call<inquire_job>>,
      effects {
public:
  scheduler_shell(caf::actor_config& settings, net::network& owner, node_parts parts)
      : service(settings, owner), parts_(std::move(parts)),
        state_(std::make_unique<scheduler>(parts_.self, parts_.store.objects(),
                                           static_cast<effects&>(*this))),
        processes_(
            owner, memory_, parts_.starter,
            {[this](link_id link, output&& text) { return state_->printed(link, std::move(text)); },
             [this](link_id link, const worker_exit& how) {
               if (how.start_may_mend)
                 parts_.start_failed();
               state_->worker_exited(link, how);
             },
             [this] { step([] {}); }}),
        ticker_(make_ticker()),
        memory_alarm_(std::make_unique<net::timer>(owner, [this] { guard_memory(); })) {}

  behavior_type make_behavior() override {
    return {[this](const batch<from_client>& message) {
              step([&] {
                processes_.read_output(message.link);
                read(message, [&](auto&& record) {
                  state_->from_client(message.link, std::forward<decltype(record)>(record));
                });
              });
            },
            [this](const batch<from_tracker>& message) {
              step([&] {
                read(message, [&](auto&& record) {
                  state_->from_tracker(message.link, std::forward<decltype(record)>(record));
                });
              });
            },
            [this](link_lost lost) {
              step([&] {
                processes_.link_lost(lost.link);
                state_->tracker_lost(lost.link);
              });
            },
            [this](tick) {
              period_ = 0ms;
              step([&] {
                processes_.check(steady_clock::now());
                state_->tick();
                give_back_memory();
              });
            },
            [this](local<pull_result>& message) { on(message.content); },
            [this](local<local_call<update_node>>& message) { on(message.content); },
            [this](local<local_call<get_status>>& message) { on(message.content); },
            [this](local<local_call<stop_work>>& message) { on(message.content); },
            [this](local<local_call<inquire_job>>& message) { on(message.content); }};
  }

  void on_exit() override {
    ticker_.reset();
    memory_alarm_.reset();
    processes_.clear();
    state_.reset();
  }

private:
  void on(const pull_result& ended) {
    const auto& got = ended.got;
    step([&] { state_->pulled(ended.tracker, ended.id, got.written, got.problem, got.hopeless); });
  }

  void on(const local_call<update_node>& call) {
    step([&] { state_->update(call.request.address, call.request.draining); });
    call.reply->set_value(state_->self());
  }

  void on(const local_call<get_status>& call) {
    step([] {}); // Brings the accounts up to date.
    call.reply->set_value(state_->inspector().status());
  }

  void on(const local_call<stop_work>& call) {
    step([&] {
      call.finish(state_->stop(call.request.job, call.request.actor) ? "" : "it has ended");
    });
  }

  /// If the job is not here, or ends, the promise is broken.
  void on(const local_call<inquire_job>& call) {
    step([&] {
      state_->inspector().inquire(
          call.request.job, call.request.about,
          [reply = call.reply](wait_report said) { reply->set_value(std::move(said)); });
    });
  }

  template <class Event> void step(Event event) {
    state_->set_time(clock_.now());
    if (parts_.self.runs_work)
      state_->set_memory_short(memory_.is_short(clock_.real()));
    event();
    state_->flush([this](link_id link, auto& news) { net.send(link, news); });
    // Only a tick slows the ticks, so that a busy node does not keep resetting its timer.
    if (period_ != 1ms && processes_.any_dying())
      period_ = 1ms;
    else if (const auto wanted = period_ == 0ms || period_ > 10ms ? state_->tick_period() : 0ms;
             wanted > 0ms)
      period_ = wanted;
    else if (period_ == 0ms && cooling_)
      period_ = 500ms;
    ticker_->set_period(period_);
  }

  /// Looks again before the workers could have used what is left.
  void guard_memory() {
    constexpr std::uint64_t bytes_in_a_millisecond = 2 * limits::mib;
    const auto left = processes_.empty() ? std::nullopt : memory_.headroom();
    if (!left)
      return memory_alarm_->set_period(0ms);
    if (*left == 0 && !processes_.any_dying())
      step([this] { processes_.kill_greediest(); });
    const auto pace =
        bytes_in_a_millisecond * static_cast<std::uint64_t>(std::max(parts_.self.total.cpus, 1));
    memory_alarm_->set_period(
        std::chrono::milliseconds(std::clamp<std::uint64_t>(*left / pace, 2, 500)));
  }

  void give_back_memory() {
    if (clock_.real() - trimmed_at_ >= 1s) {
      trimmed_at_ = clock_.real();
      trim_pools();
    }
    if (!cooling_ || !processes_.empty())
      return;
    cooling_ = false;
    parts_.store.objects().cool();
    empty_pools();
  }

  process start_worker(const open_job& job, const worker_traits& traits) override {
    const auto* given = job.environment.get();
    const bool has_directory = given != nullptr && ::access(given->directory.c_str(), X_OK) == 0;
    const auto [link, pid] = processes_.start(
        {.program = parts_.program(job.executable),
         .job_name = job.name,
         .directory = has_directory ? given->directory : "",
         .variables = given != nullptr && given->variables
                          ? config::variables_on_node(*given->variables, parts_.variables)
                          : parts_.variables,
         .node_has_gpus = parts_.self.total.gpus > 0,
         .setup = {.node = parts_.self.name,
                   .gpus = traits.gpus,
                   .dispatcher = parts_.dispatcher,
                   .job = job.job,
                   .threads = traits.threads,
                   .isolated = traits.isolated}},
        parts_.store.bytes());
    memory_alarm_->set_period(2ms);
    return {link, pid, given != nullptr && !has_directory};
  }

  void kill_worker(link_id worker) override { processes_.kill(worker); }
  void dismiss_worker(link_id worker) override { processes_.dismiss(worker); }
  void pause_output(link_id worker, bool paused) override {
    processes_.pause_output(worker, paused);
  }

  std::uint64_t room_on_disk() override { return room_beside(parts_.store.bytes()->spill_file()); }

  char* commit(const store::block& range) override {
    const auto& bytes = *parts_.store.bytes();
    return bytes.commit(range) ? bytes.memory_of(range) : nullptr;
  }

  void pull(link_id tracker, object_id job, const located& where) override {
    invariant(parts_.transfers != nullptr, "only a cluster has objects elsewhere");
    parts_.transfers->pull(job, where,
                           [&owner = net, tracker, id = where.id](store::transfers::result got) {
                             owner.tell(pull_result{tracker, id, std::move(got)});
                           });
  }

  void job_changed(const open_job& job, bool open) override {
    cooling_ = cooling_ || !open;
    parts_.job_changed(job, open);
  }

  void log(level severity, const std::string& text) override { observe::write_log(severity, text); }

  node_parts parts_;
  std::unique_ptr<scheduler> state_;
  waking_clock clock_;
  memory_watch memory_;
  process_table processes_;
  std::unique_ptr<net::timer> ticker_;
  std::unique_ptr<net::timer> memory_alarm_;
  std::chrono::milliseconds period_{};
  /// A job has ended, and its pages go back to the system once no worker can be using them.
  bool cooling_ = false;
  instant trimmed_at_{};
};

} // namespace

void start_scheduler(net::network& net, node_parts parts) {
  net::start_service<scheduler_shell, from_client, from_tracker>(net, "the scheduler",
                                                                 std::move(parts));
}

} // namespace troupe::scheduler
