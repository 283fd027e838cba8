#include "compiler/codegen/block.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <tuple>

#include "compiler/codegen/scalar.h"

namespace pumice {
namespace {

constexpr int kWidestAccess = 16;
constexpr int kWordBytes = 4;

// The bits of the element at `byte` of `words`, which came from an access of `access_bytes`.
std::string extract(const std::string& words, int access_bytes, int byte, int element_bytes) {
  if (element_bytes == access_bytes) return words;
  const auto word = [&](int number) {
    return access_bytes <= kWordBytes ? words : fmt::format("{}.{}", words, "xyzw"[number]);
  };
  const int first = byte / kWordBytes;
  if (element_bytes == 8) return fmt::format("uvec2({}, {})", word(first), word(first + 1));
  if (element_bytes == kWordBytes) return word(first);
  return fmt::format("({} >> {}u) & {:#x}u", word(first), byte % kWordBytes * 8, (1 << element_bytes * 8) - 1);
}

// An offset in accesses of `count` elements each.
Index in_units(Index offset, size_t count) {
  for (Index::Term& term : offset.terms) term.factor /= static_cast<int64_t>(count);
  offset.constant /= static_cast<int64_t>(count);
  return offset;
}

}  // namespace

std::string CodeBlock::declare(std::string_view type, std::string_view expression) {
  std::string name = fmt::format("v{}", variable_count_++);
  statement(fmt::format("{} {} = {};", type, name, expression));
  return name;
}

std::string CodeBlock::number(int64_t offset) const {
  if (wide_offsets_) return fmt::format("Offset({}ul)", static_cast<uint64_t>(offset));
  return fmt::format("{}u", static_cast<uint32_t>(offset));
}

void CodeBlock::statement(std::string text) { lines_.push_back({std::move(text)}); }

void CodeBlock::open_if(std::string_view condition) {
  statement(fmt::format("if ({}) {{", condition));
  scopes_.push_back({scope_count_++, scopes_.back().declared_atoms});
}

void CodeBlock::close_if() {
  statement("}");
  scopes_.pop_back();
}

void CodeBlock::declare_atoms(const Index& index) {
  for (const Index::Term& term : index.terms) {
    const Atom& atom = algebra_.atom(term.atom);
    if (atom.kind == Atom::Kind::kVariable || !scopes_.back().declared_atoms.insert(term.atom).second) continue;
    std::string value = text(atom.argument);
    if (atom.kind == Atom::Kind::kConfined) {
      value = fmt::format("min({}, {})", value, number(atom.extent - 1));
    } else {
      if (value.find(' ') != std::string::npos) value = fmt::format("({})", value);
      if (atom.divisor > 1) value += " / " + number(atom.divisor);
      if (algebra_.wraps(atom)) value += " % " + number(atom.extent);
    }
    statement(fmt::format("Offset x{} = {};", term.atom, value));
  }
}

std::string CodeBlock::text(const Index& index) {
  declare_atoms(index);
  return print(index);
}

std::string CodeBlock::print(const Index& index) const {
  std::string sum;
  const auto add = [&](int64_t factor, const std::string& name) {
    sum += factor < 0 ? (sum.empty() ? "0u - " : " - ") : (sum.empty() ? "" : " + ");
    const int64_t size = std::abs(factor);
    sum += name.empty() ? number(size) : size == 1 ? name : name + " * " + number(size);
  };
  for (const auto& [id, factor] : index.terms) {
    const Atom& atom = algebra_.atom(id);
    add(factor, atom.kind == Atom::Kind::kVariable ? atom.name : fmt::format("x{}", id));
  }
  if (index.constant != 0 || sum.empty()) add(index.constant, "");
  return sum;
}

std::string CodeBlock::is_below(const Index& index, int64_t limit) {
  return algebra_.highest(index) < limit ? "" : fmt::format("{} < {}", text(index), number(limit));
}

std::string CodeBlock::load(const std::string& address, DType dtype, const Index& offset) {
  declare_atoms(offset);
  std::string name = fmt::format("v{}", variable_count_++);
  lines_.push_back({.load = loads_.size()});
  loads_.push_back({address, dtype, offset, name, scopes_.back().id});
  loaded_[name] = dtype;
  return name;
}

void CodeBlock::store(const std::string& address, DType dtype, const Index& offset, const std::string& value) {
  declare_atoms(offset);
  stores_.push_back({address, dtype, offset, value});
}

void CodeBlock::store_now(std::string_view condition) {
  const std::string text = print_stores(condition.empty());
  stores_.clear();
  if (!text.empty()) statement(condition.empty() ? text : fmt::format("if ({}) {{\n{}  }}", condition, text));
}

std::string CodeBlock::bits(DType dtype, const std::string& value) const {
  const auto found = loaded_.find(value);
  return found != loaded_.end() && found->second == dtype ? value + "_bits" : to_bits(dtype, value);
}

std::string CodeBlock::shuffle(DType dtype, const std::string& value, std::string_view operation,
                               std::string_view lane) {
  if (register_type(dtype) == "float") dtype = DType::kF32;  // A narrow float travels as the f32 that holds it.
  const std::string_view type = words_type(byte_width(dtype));
  const std::string own = declare(type, to_bits(dtype, value));
  std::vector<std::string> words(ceil_div(byte_width(dtype), kWordBytes));
  for (size_t w = 0; w < words.size(); ++w) {
    const std::string word = words.size() == 1 ? own : fmt::format("{}.{}", own, "xyzw"[w]);
    words[w] = fmt::format("{}({}, {})", operation, word, lane);
  }
  const std::string other = declare(type, fmt::format("{}({})", type, fmt::join(words, ", ")));
  return declare(register_type(dtype), from_bits(dtype, other));
}

std::vector<std::string> CodeBlock::pack(DType dtype, std::span<const std::string> values) const {
  const int size = byte_width(dtype);
  std::vector<std::string> words;
  for (int i = 0; i < values.size(); ++i) {
    const std::string element = bits(dtype, values[i]);
    if (size == 8) {
      for (char half : {'x', 'y'}) words.push_back(fmt::format("({}).{}", element, half));
    } else if (const int shift = i * size % kWordBytes * 8; shift == 0) {
      words.push_back(fmt::format("({})", element));
    } else {
      words.back() += fmt::format(" | (({}) << {}u)", element, shift);
    }
  }
  return words;
}

// A run is aligned to its own size and wholly used, so a wide access touches no byte that narrow ones would not.
std::vector<CodeBlock::Run> CodeBlock::merge(const std::vector<Transfer>& transfers) {
  std::map<std::tuple<int, std::string, Index>, size_t> unmerged;
  for (size_t i = 0; i < transfers.size(); ++i) {
    unmerged.emplace(std::tuple(transfers[i].scope, transfers[i].address, transfers[i].offset), i);
  }
  std::vector<Run> runs;
  while (!unmerged.empty()) {
    // The map's order puts the lowest offset of a run first, and its neighbours right after it.
    const Transfer& first = transfers[unmerged.begin()->second];
    const auto starts_run = [&](int count) {
      if (!first.offset.steps_by(count) || first.offset.constant % count != 0) return false;
      for (int k = 1; k < count; ++k) {
        if (!unmerged.contains({first.scope, first.address, first.offset + k})) return false;
      }
      return true;
    };
    int count = kWidestAccess / byte_width(first.dtype);
    while (!starts_run(count)) count /= 2;
    Run& run = runs.emplace_back();
    while (count-- > 0) run.push_back(unmerged.extract(unmerged.begin()).mapped());
  }
  return runs;
}

int CodeBlock::load_runs() const {
  std::set<std::pair<std::string, Index>> places;
  for (const Transfer& load : loads_) places.emplace(load.address, load.offset);
  return static_cast<int>(std::ranges::count_if(places, [&](const auto& place) {
    return !places.contains({place.first, place.second + -1});
  }));
}

int CodeBlock::simd_load_cost() const {
  constexpr int kApartCost = 3, kGatherCost = 8;
  int cost = 0;
  for (const Run& run : merge(loads_)) {
    const std::optional<LaneRun> lanes = algebra_.run_of(in_units(loads_[run[0]].offset, run.size()));
    cost += !lanes ? kGatherCost : lanes->stride > 1 ? kApartCost : 1;
  }
  return cost;
}

// The call that loads `count` elements.
std::string CodeBlock::print_access(const Transfer& first, size_t count) const {
  const size_t bytes = byte_width(first.dtype) * count;
  const Index place = in_units(first.offset, count);
  const std::optional<LaneRun> run = algebra_.run_of(place);
  if (!run) return fmt::format("load{}({}, {})", bytes * 8, first.address, print(place));
  const std::string start = fmt::format("{}, {}, {}", first.address, print(run->common), print(run->fixed));
  return run->stride == 0 ? fmt::format("load{}_common({})", bytes * 8, start)
                          : fmt::format("load{}_by_lane({}, {})", bytes * 8, start, number(run->stride));
}

std::string CodeBlock::print_load(const Run& run) const {
  const Transfer& first = loads_[run[0]];
  const int size = byte_width(first.dtype);
  const int bytes = size * static_cast<int>(run.size());
  const std::string words = first.value + (run.size() == 1 ? "_bits" : "_words");
  std::string text = fmt::format("  {} {} = {};\n", words_type(bytes), words, print_access(first, run.size()));
  for (int k = 0; k < run.size(); ++k) {
    const std::string& name = loads_[run[k]].value;
    if (run.size() > 1) {
      text += fmt::format("  {} {}_bits = {};\n", words_type(size), name, extract(words, bytes, k * size, size));
    }
    text += fmt::format("  {} {} = {};\n", register_type(first.dtype), name, from_bits(first.dtype, name + "_bits"));
  }
  return text;
}

std::string CodeBlock::stored_words(const Run& run) const {
  const Transfer& first = stores_[run[0]];
  if (run.size() == 1) return bits(first.dtype, first.value);
  std::vector<std::string> values;
  for (size_t number : run) values.push_back(stores_[number].value);
  const int bytes = byte_width(first.dtype) * static_cast<int>(run.size());
  return fmt::format("{}({})", words_type(bytes), fmt::join(pack(first.dtype, values), ", "));
}

std::string CodeBlock::print_stores(bool in_all_lanes) const {
  const std::vector<Run> runs = merge(stores_);
  const auto bytes_of = [&](const Run& run) { return byte_width(stores_[run[0]].dtype) * run.size(); };
  const auto place_of = [&](const Run& run) { return in_units(stores_[run[0]].offset, run.size()); };
  std::string text;
  for (auto run = runs.begin(); run != runs.end(); ++run) {
    const std::string& address = stores_[run->front()].address;
    const Index place = place_of(*run), start = place + algebra_.lane() * -1;
    const auto next = run + 1;
    const bool starts_pair = in_all_lanes && lanes_are_in_step() && bytes_of(*run) == kWordBytes &&
                             algebra_.stride_of(place) == 1 && start.steps_by(2) && start.constant % 2 == 0;
    if (starts_pair && next != runs.end() && stores_[next->front()].address == address && next->size() == run->size() &&
        place_of(*next) == place + algebra_.lanes()) {
      text += fmt::format("  store_two_registers({}, {}, {}, {});\n", address, print(in_units(start, 2)),
                          stored_words(*run), stored_words(*next));
      ++run;
    } else {
      text += fmt::format("  store{}({}, {}, {});\n", bytes_of(*run) * 8, address, print(place), stored_words(*run));
    }
  }
  return text;
}

std::string CodeBlock::finish() const {
  std::vector<std::string> printed_loads(loads_.size());
  for (const Run& run : merge(loads_)) printed_loads[std::ranges::min(run)] = print_load(run);
  std::string body;
  for (const Line& line : lines_) body += line.load ? printed_loads[*line.load] : fmt::format("  {}\n", line.text);
  return body + print_stores(true);
}

RowPiece::RowPiece(CodeBlock& block, const Index& number, int64_t run, int64_t length)
    : block_(block), overlap_(round_up(length, run) - length), start_(number * run) {
  if (overlap_ == 0) return;
  const int64_t unit = std::gcd(run, length), last = (length - run) / unit;
  const std::string units = block.declare("uint", fmt::format("min({}, {}u)", block.text(number * (run / unit)), last));
  first_owned_ = block.declare("uint", fmt::format("{} - {} * {}u", block.text(start_), units, unit));
  start_ = block.algebra().common_variable(units, last + 1) * unit;
}

std::string RowPiece::owns(const Index& place) const {
  return block_.algebra().lowest(place) >= overlap_ ? "" : fmt::format("{} >= {}", block_.text(place), first_owned_);
}

std::string counted_loop(std::string_view counter, int64_t count, std::string_view body) {
  return fmt::format(
      "{{\nuint {0}s = 0u;\nNO_UNROLL do {{\nuint {0} = min({0}s, {1}u);\n{2}}} while (++{0}s <= {1}u);\n}}\n", counter,
      count - 1, body);
}

std::string in_braces(const CodeBlock& block) { return fmt::format("{{\n{}}}\n", block.finish()); }

}  // namespace pumice
