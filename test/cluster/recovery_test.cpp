// Actors whose processes and nodes die.
#include <fcntl.h>

#include "core/descriptor.hpp"
#include "store/catalog.hpp"
#include "support/relay.hpp"
#include "work.hpp"

using namespace test;
using namespace work;
using troupe::actor;
using troupe::recover;
using troupe::ref;
using troupe::runtime;
using troupe::spawn;
using troupe::submit;

namespace {

/// Counts every run of `add`, replays included.
struct ledger {
  tally runs;
  long total = 0;
  std::vector<long> ballast{};

  long add(long n) {
    runs.add();
    return total += n;
  }
  long value() const { return total; }
  void spoil(int signal) {
    runs.add();
    total = -1;
    std::raise(signal);
  }
  /// Kills its process the first time that it runs.
  void die_once(const tally& deaths) const {
    if (deaths.count() > 0)
      return;
    deaths.add();
    std::raise(SIGKILL);
  }
};

void add_many(const actor<ledger>& target, long count) {
  for (long i = 1; i < count; ++i)
    target.call<&ledger::add>(1);
  target.call<&ledger::add>(1).get(patience);
}

struct forwarder {
  actor<ledger> next;
  long pass(long n, const tally& deaths) const {
    const long total = next.call<&ledger::add>(n).get();
    ledger{}.die_once(deaths);
    return total + submit<square>(0).get();
  }
};

struct awkward : ledger {
  enum fault { cannot_save, crashes_in_save, cannot_load, crashes_in_load };
  fault flaw = cannot_save;

  awkward() = default;
  awkward(tally counted, fault chosen) : ledger{std::move(counted)}, flaw(chosen) {}

  template <class Archive> void save(Archive& out) const {
    if (flaw == cannot_save)
      throw std::runtime_error("cannot save");
    if (flaw == crashes_in_save)
      std::abort();
    out(flaw);
  }
  template <class Archive> void load(Archive& in) {
    if (in(flaw); flaw == crashes_in_load)
      std::abort();
    throw std::runtime_error("cannot load");
  }
};

struct trainer {
  long total = 0;
  long eat(std::span<const long> all) { return total += sum(all); }
  std::vector<long> model() const { return std::vector<long>(10'000, total); }
};

struct reopener {
  std::string path;
  std::ofstream file;

  reopener() = default;
  explicit reopener(std::string where) : path(std::move(where)) { after_restore(); }
  template <class Archive> void serialize(Archive& both) { both(path); }
  void after_restore() { file.open(path, std::ios::app); }
  bool write() { return !(file << 'x' << std::flush).fail(); }
  int pid() const { return work::pid(); }
};

/// Flips a bit in each checkpoint in this process's store that `chosen` picks by its bytes.
template <class Choice> int damage_checkpoints(Choice chosen) {
  int damaged = 0;
  for (const auto& each : std::filesystem::directory_iterator("/proc/self/fd")) {
    if (std::error_code gone; !read_symlink(each, gone).string().starts_with("/memfd:troupe-store"))
      continue;
    const troupe::descriptor file(::open(each.path().c_str(), O_RDWR | O_CLOEXEC));
    const troupe::mapping store(file.get(), 0, file_size(each), true);
    for (std::size_t at = 0; at < store.size(); at += troupe::store::memory_alignment) {
      const std::string_view block(store.data() + at, 1000);
      if (block.starts_with("troupeck") && chosen(block)) {
        store.data()[at + 5000] ^= 1;
        ++damaged;
      }
    }
  }
  return damaged;
}

struct cut_log {
  static constexpr long opening = 0x7777'7777'0000;

  folder files;
  runtime job{{.cluster = "", .cpus = 2, .store = 64 << 20}};
  tally runs{files / "runs"};
  actor<ledger> book = spawn<ledger>({.checkpoint_every = 10}, runs, opening, numbers(100'000));

  cut_log() { add_many(book, 55); }
};

} // namespace

BOOST_AUTO_TEST_SUITE(recovery_test)

BOOST_FIXTURE_TEST_CASE(a_killed_actor_comes_back_whole_every_time, job) {
  const auto total = spawn<counter>({.name = "total"});
  for (long round = 1; round <= 8; ++round) {
    for (int i = 0; i < 3000; ++i)
      total.call<&counter::add>(1);
    kill_host(total);
    BOOST_TEST(troupe::find<counter>("total").call<&counter::value>().get(patience) ==
               round * 3000);
  }
}

BOOST_AUTO_TEST_CASE(recovery_on_another_node_replays_only_the_calls_since_the_checkpoint) {
  const folder files;
  cluster nodes({"cpus = 1", "cpus = 1"});
  const runtime job(nodes.options());
  const tally runs{files / "runs"};
  const auto book = spawn<ledger>({.node = "b", .checkpoint_every = 100}, runs);
  add_many(book, 10'050);
  lose(nodes, {"b"});
  BOOST_TEST(book.call<&ledger::value>().get(patience) == 10'050);
  BOOST_TEST(runs.count() == 10'100);
}

BOOST_FIXTURE_TEST_CASE(a_log_of_many_pages_is_replayed_in_order, job) {
  struct diary {
    std::size_t hash = 0;
    std::size_t note(const std::string& text) {
      return hash = hash * 31 + std::hash<std::string>()(text);
    }
    void die_once(const tally& deaths) const { ledger{}.die_once(deaths); }
  };
  const auto remote = spawn<diary>({.checkpoint_every = 1'000'000});
  diary local;
  for (std::size_t i = 0; i < 30'000; ++i) {
    const std::string text(i % 2000, 'x');
    remote.call<&diary::note>(text);
    local.note(text);
  }
  remote.call<&diary::die_once>(new_tally());
  BOOST_TEST(remote.call<&diary::note>("end").get(patience) == local.note("end"));
}

BOOST_FIXTURE_TEST_CASE(calls_between_actors_count_once_whichever_of_them_dies, job) {
  const auto runs = new_tally();
  const auto book = spawn<ledger>({.isolated = true}, runs);
  const auto front = spawn<forwarder>({.isolated = true, .checkpoint_every = 7}, book);
  const auto never = new_tally();
  never.add();
  for (long i = 1; i <= 30; ++i) {
    if (i % 10 == 0)
      book.call<&ledger::die_once>(new_tally());
    BOOST_TEST(front.call<&forwarder::pass>(1, i % 4 == 0 ? new_tally() : never).get(patience) ==
               i);
  }
  BOOST_TEST(book.call<&ledger::value>().get(patience) == 30);
}

BOOST_FIXTURE_TEST_CASE(what_only_a_dead_actor_held_is_still_there_when_it_is_back, job) {
  struct owner {
    actor<counter> helper;
    ref<std::vector<long>> data;
    void take(const ref<std::vector<long>>& given) {
      data = given;
      helper = spawn<counter>();
    }
    long use() const { return helper.call<&counter::add>(sum(data.get())).get(); }
    void die_once(const tally& deaths) const { ledger{}.die_once(deaths); }
  };
  for (const int every : {1, 100}) {
    const auto holder = spawn<owner>({.isolated = true, .checkpoint_every = every});
    holder.call<&owner::take>(troupe::put(numbers(100'000)));
    BOOST_TEST(holder.call<&owner::use>().get(patience) == sum_to(100'000));
    holder.call<&owner::die_once>(new_tally());
    BOOST_TEST(holder.call<&owner::use>().get(patience) == 2 * sum_to(100'000));
  }
}

BOOST_FIXTURE_TEST_CASE(a_poison_call_fails_after_two_crashes_and_leaves_no_mark, job) {
  const auto bystander = spawn<counter>(9);
  for (const int signal : {SIGSEGV, SIGKILL}) {
    const auto runs = new_tally();
    const auto book = spawn<ledger>(runs, 40);
    for (long round = 1; round <= 3; ++round) {
      const auto poison = book.call<&ledger::spoil>(signal);
      const auto after = book.call<&ledger::value>();
      BOOST_TEST(thrown<troupe::worker_crashed>([&] { poison.get(patience); }).signal() == signal);
      BOOST_TEST(after.get(patience) == 40);
      BOOST_TEST(runs.count() == 2 * round);
    }
  }
  BOOST_TEST(bystander.call<&counter::value>().get(patience) == 9);
}

BOOST_AUTO_TEST_CASE(a_crash_that_names_nobody_does_not_give_a_crowd_of_actors_a_process_each) {
  const runtime job(alone(1));
  std::vector<actor<counter>> crowd(300);
  for (auto& each : crowd)
    (each = spawn<counter>()).call<&counter::add>(1);
  for (const int signal : {SIGABRT, SIGKILL, SIGKILL, SIGKILL, SIGKILL, SIGKILL}) {
    const int host = crowd.back().call<&counter::pid>().get(patience);
    ::kill(host, signal);
    BOOST_REQUIRE(eventually([&] { return !is_alive(host); }));
  }
  for (const auto& each : crowd)
    BOOST_TEST(each.call<&counter::value>().get(patience) == 1);
  BOOST_TEST(children_of(::getpid()).size() < 100U);
}

BOOST_FIXTURE_TEST_CASE(a_fresh_actor_starts_over_and_fails_only_the_running_call, job) {
  const auto runs = new_tally();
  const auto book = spawn<ledger>({.recover = recover::fresh}, runs, 100);
  const auto before = book.call<&ledger::add>(1);
  const auto crash = book.call<&ledger::spoil>(SIGSEGV);
  const auto after = book.call<&ledger::add>(2);
  BOOST_TEST(before.get(patience) == 101);
  BOOST_TEST(contains(error_in<troupe::worker_crashed>(crash), "SIGSEGV"));
  BOOST_TEST(after.get(patience) == 102);
  BOOST_TEST(runs.count() == 3);
}

BOOST_AUTO_TEST_CASE(the_log_tells_of_every_state_that_cannot_be_kept) {
  const auto log = run({"test_driver", "forget"}).err;
  BOOST_TEST(contains(log, "actor locked cannot be serialised"));
  BOOST_TEST(log.find("cannot be serialised") == log.rfind("cannot be serialised"));
  BOOST_TEST(contains(log, "has lost its state"));
}

BOOST_FIXTURE_TEST_CASE(a_save_or_restore_that_fails_falls_back_on_the_log, job) {
  for (const auto flaw : {awkward::cannot_save, awkward::crashes_in_save, awkward::cannot_load,
                          awkward::crashes_in_load}) {
    const auto runs = new_tally();
    const auto book = spawn<awkward>({.checkpoint_every = 10}, runs, flaw);
    for (int i = 0; i < 105; ++i)
      book.call<&awkward::add>(1).get(patience);
    book.call<&awkward::die_once>(new_tally());
    BOOST_TEST(book.call<&awkward::value>().get(patience) == 105);
    BOOST_TEST(runs.count() == (flaw == awkward::crashes_in_save ? 220 : 210));
  }
}

BOOST_FIXTURE_TEST_CASE(a_corrupt_checkpoint_gives_way_to_the_one_before, cut_log) {
  constexpr long newest = opening + 50;
  BOOST_REQUIRE_EQUAL(
      damage_checkpoints([&](std::string_view bytes) {
        return bytes.find({reinterpret_cast<const char*>(&newest), sizeof newest}) != bytes.npos;
      }),
      1);
  book.call<&ledger::die_once>(tally{files / "deaths"});
  BOOST_TEST(book.call<&ledger::value>().get(patience) == opening + 55);
  BOOST_TEST(runs.count() == 55 + 15);
}

BOOST_FIXTURE_TEST_CASE(with_every_checkpoint_corrupt_and_the_log_cut_the_actor_dies_loudly,
                        cut_log) {
  BOOST_REQUIRE_GE(damage_checkpoints([](std::string_view) { return true; }), 2);
  book.call<&ledger::die_once>(tally{files / "deaths"});
  BOOST_TEST(
      contains(error_in<troupe::actor_died>(book.call<&ledger::value>()), "its checksum is wrong"));
  BOOST_TEST(runs.count() == 55);
}

BOOST_FIXTURE_TEST_CASE(a_replay_that_goes_another_way_is_caught, job) {
  const auto unsteady = spawn<counter>({.checkpoint_every = 100});
  kill_host(unsteady);
  const auto message = error_in<troupe::actor_died>(unsteady.call<&counter::value>());
  BOOST_TEST(
      contains(message, "method work::counter::pid gave another result when it was replayed"));
  const auto saved = spawn<counter>({.checkpoint_every = 1}, 4);
  kill_host(saved);
  BOOST_TEST(saved.call<&counter::value>().get(patience) == 4);
}

BOOST_FIXTURE_TEST_CASE(a_replay_knows_that_it_is_one, job) {
  struct mailer {
    void send(const tally& sent) const {
      if (!troupe::this_task::replaying())
        sent.add();
    }
    void die_once(const tally& deaths) const { ledger{}.die_once(deaths); }
  };
  const auto sent = new_tally();
  const auto post = spawn<mailer>({.checkpoint_every = 100});
  post.call<&mailer::send>(sent).get();
  post.call<&mailer::die_once>(new_tally()).get(patience);
  post.call<&mailer::send>(sent).get();
  BOOST_TEST(sent.count() == 2);
}

BOOST_FIXTURE_TEST_CASE(the_hook_reopens_what_a_checkpoint_cannot_hold, job) {
  const auto written = new_tally();
  const auto writer = spawn<reopener>(written.path);
  BOOST_TEST(writer.call<&reopener::write>().get());
  kill_host(writer);
  BOOST_TEST(writer.call<&reopener::write>().get(patience));
  BOOST_TEST(written.count() == 2);
}

BOOST_AUTO_TEST_CASE(an_actor_keeps_its_gpu_from_those_that_wait_for_it_through_a_restart) {
  cluster nodes({"cpus = 1", "cpus = 1\ngpus = 1"});
  const runtime job(nodes.options());
  const auto holder = spawn<counter>({.gpus = 1}, 1);
  holder.call<&counter::value>().get();
  const auto next = spawn<counter>({.gpus = 1}, 2);
  kill_host(holder);
  BOOST_TEST(holder.call<&counter::value>().get(patience) == 1);
  lose(nodes, {"b"});
  nodes.start("b");
  BOOST_TEST(holder.call<&counter::value>().get(patience) == 1);
  holder.stop();
  BOOST_TEST(next.call<&counter::value>().get(patience) == 2);
}

BOOST_AUTO_TEST_CASE(a_rebuild_borrows_the_gpu_of_an_actor) {
  cluster nodes({"cpus = 1", "cpus = 1\ngpus = 1"});
  const runtime job(nodes.options());
  const auto replayed = settled(submit<numbers>({.gpus = 1}, 10'000));
  const auto later = settled(submit<numbers>({.gpus = 1}, 20'000));
  const auto former = spawn<trainer>({.gpus = 1}, 3);
  const auto legacy = settled(former.call<&trainer::model>());
  former.stop().get();
  const auto holder = spawn<trainer>({.gpus = 1, .checkpoint_every = 100});
  holder.call<&trainer::eat>(replayed).get();
  lose(nodes, {"b"});
  nodes.start("b");
  BOOST_TEST(holder.call<&trainer::eat>(std::vector{0L}).get(patience) == sum_to(10'000));
  holder.call<&trainer::eat>(later);
  BOOST_TEST(holder.call<&trainer::eat>(legacy).get(patience) ==
             sum_to(10'000) + sum_to(20'000) + 30'000);
}

BOOST_AUTO_TEST_CASE(a_paused_node_is_fenced_when_it_wakes) {
  cluster nodes({"cpus = 1", "cpus = 1"});
  const runtime job(nodes.options());
  const auto total = spawn<counter>({.node = "b"}, 1);
  const int old_host = total.call<&counter::pid>().get();
  nodes.node("b").signal(SIGSTOP);
  BOOST_TEST(total.call<&counter::add>(1).get(patience) == 2);
  nodes.node("b").signal(SIGCONT);
  BOOST_TEST(eventually([&] { return troupe::nodes().size() == 2 && !is_alive(old_host); }));
  BOOST_TEST(total.call<&counter::add>(1).get(patience) == 3);
  BOOST_TEST(submit<node>({.node = "b"}).get(patience) == "b");
}

BOOST_AUTO_TEST_CASE(what_a_partitioned_node_does_counts_for_nothing) {
  const auto inside = unused_address();
  const cluster_files files({"cpus = 1", "cpus = 1\nlisten = \"" + inside + '"'});
  relay wire(files.address("b"), inside);
  BOOST_REQUIRE_EQUAL(files.troupe({"init"}).status, 0);
  const process a({"troupe", "node", "--name", "a"}, files.environment());
  const process b({"troupe", "node", "--name", "b"}, files.environment());
  BOOST_REQUIRE(eventually([&] { return files.status("b").value("joined", false); }));
  const runtime job(files.options());
  const folder marks;
  const tally started{marks / "started"};
  const tally gate{marks / "gate"};
  const auto total = spawn<counter>({.node = "b"});
  const int old_host = total.call<&counter::pid>().get();
  constexpr auto deposit = [](const actor<counter>& target, const tally& begun, const tally& go) {
    target.call<&counter::add>(1).get();
    return target.call<&counter::add>(hold(begun, go)).get();
  };
  const auto result = submit<deposit>({.node = "b"}, total, started, gate);
  started.wait_for();
  wire.cut(true);
  gate.add();
  BOOST_TEST(result.get(patience) == 8);
  BOOST_TEST(is_alive(old_host));
  wire.cut(false);
  BOOST_TEST(eventually([&] { return troupe::nodes().size() == 2 && !is_alive(old_host); }));
  BOOST_TEST(total.call<&counter::value>().get(patience) == 8);
}

BOOST_AUTO_TEST_SUITE_END()
