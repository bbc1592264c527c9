/// The untyped calls behind timers, monitors, promises, streams and channels.
#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <typeinfo>

#include <troupe/detail/bridge.hpp>

namespace troupe::detail {

/// When a call that gives no ordinary ref is made. With neither of the first two, at once.
struct call_timing {
  std::optional<duration> delay{};
  const handle* trigger = nullptr;
  bool repeats = false;
};
handle call(request& call, const handle& actor, const call_timing& timing);

handle own_actor(const std::type_info& type);
handle monitor(const handle& actor);
handle timer(duration delay);
/// With `owned`, the work behind it is cancelled at the deadline, or with the ref that this gives.
handle within(const handle& target, duration timeout, bool owned);
/// From a ref whose value is a ref, to the value of that.
handle unwrap(const handle& outer);
void on_ready(const handle& target, std::function<void()> action);

/// Something that its holders may write to, and the key that only they hold. Both are empty while
/// a value is being read, which then gives them.
struct keyed {
  handle key;
  handle target;
};
keyed new_promise();
void fulfil(const handle& promise, writer& value);
void reject(const handle& promise, const std::exception_ptr& problem);
/// For a base of an exception: the whole of it if that is being handled, or else its text.
std::exception_ptr unsliced(const std::exception& problem);

keyed new_channel();
void send(const handle& channel, writer& element);
void close(const handle& channel);
std::uint64_t channel_size(const handle& channel);

handle open_stream(bool for_durable_actor);

/// Takes the elements that one run of a task or method yields.
class stream_sink {
public:
  explicit stream_sink(object_id stream);

  /// False if the run may as well end.
  bool is_wanted() const { return sends_ || must_finish_; }
  /// A task may wait here for its reader.
  void add(writer& element);
  void finish() const;

private:
  void await_room();

  object_id stream_;
  bool sends_ = false;
  bool must_finish_ = true;
  std::uint64_t position_ = 0;
  /// What earlier runs have sent, and this one must repeat.
  std::uint64_t known_ = 0;
  std::uint64_t known_digest_ = 0;
  std::uint64_t digest_ = 0;
  /// Since `room_` was asked for.
  std::uint64_t window_elements_ = 0;
  std::uint64_t window_bytes_ = 0;
  handle room_;
};

} // namespace troupe::detail
