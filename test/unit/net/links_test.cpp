// Real sockets on loopback: who gets in, and what links carry.
#include <atomic>

#include <arpa/inet.h>
#include <sys/socket.h>

#include "head/head_actor.hpp"
#include "net/call.hpp"
#include "net/reconnecting_link.hpp"
#include "net/tcp.hpp"
#include "node/cluster_link.hpp"
#include "node/survey.hpp"
#include "protocol/status.hpp"
#include "support/connected_pair.hpp"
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
    const auto member = keys.dial(where, net::purpose::call);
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

/// A head, and another process that dials it.
struct two_networks {
  listening_member far_side;
  listening_member near_side;
  net::network far;
  net::network near;

  two_networks() {
    head::start_head(far);
    head::start_member(far, far_side);
    head::start_member(near, near_side);
  }
};

link_id link_from(net::network& from, std::unique_ptr<net::stream> dialled,
                  std::int64_t generation) {
  const net::link_greeting own{{1, 1}, generation};
  dialled->send(own);
  const auto link = from.reserve_link();
  from.adopt(link, std::move(dialled), own);
  return link;
}

/// The near end has closed a link, and the far end has not heard of that.
struct half_closed_link : two_networks {
  const net::dialler keys{"the cluster's secret"};
  const std::string inside = unused_address();
  const std::string outside = unused_address();
  const net::listener port{
      net::listen_on(config::parse_address(inside).value()), keys,
      [this](net::purpose, std::unique_ptr<net::stream> caller) { far.accept(std::move(caller)); }};
  relay wire{outside, inside};
  std::int64_t dials = 0;

  half_closed_link() {
    const auto old_link = dial(outside);
    near.send_one<protocol::to_head>(old_link, protocol::join{{.name = "b", .address = "b:1"}});
    BOOST_REQUIRE(eventually([&] { return near_side.members == 1; }));
    wire.cut(true);
    near.close(old_link);
    BOOST_REQUIRE(eventually([&] { return near_side.losses == 1; }));
    near_side.members = 0;
  }

  link_id dial(const std::string& address) {
    return link_from(
        near, keys.dial(config::parse_address(address).value(), net::purpose::node_link), ++dials);
  }
};

std::string answer_of_head(node::name_if_head) { return "a"; }
template <class Call> typename Call::answer answer_of_head(const Call&) { return {}; }

} // namespace

BOOST_AUTO_TEST_SUITE(links_test)

BOOST_AUTO_TEST_CASE(a_wrong_secret_and_garbage_never_reach_the_handler) {
  const echo_server server;
  BOOST_TEST(message_of<net::link_error>([&] {
               net::dialler("another secret").dial(server.where, net::purpose::call);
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

BOOST_FIXTURE_TEST_CASE(batches_cross_a_link_and_both_ends_hear_of_its_loss, two_networks) {
  auto [one, other] = connected_pair();
  const auto link = link_from(near, std::move(one), 1);
  // Sent before the other end is there, and larger than a socket's buffer.
  near.send_one<protocol::to_head>(
      link, protocol::join{{.name = "b", .address = std::string(8 << 20, 'x')}});
  far.accept(std::move(other));
  BOOST_TEST(eventually([&] { return near_side.members == 1; }));

  near.send(link, protocol::batch<protocol::to_head>{"\177nonsense"});
  BOOST_TEST(eventually([&] { return near_side.losses == 1 && far_side.losses == 1; }));
}

BOOST_FIXTURE_TEST_CASE(a_link_that_is_dialled_again_replaces_one_whose_end_has_not_been_seen,
                        half_closed_link) {
  const auto new_link = dial(inside);
  near.send_one<protocol::to_head>(new_link, protocol::join{{.name = "c", .address = "c:1"}});
  near.send_one<protocol::to_head>(new_link, protocol::subscribe{});
  BOOST_TEST(eventually([&] { return far_side.losses == 1 && near_side.members == 1; }));
  BOOST_TEST(near_side.losses == 1);
}

BOOST_AUTO_TEST_CASE(on_a_busy_network_such_a_link_holds_too) {
  // The handshake must not overtake what CAF has put off until its next round.
  for (int round = 0; round < 12; ++round) {
    half_closed_link ends;
    const std::jthread load([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(1ms))
        ends.far.post([] { std::this_thread::sleep_for(1ms); });
    });
    ends.near.send_one<protocol::to_head>(ends.dial(ends.inside),
                                          protocol::join{{.name = "c", .address = "c:1"}});
    BOOST_REQUIRE(
        eventually([&] { return ends.near_side.members == 1 || ends.near_side.losses == 2; }));
    BOOST_TEST(ends.near_side.losses == 1);
  }
}

BOOST_FIXTURE_TEST_CASE(a_node_that_restarts_replaces_its_former_self_and_never_the_reverse,
                        two_networks) {
  const auto join_as_b = [&](net::network& from, std::int64_t generation) {
    auto [one, other] = connected_pair();
    from.send_one<protocol::to_head>(link_from(from, std::move(one), generation),
                                     protocol::join{{"b", "b:1"}});
    far.accept(std::move(other));
  };
  listening_member present_side;
  net::network present;
  head::start_member(present, present_side);
  join_as_b(near, 1);
  BOOST_REQUIRE(eventually([&] { return near_side.members == 1; }));
  join_as_b(present, 3);
  BOOST_TEST(eventually([&] { return present_side.members == 1 && near_side.losses == 1; }));
  join_as_b(near, 2);
  BOOST_TEST(eventually([&] { return near_side.losses == 2; }));
  BOOST_TEST(far.ask(protocol::get_members{}).get().size() == 1U);
  BOOST_TEST((present_side.losses == 0 && far_side.losses == 1));
}

BOOST_FIXTURE_TEST_CASE(a_reconnecting_link_dials_until_it_gets_through_and_again_when_it_is_lost,
                        two_networks) {
  net::reconnecting_link link;
  std::vector<std::string> seen;
  link.keep(
      [&] {
        if (seen.empty())
          throw net::link_error("refused");
        auto [one, other] = connected_pair();
        near_side.members = 0;
        link.open(near, std::move(one), {1, 1}, {}, [&](link_id opened) {
          near.send_one<protocol::to_head>(opened, protocol::join{{"b", "b:1"}});
        });
        far.accept(std::move(other));
        seen.emplace_back(eventually([&] { return near_side.members == 1; }) ? "joined"
                                                                             : "ignored");
        const auto own = link.current().value();
        const int losses = near_side.losses;
        near.close(own);
        BOOST_TEST(eventually([&] { return near_side.losses > losses; }));
        BOOST_TEST((!link.lost(link_id::self) && link.lost(own) && link.await_loss()));
        return seen.size() < 3;
      },
      [&](const std::exception& problem) { seen.emplace_back(problem.what()); });
  BOOST_TEST((seen == std::vector<std::string>{"refused", "joined", "joined"}));
}

BOOST_FIXTURE_TEST_CASE(a_driver_dials_again_if_it_hears_heartbeats_but_its_job_does_not_open,
                        two_networks) {
  const auto address = unused_address();
  const auto where = config::parse_address(address).value();
  const net::dialler keys{"the cluster's secret"};
  const folder files;
  node::executable_cache programs(files / "programs");
  std::atomic<int> dials = 0;
  const net::listener port{
      net::listen_on(where), keys, [&](net::purpose why, std::unique_ptr<net::stream> caller) {
        if (why == net::purpose::executable)
          programs.receive(*caller);
        if (why == net::purpose::call)
          net::serve_call<node::calls>(*caller,
                                       [](const auto& asked) { return answer_of_head(asked); });
        if (why != net::purpose::driver_link)
          return;
        ++dials;
        far.accept(std::move(caller), net::failure_detector(patience));
      }};
  // The head has no scheduler to answer.
  far.send_one<protocol::to_head>(link_id::self, protocol::join{{"a", address}});
  store::object_store objects(limits::mib, files.path());
  node::cluster_link driver({.head = "a",
                             .secret = "the cluster's secret",
                             .node_timeout = 2s,
                             .nodes = {{.name = "a", .address = where}}},
                            {.job = random_id()}, objects);
  net::network own;
  driver.connect(own, [](const protocol::members&) {});
  BOOST_TEST(eventually([&] { return dials >= 2; }));
  driver.stop();
}

BOOST_AUTO_TEST_CASE(a_typed_call_brings_its_answer_or_the_other_ends_error) {
  using calls = protocol::channel<protocol::get_status>;
  const auto call = [](auto handler) {
    auto [one, other] = connected_pair();
    const std::jthread server([&, &caller = *other] { net::serve_call<calls>(caller, handler); });
    return net::call<calls>(*one, protocol::get_status{}).name;
  };
  BOOST_TEST(call([](auto) { return protocol::node_status{"b"}; }) == "b");
  BOOST_TEST(message_of<error>([&] {
               call([](auto) -> protocol::node_status { throw error("busy"); });
             }) == "busy");
}

BOOST_AUTO_TEST_CASE(a_silent_peer_is_dropped_even_before_the_handshake) {
  listening_member side;
  net::network only;
  head::start_member(only, side);
  auto [one, silent] = connected_pair();
  only.adopt(only.reserve_link(), std::move(one), {}, net::failure_detector(1s));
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
