/// The records between the coordination service and its clients.
///
/// A client numbers its calls, and sends those that are unanswered again by each new link. The
/// service keeps the reply to a call that changed something until the client says `forget`.
#pragma once

#include <troupe/coordination_types.hpp>

#include "protocol/batch.hpp"

namespace troupe::protocol::co {

using coordination::code;
using coordination::member_id;
using coordination::status;
using bytes_ptr = std::shared_ptr<const std::string>;

struct caller {
  /// Empty for the keys of the whole cluster.
  std::string group{};
  /// As `join` gave it. Zero for a caller that has not joined, or has left.
  std::uint64_t group_incarnation = 0;
  member_id member{};
  std::uint64_t incarnation = 0;
};

// What can be asked, with what the reply's `value` then holds.

struct create_group {
  /// Sorted by name, once the service has it.
  std::vector<coordination::job> jobs{};
  std::uint64_t heartbeat_ms = 0;
  std::uint64_t shutdown_ms = 0;
  bool rejoin = false;
  bool keep = false;

  bool operator==(const create_group&) const = default;
};
struct remove_group {};
/// A vector of `member_report`.
struct report_group {};
/// A vector of `group_summary`.
struct list_groups {};

/// A `welcome`, as for `heartbeat`.
struct join_group {};
struct heartbeat {};
struct welcome {
  std::uint64_t group_incarnation;
  std::uint64_t heartbeat_ms;
  /// It was connected already.
  bool again = false;
};
/// A vector of `device`.
struct wait_for_all {
  std::vector<std::string> devices{};
};
struct report_error {
  code why;
  std::string message;
};
struct reset_member {};
struct shut_down {};

struct barrier_name {
  /// Empty for that of `shut_down`.
  std::string id{};
  std::uint64_t generation = 0;

  auto operator<=>(const barrier_name&) const = default;
};
/// It has a value if the barrier had passed before.
struct arrive {
  barrier_name at{};
  std::vector<member_id> members{};
};
struct cancel_barrier {
  barrier_name which{};
};

struct put_key {
  std::string key;
  bytes_ptr value;
  bool replace = false;
};
/// The key's own.
struct get_key {
  std::string key;
  bool wait = true;
};
/// None: the reply has `entries`.
struct list_keys {
  std::string directory;
  bool values = true;
};
struct erase_keys {
  std::string key;
};

/// A barrier's deadline, as one of its callers has it. Both times are zero for none.
struct barrier_time {
  std::uint64_t left_ms = 0;
  std::uint64_t whole_ms = 0;
  /// It comes no later than the caller's own.
  bool binds = true;
};

template <class What> struct ask {
  std::uint64_t number = 0;
  caller from{};
  /// What is left of its timeout. Zero for none.
  std::uint64_t patience_ms = 0;
  What what{};
  /// What is left of the last `barrier_terms`, if it is sent again.
  std::optional<barrier_time> told{};
};

/// The first record of a link.
struct greet {
  object_id client;
  /// In order, the calls that it still wants answered.
  std::vector<std::uint64_t> pending;
};

/// The client has that reply, or no longer wants it.
struct forget {
  std::uint64_t number;
};

/// A heartbeat that is answered only by an `alarm`.
struct beat {
  caller from;
};

/// The client has read all up to a `pause`.
struct resume {};

struct listed_key {
  std::string key;
  bytes_ptr value;
};

struct reply {
  std::uint64_t number = 0;
  status outcome{};
  bytes_ptr value{};
  std::vector<listed_key> entries{};
  /// The service has a receipt for it.
  bool kept = false;
};

/// That call waits at a barrier. Its callers keep the deadline for a head that restarts.
struct barrier_terms {
  std::uint64_t number;
  barrier_time time;
};

/// That incarnation of a member has failed, or must know that another has.
struct alarm {
  std::uint64_t incarnation;
  status cause;
};

/// Answers `greet`, and is sent again whenever `trouble` changes.
struct reached {
  /// Why the service cannot store anything, if so.
  std::string trouble{};
};

/// Nothing more follows until `resume`.
struct pause {};

template <class T> bytes_ptr pack(const T& value) {
  return std::make_shared<const std::string>(codec::encode(value));
}

/// Throws `codec::malformed`.
template <class T> T unpack(const reply& answer) {
  return answer.value ? codec::decode<T>(*answer.value) : throw codec::malformed();
}

struct to_service
    : channel<greet, forget, beat, resume, ask<create_group>, ask<remove_group>, ask<report_group>,
              ask<list_groups>, ask<join_group>, ask<heartbeat>, ask<wait_for_all>,
              ask<report_error>, ask<reset_member>, ask<shut_down>, ask<arrive>,
              ask<cancel_barrier>, ask<put_key>, ask<get_key>, ask<list_keys>, ask<erase_keys>> {};

struct from_service : channel<reply, barrier_terms, alarm, reached, pause> {};

} // namespace troupe::protocol::co
