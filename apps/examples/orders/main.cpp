// A shop that keeps its books whatever is killed. Any number of front ends may share a cluster.
#include <algorithm>
#include <iostream>
#include <mutex>

#include "shop.hpp"

namespace {

constexpr const char* usage = R"(usage: orders gateway ADDRESS          a mock payment server
       orders serve ADDRESS GATEWAY    a front end, which takes:
  POST /place/CUSTOMER/ORDER/SELLER/CENTS/MILLISECONDS
  POST /pay/CUSTOMER/ORDER
  GET  /orders/CUSTOMER, /updates/CUSTOMER and /balance/SELLER
)";

using word_list = std::vector<std::string>;

bool is_name(const std::string& word) {
  return !word.empty() && word.size() <= 64 && std::ranges::all_of(word, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-';
  });
}

bool is_amount(const std::string& word) {
  return word.size() < 10 && word.find_first_not_of("0123456789") == std::string::npos;
}

web::reply answer(const word_list& words, const std::string& gateway) try {
  if (words.size() < 3 || !std::ranges::all_of(words, is_name))
    return {404, usage};
  const auto asks = [&](const char* method, const char* verb, std::size_t operands) {
    return words[0] == method && words[1] == verb && words.size() == 2 + operands;
  };
  const auto who = troupe::entity<customer>(words[2]);
  if (asks("POST", "place", 5) && is_amount(words[5]) && is_amount(words[6]))
    return {200,
            who.call<&customer::place>(words[3], words[4], std::stol(words[5]), std::stol(words[6]))
                    .get() +
                '\n'};
  if (asks("POST", "pay", 2))
    return {200, who.call<&customer::pay>(words[3], gateway).get() + '\n'};
  if (asks("GET", "orders", 1))
    return {200, who.call<&customer::statement>().get()};
  if (asks("GET", "updates", 1))
    return {.more = [news = who.call<&customer::follow>().get()]() mutable { return news.next(); }};
  if (asks("GET", "balance", 1))
    return {200,
            std::to_string(troupe::entity<seller>(words[2]).call<&seller::balance>().get()) + '\n'};
  return {404, usage};
} catch (const troupe::error& problem) {
  return {503, problem.what() + std::string("\n")};
}

/// It prints each charge, and would make one twice if it were asked twice.
[[noreturn]] void run_gateway(const std::string& address) {
  std::mutex mutex;
  std::map<std::string, std::string> outcomes;
  web::serve(address, [&](const word_list& words) -> web::reply {
    const std::lock_guard lock(mutex);
    const bool charges = words.at(1) == "charge";
    const auto& outcome =
        outcomes.try_emplace(words.at(2), charges ? "charged" : "void").first->second;
    if (charges && outcome == "charged")
      std::cout << words[2] << ' ' << words.at(3) << '\n' << std::flush;
    return {200, outcome};
  });
}

} // namespace

int main(int argc, char** argv) try {
  const word_list words(argv + 1, argv + argc);
  if (words.size() == 2 && words[0] == "gateway")
    run_gateway(words[1]);
  if (words.size() != 3 || words[0] != "serve") {
    std::cerr << usage;
    return 2;
  }
  const troupe::runtime runtime;
  web::serve(words[1], [&](const word_list& asked) { return answer(asked, words[2]); });
} catch (const std::exception& problem) {
  std::cerr << "orders: " << problem.what() << '\n';
  return 1;
}
