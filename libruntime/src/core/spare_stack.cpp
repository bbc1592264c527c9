// Further stacks for a recursion that is as deep as a user's data.
#include <exception>
#include <memory>
#include <new>
#include <utility>

#include <sys/mman.h>
#include <ucontext.h>

#include <troupe/detail/buffer.hpp>

#include "core/limits.hpp"

namespace troupe::detail {
namespace {

constexpr std::size_t stack_bytes = 8 * limits::mib;
/// What a type's own `serialize` may use, between one pointer and the next.
constexpr std::size_t margin = limits::mib;

struct spare_stack {
  void (*body)(void*);
  void* argument;
  std::uintptr_t lowest;
  std::exception_ptr thrown{};
};

/// The one that this thread is on, if any.
thread_local spare_stack* present = nullptr;

void run_body() {
  try {
    present->body(present->argument);
  } catch (...) {
    present->thrown = std::current_exception();
  }
}

} // namespace

void with_stack_to_spare(void (*body)(void*), void* argument) {
  const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  if (present != nullptr && here - present->lowest > margin)
    return body(argument);
  void* bytes = ::mmap(nullptr, stack_bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (bytes == MAP_FAILED)
    throw std::bad_alloc();
  spare_stack next{body, argument, reinterpret_cast<std::uintptr_t>(bytes)};
  // On the heap, as they would take most of each level's frame.
  const auto caller = std::make_unique<ucontext_t>();
  const auto callee = std::make_unique<ucontext_t>();
  ::getcontext(callee.get());
  callee->uc_stack = {bytes, 0, stack_bytes};
  callee->uc_link = caller.get();
  ::makecontext(callee.get(), run_body, 0);
  auto* const outer = std::exchange(present, &next);
  ::swapcontext(caller.get(), callee.get());
  present = outer;
  ::munmap(bytes, stack_bytes);
  if (next.thrown)
    std::rethrow_exception(next.thrown);
}

} // namespace troupe::detail
