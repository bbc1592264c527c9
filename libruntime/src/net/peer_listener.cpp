#include "net/peer_listener.hpp"

#include <cerrno>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/ids.hpp"
#include "core/process.hpp"
#include "core/text.hpp"
#include "observe/log.hpp"

namespace troupe::net {
namespace {

constexpr const char* no_listener = "cannot open a socket for other workers";

struct whereabouts {
  std::string local_name;
  std::uint16_t port = 0;
};

descriptor unix_socket() {
  auto made =
      checked(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), no_listener);
  make_room_for_descriptors(made.get());
  return made;
}

bool use_name(int (*use)(int, const sockaddr*, socklen_t), int socket, const std::string& name) {
  sockaddr_un where{AF_UNIX, {}};
  name.copy(&where.sun_path[1], sizeof where.sun_path - 1);
  return use(socket, reinterpret_cast<const sockaddr*>(&where), sizeof where) == 0;
}

bool is_same_user(int socket) {
  ucred other{};
  socklen_t size = sizeof other;
  return ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &other, &size) == 0 &&
         other.uid == ::geteuid();
}

/// A peer may rightly be silent for hours, so only its host's silence shows a partition. That takes
/// 15 s.
void watch_closely(int socket) {
  for (const auto& [option, amount] :
       {std::pair(TCP_KEEPIDLE, 5), {TCP_KEEPINTVL, 2}, {TCP_KEEPCNT, 5}})
    ::setsockopt(socket, IPPROTO_TCP, option, &amount, sizeof amount);
}

} // namespace

descriptor listen_locally(const std::string& name) {
  auto socket = unix_socket();
  if (!use_name(::bind, socket.get(), name) || ::listen(socket.get(), SOMAXCONN) != 0)
    throw_errno(no_listener);
  return socket;
}

std::vector<descriptor> accept_locally(int listening) {
  std::vector<descriptor> callers;
  while (descriptor caller{::accept4(listening, nullptr, nullptr, SOCK_CLOEXEC)}) {
    make_room_for_descriptors(caller.get());
    if (is_same_user(caller.get()))
      callers.push_back(std::move(caller));
  }
  if (errno == EMFILE || errno == ENFILE)
    throw_errno(no_listener);
  return callers;
}

std::unique_ptr<stream> dial_locally(const std::string& name,
                                     std::shared_ptr<const interrupter> stop) {
  auto socket = unix_socket();
  if (!use_name(::connect, socket.get(), name))
    throw link_error(errno_text(errno));
  if (!is_same_user(socket.get()))
    throw link_error("another user has its socket");
  return std::make_unique<stream>(std::move(socket), std::move(stop));
}

local_listener::local_listener(const std::string& name, handler serve)
    : socket_(listen_locally(name)), serve_(std::move(serve)) {
  thread_.run([this] { accept_all(); });
}

local_listener::~local_listener() {
  stop_->fire();
  thread_.stop();
}

void local_listener::accept_all() try {
  for (;;) {
    stop_->wait(socket_.get(), POLLIN, steady_clock::now() + std::chrono::hours(1));
    std::vector<descriptor> callers;
    try {
      callers = accept_locally(socket_.get());
    } catch (const error& problem) {
      observe::write_log(level::warn, problem.what());
      stop_->wait(-1, 0, steady_clock::now() + std::chrono::seconds(1));
    }
    for (auto& each : callers) {
      try {
        serve_(std::make_unique<stream>(std::move(each), stop_));
      } catch (const std::exception& problem) {
        observe::log(level::debug, "a connection ended: {}", problem.what());
      }
    }
  }
} catch (const link_error&) {
  return; // Interrupted.
}

std::unique_ptr<stream> dial_peer_locally(const std::string& address,
                                          std::shared_ptr<const interrupter> stop) {
  return dial_locally(codec::decode<whereabouts>(address).local_name, std::move(stop));
}

std::unique_ptr<stream> dial_peer(const dialler& secrets, const std::string& host,
                                  const std::string& address, purpose why) {
  auto made = secrets.dial({host, codec::decode<whereabouts>(address).port}, why);
  make_room_for_descriptors(made->socket());
  watch_closely(made->socket());
  return made;
}

peer_listener::peer_listener(const std::string& host, const dialler* secrets) {
  whereabouts own{"troupe-peer-" + to_string(random_id())};
  local_ = listen_locally(own.local_name);
  if (secrets != nullptr) {
    wakeup_ = checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), no_listener);
    auto socket = listen_on({is_local({host}) ? host : ""});
    own.port = local_address(socket.get()).port;
    listener_.emplace(std::move(socket), *secrets, [this](purpose, std::unique_ptr<stream> caller) {
      make_room_for_descriptors(caller->socket());
      watch_closely(caller->socket());
      const std::lock_guard lock(mutex_);
      admitted_.push_back(std::move(caller));
      ::eventfd_write(wakeup_.get(), 1);
    });
  }
  address_ = codec::encode(own);
}

std::vector<std::unique_ptr<stream>>
peer_listener::accept(const std::shared_ptr<const interrupter>& stop) {
  const std::lock_guard lock(mutex_);
  if (eventfd_t count = 0; wakeup_)
    ::eventfd_read(wakeup_.get(), &count);
  for (auto& caller : accept_locally(local_.get()))
    admitted_.push_back(std::make_unique<stream>(std::move(caller), stop));
  return std::exchange(admitted_, {});
}

} // namespace troupe::net
