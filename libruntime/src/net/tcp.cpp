#include "net/tcp.hpp"

#include <array>
#include <cerrno>

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include "core/shortage.hpp"
#include "core/text.hpp"
#include "observe/log.hpp"
#include "protocol/batch.hpp"

namespace troupe::net {
namespace {

using namespace std::chrono_literals;

std::string mismatch_with(const greeting& theirs) {
  return fmt::format("it is Troupe {} (protocol {}), and this program has Troupe {} (protocol {}); "
                     "build both from one release",
                     printable(theirs.release), theirs.version, release(), protocol::version);
}

using address_list = std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)>;

address_list resolve(const config::address& where) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const int problem =
      ::getaddrinfo(where.host.c_str(), std::to_string(where.port).c_str(), &hints, &found);
  if (problem != 0)
    throw link_error("cannot resolve " + where.host + ": " + ::gai_strerror(problem));
  return {found, &::freeaddrinfo};
}

descriptor socket_for(const addrinfo& target) {
  return descriptor(::socket(target.ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

void turn_on(int socket, int layer, int option) {
  const int on = 1;
  ::setsockopt(socket, layer, option, &on, sizeof on);
}

void tune(int socket) {
  turn_on(socket, IPPROTO_TCP, TCP_NODELAY);
  // Pooled connections carry no heartbeats, and must not outlive a vanished peer for ever.
  turn_on(socket, SOL_SOCKET, SO_KEEPALIVE);
}

/// Leaves `errno` set on failure.
descriptor bind_to(const config::address& where) {
  if (where.host.empty()) {
    auto both = bind_to({"::", where.port});
    return both || errno == EADDRINUSE ? std::move(both) : bind_to({"0.0.0.0", where.port});
  }
  int problem = 0;
  const auto targets = resolve(where);
  for (const auto* target = targets.get(); target != nullptr && problem != EADDRINUSE;
       target = target->ai_next) {
    auto socket = socket_for(*target);
    if (socket)
      turn_on(socket.get(), SOL_SOCKET, SO_REUSEADDR);
    if (const int off = 0; socket && target->ai_family == AF_INET6)
      ::setsockopt(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    if (socket && ::bind(socket.get(), target->ai_addr, target->ai_addrlen) == 0)
      return socket;
    problem = errno;
  }
  errno = problem;
  return {};
}

} // namespace

descriptor connect_to(const config::address& where, const interrupter& stop) {
  int problem = 0;
  const auto targets = resolve(where);
  for (const auto* target = targets.get(); target != nullptr; target = target->ai_next) {
    auto socket = socket_for(*target);
    problem =
        socket && ::connect(socket.get(), target->ai_addr, target->ai_addrlen) == 0 ? 0 : errno;
    if (problem == EINPROGRESS) {
      socklen_t size = sizeof problem;
      problem = ETIMEDOUT;
      if (stop.wait(socket.get(), POLLOUT, steady_clock::now() + limits::node_silence))
        ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &problem, &size);
    }
    if (problem == 0) {
      tune(socket.get());
      return socket;
    }
  }
  throw link_error(describe_refusal(problem), problem == ECONNREFUSED);
}

const char* release() { return TROUPE_VERSION; }

std::unique_ptr<stream> dialler::dial(const config::address& where, purpose why) const {
  auto made = std::make_unique<stream>(connect_to(where, *stop_), stop_);
  made->start_tls(keys_, true);
  made->send(greeting{protocol::version, why, release()});
  if (const auto theirs = made->receive<greeting>(); theirs.version != protocol::version)
    throw other_release(mismatch_with(theirs));
  return made;
}

descriptor listen_on(const config::address& where) {
  const auto trouble = "cannot listen on " + to_string(where);
  try {
    auto socket = bind_to(where);
    // Debian gives a host's own name this address, which no other host can reach.
    if (constexpr std::string_view own_name = "127.0.1.1";
        socket && where.host != own_name && local_address(socket.get()).host == own_name) {
      socket = {};
      socket = bind_to({{}, where.port});
    }
    if (!socket || ::listen(socket.get(), SOMAXCONN) != 0)
      throw_errno(trouble);
    return socket;
  } catch (const link_error& problem) {
    throw error(trouble + ": " + problem.what());
  }
}

config::address local_address(int socket) {
  sockaddr_storage own{};
  socklen_t size = sizeof own;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (::getsockname(socket, reinterpret_cast<sockaddr*>(&own), &size) != 0 ||
      ::getnameinfo(reinterpret_cast<sockaddr*>(&own), size, host.data(), host.size(), port.data(),
                    port.size(), NI_NUMERICHOST | NI_NUMERICSERV) != 0)
    throw link_error("a socket has no address");
  return {host.data(),
          static_cast<std::uint16_t>(parse_count(port.data(), UINT16_MAX).value_or(0))};
}

bool is_local(const config::address& where) {
  try {
    return static_cast<bool>(bind_to({where.host, 0}));
  } catch (const link_error&) {
    return false;
  }
}

listener::listener(descriptor socket, const dialler& secrets, handler serve)
    : socket_(std::move(socket)), secrets_(secrets), serve_(std::move(serve)) {
  threads_.run([this] { accept_all(); });
}

listener::~listener() {
  secrets_.stop()->fire();
  threads_.stop();
}

void listener::accept_all() try {
  // Strangers who hold connections open push out each other, and not the members who come later.
  constexpr std::size_t most_unproven = 256;
  // With these, a node that is out of descriptors can still hand over its objects.
  std::vector<descriptor> spares;
  const auto restock = [&] {
    constexpr std::size_t most_spares = 8;
    while (spares.size() < most_spares)
      if (!spares.emplace_back(::fcntl(socket_.get(), F_DUPFD_CLOEXEC, 0)))
        return spares.pop_back();
  };
  for (restock();;) {
    secrets_.stop()->wait(socket_.get(), POLLIN, steady_clock::now() + 1h);
    const int socket = ::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC);
    if (socket < 0) {
      if (errno == EMFILE && !spares.empty())
        spares.pop_back();
      else if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS)
        secrets_.stop()->wait(-1, 0, steady_clock::now() + 100ms);
      continue;
    }
    restock();
    make_room_for_descriptors(socket);
    const std::lock_guard lock(mutex_);
    if (unproven_.size() == most_unproven) {
      ::shutdown(unproven_.front(), SHUT_RDWR);
      unproven_.pop_front();
    }
    unproven_.push_back(socket);
    threads_.run([this, socket] { admit(socket); });
  }
} catch (const link_error&) {
  return; // Interrupted.
}

void listener::admit(int socket) {
  tune(socket);
  auto caller = std::make_unique<stream>(descriptor(socket), secrets_.stop());
  try {
    caller->start_tls(secrets_.keys(), false);
  } catch (const link_error& problem) {
    mark_settled(socket);
    // Whoever has found the head at another node meanwhile hangs up.
    return problem.what() == std::string_view(hung_up) ? void() : report_refusal(problem.what());
  }
  mark_settled(socket);
  try {
    const auto hello = caller->receive<greeting>();
    caller->send(greeting{protocol::version, hello.why, release()});
    if (hello.version == protocol::version)
      serve_(hello.why, std::move(caller));
    else
      report_refusal(mismatch_with(hello));
  } catch (const std::exception& problem) {
    observe::log(level::debug, "a connection ended: {}", problem.what());
  }
}

void listener::mark_settled(int socket) {
  const std::lock_guard lock(mutex_);
  std::erase(unproven_, socket);
}

void listener::report_refusal(const std::string& cause) {
  const std::lock_guard lock(mutex_);
  if (steady_clock::now() - last_report_ < 1s)
    return;
  last_report_ = steady_clock::now();
  observe::log(level::warn, "refused a connection: {}", cause);
}

} // namespace troupe::net
