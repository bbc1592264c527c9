#pragma once

#include <list>
#include <map>
#include <optional>
#include <vector>

#include <troupe/gang_types.hpp>

#include "core/spin.hpp"
#include "gang/board_client.hpp"
#include "gang/inlet.hpp"
#include "net/peer_listener.hpp"

namespace troupe::gangs {

/// Such as "all_reduce".
const char* name_of(call kind);

/// One rank's links to the others. Each carries one direction, and is made by its first message.
/// While a call waits, it reads from all, so that no two ranks wait for each other to read.
///
/// A closed link does not tell which rank failed first. The board does, so calls that wait ask it.
class mesh {
public:
  /// Throws `error`.
  mesh(board_client board, std::vector<peer> peers, const std::string& secret);

  const board_client& board() const { return board_; }
  const std::vector<peer>& peers() const { return peers_; }
  bool share_a_node(int one, int other) const { return peer_at(one).node == peer_at(other).node; }

  // These throw `rank_failed`, or `error` if the ranks' calls do not match.
  void send(int to, heading about, std::string_view bytes);
  std::string receive(int from, heading expected);
  protocol::gang_news tell_board(protocol::gang_note note);
  void finish();

private:
  /// One wait for one rank.
  struct peer_wait {
    int peer;
    instant begun = steady_clock::now();
    std::chrono::milliseconds pause{50};
    instant next_look = begun + pause;
    /// Since when its link has been of no use, and why.
    std::optional<instant> broken_since{};
    std::string problem{};
    bool logged = false;

    void note_broken(std::string why);
  };

  const peer& peer_at(int rank) const { return peers_.at(static_cast<std::size_t>(rank)); }
  void throw_if_failed() const;
  protocol::gang_note note_with_counts(protocol::gang_verb verb) const;
  /// Waits until input comes or `full` has room, but only until the next look at the board.
  void pump(const peer_wait& waiting, outlet* full = nullptr);
  /// A rank that never has to wait for long must still read from the others.
  void pump_now_and_then(int awaited);
  /// Whether `ready()` came true within moments.
  template <class Ready> bool spin(Ready ready);
  /// Gives the message if it has come, or does within moments.
  std::optional<std::string> take(inlet& source, int from, heading expected);
  /// Asks the board for news. Gives nothing if the next look is not due yet.
  std::optional<protocol::gang_news> look(peer_wait& waiting);
  outlet dial(int to, call in);
  void write(int to, call in, outlet& link, std::string_view bytes);
  [[noreturn]] void refuse_late(int to, call in) const;

  board_client board_;
  std::vector<peer> peers_;
  /// With the gang's own secret. Only a gang on several nodes has it, and opens ports.
  std::optional<net::dialler> dialler_;
  std::optional<net::peer_listener> listener_;
  std::map<int, outlet> outlets_;
  std::map<int, inlet> inlets_;
  /// Accepted links whose senders have yet to say hello.
  std::list<inlet> unidentified_;
  std::optional<protocol::rank_failure> failure_;
  /// The start of the message that is being sent.
  std::string start_;
  /// Each rank of this node can have a core.
  bool has_own_core_;
  adaptive_spin yielding_;
  std::uint32_t chances_to_pump_ = 0;
  instant pump_due_{};
};

} // namespace troupe::gangs
