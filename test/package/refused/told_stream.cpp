// a stream needs a reader
#include <troupe/troupe.hpp>

struct source {
  troupe::stream<int> all();
};

void use(const troupe::actor<source>& own) { own.tell<&source::all>(); }
