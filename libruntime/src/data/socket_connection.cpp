#include "data/socket_connection.hpp"

#include <array>
#include <cstring>

#include <fcntl.h>
#include <sys/socket.h>

namespace troupe::data {
namespace {

constexpr std::size_t window_bytes = 2 * limits::chunk_bytes;

struct header_bytes {
  chunk_header about;
  std::uint64_t size;
};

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

class socket_connection final : public connection {
public:
  explicit socket_connection(std::unique_ptr<net::stream> connected)
      : stream_(std::move(connected)) {
    stream_->patience = limits::connection_silence;
  }

  /// The reader sends the worker shared memory. If it can get none, elements go by the socket.
  void offer_window() {
    handover out;
    descriptor file;
    try {
      file = anonymous_file("troupe-data", window_bytes);
      if (::posix_fallocate(file.get(), 0, window_bytes) == 0)
        window_.emplace(file.get(), 0, window_bytes, false);
    } catch (const error&) {
      window_.reset();
    }
    auto* header = CMSG_FIRSTHDR(&out.whole);
    header->cmsg_len = CMSG_LEN(sizeof(int));
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    const int number = file.get();
    std::memcpy(CMSG_DATA(header), &number, sizeof number);
    out.byte = window_ ? 1 : 0;
    out.whole.msg_controllen = window_ ? out.control.size() : 0;
    if (::sendmsg(stream_->socket(), &out.whole, MSG_NOSIGNAL) != 1)
      throw net::link_error("the connection was closed");
  }

  chunk exchange(const fetch& wish) override try {
    stream_->send(wish);
    auto [about, size] = stream_->receive<header_bytes>();
    if (size > 2 * limits::element_bytes)
      throw codec::malformed();
    std::string bytes;
    if (window_) {
      bytes.reserve(size);
      while (bytes.append(window_->data(), std::min(size - bytes.size(), window_bytes)).size() <
             size) {
        pass_turn();
        await_turn();
      }
    } else {
      bytes.resize(size);
      stream_->read(bytes.data(), size);
    }
    return {std::move(about), std::make_shared<const std::string>(std::move(bytes))};
  } catch (const codec::malformed& problem) {
    throw net::link_error(problem.what());
  }

  fetch await_fetch() override {
    // A reader may be slow, or at a breakpoint. The worker disconnects those that are gone.
    stream_->patience = std::chrono::years(1);
    if (!stream_->secured() && !std::exchange(greeted_, true))
      accept_window();
    return stream_->receive<fetch>();
  }

  void answer(const chunk& reply) override {
    std::string_view rest = reply.bytes ? std::string_view(*reply.bytes) : "";
    const auto fill_window = [&] { rest.remove_prefix(rest.copy(window_->data(), window_bytes)); };
    if (window_)
      fill_window();
    stream_->send(header_bytes{reply.about, reply.size()});
    if (!window_)
      return stream_->write(rest);
    while (!rest.empty()) {
      await_turn();
      fill_window();
      pass_turn();
    }
  }

  void close() override { ::shutdown(stream_->socket(), SHUT_RDWR); }

private:
  void accept_window() {
    stream_->await_readable();
    handover in;
    if (::recvmsg(stream_->socket(), &in.whole, MSG_CMSG_CLOEXEC) != 1)
      throw net::link_error("the connection was closed");
    if (in.byte == 0)
      return;
    const auto* header = CMSG_FIRSTHDR(&in.whole);
    if (header == nullptr || header->cmsg_type != SCM_RIGHTS)
      throw net::link_error("its shared memory did not arrive");
    int number = -1;
    std::memcpy(&number, CMSG_DATA(header), sizeof number);
    window_.emplace(descriptor(number).get(), 0, window_bytes, true);
  }

  void pass_turn() { stream_->write("."); }
  void await_turn() {
    char sign = 0;
    stream_->read(&sign, 1);
  }

  std::unique_ptr<net::stream> stream_;
  bool greeted_ = false;
  std::optional<mapping> window_;
};

} // namespace

std::unique_ptr<connection> connection_to_worker(std::unique_ptr<net::stream> connected) {
  const bool is_local = !connected->secured();
  auto made = std::make_unique<socket_connection>(std::move(connected));
  if (is_local)
    made->offer_window();
  return made;
}

std::unique_ptr<connection> connection_from_reader(std::unique_ptr<net::stream> connected) {
  return std::make_unique<socket_connection>(std::move(connected));
}

} // namespace troupe::data
