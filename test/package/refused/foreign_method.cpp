// a method of the actor's class
#include <troupe/troupe.hpp>

struct cat {};
struct dog {
  void bark();
};

void use() { troupe::spawn<cat>().call<&dog::bark>(); }
