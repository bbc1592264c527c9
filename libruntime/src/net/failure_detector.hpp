#pragma once

#include <chrono>
#include <cstdint>

namespace troupe::net {

/// When one end of a link sends its heartbeats. Waking is most of what an idle head spends, so it
/// sends all of its nodes' together, and theirs then come back together.
enum class rhythm : std::uint8_t {
  /// At every beat.
  steady,
  /// At every second beat, if the silence allows three of those.
  leading,
  /// In answer to those of a leading end, and by itself when one is late.
  answering,
};

/// Decides when a link's other end has been silent for too long. It counts this end's own beats,
/// and reads no clock, so that a pause of this process blames nobody.
class failure_detector {
public:
  static constexpr std::chrono::milliseconds period{500};

  /// With no heartbeats.
  failure_detector() = default;
  explicit failure_detector(std::chrono::seconds silence, rhythm part = rhythm::steady)
      : patience_(static_cast<int>(silence / period)), part_(part),
        spacing_(part != rhythm::steady && patience_ >= 6 ? 2 : 1) {}

  bool wanted() const { return patience_ > 0; }

  /// Call once a period, saying whether anything has arrived since. False if the link is lost.
  bool beat(bool heard) {
    silent_beats_ = heard ? 0 : silent_beats_ + 1;
    // The leading end's own spacing is no silence.
    return silent_beats_ < patience_ + (part_ == rhythm::answering ? 1 : 0);
  }

  /// Call after `beat`, with the count of this process's beats. Whether to send a heartbeat.
  bool sends_at(std::uint64_t count) {
    return part_ == rhythm::answering ? ++unanswered_ > spacing_ : count % spacing_ == 0;
  }

  /// Call when a heartbeat arrives. Whether to send one back.
  bool answers() {
    unanswered_ = 0;
    return part_ == rhythm::answering;
  }

private:
  int patience_ = 0;
  int silent_beats_ = 0;
  rhythm part_ = rhythm::steady;
  std::uint64_t spacing_ = 1;
  /// Beats since the last heartbeat arrived.
  std::uint64_t unanswered_ = 0;
};

} // namespace troupe::net
