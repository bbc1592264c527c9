// What the product asks of the operating system. These take the place of the library's own
// thread_pool.cpp, condition.cpp, waiter.cpp, backing.cpp and log.cpp when the simulator is linked,
// and the linker sends a few functions here. Everything above them is the product's code.
#include <cstring>
#include <map>

#include <pthread.h>

#include <troupe/errors.hpp>

#include "core/condition.hpp"
#include "core/thread_pool.hpp"
#include "observe/log.hpp"
#include "sim/network.hpp"
#include "sim/threads.hpp"
#include "store/backing.hpp"
#include "worker/waiter.hpp"
#include "worker/watch.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names.
extern "C" {

bool __wrap__ZN6troupe6worker16prepare_to_watchEv() { return sim::world::watches_calls(); }
troupe::worker::shared_habit* __wrap__ZN6troupe6worker16habit_of_processEv() {
  static troupe::worker::shared_habit none;
  return &none;
}

std::int64_t __wrap__ZNSt6chrono3_V212steady_clock3nowEv() {
  return sim::world::now().time_since_epoch().count();
}

ssize_t __wrap_getrandom(void* bytes, std::size_t size, unsigned) {
  for (std::size_t i = 0; i < size; ++i)
    static_cast<char*>(bytes)[i] = static_cast<char>(sim::world::luck().bits());
  return static_cast<ssize_t>(size);
}

int __real_pthread_mutex_trylock(pthread_mutex_t* mutex);

/// Every use of a client's lock starts here, so this is where threads overtake each other.
int __wrap_pthread_mutex_trylock(pthread_mutex_t* mutex) {
  if (sim::thread::inside() && sim::world::luck().percent(10))
    sim::thread::spend(sim::world::jitter());
  return __real_pthread_mutex_trylock(mutex);
}
}
// NOLINTEND(bugprone-reserved-identifier)

namespace troupe {

signals_blocked::signals_blocked() = default;
signals_blocked::~signals_blocked() {} // Simulated threads get no signals.

struct thread_pool::state {
  sim::process* owner = sim::world::current();
};

thread_pool::thread_pool() : state_(std::make_shared<state>()) {}
thread_pool::thread_pool(settings) : thread_pool() {} // NOLINT(performance-unnecessary-value-param)
void thread_pool::run(std::function<void()> job) {
  sim::thread::start(*state_->owner, std::move(job));
}
void thread_pool::stop() {}
std::size_t thread_pool::stack_used() { return sim::thread::stack_used(); }

namespace {
/// Each sleeper is known by the address of its lock, which is on its own stack.
auto& sleepers_at = sim::make<std::map<const condition*, std::vector<const void*>>>();
} // namespace

void condition::sleep(held& lock, instant deadline) {
  sleepers_at[this].push_back(&lock);
  lock.unlock();
  sim::thread::sleep(&lock, deadline);
  std::erase(sleepers_at[this], &lock);
  lock.lock();
}

void condition::notify_all() {
  for (const auto* each : sleepers_at[this])
    sim::thread::wake(each);
}

void worker::waiter::wake(void* address) { sim::thread::wake(address); }
void worker::waiter::sleep_until(instant deadline, const poller&) {
  sim::thread::sleep(&marked_, deadline);
}

void observe::await_log() {}
void observe::write_log(level, std::string_view text) { sim::world::trace("logs: {}", text); }

} // namespace troupe

namespace troupe::store {
namespace {

/// A block's address always leads to the same bytes, so that one that is reused too early shows.
struct storage {
  const sim::host& machine = dynamic_cast<sim::station&>(*sim::world::current()).machine;
  std::map<block_address, std::vector<char>> blocks;
};

storage& storage_of(const backing* owner) {
  static auto& all = sim::make<std::map<const backing*, storage>>();
  return all[owner];
}

char* bytes_of(const backing* owner, const block& range) {
  auto& bytes = storage_of(owner).blocks[range.address];
  if (bytes.size() < range.size) {
    std::fill(bytes.begin(), bytes.end(), '?');
    sim::make<std::vector<char>>(
        std::exchange(bytes, std::vector<char>(range.size + range.size / 16)));
  }
  return bytes.data();
}

} // namespace

std::shared_ptr<backing> backing::create(std::uint64_t, const std::filesystem::path&) {
  auto made = std::make_shared<backing>(descriptor(), descriptor(), "");
  storage_of(made.get());
  return made;
}

backing::backing(descriptor memory, descriptor spill, std::string spill_note)
    : memory_(std::move(memory)), spill_(std::move(spill)), spill_note_(std::move(spill_note)),
      arena_(-1, 0, 0, false) {}

bool backing::commit(const block& range) const {
  return is_on_disk(range.address) || storage_of(this).machine.memory_full == 0;
}

void backing::write(const block& range, std::uint64_t at, std::string_view bytes) const {
  if (is_on_disk(range.address) && storage_of(this).machine.disk_full > 0)
    throw error("the disk is full");
  std::memcpy(bytes_of(this, range) + at, bytes.data(), bytes.size());
}

std::shared_ptr<const char> backing::read(const block& range) const {
  return {shared_from_this(), bytes_of(this, range)};
}

char* backing::memory_of(const block& range) const {
  return is_on_disk(range.address) ? nullptr : bytes_of(this, range);
}

void backing::erase(const block& range) const {
  auto& blocks = storage_of(this).blocks;
  for (auto next = blocks.lower_bound(range.address);
       next != blocks.end() && next->first < range.address + range.size; ++next)
    std::fill(next->second.begin(), next->second.end(), '\0');
}

} // namespace troupe::store
