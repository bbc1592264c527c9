// What it costs that any method is safe, for an actor that is too large to save after each call.
#include <filesystem>
#include <fstream>
#include <map>

#include <unistd.h>

#include <troupe/troupe.hpp>

#include "cases.hpp"

namespace bench {
namespace {

constexpr long entries = 100'000;

class catalogue {
public:
  catalogue() = default;
  explicit catalogue(std::string log_path) : log_path_(std::move(log_path)) {
    for (long key = 0; key < entries; ++key)
      stock_.emplace_hint(stock_.end(), key, 0);
    after_restore();
  }

  template <class Archive> void serialize(Archive& ar) { ar(stock_, calls_, changed_, log_path_); }
  void after_restore() { log_.open(log_path_, std::ios::app); }

  long pure(long key) {
    ++stock_.at(key);
    return ++calls_;
  }
  long stamped(long key) {
    changed_ = std::chrono::system_clock::now();
    return pure(key);
  }
  long written(long key) {
    log_ << "restocked " << key << '\n';
    return pure(key);
  }

private:
  std::map<long, long> stock_;
  long calls_ = 0;
  std::chrono::system_clock::time_point changed_;
  std::string log_path_;
  std::ofstream log_;
};

template <auto Method> struct customer {
  troupe::actor<catalogue> target;
  long calls = 0;

  troupe::ref<long> send() { return target.call<Method>(++calls * 7919 % entries); }
  void one() { require(send().get() == calls); }
  void together(long count) {
    std::vector<troupe::ref<long>> sent(static_cast<std::size_t>(count));
    std::ranges::generate(sent, [this] { return send(); });
    require(troupe::get(sent).back() == calls);
  }
};

template <auto Method> void measure_method(const std::string& name) {
  constexpr long many = 100'000;
  const auto path =
      std::filesystem::temp_directory_path() / ("troupe-bench-" + std::to_string(::getpid()));
  customer<Method> plain{troupe::spawn<catalogue>({.isolated = true}, path.string())};
  customer<Method> vouched{
      troupe::spawn<catalogue>({.isolated = true, .deterministic = true}, path.string())};
  measure(many, {{(name + "_together").c_str(), [&] { plain.together(many); }},
                 {(name + "_together_vouched").c_str(), [&] { vouched.together(many); }}});
  measure_trips(5000, {{(name + "_serial").c_str(), [&] { plain.one(); }},
                       {(name + "_serial_vouched").c_str(), [&] { vouched.one(); }}});
  std::filesystem::remove(path);
}

} // namespace

void large_state() {
  measure_method<&catalogue::pure>("pure");
  measure_method<&catalogue::stamped>("stamped");
  measure_method<&catalogue::written>("written");
}

} // namespace bench
