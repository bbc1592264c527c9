#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "gang/outlet.hpp"

namespace troupe::gangs {

/// What a message is part of.
enum class call : std::uint32_t { send, barrier, broadcast, all_gather, all_reduce, save, hello };

/// What its receiver must expect, if the ranks' calls match.
struct heading {
  call of = call::send;
  /// For `hello`, the sender. For `all_reduce`, 1 if the vectors are large.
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
  explicit inlet(std::unique_ptr<net::stream> link)
      : link_(std::move(link)), awaits_ring_(!link_->secured()) {}

  /// Cleared while this rank and the sender may both be writing one collective's messages.
  bool is_limited = true;

  /// Reads without waiting. Past a limit it leaves the sender waiting, unless `wanted` has yet to
  /// come.
  void read(std::optional<call> wanted = {});
  bool has_ring() const { return ring_ != nullptr; }
  bool ring_has_piece() const { return ring_->has_piece(); }

  /// What to poll for more. False if there is some already.
  bool prepare_to_sleep(pollfd& watched, bool even_if_full);
  /// Reads what has come.
  void wake_up(bool was_called);

  void add(message whole);
  /// The next that was sent by `send`, or else the next of any collective.
  std::optional<message> take(call wanted);

  /// Set once it has said hello.
  std::optional<int> sender() const { return sender_; }
  bool closed() const { return closed_ && !(ring_ && ring_->has_piece()); }
  /// So far, and not counting the hello.
  std::uint64_t messages() const { return messages_; }
  std::uint64_t bytes_read() const { return bytes_read_; }

private:
  std::deque<message>& queue_of(call kind) { return queues_.at(kind == call::send ? 0 : 1); }
  bool full() const;
  bool wants_more(std::optional<call> wanted) {
    return wanted ? queue_of(*wanted).empty() : !full();
  }
  void accept_ring();
  void read_ring(std::optional<call> wanted);
  void read_socket(std::optional<call> wanted);
  void close();
  void absorb(std::string_view bytes);

  struct ring_leaver {
    void operator()(ring* own) const {
      own->leave();
      std::default_delete<ring>()(own);
    }
  };

  std::unique_ptr<net::stream> link_;
  /// A sender on this node first says whether it has one.
  bool awaits_ring_ = false;
  std::unique_ptr<ring, ring_leaver> ring_;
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
