#include "graph/text/scanner.h"

#include <algorithm>
#include <charconv>

namespace pumice::text {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr size_t kQuotedLength = 24;  // Of the text that an error shows.

// The functions of <cctype> depend on the host's locale.
bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word_start(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool is_word_part(char c) { return is_word_start(c) || is_digit(c) || c == '.' || c == '$'; }
bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
bool is_opening(char c) { return c == '(' || c == '[' || c == '{' || c == '<'; }
bool is_closing(char c) { return c == ')' || c == ']' || c == '}' || c == '>'; }

}  // namespace

int hex_digit(char c) {
  const int lower = c | 0x20;
  return is_digit(c) ? c - '0' : lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

Scanner::Scanner(std::string_view text) : text_(text), line_starts_{0} {
  if (text_.starts_with("\xFF\xFE") || text_.starts_with("\xFE\xFF")) {
    fail(Code::kInvalidArgument, "StableHLO text must be saved as UTF-8, and this is UTF-16 or UTF-32");
  }
  if (text_.starts_with(kByteOrderMark)) text_.remove_prefix(kByteOrderMark.size());
  const char line_end = text_.find('\n') == std::string_view::npos ? '\r' : '\n';
  for (size_t at = text_.find(line_end); at != std::string_view::npos; at = text_.find(line_end, at + 1)) {
    line_starts_.push_back(at + 1);
  }
  seek(0);
}

template <typename Predicate>
size_t Scanner::end_of_run(size_t start, Predicate belongs) const {
  while (start < text_.size() && belongs(text_[start])) ++start;
  return start;
}

void Scanner::seek(size_t offset) {
  offset_ = end_of_run(offset, is_blank);
  while (peek() == '/' && at("//"))
    offset_ = end_of_run(end_of_run(offset_, [](char c) { return c != '\n' && c != '\r'; }), is_blank);
}

std::string_view Scanner::take(size_t end) {
  const std::string_view token = text_.substr(offset_, end - offset_);
  seek(end);
  return token;
}

bool Scanner::at(std::string_view token) const {
  if (peek() != token[0] || text_.substr(offset_, token.size()) != token) return false;
  const size_t end = offset_ + token.size();
  return !is_word_start(token[0]) || end == text_.size() || !is_word_part(text_[end]);
}

bool Scanner::at_word() const { return is_word_start(peek()); }
bool Scanner::at_number() const { return is_digit(peek()) || (peek() == '-' && !at("->")); }

bool Scanner::accept(std::string_view token) {
  if (!at(token)) return false;
  seek(offset_ + token.size());
  return true;
}

void Scanner::expect(std::string_view token) {
  if (!accept(token)) fail_expected(fmt::format("'{}'", token));
}

std::string_view Scanner::word() {
  if (!at_word()) fail_expected("a name");
  return take(end_of_run(offset_, is_word_part));
}

std::string_view Scanner::name(char sigil) {
  const size_t end = end_of_run(offset_ + 1, [](char c) { return is_word_part(c) || c == '-'; });
  if (peek() != sigil || end == offset_ + 1) fail_expected(fmt::format("a name that starts with {}", sigil));
  return take(end);
}

std::string_view Scanner::number() {
  if (!at_number()) fail_expected("a number");
  size_t end = end_of_run(offset_ + 1, is_word_part);
  const bool has_exponent_sign =
      (text_[end - 1] | 0x20) == 'e' && end < text_.size() && (text_[end] == '+' || text_[end] == '-');
  if (has_exponent_sign) end = end_of_run(end + 1, is_digit);
  return take(end);
}

int64_t Scanner::integer() {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text_.data() + offset_, text_.data() + text_.size(), value);
  if (error != std::errc()) fail_expected("an integer of at most 64 bits");
  seek(end - text_.data());
  return value;
}

bool Scanner::accept_dimension(int64_t& size) {
  if (accept("?") || accept("*")) {
    size = -1;
  } else if (is_digit(peek())) {
    size = integer();
  } else {
    return false;
  }
  if (peek() != 'x') fail_expected("'x'");
  seek(offset_ + 1);
  return true;
}

size_t Scanner::string_end(size_t start) const {
  for (size_t at = start + 1; at < text_.size() && text_[at] != '\n'; ++at) {
    if (text_[at] == '"') return at + 1;
    if (text_[at] == '\\') ++at;
  }
  fail_here("a string is not closed");
}

std::string Scanner::string() {
  if (peek() != '"') fail_expected("a string");
  const std::string_view quoted = take(string_end(offset_));
  std::string value;
  for (size_t i = 1; i + 1 < quoted.size(); ++i) {
    char c = quoted[i];
    if (c == '\\') {
      c = quoted[++i];
      if (hex_digit(c) >= 0 && hex_digit(quoted[i + 1]) >= 0) {
        c = static_cast<char>(hex_digit(c) * 16 + hex_digit(quoted[++i]));
      } else {
        c = c == 'n' ? '\n' : c == 't' ? '\t' : c;
      }
    }
    value.push_back(c);
  }
  return value;
}

std::string Scanner::symbol() {
  if (!at("@\"")) return std::string(name('@').substr(1));
  expect("@");
  return string();
}

std::string_view Scanner::skip_group() {
  if (!is_opening(peek())) fail_expected("an opening bracket");
  size_t depth = 0;
  for (size_t at = offset_; at < text_.size(); ++at) {
    const char c = text_[at];
    if (c == '"') {
      at = string_end(at) - 1;
    } else if (c == '/' && text_.substr(at, 2) == "//") {
      at = end_of_run(at, [](char next) { return next != '\n'; });
    } else if (is_opening(c)) {
      ++depth;
    } else if (is_closing(c) && !(c == '>' && text_[at - 1] == '-') && --depth == 0) {
      return take(at + 1);
    }
  }
  fail_here("this bracket is not closed");
}

void Scanner::skip_token() {
  if (at_end() || is_closing(peek())) fail_expected("more");
  if (is_opening(peek())) {
    skip_group();
  } else if (peek() == '"') {
    seek(string_end(offset_));
  } else if (!accept("->")) {
    seek(std::max(offset_ + 1, end_of_run(offset_, is_word_part)));
  }
}

Position Scanner::position() const {
  const auto next_line = std::ranges::upper_bound(line_starts_, offset_);
  return {static_cast<int>(next_line - line_starts_.begin()), static_cast<int>(offset_ - next_line[-1] + 1)};
}

void Scanner::fail_here(std::string_view problem) const {
  const auto [line, column] = position();
  fail(Code::kInvalidArgument, "StableHLO text, line {}, column {}: {}", line, column, problem);
}

void Scanner::fail_expected(std::string_view expected) const {
  const size_t end = end_of_run(offset_, [](char c) { return c > ' ' && c <= '~'; });
  const std::string_view found = text_.substr(offset_, std::min(end - offset_, kQuotedLength));
  if (at_end()) fail_here(fmt::format("expected {}, but the text ends", expected));
  if (found.empty())
    fail_here(fmt::format("expected {}, not the byte {:#04x}", expected, static_cast<uint8_t>(peek())));
  fail_here(fmt::format("expected {}, not '{}'", expected, found));
}

}  // namespace pumice::text
