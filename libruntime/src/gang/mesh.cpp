#include "gang/mesh.hpp"

#include <algorithm>

#include <poll.h>

#include "core/machine.hpp"
#include "protocol/errors.hpp"

namespace troupe::gangs {

using namespace protocol;
using namespace std::chrono_literals;
using state = net::stream::state;

namespace {

constexpr auto longest_pause = 500ms;
/// How long the board has to explain a link that is of no use, before the link itself is blamed.
constexpr auto broken_link_grace = 10s;
constexpr auto worth_logging = 10s;
constexpr auto worth_checking_for_deadlock = 400ms;

void add_header(std::string& bytes, heading about, std::size_t size) {
  const message_header header{about, size};
  bytes.append(reinterpret_cast<const char*>(&header), sizeof header);
}

std::string mismatch(int own, const heading& expected, int other, const heading& found) {
  // Either of the two may be the first to notice, and both say the same.
  if (found.of != expected.of && other < own)
    return mismatch(other, found, own, expected);
  if (found.of != expected.of)
    return fmt::format("rank {} is in {}, but rank {} is in {}; all ranks must make the same "
                       "collective calls, in the same order",
                       own, name_of(expected.of), other, name_of(found.of));
  if (found.of == call::all_reduce && found.type == expected.type)
    return fmt::format(
        "all_reduce needs vectors of one length, and those of ranks {} and {} differ", own, other);
  if (found.of == call::broadcast && found.root != expected.root)
    return fmt::format("rank {} is in a broadcast from rank {}, but rank {} in one from rank {}",
                       own, expected.root, other, found.root);
  return fmt::format("in {}, rank {} expects another type than rank {} has sent",
                     expected.of == call::send ? "receive" : name_of(expected.of), own, other);
}

} // namespace

const char* name_of(call kind) {
  constexpr std::array names{"send", "barrier", "broadcast", "all_gather", "all_reduce", "save"};
  return names.at(static_cast<std::size_t>(kind));
}

void mesh::peer_wait::note_broken(std::string why) {
  problem = std::move(why);
  if (broken_since)
    return;
  next_look = broken_since.emplace(steady_clock::now());
  pause = 1ms;
}

mesh::mesh(board_client board, std::vector<peer> peers, const std::string& secret)
    : board_(std::move(board)), peers_(std::move(peers)),
      has_own_core_(std::ranges::count(peers_, peer_at(board_.rank()).node, &peer::node) <=
                    usable_cores()) {
  const auto& self = peer_at(board_.rank());
  const bool spans_nodes =
      std::ranges::any_of(peers_, [&](const peer& each) { return each.node != self.node; });
  const auto& own = listener_.emplace(self.host, spans_nodes ? &dialler_.emplace(secret) : nullptr);
  tell_board({.verb = gang_verb::announce, .address = own.address()});
}

void mesh::throw_if_failed() const {
  if (failure_)
    throw rank_failed(failure_->rank, describe(*failure_));
}

gang_news mesh::tell_board(gang_note note) {
  throw_if_failed();
  auto news = board_.tell(std::move(note));
  if (news.failure) {
    failure_ = news.failure;
    // This has the ranks that wait for this one look at the board at once.
    outlets_.clear();
    inlets_.clear();
    unidentified_.clear();
    listener_.reset();
  }
  throw_if_failed();
  if (worker::current_context != nullptr && worker::current_context->notice_cancel())
    raise({.kind = failure_kind::cancelled, .text = "the gang has been cancelled"});
  return news;
}

gang_note mesh::note_with_counts(gang_verb verb) const {
  gang_note note{.verb = verb};
  for (const auto& [to, each] : outlets_)
    note.sent[to] = each.messages;
  return note;
}

void mesh::finish() {
  // A rank that has caught `rank_failed` may still return.
  board_.tell(note_with_counts(gang_verb::finish));
}

std::optional<gang_news> mesh::look(peer_wait& waiting) {
  const auto now = steady_clock::now();
  if (now < waiting.next_look)
    return std::nullopt;
  gang_note note{.peer = waiting.peer};
  if (waiting.broken_since && now - *waiting.broken_since >= broken_link_grace) {
    note.verb = gang_verb::fail;
    note.failure = {waiting.peer,
                    fmt::format("on node {} is out of reach of rank {}: {}",
                                peer_at(waiting.peer).node, board_.rank(), waiting.problem)};
  }
  auto news = tell_board(std::move(note));
  if (now - waiting.begun >= worth_logging && news.address.empty() &&
      !std::exchange(waiting.logged, true))
    worker::client::current()->link.tell(log_line{
        level::warn, fmt::format("rank {} is still waiting after 10 s for rank {} to start",
                                 board_.rank(), waiting.peer)});
  waiting.next_look = steady_clock::now() + waiting.pause;
  waiting.pause = std::min(2 * waiting.pause, longest_pause);
  return news;
}

void mesh::pump(const peer_wait& waiting, outlet* full) {
  const auto descriptors = listener_.value().descriptors();
  std::vector<pollfd> watched{{descriptors[0], POLLIN, 0}, {descriptors[1], POLLIN, 0}, {-1, 0, 0}};
  watched.reserve(watched.size() + inlets_.size() + unidentified_.size());
  bool may_sleep = full == nullptr || full->prepare_to_sleep(watched[2]);
  for (auto& [from, each] : inlets_)
    may_sleep &=
        each.prepare_to_sleep(watched.emplace_back(), full == nullptr && from == waiting.peer);
  for (auto& each : unidentified_)
    may_sleep &= each.prepare_to_sleep(watched.emplace_back(), false);
  const auto left =
      std::chrono::ceil<std::chrono::milliseconds>(waiting.next_look - steady_clock::now());
  ::poll(watched.data(), watched.size(),
         may_sleep ? static_cast<int>(std::max(left, 0ms).count()) : 0);
  if (full != nullptr)
    full->wake_up(watched[2].revents != 0);
  auto seen = watched.begin() + 3;
  for (auto& [from, each] : inlets_)
    each.wake_up((seen++)->revents != 0);
  unidentified_.remove_if([&](inlet& each) {
    each.wake_up((seen++)->revents != 0);
    const auto sender = each.sender();
    if (!sender)
      return each.closed();
    inlets_[*sender] = std::move(each);
    return true;
  });
  if (watched[0].revents != 0 || watched[1].revents != 0)
    for (auto& caller : listener_.value().accept())
      unidentified_.emplace_back(std::move(caller));
}

void mesh::pump_now_and_then(int awaited) {
  constexpr std::uint32_t between_readings = 32;
  if (++chances_to_pump_ % between_readings != 0 || steady_clock::now() < pump_due_)
    return;
  pump({.peer = awaited, .next_look = {}});
  pump_due_ = steady_clock::now() + 1ms;
}

template <class Ready> bool mesh::spin(Ready ready) {
  // A few microseconds. After that it gives way to any other work.
  constexpr int looks = 128;
  for (int each = 0; has_own_core_ && each < looks; ++each, relax_core())
    if (ready())
      return true;
  return yielding_.until(ready);
}

void mesh::refuse_late(int to, call in) const {
  throw error(fmt::format("rank {} is in {} with rank {}, which has returned", board_.rank(),
                          name_of(in), to));
}

outlet mesh::dial(int to, call in) {
  peer_wait waiting{.peer = to, .pause = 1ms, .next_look = {}};
  for (;; pump(waiting)) {
    const auto news = look(waiting);
    if (news && news->last_message)
      refuse_late(to, in);
    if (!news || news->address.empty())
      continue;
    try {
      return outlet(share_a_node(board_.rank(), to)
                        ? net::dial_peer_locally(news->address)
                        : net::dial_peer(dialler_.value(), peer_at(to).host, news->address,
                                         net::purpose::rank));
    } catch (const net::link_error& problem) {
      waiting.note_broken(problem.what());
    }
  }
}

void mesh::write(int to, call in, outlet& link, std::string_view bytes) {
  for (std::optional<peer_wait> waiting; !bytes.empty();) {
    const auto [count, now] = link.write_some(bytes);
    bytes.remove_prefix(count);
    if (now != state::open)
      pump_now_and_then(board_.rank());
    if (now == state::open ||
        (now != state::closed && link.has_ring() && spin([&] { return link.ring_has_room(); })))
      continue;
    if (!waiting)
      waiting = peer_wait{to};
    if (now == state::closed)
      waiting->note_broken("its link was closed");
    inlets_[to].is_limited = in == call::send;
    pump(*waiting, now == state::closed ? nullptr : &link);
    inlets_[to].is_limited = true;
    if (const auto news = look(*waiting); news && news->last_message && now == state::closed)
      refuse_late(to, in);
  }
}

void mesh::send(int to, heading about, std::string_view bytes) {
  throw_if_failed();
  if (to == board_.rank())
    return inlets_[to].add({about, std::string(bytes)});
  start_.clear();
  auto found = outlets_.find(to);
  if (found == outlets_.end()) {
    found = outlets_.emplace(to, dial(to, about.of)).first;
    add_header(start_, {call::hello, board_.rank()}, 0);
  }
  auto& out = found->second;
  add_header(start_, about, bytes.size());
  // A short message leaves in one piece.
  const auto front = bytes.substr(0, (out.has_ring() ? 1 : 16) * limits::kib - start_.size());
  ++out.messages;
  write(to, about.of, out, start_ += front);
  write(to, about.of, out, bytes.substr(front.size()));
}

std::optional<std::string> mesh::take(inlet& source, int from, heading expected) {
  do {
    source.read(expected.of);
    if (auto next = source.take(expected.of)) {
      if (next->about != expected)
        throw error(mismatch(board_.rank(), expected, from, next->about));
      return std::move(next->bytes);
    }
  } while (source.has_ring() && spin([&] { return source.ring_has_piece(); }));
  return std::nullopt;
}

std::string mesh::receive(int from, heading expected) {
  throw_if_failed();
  pump_now_and_then(from);
  auto& source = inlets_[from];
  if (auto bytes = take(source, from, expected))
    return std::move(*bytes);
  peer_wait waiting{from};
  std::optional<std::uint64_t> last_message;
  std::optional<std::uint64_t> reported;
  for (std::uint64_t heard = 0;;) {
    if (from == board_.rank())
      throw error(fmt::format("rank {} would wait for ever to receive from itself", from));
    if (last_message == source.messages())
      throw error(fmt::format("rank {} waits in {} for rank {}, which has returned", board_.rank(),
                              expected.of == call::send ? "receive" : name_of(expected.of), from));
    if (heard != source.bytes_read())
      waiting.broken_since.reset();
    heard = source.bytes_read();
    if (source.closed() || last_message)
      waiting.note_broken(source.closed() ? "its link was closed" : "what it sent has not come");
    if (waiting.next_look - waiting.begun >= worth_checking_for_deadlock &&
        reported != source.messages()) {
      auto note = note_with_counts(gang_verb::wait);
      note.peer = from;
      reported = note.sent[board_.rank()] = source.messages();
      tell_board(std::move(note));
    }
    pump(waiting);
    if (const auto news = look(waiting))
      last_message = news->last_message;
    if (auto bytes = take(source, from, expected))
      return std::move(*bytes);
  }
}

} // namespace troupe::gangs
