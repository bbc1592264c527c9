#include "node/daemon.hpp"

#include <atomic>
#include <csignal>
#include <future>

#include <fcntl.h>
#include <unistd.h>

#include "config/secret.hpp"
#include "core/machine.hpp"
#include "core/text.hpp"
#include "head/head_actor.hpp"
#include "net/tcp.hpp"
#include "node/executables.hpp"
#include "observe/log.hpp"
#include "scheduler/scheduler_actor.hpp"

namespace troupe::node {
namespace {

using namespace protocol;
using namespace std::chrono_literals;

std::filesystem::path lock_path(const config::cluster& cluster, const config::node& node) {
  return directory_of(cluster, node) / "lock";
}

struct flock whole_file() {
  struct flock range {};
  range.l_type = F_WRLCK;
  return range;
}

descriptor take_lock(const config::cluster& cluster, const config::node& self) {
  const auto path = lock_path(cluster, self);
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  auto file = checked(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600),
                      "cannot open " + printable(path.string()));
  if (auto range = whole_file(); ::fcntl(file.get(), F_SETLK, &range) != 0)
    throw error(fmt::format("node {} is already running at {}, as process {}", self.name,
                            to_string(self.address), running_pid(cluster, self).value_or(0)));
  return file;
}

class daemon final : head::observer {
public:
  daemon(const config::cluster& cluster, const config::node& self)
      : cluster_(cluster), self_(describe(self, usable_cores())), dialler_(load_secret(cluster)),
        lock_(take_lock(cluster, self)), socket_(net::listen_on(self.listen)),
        executables_(directory_of(cluster, self) / "executables"),
        store_(self.store.value_or(default_store_bytes()), directory_of(cluster, self)),
        transfers_(store_, dialler_) {
    status_ = scheduler::start_scheduler(
        net_, {self_, store_, &transfers_,
               [this](const std::string& hash) { return executables_.path_of(hash); },
               [this](const open_job& job, bool open) { job_changed(job, open); }});
    head::start_member(net_, *this);
    if (self.name == cluster.head) {
      head::start_head(net_);
      net_.send_one<to_head>(link_id::self, join{self_});
    } else {
      joiner_.run([this] { stay_joined(); });
    }
    listener_.emplace(std::move(socket_), dialler_,
                      [this](net::purpose why, std::unique_ptr<net::stream> caller) {
                        serve(why, std::move(caller));
                      });
    observe::log(level::info, "node {} of cluster {} listens on {}, with {} and a store of {}",
                 self.name, cluster.name, to_string(self.listen), troupe::describe(self_.total),
                 format_size(store_.bytes()->memory_bytes()));
  }

  daemon(const daemon&) = delete;
  daemon& operator=(const daemon&) = delete;

  ~daemon() {
    listener_.reset();
    joiner_.stop();
    transfers_.stop();
    net_.stop();
  }

private:
  void serve(net::purpose why, std::unique_ptr<net::stream> caller) {
    switch (why) {
    case net::purpose::node_link:
      return net_.adopt(net_.reserve_link(), std::move(caller), false, limits::node_silence);
    case net::purpose::driver_link:
      return net_.adopt(net_.reserve_link(), std::move(caller), false, limits::driver_silence);
    case net::purpose::pull:
      return transfers_.serve(*caller);
    case net::purpose::offer: {
      const auto job = caller->receive<object_id>();
      return transfers_.accept_offer(job, std::move(caller));
    }
    case net::purpose::executable:
      return executables_.receive(*caller);
    case net::purpose::status:
      return caller->send(status());
    }
  }

  node_status status() {
    const auto asked = std::make_shared<std::packaged_task<node_status()>>(status_);
    auto answer = asked->get_future();
    net_.post([asked] { (*asked)(); });
    auto all = answer.get();
    all.pid = ::getpid();
    all.joined = joined_;
    all.store_capacity = store_.bytes()->memory_bytes();
    return all;
  }

  void job_changed(const open_job& job, bool open) {
    if (open)
      return executables_.pin(job.executable);
    executables_.unpin(job.executable);
    transfers_.forget_job(job.job);
  }

  /// Jobs carry on without the head, so a node waits for it for ever.
  void stay_joined() try {
    const auto& head = node_named(cluster_, cluster_.head);
    std::string last_problem;
    for (auto pause = 10ms;; dialler_.stop()->wait(-1, 0, steady_clock::now() + pause)) {
      pause = head_link_ != link_id::self ? 500ms : std::min(2 * pause, 500ms);
      if (head_link_ != link_id::self)
        continue;
      try {
        auto connection = dialler_.dial(head.address, net::purpose::node_link);
        const auto link = net_.reserve_link();
        head_link_ = link;
        net_.adopt(link, std::move(connection), true, limits::node_silence);
        net_.send_one<to_head>(link, join{self_});
        last_problem.clear();
      } catch (const net::link_error& problem) {
        if (std::exchange(last_problem, problem.what()) != problem.what())
          observe::log(problem.not_listening ? level::info : level::warn,
                       "waiting for the head, node {} at {}: {}", head.name,
                       to_string(head.address), problem.what());
      }
    }
  } catch (const net::link_error&) {
    return; // Interrupted.
  }

  void members_changed(members) override { joined_ = true; }

  void link_lost(link_id link) override {
    if (link != head_link_)
      return;
    observe::write_log(level::warn, "lost the link to the head");
    joined_ = false;
    head_link_ = link_id::self;
  }

  const config::cluster& cluster_;
  node_description self_;
  net::dialler dialler_;
  descriptor lock_;
  descriptor socket_;
  executable_cache executables_;
  store::object_store store_;
  store::transfers transfers_;
  /// `self` while there is none.
  std::atomic<link_id> head_link_ = link_id::self;
  std::atomic<bool> joined_ = false;
  net::network net_;
  scheduler::status_source status_;
  thread_pool joiner_;
  std::optional<net::listener> listener_;
};

} // namespace

node_description describe(const config::node& node, int cpus) {
  return {node.name,
          to_string(node.address),
          {node.cpus.value_or(cpus), node.gpus, node.resources},
          true};
}

std::optional<int> running_pid(const config::cluster& cluster, const config::node& node) {
  const descriptor file(::open(lock_path(cluster, node).c_str(), O_RDONLY | O_CLOEXEC));
  auto range = whole_file();
  // A holder in another pid namespace is shown as zero, which `kill` would take for our own group.
  if (!file || ::fcntl(file.get(), F_GETLK, &range) != 0 || range.l_type == F_UNLCK ||
      range.l_pid <= 0)
    return std::nullopt;
  return range.l_pid;
}

void run_daemon(const config::cluster& cluster, const config::node& self) {
  observe::check_log_level();
  sigset_t ending;
  sigemptyset(&ending);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) {
    // One that is ignored stays so, as under nohup.
    if (struct sigaction action{};
        ::sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
      sigaddset(&ending, signal);
  }
  ::pthread_sigmask(SIG_BLOCK, &ending, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  const daemon running(cluster, self);
  int signal = 0;
  ::sigwait(&ending, &signal);
  observe::log(level::info, "node {} stops on {}", self.name, signal_name(signal));
  // Whatever might hang on the way out, the workers end themselves once this process has gone.
  ::alarm(5);
}

} // namespace troupe::node
