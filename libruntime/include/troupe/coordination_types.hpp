/// The plain values of <troupe/coordination.hpp>.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace troupe::coordination {

/// Why a call or a member failed. The names and numbers are gRPC's.
enum class code : std::uint8_t {
  ok = 0,
  cancelled = 1,
  unknown = 2,
  invalid_argument = 3,
  deadline_exceeded = 4,
  not_found = 5,
  already_exists = 6,
  permission_denied = 7,
  resource_exhausted = 8,
  failed_precondition = 9,
  aborted = 10,
  out_of_range = 11,
  unimplemented = 12,
  internal = 13,
  unavailable = 14,
  data_loss = 15,
  unauthenticated = 16,
};

/// Such as "deadline_exceeded".
std::string to_string(code which);

/// So many members of one kind, numbered from 0.
struct job {
  std::string name{};
  int size = 0;
  /// The other members are not told when one of these fails. Its barriers still fail.
  bool recoverable = false;

  bool operator==(const job&) const = default;
};

/// The job of the groups that `troupe launch` and `troupe barrier` use.
inline constexpr const char* ranks_job = "rank";

struct member_id {
  std::string job{};
  int index = 0;

  auto operator<=>(const member_id&) const = default;
};

/// Such as "worker/3".
std::string to_string(const member_id& id);

struct status {
  coordination::code code = coordination::code::ok;
  std::string message{};
  /// The member whose failure this is, or follows from.
  std::optional<member_id> origin{};
  /// The code and message are those that it gave to `report_error`.
  bool reported = false;

  bool ok() const { return code == coordination::code::ok; }
};

enum class member_state : std::uint8_t { disconnected, connected, failed };

struct member_report {
  member_id id{};
  member_state state = member_state::disconnected;
  /// Why it failed, if it has.
  status error{};
};

struct group_summary {
  std::string name{};
  int members = 0;
  int connected = 0;
  int failed = 0;
  /// Calls that wait for a key, a barrier or the other members.
  int waiting = 0;
};

/// One of the descriptions that a member gave to `wait_for_all`.
struct device {
  member_id owner{};
  std::string description{};

  bool operator==(const device&) const = default;
};

struct entry {
  std::string key{};
  std::string value{};

  bool operator==(const entry&) const = default;
};

} // namespace troupe::coordination
