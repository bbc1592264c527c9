// A chat room that calls back everybody in it, the speaker too, and notices who has left.
#include <iostream>
#include <map>
#include <string>

#include <troupe/troupe.hpp>

struct guest;

struct room {
  std::map<std::string, troupe::actor<guest>> guests;

  void join(const std::string& name, const troupe::actor<guest>& who);
  void say(const std::string& name, const std::string& text) const;
  void left(const std::string& name) {
    guests.erase(name);
    say(name, "(has left)");
  }
};

struct guest {
  std::string name;
  troupe::actor<room> place;
  std::string heard{};

  troupe::async<> speak(const std::string& text) const {
    co_await place.call<&room::say>(name, text);
  }
  void hear(const std::string& line) { heard += line + '\n'; }
  std::string transcript() const { return heard; }
};

void room::join(const std::string& name, const troupe::actor<guest>& who) {
  guests[name] = who;
  troupe::self<room>().call_when<&room::left>(troupe::monitor(who), name);
}

void room::say(const std::string& name, const std::string& text) const {
  const auto line = name + ": " + text;
  for (const auto& [other, who] : guests)
    who.tell<&guest::hear>(line);
}

int main() {
  const troupe::runtime runtime;
  const auto lobby = troupe::spawn<room>();
  const auto enter = [&](const std::string& name) {
    auto who = troupe::spawn<guest>(name, lobby);
    lobby.call<&room::join>(name, who).get();
    return who;
  };
  const auto ada = enter("ada");
  const auto bob = enter("bob");
  ada.call<&guest::speak>("hello").get();
  bob.call<&guest::speak>("goodbye").get();
  bob.stop().get();
  ada.call<&guest::speak>("alone at last").get();
  std::cout << ada.call<&guest::transcript>().get();
}
