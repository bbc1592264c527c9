#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "net/stream.hpp"

namespace troupe::gangs {

/// What a message is part of.
enum class call : std::uint32_t { send, barrier, broadcast, all_gather, all_reduce, save, hello };

/// What its receiver must expect, if the ranks' calls match.
struct heading {
  call of = call::send;
  /// For `hello`, the sender.
  std::int32_t root = 0;
  std::uint64_t type = 0;

  friend bool operator==(const heading&, const heading&) = default;
};

/// On a link, each message is this and then its bytes. The first is a `hello`.
struct message_header {
  heading about;
  std::uint64_t size;
};

struct message {
  heading about;
  std::string bytes;
};

/// What has come from one rank, and the link that it comes by.
class inlet {
public:
  inlet() = default;
  explicit inlet(std::unique_ptr<net::stream> link) : link_(std::move(link)) {}

  /// Reads without waiting. Past a limit it leaves the sender waiting, unless `wanted` has yet to
  /// come.
  void read(std::optional<call> wanted = {});
  /// The socket to wait on, or -1 if there is nothing to read from it.
  int socket(bool even_if_full) const;

  void add(message whole);
  /// The next that was sent by `send`, or else the next of any collective.
  std::optional<message> take(call wanted);

  /// Set once it has said hello.
  std::optional<int> sender() const { return sender_; }
  bool closed() const { return closed_; }
  /// So far, and not counting the hello.
  std::uint64_t messages() const { return messages_; }
  std::uint64_t bytes_read() const { return bytes_read_; }

private:
  std::deque<message>& queue_of(call kind) { return queues_.at(kind == call::send ? 0 : 1); }
  bool full() const;
  void absorb(std::string_view bytes);

  std::unique_ptr<net::stream> link_;
  std::optional<int> sender_;
  bool closed_ = false;
  std::array<std::deque<message>, 2> queues_;
  std::uint64_t queued_bytes_ = 0;
  std::uint64_t messages_ = 0;
  std::uint64_t bytes_read_ = 0;
  /// Of the message that is arriving.
  std::string header_;
  std::string body_;
};

} // namespace troupe::gangs
