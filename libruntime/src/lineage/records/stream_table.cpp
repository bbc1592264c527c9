#include "lineage/records/stream_table.hpp"

namespace troupe::lineage {
namespace {

std::uint64_t size_of(const stream_table::extent& any) {
  return any.starts.empty() ? 0 : any.end - any.starts.front();
}

} // namespace

void stream_table::adopt(stream_number number, extent known) {
  bytes_ += size_of(known);
  streams_[number] = std::move(known);
}

auto stream_table::extent_of(stream_number& number) -> extent& {
  if (number == 0)
    number = ++last_;
  return streams_[number];
}

void stream_table::append(stream_number& number, const detail::pinned_bytes& bytes) {
  auto& own = extent_of(number);
  for (auto left = bytes.data; !left.empty();) {
    const auto piece = left.substr(0, storage::record_commit::longest_piece);
    next.pieces.push_back({number, own.starts.emplace_back(own.end), {piece, bytes.pin}});
    own.end += piece.size();
    left.remove_prefix(piece.size());
  }
  bytes_ += bytes.data.size();
}

void stream_table::append(stream_number& number, std::string bytes) {
  const auto kept = std::make_shared<const std::string>(std::move(bytes));
  append(number, detail::pinned_bytes{*kept, kept});
}

stored_log stream_table::save(stream_number& number, std::uint64_t begin,
                              const std::function<std::string(std::uint64_t)>& read) {
  // A shorter one is written again with each change, which costs less than a row of its own.
  constexpr std::size_t shortest_piece = 2 * limits::kib;
  const auto known = streams_.find(number);
  if (known != streams_.end() && known->second.end <= begin)
    erase(number);
  if (!streams_.contains(number))
    number = 0;
  const auto end = number != 0 ? streams_.at(number).end : begin;
  auto tail = read(end);
  if (number == 0 && tail.size() < shortest_piece)
    return {0, begin, begin, std::move(tail)};
  auto& own = extent_of(number);
  own.is_counted = true;
  own.end = end;
  if (tail.size() >= shortest_piece)
    append(number, std::exchange(tail, {}));
  for (; own.starts.size() > 1 && own.starts[1] <= begin; own.starts.pop_front()) {
    next.erase(number, own.starts[0]);
    bytes_ -= own.starts[1] - own.starts[0];
  }
  return {number, begin, own.end, std::move(tail)};
}

stored_log stream_table::save(paged_log& log, std::uint64_t begin) {
  return save(log.stream, begin, [&](std::uint64_t from) { return log.bytes_from(from); });
}

stored_log stream_table::save(stream_number& number, const std::vector<object_id>& ids) {
  const std::string_view all(reinterpret_cast<const char*>(ids.data()),
                             ids.size() * sizeof(object_id));
  return save(number, 0, [&](std::uint64_t from) { return std::string(all.substr(from)); });
}

void stream_table::erase(stream_number number) {
  if (const auto gone = streams_.extract(number)) {
    bytes_ -= size_of(gone.mapped());
    next.erase(number);
  }
}

void stream_table::begin_census() {
  for (auto& [number, each] : streams_)
    each.is_counted = false;
}

void stream_table::end_census() {
  for (auto each = streams_.begin(); each != streams_.end();)
    if (const auto& [number, own] = *each++; !own.is_counted)
      erase(number);
}

std::vector<object_id> ids_in(const stored_log& log) {
  std::vector<object_id> ids(log.tail.size() / sizeof(object_id));
  std::copy_n(log.tail.data(), ids.size() * sizeof(object_id), reinterpret_cast<char*>(ids.data()));
  return ids;
}

} // namespace troupe::lineage
