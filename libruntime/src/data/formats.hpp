/// What the dispatcher stores. Keys and values are these records in the flat codec, beside the
/// receipts of coordination/formats.hpp.
///
/// A change to any of them, or to the records inside them, is a new format: it needs the next
/// version, and a migration. `dispatch_restart_test.cpp` holds the bytes of each released one.
#pragma once

#include "data/words.hpp"

namespace troupe::data {

/// Version 1 had no rows of the kinds `reader` and `claim`, and is read as it is.
constexpr int format_version = 2;

/// Rows are read in this order, which has each behind what it belongs to.
enum class row_kind : char {
  /// The last number that went into an id.
  counter = 'C',
  /// A `stored_dataset`, under its name.
  dataset = 'D',
  /// A definition, as its own bytes, likewise.
  definition = 'E',
  /// `job_options`, under the job's id.
  job = 'J',
  /// A `worker_info`, under its encoded pool and name.
  worker = 'W',
  /// A `stored_iteration`, under its id. The next two are under theirs too.
  iteration = 'i',
  client = 'k',
  task = 't',
  /// A `stored_lease`, under its iteration's id and its split.
  lease = 'u',
  /// A `stored_reader`, under its client's id.
  reader = 'l',
  /// A `stored_claim`, under its client's id and its split.
  claim = 'v',
};

struct row_key {
  row_kind kind;
  std::uint64_t id = 0;
  std::string name{};
  split_id split{};
};

struct stored_dataset {
  dataset_metadata metadata{};
  std::uint64_t fingerprint = 0;
  /// Its id was requested, so it stays until it is removed.
  bool kept = false;
};

struct source_position {
  std::uint64_t repetition = 0;
  std::uint64_t next = 0;
};

struct stored_iteration {
  job_id job{};
  std::uint64_t repetition = 0;
  std::vector<source_position> sources{};
  std::uint64_t newest_lease = 0;
  std::uint64_t splits_done = 0;
  /// Read by clients that have gone.
  std::uint64_t elements = 0;
  bool finished = false;
  std::string problem{};
  std::optional<int> lost_consumer{};
};

struct stored_client {
  iteration_id iteration{};
  int consumer = 0;
  std::int64_t timeout_ms = 0;
};

/// The last two are kept only to answer a later run of the same work.
enum class reader_state : std::uint8_t { reading, stopped, released, given_up };

struct stored_reader {
  ds::reader_identity identity{};
  reader_state state = reader_state::reading;
};

/// The part of a split that a client has had.
struct stored_claim {
  std::uint64_t from = 0;
  /// Where it stopped, if the rest has been left to others.
  std::optional<std::uint64_t> until{};
};

struct stored_task {
  iteration_id iteration{};
  std::string worker{};
  /// Empty while the consumers have yet to agree on it.
  std::optional<std::uint64_t> starting_round{};
  bool complete = false;
  int shard = 0;
  int shards = 1;
};

/// A split that has been issued, and not read to its end.
struct stored_lease {
  /// None while it waits to be issued again.
  task_id task{};
  /// It is issued again for this client alone, which may have had more of it than `position`.
  client_id client{};
  int lane = 0;
  std::uint64_t serial = 0;
  std::uint64_t position = 0;
};

} // namespace troupe::data
