/// Simulated threads, which take turns on the one real thread.
#pragma once

#include "sim/world.hpp"

namespace sim::thread {

void start(process& owner, action body);

/// Whether the caller is such a thread. The rest is only for one.
bool inside();

/// Lets time pass, as computing or sleeping would.
void spend(span length);

/// Waits for `wake(address)`, or the deadline.
void sleep(const void* address, instant deadline);
void wake(const void* address);

[[noreturn]] void hang();

std::size_t stack_used();

} // namespace sim::thread
