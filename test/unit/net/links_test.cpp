// Real sockets on loopback: who gets in, and what links carry.
#include <atomic>

#include <arpa/inet.h>
#include <sys/socket.h>

#include "head/head_actor.hpp"
#include "net/tcp.hpp"
#include "support/relay.hpp"
#include "support/test_cluster.hpp"

using namespace troupe;
using namespace test;

namespace {

struct echo_server {
  config::address where = config::parse_address(unused_address()).value();
  net::dialler keys{"the cluster's secret"};
  std::atomic<int> admitted = 0;
  net::listener listener{net::listen_on(where), keys,
                         [this](net::purpose, std::unique_ptr<net::stream> caller) {
                           ++admitted;
                           caller->send(caller->receive<std::string>());
                         }};

  /// A connection that has proved nothing.
  std::unique_ptr<net::stream> stranger() const {
    sockaddr_in target{
        .sin_family = AF_INET, .sin_port = htons(where.port), .sin_addr = {}, .sin_zero = {}};
    ::inet_pton(AF_INET, where.host.c_str(), &target.sin_addr);
    descriptor socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    BOOST_REQUIRE_EQUAL(
        ::connect(socket.get(), reinterpret_cast<sockaddr*>(&target), sizeof target), 0);
    return std::make_unique<net::stream>(std::move(socket), keys.stop());
  }

  bool serves_a_member() const {
    const auto member = keys.dial(where, net::purpose::status);
    member->send(std::string("hello"));
    return member->receive<std::string>() == "hello";
  }
};

struct listening_member final : head::observer {
  std::atomic<std::size_t> members = 0;
  std::atomic<int> losses = 0;
  void on(protocol::join_refused) override {}
  void on(protocol::members news) override { members = news.nodes.size(); }
  void link_lost(link_id) override { ++losses; }
};

std::array<std::unique_ptr<net::stream>, 2> connected_pair() {
  std::array<int, 2> ends{};
  BOOST_REQUIRE_EQUAL(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), 0);
  return {std::make_unique<net::stream>(descriptor(ends[0])),
          std::make_unique<net::stream>(descriptor(ends[1]))};
}

} // namespace

BOOST_AUTO_TEST_SUITE(links_test)

BOOST_AUTO_TEST_CASE(a_wrong_secret_and_garbage_never_reach_the_handler) {
  const echo_server server;
  BOOST_TEST(message_of<net::link_error>([&] {
               net::dialler("another secret").dial(server.where, net::purpose::status);
             }) == "it refused our secret");
  const auto babbler = server.stranger();
  babbler->write(std::string(32, '\0'));
  std::array<char, 100> reply{};
  BOOST_CHECK_THROW(babbler->read(reply.data(), reply.size()), net::link_error);
  BOOST_TEST(server.admitted == 0);
  BOOST_TEST(server.serves_a_member());
}

BOOST_AUTO_TEST_CASE(silent_strangers_do_not_keep_members_out) {
  const echo_server server;
  std::vector<std::unique_ptr<net::stream>> crowd(300);
  std::generate(crowd.begin(), crowd.end(), [&] { return server.stranger(); });
  BOOST_TEST(server.serves_a_member());
}

BOOST_AUTO_TEST_CASE(batches_cross_a_link_and_both_ends_hear_of_its_loss) {
  listening_member far_side;
  listening_member near_side;
  const folder files;
  head::archive stored(files.path());
  net::network far;
  net::network near;
  head::start_head(far, {stored, {}, {}});
  head::start_member(far, far_side);
  head::start_member(near, near_side);
  auto [one, other] = connected_pair();
  const auto link = near.reserve_link();
  near.adopt(link, std::move(one), true);
  // Sent before the other end is there, and larger than a socket's buffer.
  near.send_one<protocol::to_head>(
      link, protocol::join{{.name = "b", .address = std::string(8 << 20, 'x')}});
  far.adopt(far.reserve_link(), std::move(other), false);
  BOOST_TEST(eventually([&] { return near_side.members == 1; }));

  near.send(link, protocol::batch<protocol::to_head>{"\177nonsense"});
  BOOST_TEST(eventually([&] { return near_side.losses == 1 && far_side.losses == 1; }));
}

BOOST_AUTO_TEST_CASE(a_link_that_is_dialled_again_replaces_one_whose_end_has_not_been_seen) {
  listening_member far_side;
  listening_member near_side;
  const folder files;
  head::archive stored(files.path());
  net::network far;
  net::network near;
  head::start_head(far, {stored, {}, {}});
  head::start_member(far, far_side);
  head::start_member(near, near_side);
  const net::dialler keys("the cluster's secret");
  const auto inside = unused_address();
  const net::listener door(net::listen_on(config::parse_address(inside).value()), keys,
                           [&](net::purpose, std::unique_ptr<net::stream> caller) {
                             far.adopt(far.reserve_link(), std::move(caller), false);
                           });
  const auto dial = [&](const std::string& address) {
    const auto link = near.reserve_link();
    near.adopt(link, keys.dial(config::parse_address(address).value(), net::purpose::node_link),
               true);
    return link;
  };
  const auto outside = unused_address();
  relay wire(outside, inside);
  const auto old_link = dial(outside);
  near.send_one<protocol::to_head>(old_link, protocol::join{{.name = "b", .address = "b:1"}});
  BOOST_REQUIRE(eventually([&] { return near_side.members == 1; }));
  wire.cut(true);
  near.close(old_link);
  BOOST_REQUIRE(eventually([&] { return near_side.losses == 1; }));

  near_side.members = 0;
  const auto new_link = dial(inside);
  near.send_one<protocol::to_head>(new_link, protocol::join{{.name = "c", .address = "c:1"}});
  near.send_one<protocol::to_head>(new_link, protocol::subscribe{{.job = random_id()}});
  BOOST_TEST(eventually([&] { return far_side.losses == 1 && near_side.members == 1; }));
  BOOST_TEST(near_side.losses == 1);
}

BOOST_AUTO_TEST_CASE(a_silent_peer_is_dropped_even_before_the_handshake) {
  listening_member side;
  net::network only;
  head::start_member(only, side);
  auto [one, silent] = connected_pair();
  only.adopt(only.reserve_link(), std::move(one), true, net::pulse(1s));
  BOOST_TEST(eventually([&] { return side.losses == 1; }));
}

BOOST_AUTO_TEST_CASE(a_message_that_claims_over_64_mebibytes_is_refused_at_once) {
  const std::array<char, 4> size{1, 0, 0, 4};
  auto [one, other] = connected_pair();
  one->write({size.data(), size.size()});
  BOOST_TEST(contains(
      message_of<net::link_error>([&, &reader = *other] { reader.receive<std::string>(); }),
      "limit of 64 MiB"));
}

BOOST_AUTO_TEST_SUITE_END()
