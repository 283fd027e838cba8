// What the fuzzers run: each reader of outside input, and the compiler on whatever it accepts.
#pragma once

#include <map>
#include <string_view>

namespace pumice::fuzz {

// It returns where the input is taken or refused properly, and throws where Pumice is at fault.
using Target = void (*)(std::string_view input);

const std::map<std::string_view, Target>& targets();

}  // namespace pumice::fuzz
