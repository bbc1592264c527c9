// What anyone who can reach a node's port may do to it.
#include <future>
#include <random>

#include <sys/socket.h>

#include "net/tcp.hpp"
#include "support/relay.hpp"
#include "work.hpp"

using namespace test;
using namespace work;
using troupe::descriptor;

namespace {

/// Random bytes, the handshake that crashes CAF's own port, a web request, and the starts of TLS
/// records that are never finished.
std::string stray_bytes(std::mt19937& random) {
  std::string noise(random() % 5000, '\0');
  std::generate(noise.begin(), noise.end(), [&] { return static_cast<char>(random()); });
  const std::array<std::string, 5> all{noise, std::string(32, '\0'), "GET / HTTP/1.1\r\n\r\n",
                                       "\x16\x03\x01\x3f\xff" + noise,
                                       "\x16\x03\x03\x01\x01\x01\xff\xff\xff" + noise};
  return all.at(random() % all.size());
}

/// Gives the number of wrong secrets that were refused.
int pester(const std::vector<std::string>& addresses, int rounds) {
  std::mt19937 random(1);
  const troupe::net::dialler impostor("not the cluster's secret");
  std::vector<descriptor> silent;
  int refused = 0;
  for (int round = 0; round < rounds; ++round) {
    for (const auto& address : addresses) {
      silent.push_back(connect_to(address));
      const auto babbler = connect_to(address);
      const auto bytes = stray_bytes(random);
      ::send(babbler.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
      try {
        impostor.dial(troupe::config::parse_address(address).value(),
                      troupe::net::purpose::driver_link);
      } catch (const troupe::net::link_error& problem) {
        refused += std::string_view(problem.what()) == troupe::net::secret_refused ? 1 : 0;
      }
    }
  }
  return refused;
}

std::vector<long> first_try(std::size_t count) {
  return numbers(troupe::this_task::attempt() == 0 ? count : 0);
}

} // namespace

BOOST_AUTO_TEST_SUITE(strangers_test)

BOOST_AUTO_TEST_CASE(stray_bytes_silent_clients_and_wrong_secrets_do_not_disturb_a_job) {
  // More silent ones than a node keeps waiting.
  constexpr int rounds = 400;
  constexpr long large = 20'000;
  cluster nodes({"cpus = 1", "cpus = 1"});
  const troupe::runtime job(nodes.options());
  const auto total = troupe::spawn<counter>({.node = "b"});
  const int host = total.call<&counter::pid>().get();
  auto strangers = std::async(std::launch::async, pester,
                              std::vector{nodes.address("a"), nodes.address("b")}, rounds);
  long turns = 0;
  do {
    // Made on one node and read on the other, over connections that are opened meanwhile.
    const auto made = troupe::submit<first_try>({.node = turns % 2 == 0 ? "a" : "b"}, large);
    const auto read = troupe::submit<sum>({.node = turns % 2 == 0 ? "b" : "a"}, made);
    BOOST_REQUIRE_EQUAL(total.call<&counter::add>(read).get(patience), ++turns * sum_to(large));
  } while (strangers.wait_for(0s) != std::future_status::ready);
  BOOST_TEST(strangers.get() == 2 * rounds);
  BOOST_TEST(total.call<&counter::pid>().get() == host);
  for (const char* name : {"a", "b"}) {
    BOOST_TEST(contains(nodes.node(name).err(), "refused a connection"));
    BOOST_TEST(!contains(nodes.node(name).err(), "lost"));
  }
}

BOOST_AUTO_TEST_SUITE_END()
