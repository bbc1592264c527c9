#pragma once

#include <chrono>

namespace troupe::net {

/// Decides when a link's other end has been silent for too long. It counts this end's own beats,
/// and reads no clock, so that a pause of this process blames nobody.
class pulse {
public:
  static constexpr std::chrono::milliseconds period{500};

  /// With a `silence` of zero, the link has no heartbeats.
  explicit pulse(std::chrono::seconds silence = {})
      : patience_(static_cast<int>(silence / period)) {}

  bool wanted() const { return patience_ > 0; }

  /// Call once a period, saying whether anything has arrived since. False if the link is lost.
  bool beat(bool heard) {
    silent_beats_ = heard ? 0 : silent_beats_ + 1;
    return silent_beats_ < patience_;
  }

private:
  int patience_;
  int silent_beats_ = 0;
};

} // namespace troupe::net
