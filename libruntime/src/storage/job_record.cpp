#include "storage/job_record.hpp"

#include "core/codec.hpp"
#include "protocol/durable_parts.hpp"

namespace troupe::storage {
namespace {

constexpr std::string_view pieces = "P";

std::string key_of_stream(stream_number stream) {
  std::string key(pieces);
  protocol::append_to_key(key, stream);
  return key;
}

std::string key_of_piece(stream_number stream, std::uint64_t offset) {
  auto key = key_of_stream(stream);
  protocol::append_to_key(key, offset);
  return key;
}

} // namespace

void record_commit::erase(stream_number whole) {
  erased.push_back({key_of_stream(whole), std::nullopt, true});
}

void record_commit::erase(stream_number stream, std::uint64_t offset) {
  erased.push_back({key_of_piece(stream, offset)});
}

std::optional<job_header> job_record::read_header() {
  const std::lock_guard lock(rows_.in_use);
  if (const auto bytes = rows_.get(header_key))
    return codec::decode<job_header>(*bytes);
  if (rows_.has_prefix(std::string(pieces)))
    throw codec::malformed();
  return std::nullopt;
}

void job_record::read_pieces(const piece_visitor& visit, std::optional<stream_number> only) {
  rows_.read_in_turns(
      [&](std::string_view key, std::string_view bytes) {
        visit(protocol::number_in_key(key, pieces.size()),
              protocol::number_in_key(key, pieces.size() + sizeof(stream_number)), bytes);
      },
      only ? key_of_stream(*only) : std::string(pieces));
}

void job_record::open(job_header header, const std::vector<change>& stale) {
  header_ = std::move(header);
  write({.erased = stale, .summary = header_.summary});
}

void job_record::write(const record_commit& next) {
  std::vector<change> changes;
  std::size_t bytes = 0;
  for (const auto& each : next.pieces) {
    if (bytes >= 3 * record_commit::longest_piece) {
      rows_.commit_in_turn(std::exchange(changes, {}));
      bytes = 0;
    }
    changes.push_back({key_of_piece(each.stream, each.offset), std::string(each.bytes.data)});
    bytes += each.bytes.data.size();
  }
  changes.insert(changes.end(), next.erased.begin(), next.erased.end());
  header_.summary = next.summary;
  changes.push_back({header_key, codec::encode(header_)});
  rows_.commit_in_turn(changes);
}

void job_record::remove() { rows_.commit_in_turn({{"", std::nullopt, true}}); }

} // namespace troupe::storage
