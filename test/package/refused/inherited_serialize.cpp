// its own `template <class Archive> void serialize
#include <troupe/troupe.hpp>

struct point {
  int x = 0;
  template <class Archive> void serialize(Archive& archive) { archive(x); }
};
struct labelled : point {
  int label = 0;
};

void use() { troupe::put(labelled()); }
