#include "net/descriptor_passing.hpp"

#include <array>
#include <cerrno>
#include <cstring>

#include <sys/socket.h>

#include "net/stream.hpp"

namespace troupe::net {
namespace {

/// A byte on a Unix socket, and the descriptor that may come with it.
struct handover {
  handover() = default;
  handover(const handover&) = delete;
  handover& operator=(const handover&) = delete;

  char byte = 0;
  iovec part{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr whole{nullptr, 0, &part, 1, control.data(), control.size(), 0};
};

} // namespace

bool send_descriptor(int socket, int file) {
  handover out;
  auto* header = CMSG_FIRSTHDR(&out.whole);
  header->cmsg_len = CMSG_LEN(sizeof(int));
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), &file, sizeof file);
  out.byte = file >= 0 ? 1 : 0;
  out.whole.msg_controllen = file >= 0 ? out.control.size() : 0;
  if (::sendmsg(socket, &out.whole, MSG_NOSIGNAL) == 1)
    return file >= 0;
  if (errno != ETOOMANYREFS)
    throw link_error("the connection was closed");
  return send_descriptor(socket, -1);
}

descriptor receive_descriptor(int socket) {
  handover in;
  if (::recvmsg(socket, &in.whole, MSG_CMSG_CLOEXEC) != 1)
    throw link_error("the connection was closed");
  if (in.byte == 0)
    return {};
  const auto* header = CMSG_FIRSTHDR(&in.whole);
  if (header == nullptr || header->cmsg_type != SCM_RIGHTS)
    throw link_error("its shared memory did not arrive");
  int number = -1;
  std::memcpy(&number, CMSG_DATA(header), sizeof number);
  return descriptor(number);
}

} // namespace troupe::net
