// Jobs for `troupe explain` and the dashboard to look at. The first argument names one.
#include <cmath>
#include <iostream>
#include <map>
#include <numeric>
#include <thread>

#include <unistd.h>

#include <troupe/data.hpp>
#include <troupe/testing.hpp>
#include <troupe/troupe.hpp>

namespace {

using namespace std::chrono_literals;
using troupe::actor;
using troupe::ref;
using troupe::spawn;
using troupe::submit;

[[noreturn]] void linger(const std::string& last_words) {
  std::cout << last_words << std::endl;
  for (;;)
    ::pause();
}

long train() { return 1; }

struct model {
  long steps = 0;
  long learn(double) { return ++steps; }
  long refit() const { return submit<train>({.gpus = 1}).get(); }
  long refit_twice() const {
    const std::vector both{submit<train>({.gpus = 1}), submit<train>({.gpus = 1})};
    return (*troupe::as_completed(both).begin()).get();
  }
};

long tune() { return submit<train>({.gpus = 1}).get(); }

void held_gpu() {
  const auto holder = spawn<model>({.name = "hoarder", .gpus = 1});
  holder.call<&model::learn>(0).get();
  submit<train>({.gpus = 1}).get();
}

/// The method needs the GPU that its caller holds. On a cluster, `deadlock` leaves another node
/// 30 s to join and end this cycle.
template <auto Method> void call_for_own_gpu() {
  constexpr auto supervise = [](const actor<model>& fitted) {
    fitted.call<Method>();
    fitted.call<&model::learn>(0).get();
  };
  submit<supervise>({.gpus = 1}, spawn<model>()).get();
}

void own_call() { call_for_own_gpu<&model::refit>(); }
void own_calls() { call_for_own_gpu<&model::refit_twice>(); }
void own_gpu() { submit<tune>({.gpus = 1}).get(); }

long next(long x) { return x + 1; }

void million() {
  std::vector<ref<long>> all(1'000'000);
  for (auto& each : all)
    each = submit<next>(1);
  troupe::get(all);
  linger("done");
}

using column = std::vector<double>;

column load(int shard) {
  std::this_thread::sleep_for(20ms + 9ms * (shard * 5 % 7));
  return column(20'000, shard);
}

column clean(column values) {
  if (values[0] == 13 && troupe::this_task::attempt() == 0)
    std::abort();
  std::this_thread::sleep_for(15ms + 8ms * (std::lround(values[0]) % 4));
  return values;
}

double fit(const column& a, const column& b) {
  std::this_thread::sleep_for(70ms);
  return a[0] + b[0];
}

double report(double a, double b) {
  std::cout << "loss " << a + b << '\n';
  troupe::log(troupe::level::warn, "nearly done");
  troupe::log_event("loss", std::to_string(a + b));
  return a + b;
}

/// A little of everything. It prints the id of its last result.
void pipeline() {
  const auto learners =
      troupe::supervise({.strategy = troupe::strategy::one_for_one, .name = "learners"});
  const std::vector models{learners.spawn<model>({.name = "fast"}),
                           learners.spawn<model>({.name = "exact"})};
  std::vector<ref<double>> fits;
  for (int shard = 0; shard < 60; shard += 2) {
    fits.push_back(
        submit<fit>(submit<clean>(submit<load>(shard)), submit<clean>(submit<load>(shard + 1))));
    for (const auto& each : models)
      each.call<&model::learn>(fits.back());
    if (fits.size() > 4)
      fits[fits.size() - 5].get();
  }
  troupe::testing::kill(models[1]);
  const auto last = submit<report>(fits[0], fits[1]);
  models[1].call<&model::learn>(last).get();
  for ([[maybe_unused]] const auto each :
       troupe::data::read(troupe::data::range(1000),
                          {.sharding = troupe::data::sharding::dynamic, .job = "samples"})) {
  }
  std::cout << last.id() << std::endl;
  if (std::getenv("LINGER") != nullptr)
    linger("done");
}

void markup() {
  const std::string name = "<img src=x onerror=\"document.title='run'\">\"\n\x1b[31m\xff";
  spawn<model>({.name = name}).call<&model::learn>(0).get();
  troupe::wait({submit<[](const std::string& text) {
                 std::cout << text << '\n';
                 troupe::log_event(text, text);
                 throw std::runtime_error(text);
               }>({.name = name}, name)},
               1);
}

void progress() {
  std::vector<ref<column>> all(12);
  for (auto& each : all)
    each = submit<load>(4);
  troupe::show_progress(all, "loading");
}

void uncaught() {
  std::thread([] {
    submit<[] { throw std::runtime_error("no luck"); }>({.name = "unlucky"}).get();
  }).join();
}

void exits() { std::exit(static_cast<int>(submit<next>(2).get())); }

void forgetful() { submit<linger>(""); }

struct oracle {
  std::vector<troupe::promise<int>> asked;
  troupe::promise<int> ask() { return asked.emplace_back(); }
  void ring() const {}
};

troupe::async<> doze() { co_await troupe::after(std::chrono::milliseconds(20)); }

troupe::async<int> consult(const troupe::actor<oracle>& source) {
  troupe::this_task::progress(3, 10);
  co_return co_await source.call<&oracle::ask>();
}

void later() {
  troupe::submit<doze>().get();
  const auto source = troupe::spawn<oracle>();
  source.call_after<&oracle::ring>(std::chrono::hours(1));
  troupe::submit<consult>(source).get();
}

} // namespace

int main(int, char** argv) try {
  const std::map<std::string, void (*)()> jobs{
      {"held_gpu", held_gpu}, {"own_call", own_call},   {"own_gpu", own_gpu},
      {"million", million},   {"pipeline", pipeline},   {"markup", markup},
      {"progress", progress}, {"own_calls", own_calls}, {"uncaught", uncaught},
      {"exits", exits},       {"later", later},         {"forgetful", forgetful}};
  const troupe::runtime runtime;
  jobs.at(argv[1])();
} catch (const std::exception& problem) {
  std::cerr << problem.what() << '\n';
  return 1;
}
