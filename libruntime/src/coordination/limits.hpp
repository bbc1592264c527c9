/// The limits that docs/coordination.md states.
#pragma once

#include "core/limits.hpp"

namespace troupe::limits {

constexpr std::size_t key_bytes = 4 * kib;
constexpr std::size_t key_value_bytes = 16 * mib;
/// All keys and values, those of groups too, and members' devices.
constexpr std::size_t coordination_bytes = gib;
/// What each of those counts for, besides its own bytes.
constexpr std::size_t entry_overhead = 256;
constexpr std::size_t groups = 10'000;
constexpr int group_members = 100'000;
/// The devices of all of a group's members.
constexpr std::size_t device_bytes = 16 * mib;
/// The message of `report_error` is cut here, as every member gets it.
constexpr std::size_t report_bytes = 4 * kib;
constexpr std::size_t waiting_calls = 100'000;
/// The finished barriers that a group remembers.
constexpr std::size_t finished_barriers = 10'000;

constexpr std::chrono::milliseconds least_heartbeat_timeout{100};
constexpr std::chrono::hours wait_for_all{1};
/// How long finished barriers, unused groups and the replies of vanished clients are kept.
constexpr std::chrono::hours coordination_retention{1};
/// What a restarted head adds to members' timeouts, for them to find it again.
constexpr std::chrono::seconds redial_grace{10};

} // namespace troupe::limits
