#include "launch_input.hpp"

#include <array>
#include <deque>

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <troupe/troupe.hpp>

#include "core/limits.hpp"

namespace troupe::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t piece_bytes = 60 * limits::kib;
constexpr std::size_t pieces_ahead = 32;
constexpr auto glance = 20ms;

struct input_buffer {
  /// An empty one is the last.
  std::deque<std::string> pieces;

  /// Says how many it then has.
  std::size_t add(std::string piece) {
    pieces.push_back(std::move(piece));
    return size();
  }
  std::size_t size() const { return pieces.size(); }
  std::optional<std::string> take() {
    if (pieces.empty())
      return std::nullopt;
    auto first = std::move(pieces.front());
    pieces.pop_front();
    return first;
  }
};

bool is_ready(int file, short events) {
  pollfd watched{file, events, 0};
  return ::poll(&watched, 1, glance.count()) > 0;
}

/// Reading a terminal from the background would stop this process.
bool may_read_input() {
  const pid_t foreground = ::tcgetpgrp(STDIN_FILENO);
  return foreground < 0 || foreground == ::getpgrp();
}

/// Sleeps for longer each time that nothing has come.
class back_off {
public:
  void sleep() { std::this_thread::sleep_for(pause_ = std::min<duration>(2 * pause_, glance)); }
  void reset() { *this = {}; }

private:
  duration pause_ = 100us;
};

/// False if the pipe has lost its reader.
bool write_to_pipe(int pipe, std::string_view bytes, const std::stop_token& stop) {
  while (!bytes.empty() && !stop.stop_requested()) {
    const auto count = is_ready(pipe, POLLOUT) ? ::write(pipe, bytes.data(), bytes.size()) : 0;
    if (count < 0 && errno != EAGAIN && errno != EINTR)
      return false;
    bytes.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  }
  return true;
}

void fill_pipe(int pipe, const std::string& name, const std::stop_token& stop) {
  std::optional<actor<input_buffer>> buffer;
  for (back_off idle; !stop.stop_requested();) {
    if (!buffer)
      buffer = try_find<input_buffer>(name);
    const auto piece = buffer ? buffer->call<&input_buffer::take>().get() : std::nullopt;
    if (piece && (piece->empty() || !write_to_pipe(pipe, *piece, stop)))
      return;
    piece ? idle.reset() : idle.sleep();
  }
}

} // namespace

standard_input::standard_input(bool repeats) {
  struct stat own {};
  struct stat null {};
  is_empty_ = ::fstat(STDIN_FILENO, &own) == 0 && ::stat("/dev/null", &null) == 0 &&
              S_ISCHR(own.st_mode) && own.st_rdev == null.st_rdev;
  if (repeats && !is_empty_ && !(kept_ = {std::tmpfile(), std::fclose}))
    throw_errno("cannot keep the input for a restart");
}

std::string standard_input::read_from(std::uint64_t offset, const std::stop_token& stop) {
  std::string piece(piece_bytes, '\0');
  ssize_t count =
      kept_ ? ::pread(::fileno(kept_.get()), piece.data(), piece.size(), static_cast<off_t>(offset))
            : 0;
  while (count == 0 && !ended_ && !stop.stop_requested()) {
    if (!may_read_input()) {
      std::this_thread::sleep_for(glance);
    } else if (is_ready(STDIN_FILENO, POLLIN)) {
      count = ::read(STDIN_FILENO, piece.data(), piece.size());
      // `nohup` leaves one that is open only for writing.
      ended_ = count == 0 || (count < 0 && errno == EBADF);
      if (count < 0 && (ended_ || errno == EAGAIN || errno == EINTR))
        count = 0;
      if (count > 0 && kept_ &&
          !write_at(::fileno(kept_.get()), {piece.data(), static_cast<std::size_t>(count)}, offset))
        throw_errno("cannot keep the input for a restart");
    }
  }
  if (count < 0)
    throw_errno("cannot read the input");
  piece.resize(static_cast<std::size_t>(count));
  return piece;
}

std::jthread standard_input::offer(const std::string& name) {
  if (name.empty())
    return {};
  return std::jthread([this, name](const std::stop_token& stop) {
    // Made only once there is something for it, as most launches leave their input unused.
    actor<input_buffer> buffer;
    try {
      for (std::uint64_t offset = 0;;) {
        const auto piece = read_from(offset, stop);
        if (stop.stop_requested())
          return;
        if (!buffer)
          buffer = spawn<input_buffer>({.name = name});
        auto waiting = buffer.call<&input_buffer::add>(piece).get();
        if (piece.empty())
          return;
        offset += piece.size();
        for (back_off full; waiting >= pieces_ahead && !stop.stop_requested();
             waiting = buffer.call<&input_buffer::size>().get())
          full.sleep();
      }
    } catch (const cancelled&) {
      return; // The job has been stopped.
    } catch (const error& problem) {
      // The job ends with this process. Rank 0 must not take a part of its input for the whole.
      fmt::print(stderr, "troupe: {}\n", problem.what());
      ::_exit(1);
    }
  });
}

input_pipe::input_pipe(const std::string& name) {
  descriptor writable;
  std::tie(outlet_, writable) = make_pipe();
  ::fcntl(writable.get(), F_SETFL, O_NONBLOCK);
  filling_ = std::jthread([this, name, inlet = std::move(writable)](const std::stop_token& stop) {
    try {
      fill_pipe(inlet.get(), name, stop);
    } catch (const error& problem) {
      problem_ = problem.what();
    }
  });
}

std::string input_pipe::finish() {
  filling_ = {};
  return problem_;
}

} // namespace troupe::cli
