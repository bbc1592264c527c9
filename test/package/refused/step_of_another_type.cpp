// a step's function must take an element
#include <troupe/data.hpp>

std::size_t length(const std::string& line) { return line.size(); }

int main() { troupe::data::range(3).map<length>(); }
