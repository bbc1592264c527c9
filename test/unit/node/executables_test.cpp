#include "node/executables.hpp"

#include <future>

#include "support/connected_pair.hpp"
#include "support/folder.hpp"

using namespace troupe;

namespace {

namespace fs = std::filesystem;

/// A node that has been sent one program, with a library, some time ago.
struct node_with_a_program {
  test::folder files;
  node::executable_cache cache{files / "cache"};
  fs::path first = ship(program_of("first"));
  fs::path its_library = first / "lib" / "libshared.so";
  fs::file_time_type long_ago = fs::file_time_type::clock::now() - std::chrono::hours(1);

  node_with_a_program() { fs::last_write_time(its_library, long_ago); }

  fs::path file_of(const std::string& text) const {
    std::ofstream(files / text) << text;
    return files / text;
  }

  node::program program_of(const std::string& text) const {
    return node::program(file_of(text), {{"libshared.so", file_of("shared")}});
  }

  fs::path ship(const node::program& program) {
    auto [driver, node] = test::connected_pair();
    auto received = std::async([&, &from = *node] { cache.receive(from); });
    program.ship(*driver);
    received.get();
    return cache.path_of(program.hash());
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(executables_test, node_with_a_program)

// A driver that the node runs would take a new time for a changed library, and refuse to go on.
BOOST_AUTO_TEST_CASE(a_library_is_left_as_it_is_when_another_program_comes_to_share_it) {
  const auto second = ship(program_of("second"));
  BOOST_TEST(fs::equivalent(second / "lib" / "libshared.so", its_library));
  BOOST_TEST((fs::last_write_time(its_library) == long_ago));
}

BOOST_AUTO_TEST_CASE(a_library_of_no_program_is_kept_only_while_one_that_needs_it_is_on_its_way) {
  const node::program_file executable(file_of("second"));
  const node::program_file library(its_library);
  fs::remove_all(first);
  auto [driver, node] = test::connected_pair();
  auto received = std::async([&, &from = *node] { cache.receive(from); });
  driver->send(
      std::vector<node::offered_file>{{"", executable.hash(), executable.bytes().size()},
                                      {"libshared.so", library.hash(), library.bytes().size()}});
  BOOST_TEST(driver->receive<std::vector<std::size_t>>() == std::vector<std::size_t>{0});

  const auto other = ship(node::program(file_of("third"), {}));
  driver->write(executable.bytes());
  BOOST_TEST(driver->receive<std::string>() == "");
  received.get();

  for (const auto& each : fs::directory_iterator(other.parent_path()))
    if (each.path().filename() != "files")
      fs::remove_all(each);
  ship(node::program(file_of("fourth"), {}));
  BOOST_TEST(!fs::exists(other.parent_path() / "files" / library.hash()));
}

BOOST_AUTO_TEST_SUITE_END()
