/// What the parts of coordination share: the protocol's names, and how messages put them.
#pragma once

#include <chrono>
#include <string>

#include "coordination/limits.hpp"
#include "core/time.hpp"
#include "protocol/coordination.hpp"

namespace troupe::coordinator {

using namespace protocol::co;
using protocol::outbox;
using protocol::co::alarm;
using protocol::co::pause;

/// Such as "barrier 'step' (generation 3)".
std::string describe(const barrier_name& name);

/// Its message, and whose that is if a member wrote it.
std::string describe(const status& cause);

/// Such as "2.5 s".
std::string in_seconds(std::chrono::nanoseconds length);

inline std::chrono::nanoseconds from_ms(std::uint64_t count) {
  return bounded(std::chrono::duration<double, std::milli>(count));
}

inline std::uint64_t to_ms(std::chrono::nanoseconds length) {
  return static_cast<std::uint64_t>(std::chrono::ceil<std::chrono::milliseconds>(length).count());
}

/// The first instant in a set of pairs that start with one, or the end of time.
template <class Deadlines> instant earliest(const Deadlines& all) {
  return all.empty() ? instant::max() : all.begin()->first;
}

/// Listing the keys below it shows whether a group exists, and counts as a use of it.
constexpr const char* unused_key = "troupe/none";

/// The service is swept this often, and counts sweeps to see what is past its retention.
constexpr std::chrono::minutes sweep_period{1};
constexpr std::uint64_t retained_sweeps = limits::coordination_retention / sweep_period;

} // namespace troupe::coordinator
