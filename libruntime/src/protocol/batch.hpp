/// The typed messages between Troupe's actors. A CAF message costs microseconds and a record
/// nanoseconds, so each message is a batch of records in one flat buffer.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/codec.hpp"
#include "core/limits.hpp"
#include "protocol/durable.hpp"
#include "protocol/head.hpp"
#include "protocol/questions.hpp"
#include "protocol/supervision.hpp"

namespace troupe::protocol {

/// Changes whenever a record does. Both ends of a link must agree on it.
constexpr std::uint32_t version = 8;

/// The records that one kind of batch may hold.
template <class... Records> struct channel {
  template <class Record> static constexpr bool has = (std::is_same_v<Record, Records> || ...);
  template <class Record> static constexpr std::uint8_t tag() {
    static_assert(has<Record>, "the record is not of this channel");
    std::uint8_t position = 0;
    static_cast<void>(((++position, std::is_same_v<Record, Records>) || ...));
    return position;
  }

  /// Calls `handler(Record&&)` for each record in turn. Throws `codec::malformed`.
  template <class Handler> static void read(std::string_view bytes, Handler&& handler) {
    for (codec::decoder in(bytes); !in.empty();) {
      const auto found = in.next<std::uint8_t>();
      if (!((found == tag<Records>() && (handler(in.next<Records>()), true)) || ...))
        throw codec::malformed();
    }
  }
};

template <class... Records>
using with_questions =
    channel<Records..., question<q::find_actor>, question<q::nodes>, question<q::events>,
            question<q::reconstruct>, question<q::lost_slots>, question<q::gang_board>,
            question<q::earlier_answer>, question<q::storage_error>, question<q::replicate>,
            question<q::kill_workers>, question<q::start_steps>, question<q::cancel>,
            question<q::is_unfinished>, question<q::release_slots>, question<q::is_stalled>,
            question<q::can_detach>, question<q::echo>, question<q::close_job>,
            question<q::begin_once>, question<q::end_once>, question<q::commit>,
            question<q::channel_size>, question<q::feed_stream>, question<q::task_progress>,
            question<q::open_entities>, question<q::open_record>>;

struct from_client
    : with_questions<submit, done, release, hold, watch, put, worker_status, urge, returned,
                     question<allocate>, question<map_object>, unpin, error_read, overdue,
                     actor_ended, call_aborted, event_logged, retiring, log_line, observed,
                     checkpointed, replayed, reproduced, exiting, save_follows, client_activity,
                     start_steps, long_wait, slow_saves, direct_call, question<no_room>,
                     stream_element, task_progress, absorbed_steps, absorbed_calls, posted,
                     question<allocate_spares>, read_by_main> {};

struct to_client : channel<run_task, resolved, ack, answer, recall, abort_task, retire_actor,
                           survey, close_mailbox, orphaned, lend_cpu, spawn_here> {};

struct to_tracker
    : with_questions<
          submitted, finished, release, hold, watch, stored, node_load, job_opened, interrupted,
          surrendered, locate, copied, error_read, overdue, explanation, actor_ended, call_aborted,
          event_logged, output, observed, checkpointed, replayed, exiting, not_copied, crowded_out,
          child_order, supervisor_ended, save_follows, draining, stop_ordered, job_stopped,
          head_reached, node_usage, share_news, slots_answer, log_line, inquiry, node_activity,
          client_activity, workers_killed, start_steps, long_wait, slow_saves, object_read,
          direct_call, impaired, stream_element, task_progress, absorbed_steps, absorbed_calls,
          registry_reached, registry_refused, directory, shard_map, registry_echo, answered,
          hand_over, disowned, owner_trouble, host_group, adopt, delivered, progress_stored, revive,
          pause_actor, unload, break_deadlock, read_by_main, record_stored> {};

/// Those of `to_tracker` that are for a caller of durable actors, and for their host.
using to_caller = channel<registry_reached, registry_refused, directory, shard_map, registry_echo,
                          answered, hand_over, disowned, owner_trouble>;
using to_host = channel<host_group, adopt, delivered, progress_stored, revive, pause_actor, unload>;

struct from_tracker
    : channel<assign, resolved, answer, open_job, shed, drop, located, abort_task, retire_actor,
              output_printed, explain, replicate_object, unreserve, drain_report, hold_share,
              drop_share, survey, wait_report, kill_order, alias_object, close_mailbox, orphaned> {
};

/// It never leaves the driver.
struct to_supervisors : channel<supervisor_made, child_added, child_started, child_exited,
                                child_order, supervisor_ended, log_line> {};

struct to_head : channel<join, subscribe, want_slots, have_slots> {};

struct to_registry : channel<open_directory, detach, find_shards, registry_echo, owner_joined,
                             granted, released, probation_ended, group_ended, group_emptied,
                             group_usage, delete_entity, blocked_call, storage_round> {};

struct to_owner : channel<request, confirm, progress, hand_over, farewell, lease, grant, revoke,
                          probation_ended, group_ended, delete_entity, break_deadlock, round_done,
                          host_ready, blocked_call> {};

struct from_head : channel<members, join_refused> {};

template <class Channel> struct batch {
  std::string records{};
  /// The link that it came by. Set on arrival.
  link_id link{};
  /// On the wire only: it was too large for one message, and goes on in the next.
  bool partial = false;
};

/// A link has closed. Nothing more arrives by it.
struct link_lost {
  link_id link{};
};

/// Time has passed.
struct tick {};

/// Gathers the records for one link, in pieces that each make a message of modest size.
template <class Channel> class outbox {
public:
  outbox() = default;
  outbox(outbox&& other) noexcept { *this = std::move(other); }

  outbox& operator=(outbox&& other) noexcept {
    full_ = std::exchange(other.full_, {});
    full_bytes_ = std::exchange(other.full_bytes_, 0);
    open_ = std::exchange(other.open_, {});
    used_ = std::exchange(other.used_, 0);
    whole_ = std::exchange(other.whole_, false);
    return *this;
  }

  template <class Record> void add(const Record& record) { write<Record>(record); }

  /// Adds a record from its fields, which saves copying them into one.
  template <class Record, class... Fields> void add_fields(const Fields&... fields) {
    static_assert(std::is_same_v<decltype(boost::pfr::structure_tie(std::declval<Record&>())),
                                 std::tuple<Fields&...>>);
    write<Record>(fields...);
  }

  bool empty() const { return size() == 0; }
  std::size_t size() const { return full_bytes_ + used_; }

  /// The records that are added from now until `may_cut` or `drain` arrive all or none.
  void keep_whole() {
    cut_if_full();
    whole_ = true;
  }
  void may_cut() { whole_ = false; }
  bool has_full_piece() const { return used_ >= piece_bytes; }

  /// Calls `send(batch<Channel>)` for each piece, and leaves the outbox empty.
  template <class Send> void drain(Send&& send) {
    whole_ = false;
    full_bytes_ = 0;
    for (auto& piece : std::exchange(full_, {}))
      send(batch<Channel>{std::move(piece)});
    if (used_ > 0)
      send(batch<Channel>{close_piece()});
  }

private:
  static constexpr std::size_t piece_bytes = 60 * limits::kib;

  void cut_if_full() {
    if (has_full_piece() && !whole_)
      full_bytes_ += full_.emplace_back(close_piece()).size();
  }

  template <class Record, class... Parts> void write(const Parts&... parts) {
    cut_if_full();
    if (used_ == 0)
      open_.resize(256);
    used_ = codec::write_after(open_, used_, Channel::template tag<Record>(), parts...);
  }

  std::string close_piece() {
    open_.resize(std::exchange(used_, 0));
    return std::exchange(open_, {});
  }

  std::vector<std::string> full_;
  std::size_t full_bytes_ = 0;
  /// Past its first `used_` bytes it has room for more.
  std::string open_;
  std::size_t used_ = 0;
  bool whole_ = false;
};

} // namespace troupe::protocol
