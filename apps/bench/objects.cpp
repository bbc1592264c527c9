// Storing and moving objects, beside what the machine can do without Troupe.
#include <cstring>
#include <numeric>
#include <optional>

#include <netinet/in.h>
#include <sys/socket.h>

#include <troupe/troupe.hpp>

#include "cases.hpp"
#include "core/ids.hpp"
#include "net/tcp.hpp"

namespace bench {
namespace {

using numbers = std::vector<std::uint64_t>;

constexpr std::size_t large_bytes = std::size_t{256} << 20U;
constexpr double large_gib = 0.25;

numbers large_vector() {
  numbers made(large_bytes / sizeof(std::uint64_t));
  std::iota(made.begin(), made.end(), 1);
  return made;
}

bool is_whole(std::span<const std::uint64_t> all) {
  return all.size_bytes() == large_bytes && all.front() == 1 && all.back() == all.size();
}

/// Sends one vector over a bare TLS connection on loopback each time that it is asked.
class plain_tls {
public:
  plain_tls() {
    auto socket = troupe::net::listen_on({"127.0.0.1", 0});
    sockaddr_in bound{};
    socklen_t size = sizeof bound;
    require(::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&bound), &size) == 0);
    listener_.emplace(std::move(socket), dialler_, [this](auto, auto caller) {
      caller->patience = std::chrono::minutes(1);
      while (caller->template receive<bool>())
        caller->write({reinterpret_cast<const char*>(source_.data()), large_bytes});
    });
    connection_ = dialler_.dial({"127.0.0.1", ntohs(bound.sin_port)}, troupe::net::purpose::pull);
  }

  void copy() {
    target_.front() = target_.back() = 0;
    connection_->send(true);
    connection_->read(reinterpret_cast<char*>(target_.data()), large_bytes);
    require(is_whole(target_));
  }

private:
  numbers source_ = large_vector();
  numbers target_ = large_vector();
  troupe::net::dialler dialler_{troupe::to_string(troupe::random_id())};
  std::optional<troupe::net::listener> listener_;
  std::unique_ptr<troupe::net::stream> connection_;
};

} // namespace

void small_put() {
  constexpr long many = 200'000;
  measure(many, {{"small_put", [] {
                    troupe::ref<long> last;
                    for (long i = 1; i <= many; ++i)
                      last = troupe::put(i);
                    // By way of a task, so that the time covers the tracker's taking in every put.
                    require(troupe::submit<[](long x) { return x; }>(last).get() == many);
                  }}});
}

void large_put() {
  const auto source = large_vector();
  auto target = source;
  measure(large_gib, {{"large_put", [&] { require(is_whole(troupe::put(source).view())); }},
                      {"memcpy", [&] {
                         target.front() = target.back() = 0;
                         std::memcpy(target.data(), source.data(), large_bytes);
                         require(is_whole(target));
                       }}});
}

void transfer() {
  plain_tls baseline;
  // Each sample needs an object that node b has never seen.
  std::vector<troupe::ref<numbers>> made;
  for (int i = 0; i <= usual_samples; ++i)
    made.push_back(troupe::submit<large_vector>({.node = "n1"}));
  troupe::wait(made, made.size());
  measure(large_gib, {{"transfer",
                       [&] {
                         require(troupe::submit<is_whole>({.node = "n2"}, made.back()).get());
                         made.pop_back();
                       }},
                      {"plain_tls", [&] { baseline.copy(); }}});
}

} // namespace bench
