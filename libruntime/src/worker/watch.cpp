// System calls are seen by Linux's syscall user dispatch, which raises SIGSYS for each while the
// thread's `traps_system_calls` is set. What makes none is seen by defining its function here.
#include "worker/watch.hpp"

#include <chrono>
#include <csignal>
#include <ctime>
#include <fstream>
#include <random>

#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include "core/machine.hpp"
#include "worker/interpose.hpp"

namespace troupe::worker {
namespace {

constexpr const char* seeds_a_generator = "may use a generator with a random seed";

constinit std::atomic<bool> allowed = false;
constinit shared_habit process_habit = nullptr;
/// How many static variables of functions this thread is initialising.
constinit thread_local int initialising = 0;
/// Once set, SIGSYS is never blocked, as the kernel would then kill the process at a trap.
constinit std::atomic<bool> handles_sigsys = false;
/// What the program takes to be its handler of SIGSYS.
constinit struct sigaction programs_action {};

void note_seed() {
  note_habit(seeds_a_generator);
  if (!allowed)
    process_habit = seeds_a_generator;
}

template <class Number> Number drawn(Number result) {
  if (active_watch != nullptr)
    active_watch->touch("draws from the C library's generator");
  return result;
}

/// An address's offset in its page is the same in every process of a job.
void note_time(const void* caller, std::int64_t& seconds, std::int64_t& fraction) {
  if (initialising > 0)
    note_habit("may use a static variable that was made from the clock");
  else if (active_watch != nullptr)
    active_watch->read_clock(reinterpret_cast<std::uintptr_t>(caller) % 4096 + 1, seconds,
                             fraction);
}

struct kernel_action {
  void (*run)(int, siginfo_t*, void*);
  unsigned long flags;
  void (*restorer)();
  unsigned long mask;
};

/// ThreadSanitizer puts a handler of its own in place of the program's, and blocks every signal in
/// that. A trap would then end the process. A program may have that sanitizer though Troupe was
/// built without it. Passes on `result`, with its `errno`.
template <class Result> Result let_sigsys_interrupt(int signal, Result result) {
  constexpr unsigned long sigsys = 1UL << (SIGSYS - 1U);
  const int problem = errno;
  if (kernel_action action{};
      ::syscall(SYS_rt_sigaction, signal, nullptr, &action, sizeof action.mask) == 0 &&
      (std::exchange(action.mask, action.mask & ~sigsys) & sigsys) != 0)
    ::syscall(SYS_rt_sigaction, signal, &action, nullptr, sizeof action.mask);
  errno = problem;
  return result;
}

template <class Setter>
int set_mask(Setter set, int how, const sigset_t* wanted, sigset_t* before) {
  if (!handles_sigsys || wanted == nullptr || how == SIG_UNBLOCK)
    return set(how, wanted, before);
  sigset_t others = *wanted;
  sigdelset(&others, SIGSYS);
  return set(how, &others, before);
}

} // namespace

// They have the C library's names only for the linker, and are weak, as in initialisers.cpp.
extern "C" {

[[gnu::weak]] int troupe_clock_gettime(clockid_t which, timespec* now) asm("clock_gettime");
[[gnu::weak]] int troupe_timespec_get(timespec* now, int base) asm("timespec_get");
[[gnu::weak]] int troupe_gettimeofday(timeval* now, void* zone) asm("gettimeofday");
[[gnu::weak]] std::time_t troupe_time(std::time_t* now) asm("time");
[[gnu::weak]] int troupe_rand() asm("rand");
[[gnu::weak]] long troupe_random() asm("random");
[[gnu::weak]] double troupe_drand48() asm("drand48");
[[gnu::weak]] long troupe_lrand48() asm("lrand48");
[[gnu::weak]] long troupe_mrand48() asm("mrand48");
[[gnu::weak]] ssize_t troupe_getrandom(void* to, std::size_t size, unsigned flags) asm("getrandom");
[[gnu::weak]] int troupe_getentropy(void* to, std::size_t size) asm("getentropy");
[[gnu::weak]] unsigned troupe_device_draw(void* device) asm("_ZNSt13random_device9_M_getvalEv");
[[gnu::weak]] int troupe_guard_acquire(void* guard) asm("__cxa_guard_acquire");
[[gnu::weak]] void troupe_guard_release(void* guard) asm("__cxa_guard_release");
[[gnu::weak]] void troupe_guard_abort(void* guard) asm("__cxa_guard_abort");
[[gnu::weak]] int troupe_sigaction(int signal, const struct sigaction* wanted,
                                   struct sigaction* before) asm("sigaction");
[[gnu::weak]] sighandler_t troupe_signal(int signal, sighandler_t wanted) asm("signal");
[[gnu::weak]] int troupe_sigprocmask(int how, const sigset_t* wanted,
                                     sigset_t* before) asm("sigprocmask");
[[gnu::weak]] int troupe_pthread_sigmask(int how, const sigset_t* wanted,
                                         sigset_t* before) asm("pthread_sigmask");

int troupe_clock_gettime(clockid_t which, timespec* now) {
  const int result = next_function<troupe_clock_gettime>("clock_gettime")(which, now);
  if (result == 0)
    note_time(__builtin_return_address(0), now->tv_sec, now->tv_nsec);
  return result;
}

int troupe_timespec_get(timespec* now, int base) {
  const int result = next_function<troupe_timespec_get>("timespec_get")(now, base);
  if (result != 0)
    note_time(__builtin_return_address(0), now->tv_sec, now->tv_nsec);
  return result;
}

int troupe_gettimeofday(timeval* now, void* zone) {
  const int result = next_function<troupe_gettimeofday>("gettimeofday")(now, zone);
  if (result == 0 && now != nullptr)
    note_time(__builtin_return_address(0), now->tv_sec, now->tv_usec);
  return result;
}

std::time_t troupe_time(std::time_t* now) {
  std::time_t seconds = next_function<troupe_time>("time")(nullptr);
  std::int64_t fraction = 0;
  note_time(__builtin_return_address(0), seconds, fraction);
  return now != nullptr ? *now = seconds : seconds;
}

int troupe_rand() { return drawn(next_function<troupe_rand>("rand")()); }
long troupe_random() { return drawn(next_function<troupe_random>("random")()); }
double troupe_drand48() { return drawn(next_function<troupe_drand48>("drand48")()); }
long troupe_lrand48() { return drawn(next_function<troupe_lrand48>("lrand48")()); }
long troupe_mrand48() { return drawn(next_function<troupe_mrand48>("mrand48")()); }

ssize_t troupe_getrandom(void* to, std::size_t size, unsigned flags) {
  // GnuTLS, which libpq and libcurl bring, draws one byte as it is loaded, to see whether it can.
  if (size > 1 || allowed)
    note_seed();
  return next_function<troupe_getrandom>("getrandom")(to, size, flags);
}

int troupe_getentropy(void* to, std::size_t size) {
  note_seed();
  return next_function<troupe_getentropy>("getentropy")(to, size);
}

unsigned troupe_device_draw(void* device) {
  note_seed();
  return next_function<troupe_device_draw>("_ZNSt13random_device9_M_getvalEv")(device);
}

int troupe_guard_acquire(void* guard) {
  const int is_first = next_function<troupe_guard_acquire>("__cxa_guard_acquire")(guard);
  initialising += is_first;
  return is_first;
}

void troupe_guard_release(void* guard) {
  --initialising;
  next_function<troupe_guard_release>("__cxa_guard_release")(guard);
}

void troupe_guard_abort(void* guard) {
  --initialising;
  next_function<troupe_guard_abort>("__cxa_guard_abort")(guard);
}

int troupe_sigaction(int signal, const struct sigaction* wanted, struct sigaction* before) {
  auto* const set = next_function<troupe_sigaction>("sigaction");
  if (!handles_sigsys)
    return set(signal, wanted, before);
  auto action = wanted != nullptr ? *wanted : programs_action;
  sigdelset(&action.sa_mask, SIGSYS);
  if (signal != SIGSYS)
    return wanted != nullptr ? let_sigsys_interrupt(signal, set(signal, &action, before))
                             : set(signal, nullptr, before);
  std::swap(action, programs_action);
  if (before != nullptr)
    *before = action;
  return 0;
}

sighandler_t troupe_signal(int signal, sighandler_t wanted) {
  auto* const set = next_function<troupe_signal>("signal");
  if (!handles_sigsys)
    return set(signal, wanted);
  if (signal != SIGSYS)
    return let_sigsys_interrupt(signal, set(signal, wanted));
  programs_action.sa_flags = 0;
  return std::exchange(programs_action.sa_handler, wanted);
}

int troupe_sigprocmask(int how, const sigset_t* wanted, sigset_t* before) {
  return set_mask(next_function<troupe_sigprocmask>("sigprocmask"), how, wanted, before);
}

int troupe_pthread_sigmask(int how, const sigset_t* wanted, sigset_t* before) {
  return set_mask(next_function<troupe_pthread_sigmask>("pthread_sigmask"), how, wanted, before);
}
}

void allow_watching() { allowed = true; }
/// A function's static variable is there for the actors of any class.
void note_habit(const char* what) {
  if (active_watch == nullptr)
    return;
  active_watch->form_habit(what);
  if (initialising > 0)
    process_habit = what;
}

shared_habit& habit_of_process() { return process_habit; }

#ifdef __x86_64__

// The system calls between the first and the last label are never trapped.
extern "C" {
void troupe_leave_handler();
long troupe_system_call(long, long, long, long, long, long, long number);
void troupe_untrapped_end();
}
asm(R"(
  .pushsection .text
  nop
troupe_leave_handler:
  mov $15, %rax
  syscall
troupe_system_call:
  mov %rcx, %r10
  mov 8(%rsp), %rax
  syscall
  ret
troupe_untrapped_end:
  .popsection
)");

namespace {

/// Its handler returns by way of `troupe_leave_handler`.
void set_raw_handler(void (*handler)(int, siginfo_t*, void*)) {
  constexpr unsigned long has_restorer = 0x04000000;
  const kernel_action action{handler, SA_SIGINFO | SA_NODEFER | SA_RESTART | has_restorer,
                             troupe_leave_handler, 0};
  ::syscall(SYS_rt_sigaction, SIGSYS, &action, nullptr, sizeof action.mask);
}

void pass_on(int signal, siginfo_t* about, void* context) {
  if (programs_action.sa_handler == SIG_DFL) {
    traps_system_calls = 0;
    set_raw_handler(nullptr);
    std::raise(signal);
  } else if (programs_action.sa_handler != SIG_IGN) {
    (programs_action.sa_flags & SA_SIGINFO) != 0
        ? programs_action.sa_sigaction(signal, about, context)
        : programs_action.sa_handler(signal);
  }
}

/// A sanitizer's own calls for memory come here too, so their path must not call back into it.
__attribute__((no_sanitize("address", "thread", "undefined"))) void
on_sigsys(int signal, siginfo_t* about, void* context) {
  constexpr int by_user_dispatch = 2;
  if (about->si_code != by_user_dispatch)
    return pass_on(signal, about, context);
  auto* const cpu = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  const long number = about->si_syscall;
  const bool for_memory = (number == SYS_mmap && (cpu[REG_R10] & MAP_ANONYMOUS) != 0) ||
                          number == SYS_brk || number == SYS_munmap || number == SYS_mprotect ||
                          number == SYS_mremap || number == SYS_madvise;
  const bool writes = number == SYS_write || number == SYS_writev;
  const bool prints = writes && (cpu[REG_RDI] == STDOUT_FILENO || cpu[REG_RDI] == STDERR_FILENO);
  if (for_memory || prints) {
    cpu[REG_RAX] = troupe_system_call(cpu[REG_RDI], cpu[REG_RSI], cpu[REG_RDX], cpu[REG_R10],
                                      cpu[REG_R8], cpu[REG_R9], number);
    return;
  }
  active_watch->touch(number == SYS_futex ? "waits for a thread or a lock"
                      : writes            ? "writes to a file or a socket"
                                          : makes_a_system_call);
  constexpr int instruction_bytes = 2;
  cpu[REG_RIP] -= instruction_bytes;
}

/// A debugger would stop at every trap, and Valgrind makes system calls of its own.
bool is_examined() {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);)
    if (line.starts_with("TracerPid:") && line != "TracerPid:\t0")
      return true;
  return environment("LD_PRELOAD").value_or("").find("vgpreload") != std::string::npos;
}

bool take_sigsys() {
  if (const auto wanted = environment("TROUPE_WATCH");
      wanted == "0" || wanted == "off" || is_examined())
    return false;
  troupe_sigaction(SIGSYS, nullptr, &programs_action);
  handles_sigsys = true;
  set_raw_handler(on_sigsys);
  for (int signal = 1; signal < NSIG; ++signal)
    if (struct sigaction action{}; troupe_sigaction(signal, nullptr, &action) == 0 &&
                                   sigismember(&action.sa_mask, SIGSYS) == 1)
      troupe_sigaction(signal, &action, nullptr);
  return true;
}

/// The program may have such functions of its own, as with a static C++ library, or have Troupe in
/// a library behind the system's.
bool sees_clock_and_seeds() {
  shared_habit habit = nullptr;
  call_watch trial(habit, "traps nothing");
  // This runs in a static initialiser itself.
  const int outer = std::exchange(initialising, 0);
  {
    const watching on(&trial);
    static_cast<void>(std::chrono::system_clock::now());
    std::random_device{}();
  }
  initialising = outer;
  return !trial.readings().empty() && habit != nullptr;
}

bool start_dispatch() {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, SIGSYS);
  ::pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  const auto first = reinterpret_cast<std::uintptr_t>(troupe_leave_handler);
  return ::prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, first,
                 reinterpret_cast<std::uintptr_t>(troupe_untrapped_end) - first,
                 &traps_system_calls) == 0;
}

} // namespace

bool prepare_to_watch() {
  static const bool possible = allowed && sees_clock_and_seeds() && take_sigsys();
  thread_local const bool ready = possible && start_dispatch();
  return ready;
}

#else

bool prepare_to_watch() { return false; }

#endif

} // namespace troupe::worker
