#include "gang/inlet.hpp"

#include <cstring>

namespace troupe::gangs {
namespace {

constexpr std::uint64_t most_queued = 64 * limits::mib;

std::uint64_t weight_of(const message& each) { return sizeof each + each.bytes.size(); }

} // namespace

bool inlet::full() const { return queued_bytes_ >= most_queued; }

int inlet::socket(bool even_if_full) const {
  return link_ && (even_if_full || !full()) ? link_->socket() : -1;
}

void inlet::read(std::optional<call> wanted) {
  std::array<char, 64 * limits::kib> buffer; // Not cleared, as this is hot.
  while (link_ && (wanted ? queue_of(*wanted).empty() : !full())) {
    const auto [count, now] = link_->read_some(buffer.data(), buffer.size());
    if (now == net::stream::state::closed) {
      link_.reset();
      closed_ = true;
    }
    if (now != net::stream::state::open)
      return;
    bytes_read_ += count;
    absorb({buffer.data(), count});
    // TLS gives a record at a time, and may hold more than its socket shows.
    if (count < buffer.size() && !link_->secured())
      return;
  }
}

void inlet::absorb(std::string_view bytes) {
  const auto fill = [&](std::string& part, std::uint64_t size) {
    const auto piece = bytes.substr(0, size - part.size());
    part += piece;
    bytes.remove_prefix(piece.size());
    return part.size() == size;
  };
  for (message_header header{}; fill(header_, sizeof header); header_.clear()) {
    std::memcpy(&header, header_.data(), sizeof header);
    body_.reserve(header.size);
    if (!fill(body_, header.size))
      return;
    if (header.about.of == call::hello)
      sender_ = header.about.root;
    else
      add({header.about, std::exchange(body_, {})});
  }
}

void inlet::add(message whole) {
  ++messages_;
  queued_bytes_ += weight_of(whole);
  queue_of(whole.about.of).push_back(std::move(whole));
}

std::optional<message> inlet::take(call wanted) {
  auto& queue = queue_of(wanted);
  if (queue.empty())
    return std::nullopt;
  auto next = std::move(queue.front());
  queue.pop_front();
  queued_bytes_ -= weight_of(next);
  return next;
}

} // namespace troupe::gangs
