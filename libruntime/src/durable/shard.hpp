#pragma once

#include <deque>

#include "durable/owned_actor.hpp"

namespace troupe::durable {

/// One shard at its owner: the actors that are in use, the receipts, and the index of when the rest
/// must wake. Nothing that follows from a change leaves it before that change is stored, and no
/// answer before a round has shown that the shard is still this owner's.
class shard final : public shard_context {
public:
  /// It puts itself in `dirty` when it has something for a round.
  shard(group_context& group, shard_index index, protocol::grant_id grant,
        std::deque<shard*>& dirty);
  shard(const shard&) = delete;
  shard& operator=(const shard&) = delete;
  ~shard();

  const protocol::grant_id grant;

  void on(protocol::request&& record);
  void on(const protocol::confirm& record);
  void on(const protocol::delete_entity& record);
  void on(const protocol::group_ended& record);
  void hand_over(object_id job);
  /// Whether calls that were handed over have yet to go into a round.
  bool owes_hand_over() const { return unstored_calls > 0 || !handed_over_early_.empty(); }
  bool has_unfinished_of(object_id job) const;

  /// Each then does whatever is due.
  template <class Action> void for_each_actor(Action action) {
    for (auto& [key, each] : actors_) {
      action(*each);
      each->advance();
    }
  }
  void advance_all() {
    for_each_actor([](owned_actor&) {});
  }
  /// Takes an idle entity out of its host, and out of memory if it can.
  void unload(owned_actor& actor);

  /// Its running work has that long.
  void leave(instant::duration patience);
  /// Whether it is leaving, and is to go now.
  bool may_go();
  protocol::released release_note() const;

  /// Adds its part to a round, with at most `loads` more actors to load. False if it has none.
  bool begin_round(protocol::storage_round& work, std::size_t& loads);
  /// How many ranges that part has, and how many bytes.
  std::size_t ranges_in_round() const { return writing_.ranges.size(); }
  std::size_t bytes_in_round() const;
  void end_round(std::span<protocol::rows> found);
  /// Its part is to go with the next.
  void repeat_round();
  /// Fails the calls that it has no room for. It must then be dropped.
  void refuse_calls(const std::string& why);
  void tick();

  round_part& next() override;
  void load(owned_actor& actor) override;
  void look_again(owned_actor& actor) override { watched_.insert(actor.key()); }
  void announce_end(const protocol::failure& cause) override;

private:
  owned_actor& actor_for(const std::string& key);
  void open(std::span<protocol::rows> found);
  /// Reads on in the index of wakes, for the actors that are nearly due.
  void scan_wakes(std::string after);
  void report_if_emptied();

  std::deque<shard*>& dirty_;
  bool is_dirty_ = false;
  round_part next_;
  round_part writing_;
  std::uint64_t stored_count_ = 0;
  bool collects_garbage_ = false;
  instant next_expiry_{};

  /// Until it has read its receipts.
  bool is_open_ = false;
  std::vector<protocol::request> early_;
  std::vector<object_id> handed_over_early_;

  /// By their own keys.
  boost::unordered_flat_map<std::string_view, std::unique_ptr<owned_actor>,
                            std::hash<std::string_view>>
      actors_;
  std::deque<owned_actor*> to_load_;
  /// Those that are to `advance` at the next tick.
  std::set<std::string> watched_;
  /// The key of the actor that each read of a channel is for. Some have been answered.
  id_map<std::string> reads_;

  /// No actor that is not in memory wakes before this.
  wall_time next_wake_ = 0;
  bool is_scanning_ = false;
  /// Where a scan of the index is to go on.
  std::optional<std::string> scan_from_;

  instant leave_by_{};
  instant::duration patience_{};
  bool has_extra_time_ = false;

  enum class ending : std::uint8_t { none, announced, acknowledged, only_receipts, emptied };
  ending end_ = ending::none;
  std::vector<task_id> held_answers_;
};

} // namespace troupe::durable
