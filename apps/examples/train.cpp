// Logistic regression by gradient descent. In each epoch the ranks of a gang divide the samples
// through the data service, add their gradients up in a parameter server, and meet at a barrier. It
// carries on if data workers, ranks, the server or whole nodes are killed.
#include <array>
#include <cmath>
#include <cstdio>

#include <troupe/data.hpp>
#include <troupe/gang.hpp>
#include <troupe/troupe.hpp>

#include "example.hpp"

namespace {

namespace data = troupe::data;

constexpr std::size_t features = 8;
constexpr double learning_rate = 4;
/// The sums differ from a serial run's only in their order.
constexpr double tolerance = 1e-9;

using weights = std::array<double, features>;

struct sample {
  std::int64_t id = 0;
  weights x{};
  bool label = false;
};

std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits + 1) * 0x9e3779b97f4a7c15U;
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
  return bits ^ (bits >> 27U);
}

sample make_sample(std::int64_t id) {
  auto state = static_cast<std::uint64_t>(id);
  const auto uniform = [&] {
    return static_cast<double>((state = scramble(state)) >> 11U) * 0x1p-52 - 1;
  };
  sample made{id};
  double score = uniform();
  for (std::size_t i = 0; i < features; ++i)
    score += (made.x.at(i) = uniform()) * (static_cast<double>(i) - 3);
  made.label = score > 0;
  return made;
}

auto training_set(std::int64_t samples) {
  return data::range(samples).map<make_sample>().shuffle(1000, 7).batch(256);
}

struct sums {
  weights gradient{};
  double loss = 0;
  std::int64_t samples = 0;
  /// Of the samples' scrambled ids, which shows one that is missing or repeated.
  std::uint64_t checksum = 0;

  void learn(const weights& model, const sample& each) {
    double score = 0;
    for (std::size_t i = 0; i < features; ++i)
      score += model.at(i) * each.x.at(i);
    const double chance = 1 / (1 + std::exp(-score));
    for (std::size_t i = 0; i < features; ++i)
      gradient.at(i) += (chance - (each.label ? 1 : 0)) * each.x.at(i);
    loss -= std::log(each.label ? chance : 1 - chance);
    ++samples;
    checksum += scramble(static_cast<std::uint64_t>(each.id));
  }

  void add(const sums& more) {
    for (std::size_t i = 0; i < features; ++i)
      gradient.at(i) += more.gradient.at(i);
    loss += more.loss;
    samples += more.samples;
    checksum += more.checksum;
  }
};

/// Troupe checkpoints it, so a finished epoch is never lost.
struct parameter_server {
  weights model{};
  std::vector<sums> epochs;
  /// For each generation of the gang, as one that has failed leaves a part of an epoch behind.
  std::map<int, sums> gathered;

  parameter_server state() const { return *this; }
  void push(int generation, const sums& part) { gathered[generation].add(part); }

  void step(int generation, std::size_t epoch) {
    if (epoch != epochs.size())
      return;
    const auto& all = epochs.emplace_back(std::exchange(gathered[generation], {}));
    for (std::size_t i = 0; i < features; ++i)
      model.at(i) -= learning_rate * all.gradient.at(i) / static_cast<double>(all.samples);
  }
};

void train(troupe::gang& ranks, const troupe::actor<parameter_server>& server,
           const std::string& run, std::int64_t samples, std::size_t epochs) {
  // A new generation takes a new job, and so reads the unfinished epoch from its start.
  const auto job = run + '/' + std::to_string(ranks.generation());
  for (;;) {
    const auto now = ranks.broadcast(
        ranks.rank() == 0 ? server.call<&parameter_server::state>().get() : parameter_server{});
    const auto epoch = now.epochs.size();
    if (ranks.rank() == 0 && epoch > 0)
      std::fprintf(stderr, "epoch %zu has a loss of %.6f\n", epoch,
                   now.epochs.back().loss / static_cast<double>(samples));
    if (epoch == epochs)
      return;
    sums own;
    for (const auto& batch :
         data::read(training_set(samples), {.job = job,
                                           .epoch = static_cast<std::int64_t>(epoch),
                                           .timeout = std::chrono::seconds(30)}))
      for (const auto& each : batch)
        own.learn(now.model, each);
    server.call<&parameter_server::push>(ranks.generation(), own).get();
    ranks.barrier();
    if (ranks.rank() == 0)
      server.call<&parameter_server::step>(ranks.generation(), epoch).get();
  }
}

void run(const example::arguments& given) {
  if (given.size() > 3 || (!given.empty() && given[0].starts_with('-')))
    throw std::invalid_argument("usage: train [SAMPLES [EPOCHS [RANKS]]]");
  const auto samples =
      !given.empty() ? example::number<std::int64_t>(given[0], 1, 1'000'000'000) : 200'000;
  const auto epochs = given.size() > 1 ? example::number<std::size_t>(given[1], 1, 10'000) : 10;
  const int count = given.size() > 2 ? example::number(given[2], 1, 1000) : 3;
  const troupe::runtime runtime;
  const auto server = troupe::spawn<parameter_server>();
  troupe::run_gang<train>({.ranks = count, .map_by = troupe::map_by::node, .oversubscribe = true},
                          server, "train-" + to_string(troupe::this_task::id()), samples, epochs);
  const auto found = server.call<&parameter_server::state>().get().epochs;

  parameter_server serial;
  for (std::size_t epoch = 0; epoch < epochs; ++epoch) {
    for (std::int64_t id = 0; id < samples; ++id)
      serial.gathered[0].learn(serial.model, make_sample(id));
    serial.step(0, epoch);
    const auto& expected = serial.epochs.back();
    if (found.at(epoch).samples != samples || found[epoch].checksum != expected.checksum)
      throw std::runtime_error("an epoch did not use each sample once");
    if (!(std::abs(found[epoch].loss - expected.loss) <= tolerance * expected.loss))
      throw std::runtime_error("the loss differs from that of a serial run");
  }
  std::printf("the loss is %.6f after %zu epochs, within %g of a serial run's, and each epoch used "
              "each sample once\n",
              found.back().loss / static_cast<double>(samples), epochs, tolerance);
}

} // namespace

int main(int argc, char** argv) { return example::run(argc, argv, run); }
