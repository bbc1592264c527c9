#include "sim/threads.hpp"

#include <map>

#include <cxxabi.h>
#include <sys/mman.h>
#include <ucontext.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

#include "worker/client.hpp"

namespace sim::thread {
namespace {

constexpr std::size_t stack_bytes = std::size_t{1} << 20U;

/// The C++ ABI's record of a thread's exceptions.
struct exceptions {
  void* caught = nullptr;
  unsigned uncaught = 0;
};

struct fiber {
  ucontext_t context{};
  const void* stack = nullptr;
  std::size_t stack_size = 0;
  process* owner = nullptr;
  action body;
  /// Counts its waits, so that what would have ended an earlier one is ignored.
  std::uint64_t turn = 0;
  // What the product and the language keep for each thread.
  exceptions thrown;
  troupe::worker::context* running = nullptr;
  troupe::worker::context* main = nullptr;
  troupe::worker::call_watch* watch = nullptr;
  int decoding_depth = 0;
};

fiber event_loop;
fiber* current = &event_loop;
std::vector<fiber*> spare;
std::map<const void*, fiber*> sleepers;

void arrive([[maybe_unused]] void* fake_stack) {
#ifdef __SANITIZE_ADDRESS__
  const bool from_loop = current != &event_loop;
  __sanitizer_finish_switch_fiber(fake_stack, from_loop ? &event_loop.stack : nullptr,
                                  from_loop ? &event_loop.stack_size : nullptr);
#endif
}

void switch_to(fiber& next) {
  auto& self = *std::exchange(current, &next);
  self.thrown =
      std::exchange(*reinterpret_cast<exceptions*>(abi::__cxa_get_globals()), next.thrown);
  self.running = std::exchange(troupe::worker::current_context, next.running);
  self.main = std::exchange(troupe::worker::main_context, next.main);
  self.watch = std::exchange(troupe::worker::active_watch, next.watch);
  self.decoding_depth = std::exchange(troupe::detail::decoding_depth, next.decoding_depth);
  void* fake_stack = nullptr;
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_start_switch_fiber(&fake_stack, next.stack, next.stack_size);
#endif
  ::swapcontext(&self.context, &next.context);
  arrive(fake_stack);
}

void resume_after(span delay, fiber& waiting) {
  waiting.owner->after(delay, [&waiting, turn = waiting.turn] {
    if (waiting.turn != turn)
      return;
    ++waiting.turn;
    troupe::worker::client::make_current(waiting.owner->client);
    switch_to(waiting);
  });
}

void run_bodies() {
  for (arrive(nullptr);; switch_to(event_loop)) {
    std::exchange(current->body, nullptr)();
    spare.push_back(current);
  }
}

fiber& new_fiber() {
  auto& made = make<fiber>();
  void* stack = ::mmap(nullptr, stack_bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ::getcontext(&made.context);
  made.stack = made.context.uc_stack.ss_sp = stack;
  made.stack_size = made.context.uc_stack.ss_size = stack_bytes;
  ::makecontext(&made.context, run_bodies, 0);
  return made;
}

} // namespace

void start(process& owner, action body) {
  if (spare.empty())
    spare.push_back(&new_fiber());
  auto& taken = *spare.back();
  spare.pop_back();
  taken.owner = &owner;
  taken.body = std::move(body);
  resume_after(world::jitter(), taken);
}

bool inside() { return current != &event_loop; }

void spend(span length) {
  resume_after(length, *current);
  switch_to(event_loop);
}

void sleep(const void* address, instant deadline) {
  sleepers[address] = current;
  if (deadline != instant::max())
    resume_after(std::max(deadline - world::now(), 0ns), *current);
  switch_to(event_loop);
  sleepers.erase(address);
}

void wake(const void* address) {
  if (const auto found = sleepers.find(address); found != sleepers.end())
    resume_after(world::jitter(), *found->second);
}

void hang() {
  for (;;)
    switch_to(event_loop);
}

std::size_t stack_used() {
  return static_cast<std::size_t>(static_cast<const char*>(current->stack) + stack_bytes -
                                  static_cast<const char*>(__builtin_frame_address(0)));
}

} // namespace sim::thread
