// Successive releases of one service, by the value of RELEASE. Its arguments are a verb and an
// actor's name or key.
#include <fstream>
#include <iostream>

#include <unistd.h>

#include <troupe/troupe.hpp>

namespace {

/// Where the program notes what it runs, beside its actor's state.
void note(const std::string& path, char what) { std::ofstream(path, std::ios::app) << what; }

/// No watch sees a global, so a replay that gives this has diverged.
const long process = ::getpid();

} // namespace

/// Version 1 stored it as its number.
enum class side : std::int32_t { in = 1, out };
template <class Archive> std::string save_minimal(const Archive&, const side& own) {
  return own == side::in ? "in" : "out";
}
template <class Archive> void load_minimal(const Archive&, side& own, const std::string& word) {
  own = word == "in" ? side::in : side::out;
}

struct terms {
#if RELEASE == 1
  long low = 1, high = 2;
#else
  long high = 2, low = 1;
#endif
};

struct wallet {
#if RELEASE == 1
  std::string notes;
  int balance = 0;
  long limit = 5000;
  std::string motto = "thrift";
  static constexpr long fee = 0;
#elif RELEASE == 2
  std::string notes;
  long limit = 0;
  long balance = 0;
  long points = 7;
  troupe::channel<long> news{};
  static constexpr long fee = 1;
#else
  std::string notes;
  short balance = 0;
  long limit = 0;
  static constexpr long fee = 1;
#endif
  std::vector<long> archive = std::vector<long>(10'000);

  void deposit(long amount) { balance = static_cast<decltype(balance)>(balance + amount - fee); }
  void move(side way, long amount) { deposit(way == side::in ? amount : -amount); }
  void deposit_noted(long amount) {
    note(notes, 'd');
    deposit(amount);
  }
  long deposit_counted(long amount) {
    deposit(amount);
    return process;
  }
  /// It ends only in a later release.
  void pay(const std::string& payee, const std::string& paid) const {
    troupe::entity<wallet>(payee).call<&wallet::deposit>(100).get();
    note(paid, 'p');
    while (RELEASE == 1)
      ::pause();
  }
#if RELEASE == 2
  troupe::subscription<long> announce() const {
    const auto reader = news.subscribe();
    news.send(points);
    return reader;
  }
#endif
  long lowest(const terms& given) const { return given.low; }
  std::string show() const {
#if RELEASE == 2
    return std::to_string(balance) + ' ' + std::to_string(limit) + ' ' + std::to_string(points);
#else
    return std::to_string(balance) + ' ' + std::to_string(limit);
#endif
  }
  void after_restore() const {
    note(notes, 'r');
    if (RELEASE == 2 && std::ifstream(notes + ".refuse"))
      throw std::runtime_error("the till is locked");
  }
};

namespace shop {
/// Its name ends as the other's does.
struct wallet {
  void open() {}
};
} // namespace shop

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const troupe::runtime runtime;
  const auto& verb = words.at(0);
  if (verb.starts_with("open")) {
    const auto made = troupe::spawn<wallet>(
        {.name = words.at(1), .detached = true, .deterministic = verb == "open-noted"},
        words.at(2));
    for (int i = 0; i < 10; ++i) {
      verb == "open-noted"     ? made.call<&wallet::deposit_noted>(10).get()
      : verb == "open-counted" ? void(made.call<&wallet::deposit_counted>(10).get())
      : i % 2 == 0             ? made.call<&wallet::deposit>(10).get()
                               : made.call<&wallet::move>(side::in, 10).get();
    }
    return 0;
  }
  if (verb == "pay") {
    troupe::entity<wallet>(words.at(1)).call<&wallet::pay>(words.at(2), words.at(3)).get();
    return 0;
  }
#if RELEASE == 2
  if (verb == "announce") {
    std::cout << troupe::entity<wallet>(words.at(1)).call<&wallet::announce>().get().next().value();
    return 0;
  }
#endif
  if (verb.starts_with("deposit")) {
    const auto one = troupe::entity<wallet>(words.at(1));
    for (one.call<&wallet::deposit>(10); verb == "deposit-for-ever"; one.call<&wallet::deposit>(10))
      std::cout << one.call<&wallet::show>().get() + '\n' << std::flush;
    std::cout << one.call<&wallet::show>().get();
    return 0;
  }
  if (verb == "shop") {
    troupe::entity<shop::wallet>(words.at(1)).call<&shop::wallet::open>().get();
    return 0;
  }
  const auto found = troupe::find<wallet>(words.at(1));
  if (verb == "lowest")
    std::cout << found.call<&wallet::lowest>(terms{}).get();
  else
    std::cout << found.call<&wallet::show>().get();
} catch (const troupe::error& problem) {
  std::cout << problem.what();
  return 1;
}
