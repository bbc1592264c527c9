#include "node/worker_threads.hpp"

#include <condition_variable>
#include <csignal>
#include <thread>

#include <unistd.h>

#include "worker/runner.hpp"

namespace troupe::node {
namespace {

using namespace protocol;

/// What a worker's first thread shares with its node, either of which may end first.
struct worker_life {
  descriptor blame = anonymous_file("troupe-blame", sizeof(blame_page));
  mapping page{blame.get(), 0, sizeof(blame_page), true};
  std::mutex mutex;
  std::condition_variable changed;
  std::optional<instant> killed_at;
  std::optional<scheduler::worker_exit> report;

  blame_page& shared() const { return *reinterpret_cast<blame_page*>(page.data()); }

  void kill() {
    const std::lock_guard lock(mutex);
    killed_at = killed_at.value_or(steady_clock::now());
    changed.notify_all();
  }

  void run(const worker_setup& setup, std::shared_ptr<store::backing> store, descriptor node) {
    scheduler::worker_exit end{.started = false, .how = "failed"};
    try {
      worker::runner self(setup, std::move(store), shared());
      self.connect(
          std::move(node), [] { return true; }, [this] { kill(); });
      self.take_work();
      std::unique_lock lock(mutex);
      changed.wait(lock, [this] { return killed_at.has_value(); });
      lock.unlock();
      self.halt([&] { end = scheduler::examine(shared(), shared().dismissed ? 0 : SIGKILL); });
    } catch (const std::exception& problem) {
      end.how += std::string(" (") + problem.what() + ')';
    }
    const std::lock_guard lock(mutex);
    report = std::move(end);
    changed.notify_all();
  }
};

class worker_threads final : public scheduler::running_worker {
public:
  worker_threads(const plan& how, const std::shared_ptr<store::backing>& store) try {
    const signals_blocked quiet;
    std::thread(&worker_life::run, life_, how.setup, store, make_link()).detach();
  } catch (const std::system_error& problem) {
    throw error(std::string("cannot start a worker: ") + problem.what());
  }

  /// User code that does not return is left running, or the runtime could never end.
  ~worker_threads() override {
    life_->kill();
    std::unique_lock lock(life_->mutex);
    life_->changed.wait_until(lock, life_->killed_at.value_or(instant()) + limits::node_silence,
                              [this] { return life_->report.has_value(); });
  }

  int pid() const override { return ::getpid(); }
  void kill() const override { life_->kill(); }
  void dismiss() const override {
    life_->shared().dismissed = true;
    kill();
  }

  condition check() const override {
    const std::lock_guard lock(life_->mutex);
    return life_->report ? condition::exited : condition::running;
  }

  scheduler::worker_exit reap() override {
    const std::lock_guard lock(life_->mutex);
    return life_->report.value_or(scheduler::worker_exit{});
  }

private:
  std::shared_ptr<worker_life> life_ = std::make_shared<worker_life>();
};

} // namespace

std::unique_ptr<scheduler::running_worker>
start_worker_threads(const scheduler::running_worker::plan& how,
                     const std::shared_ptr<store::backing>& store) {
  return std::make_unique<worker_threads>(how, store);
}

} // namespace troupe::node
