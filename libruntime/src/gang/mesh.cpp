#include "gang/mesh.hpp"

#include <algorithm>

#include <poll.h>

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

std::string header_for(heading about, std::size_t size) {
  const message_header header{about, size};
  return {reinterpret_cast<const char*>(&header), sizeof header};
}

std::string mismatch(int own, const heading& expected, int other, const heading& found) {
  if (found.of != expected.of)
    return fmt::format("rank {} is in {}, but rank {} is in {}; all ranks must make the same "
                       "collective calls, in the same order",
                       own, name_of(expected.of), other, name_of(found.of));
  if (found.root != expected.root)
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
    : board_(std::move(board)), peers_(std::move(peers)) {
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

void mesh::pump(const peer_wait& waiting, int writable) {
  const auto descriptors = listener_.value().descriptors();
  std::vector<pollfd> watched{
      {descriptors[0], POLLIN, 0}, {descriptors[1], POLLIN, 0}, {writable, POLLOUT, 0}};
  const auto first_inlet = watched.size();
  watched.reserve(first_inlet + inlets_.size() + unidentified_.size());
  for (const auto& [from, each] : inlets_)
    watched.push_back({each.socket(writable < 0 && from == waiting.peer), POLLIN, 0});
  for (const auto& each : unidentified_)
    watched.push_back({each.socket(false), POLLIN, 0});
  const auto left =
      std::chrono::ceil<std::chrono::milliseconds>(waiting.next_look - steady_clock::now());
  if (::poll(watched.data(), watched.size(), static_cast<int>(std::max(left, 0ms).count())) <= 0)
    return;
  auto seen = watched.begin() + static_cast<std::ptrdiff_t>(first_inlet);
  for (auto& [from, each] : inlets_)
    if ((seen++)->revents != 0)
      each.read();
  if (watched[0].revents != 0 || watched[1].revents != 0)
    for (auto& caller : listener_.value().accept())
      unidentified_.emplace_back(std::move(caller));
  unidentified_.remove_if([&](inlet& each) {
    each.read();
    const auto sender = each.sender();
    if (!sender)
      return each.closed();
    inlets_[*sender] = std::move(each);
    return true;
  });
}

void mesh::refuse_late(int to, call in) const {
  throw error(fmt::format("rank {} is in {} with rank {}, which has returned", board_.rank(),
                          name_of(in), to));
}

std::unique_ptr<net::stream> mesh::dial(int to, call in) {
  peer_wait waiting{.peer = to, .pause = 1ms, .next_look = {}};
  for (;; pump(waiting)) {
    const auto news = look(waiting);
    if (news && news->last_message)
      refuse_late(to, in);
    if (!news || news->address.empty())
      continue;
    try {
      const auto& other = peer_at(to);
      return other.node == peer_at(board_.rank()).node
                 ? net::dial_peer_locally(news->address)
                 : net::dial_peer(dialler_.value(), other.host, news->address, net::purpose::rank);
    } catch (const net::link_error& problem) {
      waiting.note_broken(problem.what());
    }
  }
}

void mesh::write(int to, call in, net::stream& link, std::string_view bytes) {
  for (std::optional<peer_wait> waiting; !bytes.empty();) {
    const auto [count, now] = link.write_some(bytes);
    bytes.remove_prefix(count);
    if (now == state::open)
      continue;
    if (!waiting)
      waiting = peer_wait{to};
    if (now == state::closed)
      waiting->note_broken("its link was closed");
    pump(*waiting, now == state::closed ? -1 : link.socket());
    if (const auto news = look(*waiting); news && news->last_message && now == state::closed)
      refuse_late(to, in);
  }
}

void mesh::send(int to, heading about, std::string_view bytes) {
  throw_if_failed();
  if (to == board_.rank())
    return inlets_[to].add({about, std::string(bytes)});
  auto start = header_for(about, bytes.size());
  if (!outlets_.contains(to)) {
    outlets_.emplace(to, outlet{dial(to, about.of)});
    start.insert(0, header_for({call::hello, board_.rank()}, 0));
  }
  // A short message leaves in one piece.
  const auto front = bytes.substr(0, 16 * limits::kib - start.size());
  auto& out = outlets_.at(to);
  ++out.messages;
  write(to, about.of, *out.link, start += front);
  write(to, about.of, *out.link, bytes.substr(front.size()));
}

std::string mesh::receive(int from, heading expected) {
  throw_if_failed();
  peer_wait waiting{from};
  std::optional<std::uint64_t> last_message;
  std::optional<std::uint64_t> reported;
  for (std::uint64_t heard = 0;;) {
    auto& source = inlets_[from];
    source.read(expected.of);
    if (auto next = source.take(expected.of)) {
      if (next->about != expected)
        throw error(mismatch(board_.rank(), expected, from, next->about));
      return std::move(next->bytes);
    }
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
  }
}

} // namespace troupe::gangs
