#include "data/output_buffer.hpp"

#include <algorithm>
#include <deque>
#include <map>

namespace troupe::data {
namespace {

chunk refusal(code why, std::string message) {
  return {{.kind = chunk_kind::failed, .problem = {why, std::move(message)}}};
}

class queue final : public output_buffer {
public:
  bool has_room() const override { return ready_.size() < 2; }
  void add(chunk more) override { ready_.push_back(std::move(more)); }

  std::optional<chunk> serve(const fetch& wish, instant) override {
    if (const auto last = unconfirmed_.find(wish.client); last != unconfirmed_.end()) {
      // A smaller number is that of a connection which its reader has given up.
      if (wish.number <= last->second.first)
        return last->second.second;
      unconfirmed_.erase(last);
    }
    if (wish.number < newest_[wish.client])
      return notice(chunk_kind::not_yet);
    newest_[wish.client] = wish.number;
    if (ready_.empty())
      return ending;
    const auto& sent = unconfirmed_[wish.client] = {wish.number, std::move(ready_.front())};
    ready_.pop_front();
    return sent.second;
  }

  bool is_spent() const override {
    return ending && ending->about.kind == chunk_kind::end && ready_.empty() &&
           unconfirmed_.empty();
  }

  void forget_clients(const std::function<bool(client_id)>& is_gone) override {
    const auto is_lost = [&](const auto& each) { return is_gone(each.first); };
    std::erase_if(unconfirmed_, is_lost);
    std::erase_if(newest_, is_lost);
  }

private:
  std::deque<chunk> ready_;
  /// With the number of the fetch that each answered.
  std::map<client_id, std::pair<std::uint64_t, chunk>> unconfirmed_;
  std::map<client_id, std::uint64_t> newest_;
};

class rounds final : public output_buffer {
public:
  rounds(int consumers, bool leaving)
      : size_(static_cast<std::size_t>(consumers)), leaving_(leaving) {}

  chunk_limit limit() const override { return {.elements = 1}; }
  bool has_room() const override { return ready_.size() < 2 * size_; }
  void add(chunk more) override { ready_.push_back(std::move(more)); }

  std::optional<chunk> serve(const fetch& wish, instant now) override {
    if (wish.consumer < 0 || static_cast<std::size_t>(wish.consumer) >= size_)
      return refusal(code::failed_precondition,
                     fmt::format("there is no consumer {}, as the job has consumers = {}",
                                 wish.consumer, size_));
    if (!served_round_ || wish.round > *served_round_) {
      auto& asked = waiting_[wish.consumer];
      asked = std::max(asked, place{wish.round, wish.number});
      if (waiting_.size() == size_)
        decide(now);
    }
    if (const auto own = served_.find(wish.consumer);
        wish.round == served_round_ && own != served_.end())
      return own->second;
    if (served_round_ && wish.round <= *served_round_)
      return refusal(code::failed_precondition,
                     fmt::format("consumer {} asks for round {}, which is past; to start again, "
                                 "all must take another epoch",
                                 wish.consumer, wish.round));
    return ready_.size() < size_ ? ending : std::nullopt;
  }

private:
  struct place {
    std::uint64_t round = 0;
    /// The rounds before it that had elements.
    std::uint64_t filled = 0;

    auto operator<=>(const place&) const = default;
  };

  /// Serves the lowest round that is asked for. Consumers ask for different rounds after this
  /// worker has restarted in the middle of one, and then only those that are behind are served.
  void decide(instant now) {
    constexpr std::chrono::seconds lateness{1};
    const auto [least, most] = std::minmax_element(
        waiting_.begin(), waiting_.end(), [](auto& a, auto& b) { return a.second < b.second; });
    const auto round = least->second.round;
    const bool together = round == most->second.round;
    const bool others_skipped = !together && least->second.filled == most->second.filled;
    const bool is_late = together && now - all_here_since_.value_or(now) >= lateness;
    all_here_since_ = all_here_since_.value_or(now);
    std::optional<chunk> instead;
    if (together && leaving_)
      instead = notice(chunk_kind::leave);
    else if (others_skipped || (ready_.size() < size_ && (starved || is_late) && !ending))
      instead = notice(chunk_kind::skipped);
    else if (ready_.size() < size_)
      return;
    served_round_ = round;
    served_.clear();
    for (const auto& [consumer, asked] : waiting_)
      if (asked.round == round)
        served_[consumer] = instead ? *instead : ready_[static_cast<std::size_t>(consumer)];
    if (!instead)
      ready_.erase(ready_.begin(), ready_.begin() + static_cast<std::ptrdiff_t>(size_));
    std::erase_if(waiting_, [&](const auto& each) { return each.second.round == round; });
    all_here_since_.reset();
  }

  std::size_t size_;
  bool leaving_;
  std::deque<chunk> ready_;
  /// What each consumer asks for.
  std::map<int, place> waiting_;
  std::optional<instant> all_here_since_;
  std::optional<std::uint64_t> served_round_;
  std::map<int, chunk> served_;
};

class cache final : public output_buffer {
public:
  explicit cache(std::uint64_t bytes) : capacity_(bytes) {}

  /// Chunks are small beside the whole, as they are evicted whole.
  chunk_limit limit() const override {
    return {.bytes = std::min(capacity_ / 16, limits::chunk_bytes),
            .element_bytes = std::min(capacity_, limits::element_bytes)};
  }
  bool has_room() const override { return furthest_ >= end(); }

  void add(chunk more) override {
    bytes_ += weight(window_.emplace_back(std::move(more)));
    for (; bytes_ > capacity_ && window_.size() > 1; ++oldest_) {
      bytes_ -= weight(window_.front());
      window_.pop_front();
    }
    std::erase_if(places_, [&](const auto& each) { return each.second.next < oldest_; });
  }

  std::optional<chunk> serve(const fetch& wish, instant) override {
    if (wish.trainer.empty())
      return refusal(code::invalid_argument, "a reader of a cache needs a trainer's id");
    auto& own = places_[wish.trainer];
    if (own.answered == std::pair(wish.client, wish.number))
      --own.next;
    own.answered.reset();
    own.next = std::max(own.next, oldest_);
    if (own.next == end())
      return ending;
    own.answered = {wish.client, wish.number};
    furthest_ = std::max(furthest_, own.next + 1);
    return window_[own.next++ - oldest_];
  }

private:
  struct place {
    std::uint64_t next = 0;
    /// The fetch that got the chunk before.
    std::optional<std::pair<client_id, std::uint64_t>> answered;
  };

  static std::size_t weight(const chunk& each) {
    return std::max<std::size_t>(each.size(), each.about.count);
  }
  std::uint64_t end() const { return oldest_ + window_.size(); }

  std::size_t capacity_;
  std::deque<chunk> window_;
  std::size_t bytes_ = 0;
  // These count chunks.
  std::uint64_t oldest_ = 0;
  std::uint64_t furthest_ = 0;
  std::map<std::string, place> places_;
};

} // namespace

std::unique_ptr<output_buffer> make_queue() { return std::make_unique<queue>(); }

std::unique_ptr<output_buffer> make_rounds(int consumers, bool leaving) {
  return std::make_unique<rounds>(consumers, leaving);
}

std::unique_ptr<output_buffer> make_cache(std::uint64_t bytes) {
  return std::make_unique<cache>(bytes);
}

} // namespace troupe::data
