/// What is stored of a job that can resume: a header, and numbered **streams** of bytes.
///
/// The header's key is "H". A stream is in pieces, whose keys are "P" and then its number and the
/// piece's offset, each as 64 bits in big-endian order. No piece is ever replaced, so a commit may
/// take many transactions, and counts with the last, which has the header.
#pragma once

#include <troupe/detail/bridge.hpp>

#include "protocol/durable.hpp"
#include "storage/table.hpp"

namespace troupe::storage {

constexpr table_kind jobs_table{"jobs", 1, "resumable and submitted jobs"};

/// From 1.
using stream_number = std::uint64_t;

struct record_summary {
  /// The stream that says what the others are, and its length.
  stream_number log = 0;
  std::uint64_t log_bytes = 0;
  stream_number last_stream = 0;
  /// Of all streams.
  std::uint64_t bytes = 0;
  /// Tasks and calls.
  std::uint64_t finished = 0;
  protocol::wall_time time = 0;
};

struct job_header {
  object_id job{};
  protocol::program_name program{};
  /// As `digest_of_functions`.
  std::uint64_t functions = 0;
  /// How many drivers it has had.
  std::uint32_t runs = 0;
  record_summary summary{};
};

struct record_piece {
  stream_number stream;
  std::uint64_t offset;
  detail::pinned_bytes bytes;
};

struct record_commit {
  static constexpr std::size_t longest_piece = 4 * limits::mib;

  std::vector<record_piece> pieces{};
  std::vector<change> erased{};
  record_summary summary{};

  void erase(stream_number whole);
  void erase(stream_number stream, std::uint64_t offset);
};

/// Its functions throw `error`, and those that read also `codec::malformed`. One that writes may
/// then be called again.
class job_record {
public:
  using piece_visitor = std::function<void(stream_number, std::uint64_t, std::string_view)>;

  explicit job_record(table& rows) : rows_(rows) {}

  static constexpr const char* header_key = "H";
  /// Nothing if there is no record.
  std::optional<job_header> read_header();
  /// In order, of all streams or of that one.
  void read_pieces(const piece_visitor& visit, std::optional<stream_number> only = {});

  /// Starts a run, and erases what the last has left `stale`.
  void open(job_header header, const std::vector<change>& stale);
  void write(const record_commit& next);
  void remove();

private:
  table& rows_;
  job_header header_;
};

} // namespace troupe::storage
