#include "gang/door.hpp"

#include <cerrno>
#include <cstring>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/ids.hpp"
#include "core/process.hpp"
#include "core/text.hpp"

namespace troupe::gangs {
namespace {

constexpr const char* trouble = "a rank cannot open its sockets";

struct whereabouts {
  std::string local_name;
  std::uint16_t port = 0;
};

descriptor unix_socket() {
  auto made = checked(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), trouble);
  make_room_for_descriptors(made.get());
  return made;
}

/// In the abstract namespace, so that no file can be left behind.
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

/// A rank may rightly be silent for hours, so only its host's silence shows a partition. That takes
/// 15 s.
void watch_closely(int socket) {
  for (const auto& [option, amount] :
       {std::pair(TCP_KEEPIDLE, 5), {TCP_KEEPINTVL, 2}, {TCP_KEEPCNT, 5}})
    ::setsockopt(socket, IPPROTO_TCP, option, &amount, sizeof amount);
}

} // namespace

door::door(const peer& self, bool spans_nodes, const std::string& secret)
    : node_(self.node), local_(unix_socket()) {
  whereabouts own{"troupe-rank-" + to_string(random_id())};
  if (!use_name(::bind, local_.get(), own.local_name) || ::listen(local_.get(), SOMAXCONN) != 0)
    throw_errno(trouble);
  if (spans_nodes) {
    bell_ = checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), trouble);
    auto socket = net::listen_on({net::is_local({self.host}) ? self.host : ""});
    own.port = net::local_address(socket.get()).port;
    listener_.emplace(std::move(socket), dialler_.emplace(secret),
                      [this](net::purpose, std::unique_ptr<net::stream> caller) {
                        make_room_for_descriptors(caller->socket());
                        watch_closely(caller->socket());
                        const std::lock_guard lock(mutex_);
                        admitted_.push_back(std::move(caller));
                        ::eventfd_write(bell_.get(), 1);
                      });
  }
  address_ = codec::encode(own);
}

std::unique_ptr<net::stream> door::dial(const peer& other, const std::string& address) const {
  const auto there = codec::decode<whereabouts>(address);
  if (other.node != node_ && dialler_) {
    auto made = dialler_->dial({other.host, there.port}, net::purpose::rank);
    make_room_for_descriptors(made->socket());
    watch_closely(made->socket());
    return made;
  }
  auto socket = unix_socket();
  if (!use_name(::connect, socket.get(), there.local_name))
    throw net::link_error(errno_text(errno));
  if (!is_same_user(socket.get()))
    throw net::link_error("another user has its socket");
  return std::make_unique<net::stream>(std::move(socket));
}

std::vector<std::unique_ptr<net::stream>> door::accept() {
  const std::lock_guard lock(mutex_);
  if (eventfd_t rings = 0; bell_)
    ::eventfd_read(bell_.get(), &rings);
  while (descriptor caller{::accept4(local_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
    make_room_for_descriptors(caller.get());
    if (is_same_user(caller.get()))
      admitted_.push_back(std::make_unique<net::stream>(std::move(caller)));
  }
  if (errno == EMFILE || errno == ENFILE)
    throw_errno(trouble);
  return std::exchange(admitted_, {});
}

} // namespace troupe::gangs
