#pragma once

#include <chrono>
#include <optional>
#include <random>
#include <utility>

#include "core/time.hpp"

namespace troupe::scheduler {

/// When to kill one of a job's workers, for `runtime_options::kill_seed`. The gaps grow with the
/// job's age, so that a short job sees several kills and the longest task gets to its end.
class kill_schedule {
public:
  kill_schedule(std::uint64_t seed, const std::string& node) {
    std::vector<std::uint64_t> words(node.begin(), node.end());
    words.push_back(seed);
    std::seed_seq mixed(words.begin(), words.end());
    dice_.seed(mixed);
  }

  /// Which of that many workers is to die now, if any. A gap counts only while there is one, or
  /// a worker that is slow to start would be killed at each start.
  std::optional<std::size_t> victim(instant now, std::size_t workers) {
    if (const auto since = now - std::exchange(last_look_, now); workers == 0)
      next_ += since;
    if (workers == 0 || (began_ && now < next_))
      return std::nullopt;
    const bool first = !began_;
    began_ = began_.value_or(now);
    const auto longest = std::chrono::milliseconds(40) + (now - *began_) / 4;
    next_ = now + longest * static_cast<int>(dice_() % 1000) / 1000;
    return first ? std::nullopt : std::optional(dice_() % workers);
  }

private:
  std::mt19937_64 dice_;
  std::optional<instant> began_;
  instant next_{};
  instant last_look_{};
};

} // namespace troupe::scheduler
