#include "node/daemon.hpp"

#include <algorithm>
#include <atomic>
#include <csignal>

#include <boost/hana/functional/overload.hpp>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "config/choice.hpp"
#include "config/secret.hpp"
#include "config/variables.hpp"
#include "coordination/coordination_actor.hpp"
#include "core/heap.hpp"
#include "core/machine.hpp"
#include "core/shortage.hpp"
#include "core/text.hpp"
#include "durable/formats.hpp"
#include "durable/owner_actor.hpp"
#include "node/description.hpp"
#include "node/driver_keeper.hpp"
#include "node/executables.hpp"
#include "node/gpus.hpp"
#include "node/headship.hpp"
#include "node/host_supply.hpp"
#include "node/joiner.hpp"
#include "node/lock.hpp"
#include "node/restart.hpp"
#include "node/row_stream.hpp"
#include "node/survey.hpp"
#include "node/upgrade_trial.hpp"
#include "observe/log.hpp"
#include "observe/log_file.hpp"
#include "scheduler/scheduler_actor.hpp"

namespace troupe::node {
namespace {

using namespace protocol;
using namespace std::chrono_literals;

/// Has the main thread look at the node again.
constexpr int nudge = SIGUSR1;
constexpr auto drain_poll = 50ms;

class daemon {
public:
  /// `variables` are those that the process was started with.
  daemon(const config::cluster& cluster, const config::node& self, variable_map variables)
      : cluster_(cluster), self_(self), secret_(load_secret(cluster)), dialler_(secret_),
        lock_(take_lock(cluster, self)), socket_(net::listen_on(self.listen)),
        bound_(net::local_address(socket_.get())), head_(cluster, self, bound_, secret_, dialler_),
        advertised_(config::advertise_coordinator(head_.addresses(), secret_)),
        gpus_(self.gpus, secret_), executables_(directory_of(cluster, self) / "executables"),
        supply_(cluster, dialler_, executables_,
                [this] {
                  return head_.is_head() ? services().files.programs.folder()
                                         : std::filesystem::path();
                }),
        store_(self.store.value_or(default_store_bytes()), directory_of(cluster, self)),
        transfers_(store_, dialler_), joiner_(cluster, self, bound_.port, dialler_, net_),
        drivers_(cluster, self.name, directory_of(cluster, self), dialler_, supply_) {
    head_.load(executables_, net_);
    const auto about = describe(self, usable_cores());
    const auto path_of = [this](const std::string& hash) { return executables_.path_of(hash); };
    scheduler::start_scheduler(
        net_, {about,
               store_,
               &transfers_,
               [path_of](const std::string& hash) { return files_in(path_of(hash)); },
               [this](const open_job& job, bool open) { job_changed(job, open); },
               {},
               {},
               {},
               gpus_.variables()});
    head_.start();
    durable::start_owner(
        net_,
        {self.name,
         durable::host_source{host_setup_here(), std::bind_front(&host_supply::program, &supply_)},
         [](const std::string& url) { return storage::join_postgres(url, durable::state_table); }});
    joiner_.start(head_.is_head());
    listener_.emplace(std::move(socket_), dialler_,
                      [this](net::purpose why, std::unique_ptr<net::stream> caller) {
                        serve(why, std::move(caller));
                      });
    head_.stand([this] { joiner_.join_self(); }, std::move(variables));
    observe::log(level::info, "node {} listens on {}, with {} and a store of {}", self.name,
                 to_string(bound_), troupe::describe(about.total),
                 format_size(store_.bytes()->memory_bytes()));
  }

  ~daemon() {
    head_.stop_standing();
    listener_.reset();
    drivers_.stop();
    head_.stop();
    joiner_.stop();
    transfers_.stop();
    net_.stop();
  }

  /// Returns when the node should stop, with the reason.
  std::string wait(const sigset_t& signals) {
    std::optional<instant> deadline;
    for (bool draining = false;;) {
      constexpr timespec moment{0, std::chrono::nanoseconds(drain_poll).count()};
      constexpr timespec log_check{2, 0};
      const int signal = ::sigtimedwait(&signals, nullptr, draining ? &moment : &log_check);
      observe::rotate(STDERR_FILENO, directory_of(cluster_, self_) / "node.log",
                      limits::log_file_bytes);
      if (open_jobs_ == 0)
        heap_.tidy();
      if (signal < 0 && !draining)
        continue;
      if (signal == SIGTERM && !deadline && cluster_.drain_on_stop > 0s) {
        deadline = steady_clock::now() + cluster_.drain_on_stop;
        terminating_ = true;
        set_draining(true);
      } else if (signal > 0 && signal != nudge) {
        return "on " + signal_name(signal);
      }
      if (quitting_)
        return "on `troupe down`";
      const auto now = status();
      const auto& left = now.left;
      draining = left || deadline;
      // Its idle workers are exiting, and may have output to write.
      drained_ = left && left->clear() && now.workers.empty();
      if (drained_)
        return "now that it has drained";
      if (deadline && steady_clock::now() > *deadline)
        return "on SIGTERM" + (left ? ", though it still has " + describe(*left) : "");
    }
  }

  /// So that drivers go on elsewhere at once, and durable actors come back with no call to replay.
  void prepare_to_stop() {
    drivers_.hand_over();
    if (head_.is_head())
      net_.ask(save_durable{}).wait_for(2 * limits::saves_at_shutdown);
  }

private:
  host_setup host_setup_here() const {
    return {version,
            secret_,
            to_string(head_.addresses()),
            configured_nodes(cluster_),
            static_cast<std::uint32_t>(cluster_.node_timeout.count()),
            directory_of(cluster_, self_),
            self_.name};
  }

  void serve(net::purpose why, std::unique_ptr<net::stream> caller) {
    switch (why) {
    case net::purpose::node_link:
      return net_.accept(std::move(caller),
                         net::failure_detector(cluster_.node_timeout, net::rhythm::leading));
    case net::purpose::driver_link:
      return net_.accept(std::move(caller), net::failure_detector(std::max(limits::driver_silence,
                                                                           cluster_.node_timeout)));
    case net::purpose::host_link:
      return net_.accept(std::move(caller), net::failure_detector(cluster_.node_timeout));
    case net::purpose::pull:
      return transfers_.serve(*caller);
    case net::purpose::offer: {
      const auto job = caller->receive<object_id>();
      return transfers_.accept_offer(job, std::move(caller));
    }
    case net::purpose::executable:
      return executables_.receive(*caller);
    case net::purpose::call:
      return serve_call(*caller);
    case net::purpose::history:
    case net::purpose::history_reader:
      return head_.is_head() ? head_.role().serve_history(why, *caller) : void();
    case net::purpose::jobs:
      return head_.is_head()
                 ? head_.role().serve_jobs(*caller)
                 : net::serve_call<job_calls>(*caller,
                                              [this]<class Call>(const Call&) ->
                                              typename Call::answer { head_.refuse(); });
    case net::purpose::rank:
    case net::purpose::elements:
      return;
    }
  }

  void serve_call(net::stream& caller) {
    bool drains = false;
    bool quits = false;
    storage::row_source rows;
    const auto sending = [&](storage::row_source chosen) {
      rows = std::move(chosen);
      return accepted{};
    };
    net::serve_call<calls>(
        caller, boost::hana::overload(
                    [&](get_status) { return status(); },
                    [&](read_log asked) { return observe::lines_after(asked.after); },
                    [&](stop_work order) { return net_.ask(order).get(); },
                    [&](const remove_group& order) { return ask_head(order); },
                    [&](const remove_entity& order) { return ask_head(order); },
                    [&](const upgrade_group& order) { return upgrade(order); },
                    [&](const save_durable& order) { return ask_head(order); },
                    [&](protocol::set_draining order) {
                      if (!order.on && terminating_)
                        throw error("it has had SIGTERM");
                      set_draining(drains = order.on);
                      return accepted{};
                    },
                    [&](take_backup wanted) { return sending(services().rows_for(wanted)); },
                    [&](const read_state& wanted) { return sending(services().rows_for(wanted)); },
                    [&](const fetch_program& wanted) {
                      require_head();
                      return sending(supply_.rows_of(wanted.hash));
                    },
                    [&](name_if_head) { return head_.is_sure_to_be_head() ? self_.name : ""; },
                    [&](const run_driver& order) {
                      drivers_.start(order);
                      return accepted{};
                    },
                    [&](quit_node) {
                      quits = true;
                      return accepted{};
                    }));
    if (rows)
      send_rows(caller, rows);
    if (drains)
      report_drain(caller);
    if (quits) {
      hold_until_exit(caller);
      quitting_ = true;
      ::kill(::getpid(), nudge);
    }
  }

  upgrade_outcome upgrade(upgrade_group wish) {
    auto& state = *services().files.actors;
    const auto program = supply_.program(wish.program.executable);
    auto tried = try_upgrade(wish, state, host_setup_here(), *program, *dialler_.stop());
    if (!tried.problem.empty() || wish.dry_run)
      return tried;
    auto done = ask_head(wish);
    return {done.problem, tried.changes, std::max(done.replayed, tried.replayed)};
  }

  void require_head() const {
    if (!head_.is_head())
      head_.refuse();
  }

  head_services& services() const { return head_.role().services(); }

  template <class Order> typename Order::answer ask_head(const Order& order) {
    require_head();
    auto result = net_.ask(order);
    while (result.wait_for(drain_poll) != std::future_status::ready)
      dialler_.stop()->wait(-1, 0, {});
    return result.get();
  }

  void set_draining(bool on) {
    joiner_.set_draining(on);
    observe::log(level::info, "node {} {}", self_.name, on ? "drains" : "takes work again");
    ::kill(::getpid(), nudge);
  }

  /// Its caller sees the connection close only when this process ends, and its name and port are
  /// free.
  static void hold_until_exit(const net::stream& caller) {
    ::fcntl(caller.socket(), F_DUPFD_CLOEXEC, 0);
  }

  void report_drain(net::stream& caller) {
    try {
      while (const auto left = status().left) {
        caller.send(drain_news{left});
        dialler_.stop()->wait(-1, 0, steady_clock::now() + 4 * drain_poll);
      }
    } catch (const net::link_error&) {
      if (!drained_)
        throw;
      hold_until_exit(caller);
    }
    caller.send(drain_news{.leaves = drained_});
  }

  node_status status() {
    auto all = net_.ask(get_status{}).get();
    if (head_.is_head())
      all.head = head_.role().status();
    const auto owned = net_.ask(get_owner_status{}).get();
    if (all.trouble.empty())
      all.trouble = owned.trouble;
    if (all.left)
      all.left->shards = owned.movable_shards;
    auto [joined, has_ever_joined, problem] = joiner_.status();
    all.joined = joined;
    all.has_ever_joined = has_ever_joined;
    const auto as_head = joined ? "" : head_.problem();
    all.join_problem = as_head.empty() ? std::move(problem) : as_head;
    all.cluster = cluster_.name;
    all.pid = ::getpid();
    all.store_capacity = store_.bytes()->memory_bytes();
    return all;
  }

  void job_changed(const open_job& job, bool open) {
    open_jobs_ += open ? 1 : -1;
    if (open)
      return executables_.pin(job.executable);
    executables_.unpin(job.executable);
    transfers_.forget_job(job.job);
  }

  const config::cluster& cluster_;
  const config::node& self_;
  std::string secret_;
  net::dialler dialler_;
  descriptor lock_;
  descriptor socket_;
  config::address bound_;
  headship head_;
  descriptor advertised_;
  /// It copies the variables for workers, and so comes after those above.
  gpu_claim gpus_;
  executable_cache executables_;
  host_supply supply_;
  store::object_store store_;
  store::transfers transfers_;
  heap_keeper heap_;
  std::atomic<int> open_jobs_ = 0;
  std::atomic<bool> quitting_ = false;
  std::atomic<bool> terminating_ = false;
  std::atomic<bool> drained_ = false;
  net::network net_;
  joiner joiner_;
  driver_keeper drivers_;
  std::optional<net::listener> listener_;
};

} // namespace

void run_daemon(const config::cluster& cluster, const config::node& self) {
  observe::check_log_level();
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, nudge);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) {
    // One that is ignored stays so, as under nohup.
    if (struct sigaction action{};
        ::sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
      sigaddset(&signals, signal);
  }
  // A head that has stepped down starts with the mask of the thread that has done so.
  ::pthread_sigmask(SIG_SETMASK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  reap_earlier_children();
  auto variables = own_environment();
  // Workers get Troupe's variables from this process, and have no need of these.
  for (const char* name : config::secret_variables)
    ::unsetenv(name);
  if (self.name == cluster.head)
    make_secret(cluster);
  require_threads(threads_at_start);
  daemon running(cluster, self, std::move(variables));
  observe::log(level::info, "node {} stops {}", self.name, running.wait(signals));
  running.prepare_to_stop();
  // Whatever might hang on the way out, the workers end themselves once this process has gone.
  ::alarm(5);
}

} // namespace troupe::node
