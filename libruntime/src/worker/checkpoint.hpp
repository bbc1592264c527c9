/// An actor's saved state: its format, and when to take one.
///
/// A checkpoint is the eight letters "troupeck", the format's version and the id of the actor's
/// constructor as 32-bit numbers, the serialised state, and a 64-bit checksum of all of that.
///
/// A durable actor's has zero for the id, as another executable may load it. From version 2, its
/// state is in the stored form, and is followed by its `shape_table`. Then comes, for any actor,
/// the directory to which it has moved, or nothing. Each of these two ends with its length in
/// bytes, as a 32-bit number.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "core/functions.hpp"
#include "core/limits.hpp"
#include "core/shape_matcher.hpp"
#include "core/time.hpp"

namespace troupe::worker {

constexpr std::uint32_t checkpoint_version = 2;

/// `out` borrows from the state. Throws whatever the type's own code does.
void write_checkpoint(function_id constructor, const void* state, detail::writer& out,
                      bool portable = false, std::string_view directory = "");

/// Gives a new state, whose `after_restore` has yet to run. Throws `error` for damaged bytes,
/// before any of the type's code has run. Sets `changes` to how the state differs from the stored
/// one. `go_back` is first given the actor's directory, if it had moved.
void* read_checkpoint(function_id constructor, std::string_view bytes,
                      detail::shape_changes* changes = nullptr,
                      const std::function<void(const std::string&)>& go_back = nullptr);

/// The bytes of a durable actor's `shape_table`, which say in what form its state is stored. Empty
/// for version 1. This and the next two throw `error`.
std::string_view form_of_state(std::string_view checkpoint);

struct opened_state {
  /// As `form_of_state`.
  std::string_view form;
  /// It is at the start of the state, which has that length.
  detail::reader in;
  std::size_t length;
};

/// For a reader that lacks the actor's class.
opened_state open_stored_state(std::string_view checkpoint);
std::vector<detail::stored_shape> shapes_in(std::string_view form);

/// Decides when an actor is saved. Reads no clock.
class checkpoint_policy {
public:
  /// With `every` at zero, a checkpoint is due when a replay would take a second, or the log is
  /// twice the size of the state, but saving takes at most a tenth of the time. A small state costs
  /// less to save than to decide about, and is saved after every batch of calls.
  explicit checkpoint_policy(std::uint64_t every = 0) : every_(every) {}

  void constructed(std::uint64_t argument_bytes, std::chrono::nanoseconds took);
  void called(std::uint64_t argument_bytes, std::chrono::nanoseconds took);

  bool due(bool batch_ends, instant now) const;
  bool forbids_replay() const { return every_ == 1; }
  /// Whether saving after each call costs next to nothing, or little beside the calls themselves.
  bool is_small() const {
    return state_bytes_ <= small_state ||
           (state_bytes_ <= limits::inline_bytes && 8 * save_time_ < call_time_);
  }
  std::uint64_t state_bytes() const { return state_bytes_; }
  std::chrono::nanoseconds call_time() const { return call_time_; }

  /// Notes the state's real size. A checkpoint that then is not `due` is not worth keeping.
  void measured(std::uint64_t state_bytes) { state_bytes_ = state_bytes; }
  /// Follows every try at saving. A failure counts as `kept`, so that it is not repeated at once.
  void tried(bool kept, instant from, instant to);

  static constexpr std::uint64_t small_state = 4096;

private:
  std::uint64_t every_;
  std::uint64_t calls_ = 0;
  std::uint64_t log_bytes_ = 0;
  std::uint64_t state_bytes_ = 0;
  std::chrono::nanoseconds replay_time_{};
  /// Of the last save, and a running mean for calls.
  std::chrono::nanoseconds save_time_{};
  std::chrono::nanoseconds call_time_{};
  instant not_before_{};
};

} // namespace troupe::worker
